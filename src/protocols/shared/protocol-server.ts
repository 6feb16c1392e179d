import { createServer, type Server, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import type { Broker } from '../../core/broker/broker.ts';
import type { ClientConnection } from '../../core/session/clients.ts';
import type { HandedOffClient, HandoffReceiver } from '../../core/session/handoff.ts';
import { type Peer, peerOf } from '../../core/session/peer.ts';
import { SOCKET_OPTIONS } from '../../runtime/listening.ts';
import { SharedReads } from './shared-reads.ts';

export interface ServedConnection extends ClientConnection {
  readonly isLoggedIn: boolean;
  readonly isAmidLargeMessage: boolean;
}

/** How a protocol travels over WebSocket. */
export interface WebSocketRules {
  /** The first of these that a client offers is chosen. */
  readonly subprotocols: readonly string[];
  /** Makes what cuts one client's output into messages. Without it, each write is one binary message. */
  splitter?(): { split(chunk: Buffer): { readonly data: Buffer; readonly binary: boolean }[] };
}

/** Serves one protocol for a broker, on any kind of stream. */
export abstract class ProtocolServer<Connection extends ServedConnection = ServedConnection>
  implements HandoffReceiver
{
  abstract readonly protocol: string;
  abstract readonly webSocket: WebSocketRules;
  private readonly reads = new SharedReads();

  constructor(protected readonly broker: Broker) {}

  /** `authorization` is the HTTP header of a client that came by WebSocket. */
  protected abstract connect(socket: Duplex, peer: Peer, authorization?: string): Connection;

  abstract adopt(client: HandedOffClient, connectionsElsewhere: number): void;

  /** Makes a server for plain TCP. Each address to listen on needs its own. `admit` may refuse a socket. */
  createServer(admit: (socket: Socket) => boolean): Server {
    return createServer({ ...SOCKET_OPTIONS, pauseOnConnect: true }, (accepted) => {
      let connection: Connection | undefined;
      const socket = this.reads.adopt(accepted, () => connection?.isAmidLargeMessage === true);
      if (admit(socket)) connection = this.accept(socket, peerOf(socket));
    });
  }

  /** Returns undefined if the connection is refused. */
  accept(socket: Duplex, peer: Peer, authorization?: string): Connection | undefined {
    if (!this.broker.admitSocket(socket, peer)) return undefined;
    const connection = this.connect(socket, peer, authorization);
    this.broker.clients.track(connection);
    return connection;
  }
}
