import { constants } from 'node:crypto';
import type { Server } from 'node:net';
import {
  createSecureContext,
  type SecureContextOptions,
  type SecureVersion,
  type TLSSocket,
  type TlsOptions,
} from 'node:tls';
import type { Logger } from './logger.ts';
import { readBytes } from './read-bytes.ts';
import { errorText, StartupError } from './startup-error.ts';

export interface CertificateFiles {
  readonly certfile: string;
  readonly keyfile: string;
  readonly cacertfile: string | undefined;
}

/** All are PEM. */
export interface Certificates {
  readonly cert: Buffer;
  readonly key: Buffer;
  /** The authorities that clients' certificates must come from. */
  readonly ca: Buffer | undefined;
}

export interface TlsSettings extends Certificates {
  /** Where the certificates were read, and can be read again. */
  readonly files: CertificateFiles;
  readonly passphrase?: string | undefined;
  readonly clientCertificates: 'none' | 'optional' | 'required';
  /** How many may stand between a client's certificate and the authority. */
  readonly maxIntermediates?: number | undefined;
  readonly minVersion?: SecureVersion | undefined;
  readonly maxVersion?: SecureVersion | undefined;
  /** As OpenSSL lists them. */
  readonly ciphers?: string | undefined;
  readonly allowsRenegotiation?: boolean | undefined;
  readonly resumesSessions?: boolean | undefined;
}

export async function readCertificates({ certfile, keyfile, cacertfile }: CertificateFiles): Promise<Certificates> {
  return {
    cert: await readBytes(certfile),
    key: await readBytes(keyfile),
    ca: cacertfile === undefined ? undefined : await readBytes(cacertfile),
  };
}

/** What a server is made with, and is given again when its certificates change. */
export function contextOptionsOf(tls: TlsSettings): SecureContextOptions {
  const { cert, key, ca, passphrase, minVersion, maxVersion, ciphers } = tls;
  // A resumed session shows no chain, so one that was too long would pass the second time.
  const mayResume = tls.clientCertificates === 'none' && tls.resumesSessions !== false;
  const secureOptions =
    (mayResume ? 0 : constants.SSL_OP_NO_TICKET) |
    (tls.allowsRenegotiation === false ? constants.SSL_OP_NO_RENEGOTIATION : 0);
  return { cert, key, ca, passphrase, minVersion, maxVersion, ciphers, secureOptions };
}

/** Throws unless a server can be made with these. */
export function checkTls(tls: TlsSettings): void {
  if (tls.clientCertificates !== 'none') {
    // Without one, Node would trust every public authority.
    if (!tls.ca) throw unusable('client certificates need a CA file to be checked against');
    // Node would take any file, and then turn every client away.
    if (!tls.ca.includes('CERTIFICATE-----')) throw unusable('the CA file holds no certificate in PEM');
  }
  try {
    createSecureContext(contextOptionsOf(tls));
  } catch (error) {
    throw unusable(errorText(error), error);
  }
}

/** Makes a server of `node:tls` or `node:https` that turns away a bad certificate, and logs failed handshakes. */
export function secureServer<Made extends Server>(
  tls: TlsSettings,
  logger: Logger,
  create: (options: TlsOptions) => Made,
): Made {
  const { clientCertificates, maxIntermediates = Infinity } = tls;
  const server = create({
    ...contextOptionsOf(tls),
    requestCert: clientCertificates !== 'none',
    rejectUnauthorized: clientCertificates === 'required',
  });
  const refuse = (socket: TLSSocket, cause: string): void => {
    logger.warn({ peer: socket.remoteAddress, cause }, 'TLS handshake failed');
    socket.destroy();
  };
  server.on('tlsClientError', (error: Error, socket: TLSSocket) =>
    refuse(socket, String(socket.authorizationError ?? error.message)),
  );
  // A certificate may be optional, but one that is shown must be good.
  return server.prependListener('secureConnection', (socket: TLSSocket) => {
    if (!socket.authorized && socket.getPeerX509Certificate()) refuse(socket, String(socket.authorizationError));
    if (socket.authorized && intermediatesOf(socket) > maxIntermediates) refuse(socket, 'the chain is too long');
  });
}

function intermediatesOf(socket: TLSSocket): number {
  const chain = new Set<unknown>();
  // The authority is its own issuer.
  for (let link = socket.getPeerCertificate(true); link && !chain.has(link); link = link.issuerCertificate) {
    chain.add(link);
  }
  return chain.size - 2;
}

function unusable(cause: string, error?: unknown): StartupError {
  return new StartupError(
    'LEVERET_TLS_UNUSABLE',
    `TLS cannot be set up: ${cause}. Check the certificate, key and CA files.`,
    error,
  );
}
