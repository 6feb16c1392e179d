import { createServer, type Server } from 'node:net';
import type { Duplex } from 'node:stream';
import type { User } from '../../auth/user.ts';
import type { Broker } from '../../core/broker/broker.ts';
import { DEFAULT_SETTINGS } from '../../core/broker/settings.ts';
import { type Peer, peerOf } from '../../core/session/peer.ts';
import { connectionForced } from '../../message/errors.ts';
import { field, tableOf } from '../../message/field.ts';
import { Connection } from './connection.ts';
import type { HandshakeResult } from './handshake.ts';
import type { Passage, Traveller } from './passage.ts';
import { pipe } from './pipe.ts';
import type { Session } from './session.ts';
import { SharedReads } from './shared-reads.ts';

export const SOCKET_OPTIONS = { noDelay: true, keepAlive: true };

const IN_PROCESS: Peer = { name: 'in-process', isLoopback: true };
const IN_PROCESS_PROPERTIES = tableOf({
  capabilities: field.table(tableOf({ consumer_cancel_notify: field.boolean(true) })),
});

/** Serves AMQP for a broker on any kind of stream, and keeps track of the connections. */
export class AmqpServer {
  readonly connections = new Set<Connection>();
  /** Only in a cluster. */
  passage: Passage | undefined = undefined;
  private readonly reads = new SharedReads();

  constructor(private readonly broker: Broker) {}

  /** The clients that are logged in over a network. */
  get sessions(): Session[] {
    return [...this.connections].flatMap(({ session }) => (session?.isCounted ? session : []));
  }

  /** For plain TCP; one for each address to listen on. */
  createServer(): Server {
    return createServer({ ...SOCKET_OPTIONS, pauseOnConnect: true }, (accepted) => {
      const socket = this.reads.adopt(accepted);
      this.accept(socket, peerOf(socket));
    });
  }

  /** Nothing if it is turned away. */
  accept(socket: Duplex, peer: Peer): Connection | undefined {
    const { maxConnections } = this.broker.settings;
    const isFull = this.connections.size + (this.passage?.count ?? 0) >= maxConnections;
    if (isFull) this.broker.logger.warn({ peer: peer.name, maxConnections }, 'Connection refused: there are too many');
    if (!isFull && this.broker.isOpen && !socket.destroyed) return this.track(socket, peer);
    socket.destroy();
    return undefined;
  }

  /** For a client whose handshake is behind it. */
  adopt({ socket, peer, agreement, early }: Traveller, connectionsElsewhere: number): void {
    socket.resume();
    this.accept(socket, peer)?.skipHandshake(agreement, early, connectionsElsewhere);
  }

  /** Returns the client's end of a connection within this process, with the handshake already behind it. */
  connectAs(user: User, vhost: string): Duplex {
    if (!this.broker.isOpen) throw connectionForced('the broker is closed');
    const [near, far] = pipe();
    const tuning = { channelMax: 1, frameMax: DEFAULT_SETTINGS.frameMax, heartbeat: 0 };
    const agreement: HandshakeResult = { user, vhost, tuning, mechanism: '', clientProperties: IN_PROCESS_PROPERTIES };
    this.track(far, IN_PROCESS).skipHandshake(agreement);
    return near;
  }

  private track(socket: Duplex, peer: Peer): Connection {
    const connection = new Connection(socket, peer, this.broker, this.passage);
    this.connections.add(connection);
    this.broker.clients.track(connection);
    void connection.gone.then(() => this.connections.delete(connection));
    return connection;
  }
}
