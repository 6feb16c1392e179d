import { constants } from 'node:crypto';
import type { Server } from 'node:net';
import { createSecureContext, type SecureVersion, type TLSSocket, type TlsOptions } from 'node:tls';
import type { Logger } from './logger.ts';
import { errorText, StartupError } from './startup-error.ts';

/** Certificates and the key are PEM. */
export interface TlsSettings {
  readonly cert: Buffer;
  readonly key: Buffer;
  readonly passphrase?: string | undefined;
  /** The authorities that clients' certificates must come from. */
  readonly ca?: Buffer | undefined;
  readonly clientCertificates: 'none' | 'optional' | 'required';
  /** How many may stand between a client's certificate and the authority. */
  readonly maxIntermediates?: number | undefined;
  readonly minVersion?: SecureVersion | undefined;
  readonly maxVersion?: SecureVersion | undefined;
  /** As OpenSSL lists them. */
  readonly ciphers?: string | undefined;
}

/** Throws unless a server can be made with these. */
export function checkTls({ clientCertificates, maxIntermediates: _, ...material }: TlsSettings): void {
  if (clientCertificates !== 'none') {
    // Without one, Node would trust every public authority.
    if (!material.ca) throw unusable('client certificates need a CA file to be checked against');
    // Node would take any file, and then turn every client away.
    if (!material.ca.includes('CERTIFICATE-----')) throw unusable('the CA file holds no certificate in PEM');
  }
  try {
    createSecureContext(material);
  } catch (error) {
    throw unusable(errorText(error), error);
  }
}

/** Makes a server of `node:tls` or `node:https` that turns away a bad certificate, and logs failed handshakes. */
export function secureServer<Made extends Server>(
  { clientCertificates, maxIntermediates = Infinity, ...material }: TlsSettings,
  logger: Logger,
  create: (options: TlsOptions) => Made,
): Made {
  const requestCert = clientCertificates !== 'none';
  const server = create({
    ...material,
    requestCert,
    rejectUnauthorized: clientCertificates === 'required',
    // A resumed session shows no chain, so one that was too long would pass the second time.
    secureOptions: requestCert ? constants.SSL_OP_NO_TICKET : 0,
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
