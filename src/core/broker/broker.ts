import { Users } from '../../auth/users.ts';
import { connectionForced, notAllowed } from '../../message/errors.ts';
import type { Clocks } from '../../runtime/clock.ts';
import { Counter } from '../../runtime/counter.ts';
import { containedClock, inBackground } from '../../runtime/error-boundary.ts';
import type { Logger } from '../../runtime/logger.ts';
import type { Engine } from '../../storage/engine.ts';
import { Store } from '../../storage/store.ts';
import { QUEUE_TYPES, type QueueType } from '../queue/queue-types.ts';
import type { DevTools } from '../vhost/context.ts';
import type { VirtualHost } from '../vhost/vhost.ts';
import { ResourceAlarms } from './alarms.ts';
import { Clients } from './clients.ts';
import { ConfirmFaults } from './confirm-faults.ts';
import type { Gauge } from './gauges.ts';
import { CLUSTER_NAME, GlobalParameters } from './parameters.ts';
import type { Settings } from './settings.ts';
import { Vhosts } from './vhosts.ts';

const CANNOT_WRITE = 'the store cannot be written';

export interface BrokerParts {
  readonly engine: Engine;
  readonly clocks: Clocks;
  readonly logger: Logger;
  readonly settings: Settings;
  readonly gauges: Gauge[];
  readonly devTools?: DevTools;
  /** Whether it is one node of several. It then opens no vhost and writes nothing of its own accord. */
  readonly isShared?: boolean;
}

/** The one object that every front door talks to. Any number can live in a process. */
export class Broker {
  readonly clocks: Clocks;
  readonly logger: Logger;
  readonly settings: Settings;
  readonly alarms: ResourceAlarms;
  readonly clients = new Clients();
  readonly confirmFaults = new ConfirmFaults();
  readonly users: Users;
  readonly vhosts: Vhosts;
  readonly parameters: GlobalParameters;
  readonly counter = new Counter();
  readonly countersByQueueType: ReadonlyMap<QueueType, Counter> = new Map(
    QUEUE_TYPES.map((type) => [type, new Counter()]),
  );
  /** Why a node is not part of its cluster just now. */
  outage: string | undefined = undefined;

  private constructor(
    readonly store: Store,
    { clocks, logger, settings, gauges, devTools, isShared = false }: BrokerParts,
  ) {
    const { clients, counter, countersByQueueType } = this;
    const { defaultQueueType, maxVhosts } = settings;
    this.clocks = clocks;
    this.logger = logger;
    this.settings = settings;
    const writes: Gauge = { reason: CANNOT_WRITE, shortage: async () => (this.cannotWrite ? {} : undefined) };
    this.alarms = new ResourceAlarms([...gauges, writes], clocks.monotonic, logger);
    this.parameters = new GlobalParameters(store.catalog);
    this.users = new Users(store.catalog, clients, settings.loopbackUsers);
    const context = {
      ...devTools,
      clock: clocks.message,
      turnClock: clocks.turn,
      logger,
      counter,
      countersByQueueType,
      defaultQueueType,
    };
    this.vhosts = new Vhosts({ store, context, users: this.users, clients, maxVhosts, isShared });
  }

  /** Opens what is stored. The engine is the broker's from here on, also if this fails. */
  static async open(parts: BrokerParts): Promise<Broker> {
    const { engine, logger, settings } = parts;
    const { message, monotonic, turn } = parts.clocks;
    const clocks = { message: containedClock(logger, message), monotonic: containedClock(logger, monotonic), turn };
    const store = new Store({ engine, clock: clocks.monotonic, logger, memory: settings.memory });
    const broker = new Broker(store, { ...parts, clocks });
    try {
      if (!parts.isShared) await broker.recover();
      await broker.alarms.measure();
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

  /** Why it takes no messages just now. */
  get trouble(): string | undefined {
    this.alarms.poll();
    return this.outage ?? this.alarms.reason ?? (this.cannotWrite ? CANNOT_WRITE : undefined);
  }

  /** Why the health check fails. Damage comes first, because it is the cause of whatever else is wrong. */
  get healthProblem(): string | undefined {
    return this.store.health.problem ?? this.trouble;
  }

  vhost(name: string): VirtualHost {
    const vhost = this.vhosts.find(name);
    if (!vhost) throw notAllowed(`vhost ${name} not found`);
    if (!vhost.isOpen) throw connectionForced(`vhost '${name}' is down`);
    return vhost;
  }

  /** Takes no further input. Comes before the clients are closed. */
  freeze(): void {
    for (const vhost of this.vhosts.all) vhost.freeze();
    this.clients.drain();
  }

  /** Comes after the clients are closed. Rejects if what remained could not be stored. */
  async close(): Promise<void> {
    for (const vhost of this.vhosts.all) vhost.close();
    this.alarms.close();
    await this.store.close();
  }

  private get cannotWrite(): boolean {
    return this.store.journal.isFailing || this.vhosts.all.some(({ journal }) => journal.isFailing);
  }

  private async recover(): Promise<void> {
    const { store, vhosts } = this;
    await vhosts.follow(await store.readRoot());
    store.writeFormat();
    for (const { name } of vhosts.all) await vhosts.open(name);
    for (const id of store.deletedIds) inBackground(this.logger, store.removeDeleted(id));
    store.onEngineDamaged(() => {
      for (const vhost of vhosts.all) vhosts.giveUp(vhost, 'the store is damaged');
    });
  }
}
