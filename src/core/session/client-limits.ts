import type { Access } from '../../auth/access.ts';
import type { User } from '../../auth/user.ts';
import { notAllowed } from '../../message/errors.ts';
import { Count } from '../../runtime/counter.ts';
import { isReached } from '../vhost/context.ts';
import type { VirtualHost } from '../vhost/vhost.ts';

export type UserLimit = 'max-connections' | 'max-channels';

/** The rest of a cluster, whose clients count towards a user's limits too. */
export interface OtherNodes {
  /** Calls `admit` with the number of the user's connections or channels on the other nodes. */
  withCount(user: User, limit: UserLimit, admit: (elsewhere: number) => void): Promise<void>;
}

interface Client {
  readonly access: Access;
  readonly vhost: VirtualHost;
  readonly isRemote: boolean;
}

interface NodeLimits {
  readonly nodeName: string;
  readonly maxChannelsPerNode: number;
}

/** Counts connections and channels, and holds them to the limits of their users, their vhosts and the node. */
export class ClientLimits {
  otherNodes: OtherNodes | undefined = undefined;
  private readonly connections = new Counts<User | VirtualHost>();
  private readonly channels = new Counts<User>();
  private channelCount = 0;

  countOf(user: User, limit: UserLimit): number {
    return (limit === 'max-connections' ? this.connections : this.channels).of(user);
  }

  /** Returns undefined for a broker that is on its own, and for a user without that limit. */
  nodesToAsk(user: User, limit: UserLimit): OtherNodes | undefined {
    return (user.stored?.account.limits[limit] ?? -1) >= 0 ? this.otherNodes : undefined;
  }

  /** `elsewhere` is the user's count on other nodes, here and in `admitChannel`. */
  admitConnection({ access, vhost, isRemote }: Client, elsewhere: number): void {
    const user = countedUser(access);
    const refused = `access to vhost '${vhost.name}' refused for user '${user.name}'`;
    if (!access.user.mayEnter(vhost.name)) throw notAllowed(refused);
    if (!isRemote) return;
    const [ofVhost, ofUser] = [vhost.profile.limits['max-connections'], user.account.limits['max-connections']];
    if (isReached(ofVhost, this.connections.of(vhost))) {
      throw notAllowed(`${refused}: connection limit (${ofVhost}) is reached`);
    }
    if (isReached(ofUser, this.connections.of(user) + elsewhere)) {
      throw notAllowed(`connection refused for user '${user.name}': user connection limit (${ofUser}) is reached`);
    }
    for (const holder of [user, vhost]) this.connections.add(holder, 1);
    vhost.counter.add(Count.connection_created);
  }

  releaseConnection({ access, vhost, isRemote }: Client): void {
    if (!isRemote) return;
    for (const holder of [countedUser(access), vhost]) this.connections.add(holder, -1);
    vhost.counter.add(Count.connection_closed);
  }

  admitChannel(
    { access, vhost, isRemote }: Client,
    elsewhere: number,
    { maxChannelsPerNode, nodeName }: NodeLimits,
  ): void {
    if (!isRemote) return;
    if (this.channelCount >= maxChannelsPerNode) {
      throw notAllowed(
        `number of channels opened on node '${nodeName}' has reached the maximum allowed limit of (${maxChannelsPerNode})`,
      );
    }
    const user = countedUser(access);
    const limit = user.account.limits['max-channels'];
    if (isReached(limit, this.channels.of(user) + elsewhere)) {
      throw notAllowed(
        `number of channels opened for user '${user.name}' has reached the maximum allowed user limit of (${limit})`,
      );
    }
    this.channels.add(user, 1);
    this.channelCount++;
    vhost.counter.add(Count.channel_created);
  }

  releaseChannel({ access, vhost, isRemote }: Client): void {
    if (!isRemote) return;
    this.channels.add(countedUser(access), -1);
    this.channelCount--;
    vhost.counter.add(Count.channel_closed);
  }
}

/** A stored user's limits hold for every login under that name, whichever back end has accepted it. */
const countedUser = ({ user }: Access): User => user.stored ?? user;

class Counts<Holder extends object> {
  private readonly counts = new WeakMap<Holder, number>();

  of(holder: Holder): number {
    return this.counts.get(holder) ?? 0;
  }

  add(holder: Holder, amount: number): void {
    this.counts.set(holder, this.of(holder) + amount);
  }
}
