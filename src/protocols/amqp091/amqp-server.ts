import { createServer, type Server, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import type { Broker } from '../../core/broker/broker.ts';
import type { HandedOffClient, HandoffReceiver } from '../../core/session/handoff.ts';
import { type Peer, peerOf } from '../../core/session/peer.ts';
import { SOCKET_OPTIONS } from '../../runtime/listening.ts';
import { Connection } from './connection.ts';
import { handshakeOf, PROTOCOL } from './handoff-state.ts';
import { SharedReads } from './shared-reads.ts';

/** Serves AMQP 0-9-1 for a broker, on any kind of stream. */
export class AmqpServer implements HandoffReceiver {
  readonly protocol = PROTOCOL;
  private readonly reads = new SharedReads();

  constructor(private readonly broker: Broker) {}

  /** Makes a server for plain TCP. Each address to listen on needs its own. `admit` may refuse a socket. */
  createServer(admit: (socket: Socket) => boolean): Server {
    return createServer({ ...SOCKET_OPTIONS, pauseOnConnect: true }, (accepted) => {
      let connection: Connection | undefined;
      const socket = this.reads.adopt(accepted, () => connection?.amqp?.isAmidLargeMessage === true);
      if (admit(socket)) connection = this.accept(socket, peerOf(socket));
    });
  }

  /** Returns undefined if the connection is refused. */
  accept(socket: Duplex, peer: Peer): Connection | undefined {
    if (!this.broker.admitSocket(socket, peer)) return undefined;
    const connection = new Connection(socket, peer, this.broker);
    this.broker.clients.track(connection);
    return connection;
  }

  adopt(client: HandedOffClient, connectionsElsewhere: number): void {
    const { socket, peer, earlyBytes } = client;
    socket.resume();
    this.accept(socket, peer)?.skipHandshake(handshakeOf(client), earlyBytes, connectionsElsewhere);
  }
}
