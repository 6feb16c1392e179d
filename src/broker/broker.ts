import { notAllowed } from '../codec/errors.ts';
import type { Clocks } from '../runtime/clock.ts';
import type { Logger } from '../runtime/logger.ts';
import type { Engine } from '../store/engines/engine.ts';
import { Store } from '../store/store.ts';
import { VirtualHost } from '../vhost/vhost.ts';
import { ResourceAlarms } from './alarms.ts';
import type { Gauge } from './gauges.ts';
import type { Settings } from './settings.ts';

const CANNOT_WRITE = 'the store cannot be written';

export interface BrokerParts {
  readonly engine: Engine;
  readonly clocks: Clocks;
  readonly logger: Logger;
  readonly settings: Settings;
  readonly gauges: Gauge[];
}

/** The one object that every front door talks to. Any number can live in a process. */
export class Broker {
  readonly clocks: Clocks;
  readonly logger: Logger;
  readonly settings: Settings;
  readonly store: Store;
  readonly alarms: ResourceAlarms;
  private readonly vhosts = new Map<string, VirtualHost>();

  private constructor({ engine, clocks, logger, settings, gauges }: BrokerParts) {
    this.clocks = clocks;
    this.logger = logger;
    this.settings = settings;
    this.store = new Store({ engine, clock: clocks.monotonic, logger, memory: settings.memory });
    const writes: Gauge = {
      reason: CANNOT_WRITE,
      shortage: async () => (this.store.journal.isFailing ? {} : undefined),
    };
    this.alarms = new ResourceAlarms([...gauges, writes], clocks.monotonic, logger);
  }

  /** Opens the stored vhosts and those named. The engine is the broker's from here on, also if this fails. */
  static async open(parts: BrokerParts, vhosts: readonly string[]): Promise<Broker> {
    const broker = new Broker(parts);
    try {
      for (const name of new Set([...(await broker.store.open()), ...vhosts])) await broker.openVhost(name);
      await broker.alarms.measure();
    } catch (error) {
      // The first failure is the one to report.
      await broker.close().catch(() => {});
      throw error;
    }
    return broker;
  }

  /** Why it takes no messages just now. */
  get trouble(): string | undefined {
    this.alarms.poll();
    return this.alarms.reason ?? (this.store.journal.isFailing ? CANNOT_WRITE : undefined);
  }

  vhost(name: string): VirtualHost {
    const vhost = this.vhosts.get(name);
    if (!vhost) throw notAllowed(`vhost ${name} not found`);
    return vhost;
  }

  /** Comes before the clients are closed. */
  freeze(): void {
    for (const vhost of this.vhosts.values()) vhost.freeze();
  }

  /** Comes after the clients are closed. Rejects if what remained could not be stored. */
  close(): Promise<void> {
    for (const vhost of this.vhosts.values()) vhost.close();
    this.alarms.close();
    return this.store.close();
  }

  private async openVhost(name: string): Promise<void> {
    const vhost = new VirtualHost(name, await this.store.openVhost(name), this.clocks.message, this.logger);
    this.vhosts.set(name, vhost);
    await vhost.open();
  }
}
