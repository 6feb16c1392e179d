import type { Duplex } from 'node:stream';
import type { Broker } from '../core/broker/broker.ts';
import type { HandedOffClient, HandoffReceiver } from '../core/session/handoff.ts';
import type { Peer } from '../core/session/peer.ts';
import type { Amqp10Connection } from '../protocols/amqp10/connection.ts';
import type { Amqp10Receiver, Successor } from '../protocols/amqp091/protocol-header.ts';
import { inBackground } from '../runtime/error-boundary.ts';

/** Serves AMQP 1.0, and loads it when the first client asks, because start-up time and idle memory matter. */
export class Amqp10Loader implements Amqp10Receiver, HandoffReceiver {
  readonly protocol = 'amqp10';
  private loading: Promise<typeof Amqp10Connection> | undefined = undefined;

  constructor(private readonly broker: Broker) {}

  takeOver(socket: Duplex, peer: Peer, bytes: Buffer): Successor {
    let connection: Amqp10Connection | undefined;
    this.connect(socket, peer, (made) => {
      connection = made;
      made.receive(bytes);
    });
    return {
      get isLoggedIn(): boolean {
        return connection?.isLoggedIn === true;
      },
      get isAmidLargeMessage(): boolean {
        return connection?.isAmidLargeMessage === true;
      },
    };
  }

  adopt(client: HandedOffClient, connectionsElsewhere: number): void {
    this.connect(client.socket, client.peer, (connection) => connection.skipHandshake(client, connectionsElsewhere));
  }

  private connect(socket: Duplex, peer: Peer, start: (connection: Amqp10Connection) => void): void {
    const { broker } = this;
    this.loading ??= import('../protocols/amqp10/connection.ts').then((module) => module.Amqp10Connection);
    const connected = this.loading.then((Connection) => {
      if (!broker.admitSocket(socket, peer)) return;
      const connection = new Connection(socket.resume(), peer, broker, this.protocol);
      broker.clients.track(connection);
      start(connection);
    });
    inBackground(broker.logger, connected);
  }
}
