import { createServer, type Server, type Socket } from 'node:net';
import type { Broker } from '../broker/broker.ts';
import { connectionForced } from '../codec/errors.ts';
import { isLoopback } from '../runtime/listening.ts';
import { Connection } from './connection.ts';
import { SharedReads } from './shared-reads.ts';

/** How long clients have, at shutdown, to take what was written to them. */
const FAREWELL_MS = 1000;

/** Accepts AMQP connections for a broker, and keeps track of them. */
export class AmqpServer {
  private readonly connections = new Set<Connection>();
  private readonly reads = new SharedReads();

  constructor(private readonly broker: Broker) {}

  /** One for each address to listen on. */
  createServer(): Server {
    const options = { noDelay: true, keepAlive: true, pauseOnConnect: true };
    const server = createServer(options, (socket) => this.accept(this.reads.adopt(socket)));
    // Unheard, an error such as running out of file descriptors would end the process.
    return server.on('error', ({ message: cause }) => {
      if (server.listening) this.broker.logger.error({ cause }, 'A connection could not be accepted');
    });
  }

  async dismissAll(): Promise<void> {
    const connections = [...this.connections];
    // No client is to be handed what another gives back on its way out.
    for (const { outbox } of connections) outbox.delivering = false;
    for (const connection of connections) {
      connection.dismiss(connectionForced("broker forced connection closure with reason 'shutdown'"));
    }
    const impatience = setTimeout(() => {
      for (const connection of connections) connection.destroy();
    }, FAREWELL_MS);
    await Promise.all(connections.map((connection) => connection.gone));
    clearTimeout(impatience);
  }

  private accept(socket: Socket): void {
    const { remoteAddress = '', remotePort } = socket;
    const address = `${remoteAddress}:${remotePort}`;
    const { maxConnections } = this.broker.settings;
    if (this.connections.size >= maxConnections) {
      this.broker.logger.warn({ peer: address, maxConnections }, 'Connection refused: there are too many');
      socket.destroy();
      return;
    }
    const connection = new Connection(socket, { address, isLoopback: isLoopback(remoteAddress) }, this.broker);
    this.connections.add(connection);
    void connection.gone.then(() => this.connections.delete(connection));
  }
}
