import type { Duplex } from 'node:stream';
import type { Access } from '../../auth/access.ts';
import type { User } from '../../auth/user.ts';
import type { ConnectedClients } from '../../auth/users.ts';
import { type BrokerError, connectionForced } from '../../message/errors.ts';
import { clearTimeout, setTimeout } from '../../runtime/real-time.ts';
import { ClientLimits } from './client-limits.ts';
import type { ClusterHandoff } from './handoff.ts';
import type { Peer } from './peer.ts';
import { ProtocolCounts } from './protocol-counts.ts';
import type { Session } from './session.ts';

const DISCONNECT_TIMEOUT_MS = 1000;

export interface ClientConnection {
  readonly peer: Peer;
  readonly socket: Duplex;
  /** Resolves when the socket is closed or handed off, and the client holds nothing any more. */
  readonly gone: Promise<void>;
  /** Tells the client why, and hangs up. */
  dismiss(error: BrokerError): void;
  /** Cuts the socket without a word. */
  destroy(): void;
}

/** The one registry of a broker's clients, whatever their protocol. The API, the metrics and the console read it. */
export class Clients implements ConnectedClients {
  /** Every open socket, whether or not its client has logged in. */
  readonly connections = new Set<ClientConnection>();
  readonly sessions = new Set<Session>();
  readonly limits = new ClientLimits();
  /** By the metrics' label, for each protocol but AMQP 0-9-1 that has had a client. */
  readonly countsByProtocol = new Map<string, ProtocolCounts>();
  /** Only in a cluster. */
  handoff: ClusterHandoff | undefined = undefined;

  get remoteSessions(): Session[] {
    return [...this.sessions].filter((session) => session.isRemote);
  }

  /** Includes the clients that this node relays to another. */
  get socketCount(): number {
    return this.connections.size + (this.handoff?.relayedCount ?? 0);
  }

  ensureCounts(protocol: string): ProtocolCounts {
    const counts = this.countsByProtocol.get(protocol) ?? new ProtocolCounts();
    this.countsByProtocol.set(protocol, counts);
    return counts;
  }

  /** Counts a connection until it is gone. */
  track(connection: ClientConnection): void {
    this.connections.add(connection);
    void connection.gone.then(() => this.connections.delete(connection));
  }

  dismiss(isMeant: (access: Access) => boolean, reason: string): void {
    for (const session of this.sessions) if (isMeant(session.access)) session.dismiss(connectionForced(reason));
  }

  recheckPermissions(user: User): void {
    for (const session of this.sessions) if (session.access.user.hasPermissionsOf(user)) session.recheckPermissions();
  }

  /** For connections that have been dismissed. Those that do not take their last bytes in time are cut. */
  async untilDisconnected(): Promise<void> {
    const connections = [...this.connections];
    const timeout = setTimeout(() => {
      for (const connection of connections) connection.destroy();
    }, DISCONNECT_TIMEOUT_MS);
    await Promise.all(connections.map((connection) => connection.gone));
    clearTimeout(timeout);
  }
}
