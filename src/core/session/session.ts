import { Access } from '../../auth/access.ts';
import type { User } from '../../auth/user.ts';
import { type BrokerError, connectionForced, resourceError } from '../../message/errors.ts';
import type { Clocks } from '../../runtime/clock.ts';
import { Counter } from '../../runtime/counter.ts';
import type { Logger } from '../../runtime/logger.ts';
import type { Pending } from '../queue/delivery-loop.ts';
import type { Queue } from '../queue/queue.ts';
import type { VhostClient } from '../vhost/caller.ts';
import type { VirtualHost } from '../vhost/vhost.ts';
import type { ChannelOutput, ClientInfo, Output, SessionAdapter } from './adapter.ts';
import { ArgumentBudget } from './argument-budget.ts';
import { Channel } from './channel.ts';
import { emitChannel, emitConnection } from './client-events.ts';
import type { ClientLimits } from './client-limits.ts';
import type { ConfirmFaults } from './confirm-faults.ts';
import type { SessionContext, SessionLimits } from './context.ts';
import { Declaring } from './declaring.ts';
import { type Alarms, InputFlow } from './input-flow.ts';
import type { Intake } from './intake.ts';
import { PendingDeaths } from './pending-deaths.ts';
import type { ProtocolCounts } from './protocol-counts.ts';
import type { Rechecks } from './rechecks.ts';
import { Secret } from './secret.ts';

const NOT_STORED = 'the store cannot be written, so what was sent and not confirmed may be lost';

/** The faults that a test can bring on the sessions of one vhost. */
export interface SessionFaults {
  /** Takes the place of the broker's alarms, and includes them. */
  readonly alarms: Alarms;
  readonly confirms: ConfirmFaults;
}

/** What a session needs from its broker. */
export interface SessionHost {
  readonly settings: SessionLimits;
  readonly logger: Logger;
  readonly clocks: Clocks;
  readonly alarms: Alarms;
  readonly intake: Intake;
  readonly rechecks: Rechecks;
  readonly faultsIn: ((vhost: string) => SessionFaults) | undefined;
  readonly clients: {
    readonly sessions: Set<Session>;
    readonly limits: ClientLimits;
    ensureCounts(protocol: string): ProtocolCounts;
  };
}

/** What a client that is logged in to a vhost may do, in any protocol. It owns its channels and exclusive queues. */
export class Session implements SessionContext, VhostClient {
  readonly access: Access;
  readonly info: ClientInfo;
  readonly output: Output;
  readonly limits: SessionLimits;
  readonly logger: Logger;
  readonly counter: Counter;
  readonly protocolCounts: ProtocolCounts | undefined;
  readonly confirmFaults: ConfirmFaults | undefined;
  readonly connectedAtMs: number;
  readonly flow: InputFlow;
  readonly intake: Intake;
  readonly pendingDeaths = new PendingDeaths();
  readonly consumerArguments = new ArgumentBudget();
  readonly declaring: Declaring;
  readonly channels = new Set<Channel>();
  readonly exclusiveQueues = new Set<Queue>();
  isDelivering = true;
  private state: 'open' | 'draining' | 'closed' = 'open';
  /** The journal's batch that stores all that the client has changed. */
  private lastTicket = 0;
  /** Only for a user whose permissions come from a token. */
  readonly secret: Secret | undefined;

  /** Throws if the client may not come in. `connectionsElsewhere` is the user's count on other nodes. */
  constructor(
    private readonly host: SessionHost,
    readonly vhost: VirtualHost,
    user: User,
    private readonly adapter: SessionAdapter,
    connectionsElsewhere = 0,
  ) {
    this.access = new Access(user, vhost.name);
    this.info = adapter.info;
    this.output = adapter.output;
    this.limits = host.settings;
    this.logger = host.logger;
    this.counter = new Counter(vhost.counter);
    this.protocolCounts = this.info.metricsLabel ? host.clients.ensureCounts(this.info.metricsLabel) : undefined;
    const faults = host.faultsIn?.(vhost.name);
    this.confirmFaults = this.isRemote ? faults?.confirms : undefined;
    this.connectedAtMs = vhost.clock.nowMs();
    this.intake = host.intake;
    this.flow = new InputFlow({ alarms: faults?.alarms ?? host.alarms, intake: host.intake }, vhost, adapter);
    this.declaring = new Declaring(this);
    host.clients.limits.admitConnection(this, connectionsElsewhere);
    host.clients.sessions.add(this);
    vhost.clients.add(this);
    this.secret = user.hasToken ? new Secret(this, adapter, host.clocks.message) : undefined;
    if (user.asksAnotherServer) host.rechecks.add(this);
    emitConnection(this, 'created');
  }

