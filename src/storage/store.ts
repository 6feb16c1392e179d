import type { Clock } from '../runtime/clock.ts';
import { inBackground } from '../runtime/error-boundary.ts';
import type { Logger } from '../runtime/logger.ts';
import { Scheduler } from '../runtime/scheduler.ts';
import { Catalog } from './catalog/catalog.ts';
import { type Root, readRoot, writeFormat } from './catalog/root.ts';
import { type StoreDamaged, StoreHealth } from './damage.ts';
import type { Engine, Snapshot } from './engine.ts';
import { deletedVhostKey, FORMAT_KEY, VhostKeys, vhostNameKey } from './format/keys.ts';
import { Journal } from './journal/journal.ts';
import { MemoryBudget } from './journal/memory-budget.ts';
import type { MemoryLimits } from './journal/memory-limits.ts';
import { RecordReader } from './journal/record-reader.ts';
import { type CheckObserver, checkRecords, checkRoot } from './maintenance/check.ts';
import { VhostStore } from './vhost-store.ts';

export interface StoreOptions {
  readonly engine: Engine;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly memory: MemoryLimits;
}

/**
 * A broker's whole store: the list of vhosts, the catalog, and the journal shared by vhosts without their own engine.
 */
export class Store {
  readonly journal: Journal;
  readonly budget: MemoryBudget;
  readonly scheduler: Scheduler;
  readonly catalog: Catalog;
  readonly health = new StoreHealth();
  vhostIds = new Map<string, number>();
  deletedIds = new Set<number>();
  /** Reads the records of deleted vhosts, to remove them. */
  private readonly recordReader: RecordReader;

  constructor(private readonly options: StoreOptions) {
    this.scheduler = new Scheduler(options.memory.unitsPerTurn, options.logger);
    this.budget = new MemoryBudget(options.memory, this.scheduler);
    this.journal = this.journalOn(options.engine);
    this.catalog = new Catalog(this.journal);
    this.recordReader = this.readerOn(options.engine);
    this.recordReader.enableRetries();
  }

  /** Whether no work waits for its turn, and no batch is being put together. */
  get isIdle(): boolean {
    return this.scheduler.isIdle && !this.journal.isPreparingBatch;
  }

  readRoot(): Promise<Root> {
    return readRoot(this.readerOn(this.options.engine));
  }

  adopt({ vhostIds, deletedIds }: Root): void {
    this.vhostIds = vhostIds;
    this.deletedIds = deletedIds;
  }

  /** Must precede every other change. */
  writeFormat(): void {
    this.journal.put(FORMAT_KEY, writeFormat);
  }

  /** Registers the vhost if it is new. With `ownEngine`, the vhost gets its own journal. */
  openVhost(name: string, ownEngine?: Engine): VhostStore {
    const { clock, logger } = this.options;
    const engine = ownEngine ?? this.options.engine;
    const journal = ownEngine ? this.journalOn(ownEngine) : this.journal;
    const keys = new VhostKeys(this.vhostIds.get(name) ?? this.register(name));
    const { budget, scheduler } = this;
    const parts = { vhost: name, keys, journal, budget, scheduler, recordReader: this.readerOn(engine), logger };
    return new VhostStore(parts, engine, clock, journal !== this.journal);
  }

  /** Marks a stopped vhost as deleted, and returns its id. The marker stays until its records are removed. */
  deleteVhost(name: string): number {
    const id = this.vhostIds.get(name) as number;
    this.journal.delete(vhostNameKey(name));
    this.journal.put(deletedVhostKey(id), (writer) => writer.long(id));
    this.vhostIds.delete(name);
    this.deletedIds.add(id);
    return id;
  }

  /** Removes a deleted vhost's records, a page at a time, and then its marker. */
  async removeDeleted(id: number): Promise<void> {
    const range = new VhostKeys(id).all;
    await this.journal.synced();
    for await (const page of this.recordReader.pages(range)) {
      for (const [key] of page) this.journal.delete(key);
      await this.journal.synced();
    }
    this.forgetDeleted(id);
    // If this fails, LevelDB's own compactions reclaim the space later.
    await this.options.engine.compact(range).catch(() => {});
  }

  /** Removes the deletion marker. The vhost's records must be gone. */
  forgetDeleted(id: number): void {
    this.journal.delete(deletedVhostKey(id));
    this.deletedIds.delete(id);
  }

  readerOn(engine: Engine): RecordReader {
    return new RecordReader(engine, this.options.clock, this.options.logger, this.health);
  }

  /** Holds every batch that is synced, and so all that is confirmed. In a cluster, those of all nodes. */
  snapshot(): Promise<Snapshot> {
    return this.options.engine.snapshot();
  }

  /** Checks the whole store without writing. */
  async check(observer: CheckObserver): Promise<void> {
    await checkRecords(this.readerOn(this.options.engine), observer);
    const root = await this.readRoot();
    this.adopt(root);
    await checkRoot(this.readerOn(this.options.engine), root, observer);
    for (const name of this.vhostIds.keys()) await this.openVhost(name).check(observer);
  }

  /** Calls back if the engine finds its files damaged. Nothing can be read or written from then on. */
  onEngineDamaged(listener: () => void): void {
    const { engine, logger } = this.options;
    const stop = (damage: StoreDamaged): void => {
      this.recordReader.reportDamage(damage.finding, {});
      this.journal.failForGood(damage);
      listener();
    };
    inBackground(logger, engine.damaged?.then(stop));
  }

  /** Rejects if the remaining changes could not be written. */
  async close(): Promise<void> {
    this.budget.close();
    this.recordReader.close();
    try {
      await this.journal.close();
    } finally {
      await this.options.engine.close();
    }
  }

  /** Adds a vhost to the list, and returns its id. */
  register(name: string, id = Math.max(0, ...this.vhostIds.values(), ...this.deletedIds) + 1): number {
    this.vhostIds.set(name, id);
    this.journal.put(vhostNameKey(name), (writer) => {
      writer.shortstr(name);
      writer.long(id);
    });
    return id;
  }

  private journalOn(engine: Engine): Journal {
    return new Journal(engine, this.options.clock, this.budget, this.scheduler, this.options.logger);
  }
}
