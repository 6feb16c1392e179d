import type { Duplex } from 'node:stream';
import { AddressLimits } from '../../auth/address-limits.ts';
import type { Authenticator } from '../../auth/authenticator.ts';
import { Logins } from '../../auth/logins.ts';
import { PasswordAuthenticator } from '../../auth/password-authenticator.ts';
import type { User } from '../../auth/user.ts';
import { Users } from '../../auth/users.ts';
import { type BrokerError, connectionForced, notAllowed } from '../../message/errors.ts';
import type { Clocks } from '../../runtime/clock.ts';
import { Counter } from '../../runtime/counter.ts';
import { containedClock, inBackground } from '../../runtime/error-boundary.ts';
import type { Logger } from '../../runtime/logger.ts';
import type { Engine } from '../../storage/engine.ts';
import { Store } from '../../storage/store.ts';
import { LossBudget } from '../losses/loss-budget.ts';
import { newCountersByQueueType } from '../queue/queue-types.ts';
import type { SessionAdapter } from '../session/adapter.ts';
import { Clients } from '../session/clients.ts';
import { Intake } from '../session/intake.ts';
import type { Peer } from '../session/peer.ts';
import { Rechecks } from '../session/rechecks.ts';
import { Session, type SessionFaults } from '../session/session.ts';
import type { Counted } from '../vhost/context.ts';
import type { Events } from '../vhost/events.ts';
import { Lifecycle, type LifecycleSteps } from '../vhost/lifecycle.ts';
import type { VirtualHost } from '../vhost/vhost.ts';
import { ResourceAlarms } from './alarms.ts';
import { bytesOf, type Gauge, LOW_ON_DISK, LOW_ON_MEMORY, oldGenerationLimitBytes } from './gauges.ts';
import type { LinkParameters } from './link-parameters.ts';
import { CLUSTER_ID, CLUSTER_NAME, GlobalParameters } from './parameters.ts';
import type { Settings, Watermark } from './settings.ts';
import { type DevTools, Vhosts } from './vhosts.ts';

export const SHUTDOWN = "broker forced connection closure with reason 'shutdown'";
/**
 * The heap for each uncommitted message, which takes a third of it. A fuller heap would raise the alarm, and block
 * commits.
 */
const HEAP_BYTES_PER_UNCOMMITTED = 2048;
const CANNOT_WRITE = 'the store cannot be written';
const ALARM_SOURCES: Record<string, string> = { [LOW_ON_DISK]: 'disk', [LOW_ON_MEMORY]: 'memory' };

export interface BrokerParts {
  readonly engine: Engine;
  readonly clocks: Clocks;
  readonly logger: Logger;
  readonly settings: Settings;
  readonly gauges: Gauge[];
  readonly devTools?: DevTools | undefined;
  readonly events?: Events | undefined;
  /** Login back ends for names that are not among the stored users. */
  readonly authenticators?: Authenticator[] | undefined;
  /** Whether this broker is a node of a cluster. It then opens vhosts and writes only when the cluster tells it to. */
  readonly isShared?: boolean;
}

/** The core of a broker, which every protocol talks to. A process can hold any number of them. */
export class Broker {
  readonly clocks: Clocks;
  readonly logger: Logger;
  /** Replaced when the operator changes a resource limit. */
  settings: Settings;
  readonly events: Events | undefined;
  readonly alarms: ResourceAlarms;
  readonly intake: Intake;
  readonly clients = new Clients();
  readonly rechecks: Rechecks;
  readonly users: Users;
  readonly logins: Logins;
  readonly vhosts: Vhosts;
  readonly parameters: GlobalParameters;
  readonly linkParameters: LinkParameters;
  readonly counter = new Counter();
  readonly countersByQueueType = newCountersByQueueType();
  /** Set by the test controls. */
  faultsIn: ((vhost: string) => SessionFaults) | undefined = undefined;
  /** Why the broker serves no one just now: a node is cut off from its cluster, or it has been stopped. */
  outage: string | undefined = undefined;
  private readonly lifecycle: Lifecycle;
  private watchesDisk = true;

