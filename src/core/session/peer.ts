import type { Socket } from 'node:net';
import type { TLSSocket } from 'node:tls';
import { authorityOf } from '../../runtime/addresses.ts';
import { type Origin, originOfAddress } from '../../runtime/origin.ts';

/** Where a connection comes from. */
export interface Peer extends Origin {
  /** `host:port -> host:port`, by which logs and the API know the connection. */
  readonly name: string;
  /** Undefined for a client within the broker's own process. */
  readonly network?: Network;
}

interface Network {
  readonly peerHost: string;
  readonly peerPort: number;
  readonly host: string;
  readonly port: number;
  readonly overWebSocket: boolean;
  readonly tls: TlsFacts | undefined;
}

interface TlsFacts {
  readonly protocol: string;
  readonly cipher: string;
  /** The client's certificate, if it showed one that a trusted authority has signed. */
  readonly certificate: ClientCertificate | undefined;
}

interface ClientCertificate {
  /** The subject and the issuer are written as in RFC 4514, such as `CN=pilot,O=Harbour`. */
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
  // A socket that is closed already, as for a bad certificate, has no TLS facts left.
  const tls = 'encrypted' in socket && !socket.destroyed ? tlsFactsOf(socket as TLSSocket) : undefined;
  return {
    name: `${authorityOf(unmapped(peerHost), peerPort)} -> ${authorityOf(unmapped(host), port)}`,
    ...originOfAddress(peerHost),
    network: { peerHost: unmapped(peerHost), peerPort, host: unmapped(host), port, overWebSocket, tls },
  };
}

const unmapped = (address: string): string => address.replace(/^::ffff:(?=\d+\.)/, '');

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
  const commonName: unknown = certificate.toLegacyObject().subject?.CN;
  return {
    subject: distinguishedName(certificate.subject),
    issuer: distinguishedName(certificate.issuer),
    commonName: typeof commonName === 'string' ? commonName : undefined,
    validity: [certificate.validFrom, certificate.validTo].map((time) => new Date(time).toISOString()).join(' - '),
  };
}

/** Spells the name as RabbitMQ does, since users are named by it. Node gives one part per line, in reverse order. */
function distinguishedName(lines = ''): string {
  const spell = (attribute: string): string =>
    attribute
      .replace(/^\w+(?==)/, (type) => (type === 'GN' ? 'GIVENNAME' : type.toUpperCase()))
      .replace(/[^ -}]+/g, (text) => Buffer.from(text).toString('hex').toUpperCase().replace(/../g, '\\$&'));
  const parts = lines.split('\n').map((part) => part.split(' + ').map(spell).join('+'));
  return parts.reverse().join(',');
}
