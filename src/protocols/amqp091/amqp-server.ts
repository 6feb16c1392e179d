import type { Duplex } from 'node:stream';
import type { HandedOffClient } from '../../core/session/handoff.ts';
import type { Peer } from '../../core/session/peer.ts';
import { ProtocolServer } from '../shared/protocol-server.ts';
import { Connection } from './connection.ts';
import { handshakeOf, PROTOCOL } from './handoff-state.ts';

export class AmqpServer extends ProtocolServer<Connection> {
  readonly protocol = PROTOCOL;
  readonly webSocket = { subprotocols: ['amqp'] };

  adopt(client: HandedOffClient, connectionsElsewhere: number): void {
    const { socket, peer, earlyBytes } = client;
    this.accept(socket.resume(), peer)?.skipHandshake(handshakeOf(client), earlyBytes, connectionsElsewhere);
  }

  protected connect(socket: Duplex, peer: Peer): Connection {
    return new Connection(socket, peer, this.broker);
  }
}
