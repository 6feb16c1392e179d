import type { Socket } from 'node:net';
import type { TLSSocket } from 'node:tls';
import { isLoopback } from '../runtime/listening.ts';

/** Where a connection comes from. */
export interface Peer {
  /** `host:port -> host:port`, by which logs and the API know the connection. */
  readonly name: string;
  readonly isLoopback: boolean;
  /** None for a connection within the broker's own process. */
  readonly network?: Network;
}

export interface Network {
  readonly peerHost: string;
  readonly peerPort: number;
  readonly host: string;
  readonly port: number;
  readonly overWebSocket: boolean;
  readonly tls: TlsFacts | undefined;
}

export interface TlsFacts {
  readonly protocol: string;
  readonly cipher: string;
  /** The client's, if it showed one that a trusted authority has signed. */
  readonly certificate: ClientCertificate | undefined;
}

export interface ClientCertificate {
  /** This and the issuer as in RFC 4514, such as `CN=pilot,O=Harbour`. */
  readonly subject: string;
  readonly issuer: string;
  readonly commonName: string | undefined;
  readonly validity: string;
}

export function peerOf(socket: Socket, overWebSocket = false): Peer {
  const {
    remoteAddress: peerHost = '',
    remotePort: peerPort = 0,
    localAddress: host = '',
    localPort: port = 0,
  } = socket;
  const tls = 'encrypted' in socket ? tlsFactsOf(socket as TLSSocket) : undefined;
  return {
    name: `${authority(peerHost, peerPort)} -> ${authority(host, port)}`,
    isLoopback: isLoopback(peerHost),
    network: { peerHost: unmapped(peerHost), peerPort, host: unmapped(host), port, overWebSocket, tls },
  };
}

const unmapped = (address: string): string => address.replace(/^::ffff:(?=\d+\.)/, '');

function authority(address: string, port: number): string {
  const host = unmapped(address);
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}

function tlsFactsOf(socket: TLSSocket): TlsFacts {
  return {
    protocol: (socket.getProtocol() ?? '').toLowerCase(),
    cipher: socket.getCipher().standardName,
    certificate: socket.authorized ? certificateOf(socket) : undefined,
  };
}

function certificateOf(socket: TLSSocket): ClientCertificate | undefined {
  const certificate = socket.getPeerX509Certificate();
  if (!certificate) return undefined;
  // Node gives one escaped part on each line, the widest first.
  const distinguished = (lines = ''): string => lines.split('\n').reverse().join(',');
  const commonName: unknown = certificate.toLegacyObject().subject?.CN;
  return {
    subject: distinguished(certificate.subject),
    issuer: distinguished(certificate.issuer),
    commonName: typeof commonName === 'string' ? commonName : undefined,
    validity: [certificate.validFrom, certificate.validTo].map((time) => new Date(time).toISOString()).join(' - '),
  };
}
