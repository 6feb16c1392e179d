import { stat } from 'node:fs/promises';
import { connect, isIP, type Socket, type TcpNetConnectOpts } from 'node:net';
import { type ConnectionOptions, connect as connectSecurely } from 'node:tls';
import { tlsOptionsOf } from '../../../auth/backends/client-tls.ts';
import type { NamedFile } from '../../../auth/backends/settings.ts';
import { InvalidInput } from '../../../runtime/invalid-input.ts';
import { silentLogger } from '../../../runtime/logger.ts';
import type { AmqpUri, UriTls } from './uri.ts';

const MAX_FILE_BYTES = 4 * 1024 * 1024;
/** Notices a dead peer on a connection that has no heartbeats. */
const KEEP_ALIVE_MS = 60_000;

/**
 * Reads the files that the URI names, and returns a function that opens the socket. A socket without TLS reads into
 * `readBuffer`, if there is one. Sockets may share it, because a connection parses each read before the next is made.
 */
export async function dialerFor({ address, tls }: AmqpUri, readBuffer?: Buffer): Promise<() => Socket> {
  if (!address) throw new InvalidInput('the URI names no host');
  const secure = tls && (await tlsOptionsFor(address.host, tls));
  return () =>
    (secure ? connectSecurely({ ...address, ...secure }) : connectPlainly(address, readBuffer))
      .setNoDelay()
      .setKeepAlive(true, KEEP_ALIVE_MS);
}

function connectPlainly(address: TcpNetConnectOpts, buffer: Buffer | undefined): Socket {
  const onread = buffer && { buffer, callback: (length: number) => socket.emit('data', buffer.subarray(0, length)) };
  const socket: Socket = connect({ ...address, onread });
  return socket;
}

async function tlsOptionsFor(host: string, tls: UriTls): Promise<ConnectionOptions> {
  const { verifies, passphrase, maxIntermediates, serverName = host } = tls;
  const hasName = serverName !== 'disable';
  const settings = {
    verifies,
    passphrase,
    maxIntermediates,
    serverName: hasName && !isIP(serverName) ? serverName : undefined,
    authorities: await fileOf(tls, 'cacertfile'),
    certificate: await fileOf(tls, 'certfile'),
    key: await fileOf(tls, 'keyfile'),
  };
  const options = await tlsOptionsOf(settings, { logger: silentLogger, toleratesMissingFiles: false });
  // As in Erlang, `disable` also means that any name will do. The certificate must still have a trusted signature.
  return hasName ? options : { ...options, checkServerIdentity: () => undefined };
}

async function fileOf(tls: UriTls, setting: 'cacertfile' | 'certfile' | 'keyfile'): Promise<NamedFile | undefined> {
  const path = tls[setting];
  if (path === undefined) return undefined;
  // Reading a pipe or a device might never end.
  const facts = await stat(path).catch(() => undefined);
  if (facts && !(facts.isFile() && facts.size <= MAX_FILE_BYTES))
    throw new InvalidInput(`${setting}: ${path} must be a plain file of at most ${MAX_FILE_BYTES} bytes`);
  return { path, setting };
}