  private constructor(
    readonly store: Store,
    { clocks, logger, settings, gauges, devTools, events, authenticators = [], isShared = false }: BrokerParts,
  ) {
    const { clients, counter, countersByQueueType } = this;
    const { defaultQueueType, maxVhosts, tracedVhosts } = settings;
    this.clocks = clocks;
    this.logger = logger;
    this.settings = settings;
    this.events = events;
    const writes: Gauge = { reason: CANNOT_WRITE, shortage: async () => (this.cannotWrite ? {} : undefined) };
    this.alarms = new ResourceAlarms([...gauges, writes], clocks.monotonic, logger, (reason) => {
      if (reason === LOW_ON_DISK) for (const vhost of this.vhosts.all) vhost.reclaimSpace();
    });
    this.alarms.onChange = (reason, isRaised) =>
      events?.emit(isRaised ? 'alarm.set' : 'alarm.cleared', { source: ALARM_SOURCES[reason] ?? reason });
    const maxUncommittedCount = Math.floor(oldGenerationLimitBytes() / HEAP_BYTES_PER_UNCOMMITTED);
    this.intake = new Intake(maxUncommittedCount, store.scheduler, clocks.monotonic);
    this.rechecks = new Rechecks(clocks.monotonic, logger);
    this.parameters = new GlobalParameters(store.catalog);
    this.users = new Users(store.catalog, clients);
    const builtIn = new PasswordAuthenticator((name) => this.users.find(name));
    this.logins = new Logins([builtIn, ...authenticators], new AddressLimits(store.catalog, settings.loopbackUsers));
    const context = {
      events,
      isAlarmRaised: () => this.alarms.reason !== undefined,
      version: settings.version,
      clock: clocks.message,
      turnClock: clocks.turn,
      logger,
      lossBudget: new LossBudget(),
      counter,
      countersByQueueType,
      defaultQueueType,
      declareSettings: settings,
      countInBroker: (kind: Counted) => this.vhosts.countOf(kind),
    };
    this.vhosts = new Vhosts({ store, context, users: this.users, maxVhosts, tracedVhosts, isShared, devTools });
    this.linkParameters = this.vhosts.linkParameters;
    const steps: LifecycleSteps = {
      onDrain: () => this.onDrain(),
      pendingDeaths: () => this.vhosts.all.flatMap((vhost) => vhost.pendingDeaths()),
      onClose: (reason) => this.onClose(reason),
    };
    this.lifecycle = new Lifecycle(store.journal, steps, true);
  }

  /** Opens the store. The broker takes over the engine, and closes it if the start fails. */
  static async open(parts: BrokerParts): Promise<Broker> {
    const { engine, logger, settings } = parts;
    const { message, monotonic, turn } = parts.clocks;
    const clocks = { message: containedClock(logger, message), monotonic: containedClock(logger, monotonic), turn };
    const store = new Store({ engine, clock: clocks.monotonic, logger, memory: settings.memory });
    const broker = new Broker(store, { ...parts, clocks });
    try {
      if (!parts.isShared) await broker.recover();
      await broker.alarms.measure();
      broker.lifecycle.open();
      return broker;
    } catch (error) {
      // The first failure is the one to report.
      await broker.close().catch(() => {});
      throw error;
    }
  }

  get clusterName(): string {
    return String(this.parameters.find(CLUSTER_NAME)?.value ?? this.settings.nodeName);
  }

  /**
   * Federation tells brokers apart by this, and names its queues after it. The default cluster name would not do:
   * brokers on one machine share it, and it changes with a container's host name and from node to node.
   */
  get federationName(): string {
    if (this.parameters.find(CLUSTER_NAME)) return this.clusterName;
    return `leveret-${String(this.parameters.find(CLUSTER_ID)?.value).slice(-12)}`;
  }

  /** Returns why publishers are blocked, if they are. It also polls the alarms. */
  checkPublishing(): string | undefined {
    this.alarms.poll();
    return this.outage ?? this.alarms.reason ?? (this.cannotWrite ? CANNOT_WRITE : undefined);
  }

  /**
   * Returns why the health check fails, if it does. Damage comes first, because it is the cause of whatever else is
   * wrong.
   */
  checkHealth(): string | undefined {
    return this.store.health.problem ?? this.checkPublishing();
  }

  setMemoryWatermark(memoryWatermark: Watermark): Promise<void> {
    this.settings = { ...this.settings, memoryWatermark };
    return this.alarms.setLimit(LOW_ON_MEMORY, bytesOf(memoryWatermark));
  }

