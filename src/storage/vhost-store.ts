import type { Clock } from '../runtime/clock.ts';
import { inBackground } from '../runtime/error-boundary.ts';
import { groupBy } from '../runtime/multimap.ts';
import { type BindingDefinition, Definitions } from './catalog/definitions.ts';
import { putVhostState, readVhostState } from './catalog/vhost-state.ts';
import type { Engine } from './engine.ts';
import type { BatchSource } from './journal/dirty-sources.ts';
import type { Journal } from './journal/journal.ts';
import { Reclaimer } from './journal/reclaimer.ts';
import type { StorageContext } from './journal/storage-context.ts';
import { type CheckObserver, checkVhost } from './maintenance/check.ts';
import { BodyStore } from './queues/body-store.ts';
import { DelayLog } from './queues/delay-log.ts';
import { deriveIndex, EMPTY_INDEX, readIndex } from './queues/queue-index.ts';
import { QueueLog } from './queues/queue-log.ts';
import { RetainedLog } from './queues/retained-log.ts';
import { everythingOf, type Sweep, Sweeper } from './queues/sweeper.ts';
import type { PartitionOwner } from './streams/partition-log.ts';
import { StreamLog } from './streams/stream-log.ts';

/** One vhost's key range, which opens and closes independently of the others. */
export class VhostStore implements BatchSource {
  readonly definitions: Definitions;
  readonly journal: Journal;
  readonly storage: StorageContext;
  readonly retained: RetainedLog;
  private readonly bodies: BodyStore;
  private readonly sweeper: Sweeper;
  private readonly reclaimer: Reclaimer;
  private unsweptByOwner = new Map<number, Sweep[]>();
  private nextId = 1;
  private stoppedCleanly = true;
  private running = false;

  constructor(
    parts: Omit<StorageContext, 'newId' | 'reclaimer'>,
    engine: Engine,
    clock: Clock,
    /** In a cluster, each vhost has its own journal. */
    readonly ownsJournal: boolean,
  ) {
    this.reclaimer = new Reclaimer(parts, engine, clock);
    this.storage = { ...parts, reclaimer: this.reclaimer, newId: () => this.newId() };
    this.journal = parts.journal;
    this.definitions = new Definitions(this.storage);
    this.retained = new RetainedLog(this.storage);
    this.bodies = new BodyStore(this.storage);
    this.sweeper = new Sweeper(this.storage, this.bodies);
  }

  /** Reads the vhost's state without writing. Recover the queues next, then call `start`. */
  async load(): Promise<void> {
    const { keys, recordReader } = this.storage;
    const [[record], sweeps] = await Promise.all([
      recordReader.getUnchecked([keys.single('state')]),
      this.sweeper.resume(),
    ]);
    this.unsweptByOwner = groupBy(sweeps, ({ owner }) => owner);
    if (!record) return;
    const state = readVhostState(recordReader.require(keys.single('state'), record));
    this.nextId = state.nextId;
    this.stoppedCleanly = state.stoppedCleanly;
  }

  async recoverQueueLogs(ids: number[]): Promise<QueueLog[]> {
    const { keys, recordReader } = this.storage;
    const records = await recordReader.getUnchecked(ids.map((id) => keys.index(id)));
    const indexes = await Promise.all(
      ids.map((id, place) => {
        const record = records[place];
        if (!record) return EMPTY_INDEX;
        const reader = recordReader.check(keys.index(id), record);
        return reader ? readIndex(reader) : deriveIndex(this.storage, id, this.unsweptByOwner.get(id) ?? []);
      }),
    );
    return ids.map((id, place) => {
      const log = new QueueLog(this.storage, this.bodies, this.sweeper, true, id);
      log.recover(indexes[place] ?? EMPTY_INDEX, this.unsweptByOwner.get(id) ?? [], this.stoppedCleanly);
      return log;
    });
  }

  /** Nothing may be delivered before this resolves: until then, a crash would look like a clean stop. */
  async start(): Promise<void> {
    // Read before the flush, because a later id may belong to a release record that is not written yet.
    const { nextId } = this;
    this.running = true;
    this.journal.markDirty(this);
    await Promise.all([this.journal.flush(), this.reclaimer.resume(this.stoppedCleanly)]);
    this.unsweptByOwner.clear();
    this.storage.recordReader.enableRetries();
    inBackground(this.storage.logger, this.sweeper.run());
    this.bodies.resume(nextId);
  }

  /** Replaces `load` and `start` for a new vhost, which has nothing to read or wait for. */
  create(): void {
    this.running = true;
    this.journal.markDirty(this);
    this.storage.recordReader.enableRetries();
  }

  /** Replaces `load` and `start` for a read-only check. */
  async check(observer: CheckObserver): Promise<void> {
    await this.load();
    await checkVhost(this.storage, this.unsweptByOwner, observer);
  }

  /** Reports a stored binding whose exchange or queue is missing. */
  reportDanglingBinding({ source, destination }: BindingDefinition): void {
    const { vhost, recordReader } = this.storage;
    recordReader.reportDamage('the exchange or queue of a binding is missing', { vhost, source, destination });
  }

  reclaimSpace(): void {
    this.reclaimer.reclaimNow();
  }

  newId(): number {
    this.journal.markDirty(this);
    return this.nextId++;
  }

  createQueueLog(durable: boolean): QueueLog {
    return new QueueLog(this.storage, this.bodies, this.sweeper, durable);
  }

  createStreamLog(partitions: number): StreamLog {
    return StreamLog.create(this.partsFor(this.newId()), partitions);
  }

  recoverStreamLog(id: number, partitions: number): Promise<StreamLog> {
    return StreamLog.recover(this.partsFor(id), partitions);
  }

  openDelayLog(id: number, durable: boolean): DelayLog {
    if (!durable) this.sweeper.sweepAtRestart(everythingOf(id));
    return new DelayLog(this.storage, this.sweeper, id);
  }

  /** Every delivery must have been settled or returned. The caller flushes the journal. */
  stop(): void {
    this.storage.recordReader.close();
    this.bodies.cache.clear();
    if (!this.running) return;
    this.running = false;
    this.reclaimer.stop();
    this.journal.markDirty(this);
  }

  writeChanges(): void {
    putVhostState(this.storage, { nextId: this.nextId, stoppedCleanly: !this.running });
  }

  private partsFor(id: number): Omit<PartitionOwner, 'isClosed' | 'name'> {
    return { id, storage: this.storage, bodies: this.bodies, sweeper: this.sweeper };
  }
}