  /** Sessions in the broker's own process, as for an HTTP request, are not listed and count towards no limit. */
  get isRemote(): boolean {
    return this.info.peer.network !== undefined;
  }

  /** While this is false, the adapter takes no further input from the client. */
  get acceptsInput(): boolean {
    return this.state === 'open' && !this.flow.isPaused;
  }

  /** Calls `open` with the number of the user's channels on other nodes. It waits only if they must be asked. */
  withChannelsElsewhere(open: (count: number) => void): Pending {
    const { user } = this.access;
    const otherNodes = this.isRemote ? this.host.clients.limits.nodesToAsk(user, 'max-channels') : undefined;
    if (otherNodes)
      return otherNodes.withCount(user, 'max-channels', (count) => this.state !== 'closed' && open(count));
    open(0);
    return undefined;
  }

  /** Throws if the user or the node may have no further channel. */
  openChannel(number: number, output: ChannelOutput, channelsElsewhere = 0): Channel {
    const { limits } = this.host.clients;
    limits.admitChannel(this, channelsElsewhere, this.host.settings);
    const channel = new Channel(this, number, output, () => {
      this.channels.delete(channel);
      limits.releaseChannel(this);
      emitChannel(channel, 'closed');
    });
    this.channels.add(channel);
    emitChannel(channel, 'created');
    return channel;
  }

  /** The one channel of a protocol that has none of its own. It counts towards no limit, and causes no event. */
  openImplicitChannel(output: ChannelOutput): Channel {
    const channel: Channel = new Channel(this, 1, output, () => this.channels.delete(channel));
    this.channels.add(channel);
    return channel;
  }

  noteChange(): void {
    this.lastTicket = this.vhost.journal.ticket;
  }

  /** For a client that is about to close, so that it is not handed what others give back meanwhile. */
  stopDeliveries(): void {
    this.isDelivering = false;
  }

  drain(): void {
    if (this.state !== 'open') return;
    this.adapter.beforeDrain?.();
    this.state = 'draining';
    this.stopDeliveries();
    this.adapter.onFlowChanged();
  }

  dismiss(error: BrokerError): void {
    this.logger.info({ peer: this.info.peer.name, cause: error.message }, 'Connection closed by the broker');
    this.adapter.dismiss(error);
  }

  /** Closes the channels whose consumers may no longer read their queues. */
  recheckPermissions(): void {
    for (const channel of this.channels) channel.consuming.recheckPermissions();
  }

  /** Returns the client's deliveries to their queues, and deletes its exclusive queues. */
  end(): void {
    if (this.state === 'closed') return;
    const { sessions, limits } = this.host.clients;
    this.state = 'closed';
    this.stopDeliveries();
    this.flow.close();
    this.secret?.close();
    this.host.rechecks.delete(this);
    try {
      for (const channel of this.channels) channel.close();
      this.vhost.release(this);
    } finally {
      this.vhost.clients.delete(this);
      sessions.delete(this);
      limits.releaseConnection(this);
      emitConnection(this, 'closed');
    }
  }

  /** Ends the session, and resolves once what the client did is stored. Rejects if that could not be done. */
  async close(): Promise<void> {
    const { journal } = this.vhost;
    this.end();
    const deaths = this.pendingDeaths.whenDone();
    try {
      await journal.flushAfter(deaths);
    } catch {
      if (deaths || !journal.isSynced(this.lastTicket)) throw resourceError(NOT_STORED);
    }
    if (this.pendingDeaths.wereAbandoned) throw connectionForced('the broker stopped before all rejects took effect');
  }
}