  setMinFreeDisk(minFreeDiskBytes: number): Promise<void> {
    this.settings = { ...this.settings, minFreeDiskBytes };
    return this.watchDisk(this.watchesDisk);
  }

  watchDisk(isOn: boolean): Promise<void> {
    this.watchesDisk = isOn;
    return this.alarms.setLimit(LOW_ON_DISK, isOn ? this.settings.minFreeDiskBytes : 0);
  }

  vhost(name: string): VirtualHost {
    const vhost = this.vhosts.find(name);
    if (!vhost) throw notAllowed(`vhost ${name} not found`);
    if (!vhost.isOpen) throw connectionForced(`vhost '${name}' is down`);
    return vhost;
  }

  /** Returns whether a new socket may be served. One that may not is destroyed. */
  admitSocket(socket: Duplex, peer: Peer): boolean {
    const { maxConnections } = this.settings;
    const isFull = this.clients.socketCount >= maxConnections;
    if (isFull) this.logger.warn({ peer: peer.name, maxConnections }, 'Connection refused: there are too many');
    if (isFull || this.lifecycle.state !== 'open') socket.destroy();
    return !socket.destroyed;
  }

  /** Whether the cluster must take a client before it gets a session: its vhost is elsewhere, or its user has a limit. */
  needsHandoff(user: User, vhost: string): boolean {
    const { handoff, limits } = this.clients;
    if (!handoff) return false;
    return this.vhosts.find(vhost)?.isOpen === false || limits.nodesToAsk(user, 'max-connections') !== undefined;
  }

  /** Returns a promise if a login back end must be asked before `openSession`. It is not asked about a missing vhost. */
  askToEnter(user: User, vhost: string): Promise<void> | undefined {
    return this.vhosts.find(vhost) && user.askToEnter([vhost]);
  }

  /** Throws if the vhost is not open here, or the user may not enter it. */
  openSession(user: User, vhost: string, adapter: SessionAdapter, connectionsElsewhere = 0): Session {
    if (this.lifecycle.state === 'closed') throw connectionForced('the broker is closed');
    return new Session(this, this.vhost(vhost), user, adapter, connectionsElsewhere);
  }

  /** Stops, runs `whileStopped`, and admits clients again. That function must open or replace the vhosts. */
  async restart(whileStopped: () => Promise<void>): Promise<void> {
    await this.stop();
    try {
      await whileStopped();
    } finally {
      this.lifecycle.open();
    }
  }

  /** Resolves when every client is gone. It never rejects: `close` tries a failed write again, and reports it. */
  async stop(): Promise<void> {
    if (this.lifecycle.state !== 'closed') await this.lifecycle.stop(SHUTDOWN).catch(() => {});
    await this.clients.untilDisconnected();
  }

  /** Stops, and closes the store. Rejects if what remained could not be stored. */
  async close(): Promise<void> {
    await this.stop();
    this.alarms.close();
    await this.store.close();
  }

  private onDrain(): void {
    for (const vhost of this.vhosts.all) vhost.lifecycle.drain();
  }

  private onClose(reason: BrokerError): void {
    for (const vhost of this.vhosts.all) vhost.lifecycle.close(reason);
    // The connections that are left have not entered a vhost yet.
    for (const connection of this.clients.connections) connection.dismiss(reason);
  }

  private get cannotWrite(): boolean {
    return this.store.journal.isFailing || this.vhosts.all.some(({ journal }) => journal.isFailing);
  }

  private async recover(): Promise<void> {
    const { store, vhosts } = this;
    await vhosts.follow(await store.readRoot());
    store.writeFormat();
    // As in RabbitMQ, a restart switches the firehose off. `provision` switches on those that are configured.
    for (const vhost of vhosts.all) if (vhost.profile.tracing) vhosts.catalog.updateProfile(vhost, { tracing: false });
    for (const { name } of vhosts.all) await vhosts.open(name);
    for (const id of store.deletedIds) inBackground(this.logger, store.removeDeleted(id));
    store.onEngineDamaged(() => {
      for (const vhost of vhosts.all) vhosts.abortAndReplace(vhost, 'the store is damaged');
    });
  }
}
