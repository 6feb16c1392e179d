import type { Access } from '../../auth/access.ts';
import type { User } from '../../auth/user.ts';
import { type BrokerError, connectionForced, notAllowed } from '../../message/errors.ts';
import { Count } from '../../runtime/counter.ts';
import { clearTimeout, setTimeout } from '../../runtime/real-time.ts';
import type { Peer } from '../session/peer.ts';
import type { VhostClient } from '../vhost/caller.ts';
import { isReached } from '../vhost/context.ts';
import type { VirtualHost } from '../vhost/vhost.ts';

const DISCONNECT_TIMEOUT_MS = 1000;

export type UserLimit = 'max-connections' | 'max-channels';

/** The rest of a cluster, whose clients count towards a user's limits too. */
export interface OtherNodes {
  /** Calls `admit` with the number of the user's connections or channels that this node's own count lacks. */
  withCount(user: User, limit: UserLimit, admit: (elsewhere: number) => void): Promise<void>;
}

export interface ClientConnection {
  readonly peer: Peer;
  /** Resolves when the socket is closed or handed off, and the client holds nothing any more. */
  readonly gone: Promise<void>;
  /** Tells the client why, and hangs up. */
  dismiss(error: BrokerError): void;
  /** Cuts the socket without a word. */
  destroy(): void;
}

/** Someone who is logged in to a vhost. */
export interface Visitor extends VhostClient {
  readonly access: Access;
  readonly vhost: VirtualHost;
  /** The broker's own connections, as for an HTTP request, count towards nothing. */
  readonly isCounted: boolean;
  /** Its user's permissions have changed. */
  recheck(): void;
}

/** Who is connected. It holds them to their users' and their vhosts' limits. */
export class Clients {
  otherNodes: OtherNodes | undefined = undefined;
  private readonly all = new Set<Visitor>();
  /** Every open socket of any protocol, whether or not its client has logged in. */
  readonly connections = new Set<ClientConnection>();
  private readonly connectionCounts = new Tallies<User | VirtualHost>();
  private readonly channelCounts = new Tallies<User>();

  countOf(user: User, limit: UserLimit): number {
    return (limit === 'max-connections' ? this.connectionCounts : this.channelCounts).of(user);
  }

  /** Whom to ask before this user is admitted. No one, for a broker on its own or a user without that limit. */
  nodesToAsk(user: User, limit: UserLimit): OtherNodes | undefined {
    return (user.account.limits[limit] ?? -1) >= 0 ? this.otherNodes : undefined;
  }

  /** `elsewhere` is the user's count on other nodes, here and in `admitChannel`. */
  admit(visitor: Visitor, elsewhere: number): void {
    const { user } = visitor.access;
    const { vhost } = visitor;
    const refused = `access to vhost '${vhost.name}' refused for user '${user.name}'`;
    if (!user.mayEnter(vhost.name)) throw notAllowed(refused);
    if (visitor.isCounted) {
      const [ofVhost, ofUser] = [vhost.profile.limits['max-connections'], user.account.limits['max-connections']];
      if (isReached(ofVhost, this.connectionCounts.of(vhost))) {
        throw notAllowed(`${refused}: connection limit (${ofVhost}) is reached`);
      }
      if (isReached(ofUser, this.connectionCounts.of(user) + elsewhere)) {
        throw notAllowed(`connection refused for user '${user.name}': user connection limit (${ofUser}) is reached`);
      }
      for (const holder of [user, vhost]) this.connectionCounts.add(holder, 1);
      vhost.counter.add(Count.connection_created);
    }
    this.all.add(visitor);
    vhost.clients.add(visitor);
  }

  release(visitor: Visitor): void {
    visitor.vhost.clients.delete(visitor);
    if (!this.all.delete(visitor) || !visitor.isCounted) return;
    for (const holder of [visitor.access.user, visitor.vhost]) this.connectionCounts.add(holder, -1);
    visitor.vhost.counter.add(Count.connection_closed);
  }

  admitChannel({ access: { user }, vhost, isCounted }: Visitor, elsewhere: number): void {
    if (!isCounted) return;
    const limit = user.account.limits['max-channels'];
    if (isReached(limit, this.channelCounts.of(user) + elsewhere)) {
      throw notAllowed(
        `number of channels opened for user '${user.name}' has reached the maximum allowed user limit of (${limit})`,
      );
    }
    this.channelCounts.add(user, 1);
    vhost.counter.add(Count.channel_created);
  }

  releaseChannel({ access: { user }, vhost, isCounted }: Visitor): void {
    if (!isCounted) return;
    this.channelCounts.add(user, -1);
    vhost.counter.add(Count.channel_closed);
  }

  dismiss(isMeant: (access: Access) => boolean, reason: string): void {
    for (const visitor of this.all) if (isMeant(visitor.access)) visitor.dismiss(connectionForced(reason));
  }

  /** Counts a connection until it is gone. */
  track(connection: ClientConnection): void {
    this.connections.add(connection);
    void connection.gone.then(() => this.connections.delete(connection));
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

  recheck(user: User): void {
    for (const visitor of this.all) if (visitor.access.user === user) visitor.recheck();
  }
}

class Tallies<Holder extends object> {
  private readonly counts = new WeakMap<Holder, number>();

  of(holder: Holder): number {
    return this.counts.get(holder) ?? 0;
  }

  add(holder: Holder, amount: number): void {
    this.counts.set(holder, this.of(holder) + amount);
  }
}
