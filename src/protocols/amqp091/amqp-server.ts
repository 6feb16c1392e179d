import type { Duplex } from 'node:stream';
import type { Broker } from '../../core/broker/broker.ts';
import type { HandedOffClient } from '../../core/session/handoff.ts';
import type { Peer } from '../../core/session/peer.ts';
import { ProtocolServer } from '../shared/protocol-server.ts';
import { Connection } from './connection.ts';
import { handshakeOf, PROTOCOL } from './handoff-state.ts';
import type { Amqp10Receiver } from './protocol-header.ts';

export class AmqpServer extends ProtocolServer<Connection> {
  readonly protocol = PROTOCOL;
  readonly webSocket = { subprotocols: ['amqp'] };

  constructor(
    broker: Broker,
    private readonly amqp10: Amqp10Receiver,
  ) {
    super(broker);
  }

  adopt(client: HandedOffClient, connectionsElsewhere: number): void {
    const { socket, peer, earlyBytes } = client;
    this.accept(socket.resume(), peer)?.skipHandshake(handshakeOf(client), earlyBytes, connectionsElsewhere);
  }

  protected connect(socket: Duplex, peer: Peer): Connection {
    return new Connection(socket, peer, this.broker, this.amqp10);
  }
}
