import { constants, createPrivateKey, X509Certificate } from 'node:crypto';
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

/** All values are PEM. */
export interface Certificates {
  readonly cert: Buffer;
  readonly key: Buffer;
  /** The CAs that client certificates must come from. */
  readonly ca: Buffer | undefined;
}

export interface TlsSettings extends Certificates {
  /** The files that the certificates came from, for reloading. */
  readonly files: CertificateFiles;
  readonly passphrase?: string | undefined;
  readonly clientCertificates: 'none' | 'optional' | 'required';
  /** How many intermediate certificates may lie between a client's certificate and the CA. */
  readonly maxIntermediates?: number | undefined;
  readonly minVersion?: SecureVersion | undefined;
  readonly maxVersion?: SecureVersion | undefined;
  /** In OpenSSL's cipher list format. */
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

/** The options for creating a server, and for updating it when its certificates change. */
export function contextOptionsOf(tls: TlsSettings): SecureContextOptions {
  const { cert, key, ca, passphrase, minVersion, maxVersion, ciphers } = tls;
  // A resumed session presents no chain, so a chain that is too long would pass on the second connection.
  const mayResume = tls.clientCertificates === 'none' && tls.resumesSessions !== false;
  const secureOptions =
    (mayResume ? 0 : constants.SSL_OP_NO_TICKET) |
    (tls.allowsRenegotiation === false ? constants.SSL_OP_NO_RENEGOTIATION : 0);
  return { cert, key, ca, passphrase, minVersion, maxVersion, ciphers, secureOptions };
}

/** Throws unless a server can be created with these settings. */
export function checkTls(tls: TlsSettings): void {
  if (tls.clientCertificates !== 'none') {
    // Without a CA file, Node would trust every public CA.
    if (!tls.ca) throw unusable('client certificates need a CA file to be checked against');
    // Node would accept any file, and then refuse every client.
    if (!tls.ca.includes('CERTIFICATE-----')) throw unusable('the CA file holds no certificate in PEM');
  }
  try {
    createSecureContext(contextOptionsOf(tls));
    // OpenSSL compares the two only if they are of one type. With an RSA key and an EC certificate, every handshake fails.
    if (!new X509Certificate(tls.cert).checkPrivateKey(createPrivateKey({ key: tls.key, passphrase: tls.passphrase })))
      throw new Error('the key does not belong to the certificate');
  } catch (error) {
    throw unusable(errorText(error), error);
  }
}

/** Creates a `node:tls` or `node:https` server that refuses bad certificates and logs failed handshakes. */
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
  // A certificate may be optional, but one that is presented must be valid.
  return server.prependListener('secureConnection', (socket: TLSSocket) => {
    if (!socket.authorized && socket.getPeerX509Certificate()) refuse(socket, String(socket.authorizationError));
    if (socket.authorized && intermediatesOf(socket) > maxIntermediates) refuse(socket, 'the chain is too long');
  });
}

function intermediatesOf(socket: TLSSocket): number {
  const chain = new Set<unknown>();
  // A root CA is its own issuer, which ends the loop.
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
