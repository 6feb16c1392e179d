import type { Clock } from '../runtime/clock.ts';
import type { Logger } from '../runtime/logger.ts';
import { StartupError } from '../runtime/startup-error.ts';
import { Catalog } from './catalog.ts';
import { type CheckObserver, checkRecords } from './check.ts';
import type { Engine } from './engines/engine.ts';
import { Journal } from './journal.ts';
import { ALL_KEYS, FORMAT_KEY, VHOST_NAMES, VhostKeys, vhostNameKey } from './keys.ts';
import { MemoryBudget, type MemoryLimits } from './memory-budget.ts';
import { Shelf } from './shelf.ts';
import { VhostStore } from './vhost-store.ts';
import { Wrecker } from './wrecker.ts';

export const FORMAT_VERSION = 1;

export interface StoreOptions {
  readonly engine: Engine;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly memory: MemoryLimits;
}

/** All that a broker keeps: the format version, the list of vhosts, the catalog, and one journal for them all. */
export class Store {
  readonly journal: Journal;
  readonly budget: MemoryBudget;
  readonly catalog: Catalog;
  private readonly wrecker: Wrecker;
  private readonly vhostIds = new Map<string, number>();

  constructor(private readonly options: StoreOptions) {
    this.journal = new Journal(options.engine, options.clock, options.logger);
    this.budget = new MemoryBudget(options.memory);
    this.catalog = new Catalog(this.journal);
    this.wrecker = new Wrecker(this.journal, this.newShelf(), options.engine);
  }

  /** Returns the names of the stored vhosts. */
  async open(): Promise<string[]> {
    const shelf = this.newShelf();
    await this.checkFormat(shelf);
    for await (const page of shelf.pages(VHOST_NAMES)) {
      for (const [key, record] of page) {
        const reader = shelf.check(key, record);
        if (!reader) throw damaged('The list of vhosts');
        this.vhostIds.set(reader.shortstr(), reader.long());
      }
    }
    // Carrying on without a permission or a policy could let in whom it kept out, or drop what it dead-lettered.
    if (!(await this.catalog.load(shelf))) throw damaged('The record of a user, a permission or a policy');
    await this.wrecker.load();
    return [...this.vhostIds.keys()];
  }

  /** Follows `open`, and comes before any change. */
  start(): void {
    this.journal.put(FORMAT_KEY, (writer) => writer.long(FORMAT_VERSION));
    this.wrecker.resume();
  }

  /** Its store must have stopped. */
  deleteVhost(name: string): void {
    this.journal.delete(vhostNameKey(name));
    this.wrecker.doom(this.vhostIds.get(name) as number);
    this.vhostIds.delete(name);
  }

  /** Creates the vhost if it is not there. */
  async openVhost(name: string): Promise<VhostStore> {
    const { journal, budget } = this;
    const { engine, clock, logger } = this.options;
    const keys = new VhostKeys(this.vhostIds.get(name) ?? this.register(name));
    const store = new VhostStore({ keys, journal, budget, shelf: this.newShelf(), logger }, engine, clock);
    await store.load();
    return store;
  }

  /** In place of `open`. Reads only. */
  async check(observer: CheckObserver): Promise<void> {
    await checkRecords(this.newShelf(), observer);
    for (const name of await this.open()) await (await this.openVhost(name)).check(name, observer);
  }

  /** Rejects if what remained could not be written. */
  async close(): Promise<void> {
    this.budget.close();
    this.wrecker.close();
    try {
      await this.journal.close();
    } finally {
      await this.options.engine.close();
    }
  }

  private async checkFormat(shelf: Shelf): Promise<void> {
    const [first] = await shelf.page(ALL_KEYS, { records: 1, bytes: 1 });
    if (!first) return;
    if (!first[0].equals(FORMAT_KEY)) {
      throw new StartupError(
        'LEVERET_DATA_FOREIGN',
        "The data folder holds another program's data. Choose another folder.",
      );
    }
    const version = shelf.check(...first)?.long();
    if (version === undefined) throw damaged('The format record');
    if (version > FORMAT_VERSION) {
      const message = `The data is in storage format ${version}, and this Leveret reads up to ${FORMAT_VERSION}. Upgrade Leveret.`;
      throw new StartupError('LEVERET_DATA_TOO_NEW', message);
    }
  }

  private register(name: string): number {
    const id = Math.max(0, ...this.vhostIds.values(), ...this.wrecker.doomedIds) + 1;
    this.vhostIds.set(name, id);
    this.journal.put(vhostNameKey(name), (writer) => {
      writer.shortstr(name);
      writer.long(id);
    });
    return id;
  }

  private newShelf(): Shelf {
    return new Shelf(this.options.engine, this.options.clock, this.options.logger);
  }
}

function damaged(what: string): StartupError {
  return new StartupError('LEVERET_DATA_DAMAGED', `${what} is damaged. Restore the data folder from a backup.`);
}
