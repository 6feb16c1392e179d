import { type Clock, DeadlineTimer } from '../../runtime/clock.ts';
import { contain, reportBug } from '../../runtime/error-boundary.ts';
import type { Logger } from '../../runtime/logger.ts';
import { setImmediate } from '../../runtime/real-time.ts';
import type { Scheduler, Task } from '../../runtime/scheduler.ts';
import { errorText } from '../../runtime/startup-error.ts';
import type { Engine } from '../engine.ts';
import { type Encode, sealRecord } from '../format/record.ts';
import { Backpressure } from './backpressure.ts';
import { Batch } from './batch.ts';
import { type BatchSource, DirtySources } from './dirty-sources.ts';
import type { MemoryBudget } from './memory-budget.ts';

export const RETRY_DELAY_MS = 1000;

/**
 * Group commit. One synced write is in flight, and changes that arrive meanwhile form the next batch. A batch is cut
 * between other turns of the event loop, so the changes of one synchronous operation are stored atomically.
 *
 * Invariants:
 * - At most one batch is in flight, and it is the one before the open batch.
 * - `pending` is true whenever the open batch has a change or a source, so a ticket covers every change so far.
 */
export class Journal {
  /** Whether the last write failed. A failed write is retried until it succeeds. */
  isFailing = false;
  /** The cause of the latest failed write. */
  lastFailure: string | undefined = undefined;
  /** When the write that is under way began. */
  writingSinceMs: number | undefined = undefined;
  readonly backpressure: Backpressure;
  private open = new Batch(1);
  private inFlight: Batch | undefined;
  private readonly sources = new DirtySources();
  private pending = false;
  private readonly retry: DeadlineTimer;
  private closed = false;
  private abandonedFor: Error | undefined;
  private readonly onAbandoned = new Set<(cause: Error) => void>();
  private readonly onFailure = new Set<(error: unknown) => void>();

  constructor(
    private readonly engine: Engine,
    private readonly clock: Clock,
    private readonly budget: Pick<MemoryBudget, 'limits' | 'backlogBytes'>,
    scheduler: Scheduler,
    private readonly logger: Logger,
  ) {
    this.backpressure = new Backpressure(this, this.sources, budget, scheduler, logger);
    this.retry = new DeadlineTimer(clock, () => this.inFlight && void this.write(this.inFlight));
  }

  /** The number of the batch whose sync makes every change so far durable. */
  get ticket(): number {
    return this.pending ? this.open.number : this.open.number - 1;
  }

  get isPreparingBatch(): boolean {
    return (this.sources.arePartlyWritten || this.inFlight?.isEncoded === false) && !this.closed;
  }

  get congested(): boolean {
    return this.backpressure.congested;
  }

  get overloaded(): boolean {
    return this.backpressure.overloaded;
  }

  put(key: Buffer, encode: Encode, expectedBytes?: number): void {
    this.open.changes.push({ type: 'put', key, value: sealRecord(key, encode, expectedBytes) });
    this.schedule();
  }

  /** As `put`, but the record is encoded after the cut, and in turns. What `encode` reads must not change meanwhile. */
  putLater(key: Buffer, encode: Encode, expectedBytes = 64): void {
    this.open.putLater(key, encode, expectedBytes);
    this.schedule();
  }

  delete(key: Buffer): void {
    this.open.changes.push({ type: 'del', key });
    this.schedule();
  }

  markDirty(source: BatchSource): void {
    this.sources.add(source);
    this.schedule();
  }

  /** Counts message bytes that the next batch will hold towards congestion. */
  addBacklog(bytes: number, isEvicted = false): void {
    if (this.abandonedFor) return;
    this.backpressure.add(bytes, isEvicted);
    this.schedule();
  }

  isOpen(ticket: number): boolean {
    return ticket === this.open.number;
  }

  isSynced(ticket: number): boolean {
    return ticket < (this.inFlight ?? this.open).number;
  }

  /** Calls back at once if that batch is synced already. */
  onSynced(ticket: number, waiter: () => void): void {
    if (this.isSynced(ticket)) waiter();
    else this.batchOf(ticket).waiters.push(waiter);
  }

  /** Call it only while the journal is congested. */
  onRoom(task: Task): void {
    this.backpressure.awaitingRoom.add(task);
  }

  /** Resolves when the journal is not congested. */
  async untilRoom(): Promise<void> {
    if (this.congested) await new Promise<void>((resume) => this.onRoom({ resume }));
  }

  /** Resolves when the ticket's batch is synced, waiting through any write failures. */
  synced(ticket = this.ticket): Promise<void> {
    return new Promise((resolve) => this.onSynced(ticket, resolve));
  }

  /** Like `synced`, but rejects when a write fails. A write that has already failed is retried at once. */
  flush(): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.abandonedFor) return reject(this.abandonedFor);
      if (this.isSynced(this.ticket)) return resolve();
      this.batchOf(this.ticket).failureWaiters.push(reject);
      this.onSynced(this.ticket, resolve);
      if (this.isFailing && this.retry.isSet) {
        this.retry.cancel();
        void this.write(this.inFlight as Batch);
      }
    });
  }

  /** Flushes before and after `work`. A failed write rejects at once, because `work` may wait for room for ever. */
  flushAfter(work: Promise<unknown> | undefined): Promise<void> {
    if (!work) return this.flush();
    return new Promise((resolve, reject) => {
      this.onFailure.add(reject);
      Promise.all([this.flush(), work])
        .then(() => this.flush())
        .then(resolve, reject)
        .finally(() => this.onFailure.delete(reject));
    });
  }

  async close(): Promise<void> {
    try {
      while (!this.isSynced(this.ticket)) await this.flush();
    } finally {
      this.closed = true;
      this.retry.cancel();
    }
  }

  /** Stops all writing. Changes that are not synced yet never will be. */
  abandon(cause: Error): void {
    this.backpressure.clear();
    this.abandonedFor = cause;
    this.closed = true;
    this.retry.cancel();
    for (const reject of [...this.takeFailureWaiters(), ...this.onAbandoned]) reject(cause);
  }

  /** As `abandon`, and the journal counts as failing, which blocks publishers. */
  failForGood(cause: Error): void {
    this.isFailing = true;
    this.backpressure.awaitingRoomForUpdates.wake();
    this.abandon(cause);
  }

  /** Rejects if the journal is abandoned, so that `work` cannot wait for ever for a batch or a read. */
  unlessAbandoned<Result>(work: () => Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.onAbandoned.add(reject);
      work()
        .then(resolve, reject)
        .finally(() => this.onAbandoned.delete(reject));
    });
  }

  /** Drops the failed batch and the open one. They then count as synced, so no one may hold a ticket. */
  discardFailedBatches(): void {
    this.retry.cancel();
    this.backpressure.clear();
    this.inFlight = undefined;
    this.open = new Batch(this.open.number + 1);
    this.pending = this.isFailing = false;
  }

  private batchOf(ticket: number): Batch {
    return ticket === this.inFlight?.number ? this.inFlight : this.open;
  }

  private takeFailureWaiters(): Batch['failureWaiters'] {
    const ofBatches = [this.inFlight, this.open].flatMap((batch) => batch?.failureWaiters.splice(0) ?? []);
    return [...ofBatches, ...this.onFailure];
  }

  private schedule(): void {
    if (this.pending) return;
    this.pending = true;
    if (!this.inFlight) setImmediate(() => this.cut());
  }

  private cut(): void {
    if (this.closed || this.inFlight || !this.pending) return;
    const { open: batch, sources } = this;
    const wasPartlyWritten = sources.arePartlyWritten;
    if (!this.tryTurn((units) => sources.writeSome(batch, units))) return;
    if (sources.arePartlyWritten) {
      setImmediate(() => this.cut());
      return;
    }
    this.inFlight = batch;
    this.open = new Batch(batch.number + 1);
    this.pending = false;
    this.backpressure.noteCut();
    this.encodeAndWrite(batch);
    this.backpressure.awaitingRoomForUpdates.wake();
    if (wasPartlyWritten) this.backpressure.wakeProducers();
  }

  private encodeAndWrite(batch: Batch): void {
    if (!this.isInFlight(batch) || !this.tryTurn((units) => batch.encodeSome(units))) return;
    if (batch.isEncoded) void this.write(batch);
    else setImmediate(() => this.encodeAndWrite(batch));
  }

  /** Every confirm waits for its batch, so a batch gets a whole turn's units and does not wait in the scheduler. */
  private tryTurn(work: (units: number) => void): boolean {
    try {
      work(this.budget.limits.unitsPerTurn);
      return true;
    } catch (error) {
      // The batch lacks some of its changes. Storing it would confirm messages that are not in it.
      reportBug(this.logger, error);
      this.failForGood(new Error('an internal error has stopped all writes. Restart the broker'));
      return false;
    }
  }

  private async write(batch: Batch): Promise<void> {
    this.writingSinceMs = this.clock.nowMs();
    try {
      if (batch.changes.length > 0) await this.engine.write(batch.changes);
    } catch (error) {
      if (this.isInFlight(batch)) this.noteFailure(error);
      return;
    } finally {
      this.writingSinceMs = undefined;
    }
    if (!this.isInFlight(batch)) return;
    if (this.isFailing) this.logger.info({}, 'The store can be written again');
    this.isFailing = false;
    this.backpressure.noteSynced();
    this.inFlight = undefined;
    if (this.pending) setImmediate(() => this.cut());
    for (const waiter of batch.waiters) contain(this.logger, waiter);
    this.backpressure.wakeProducers();
  }

  private isInFlight(batch: Batch): boolean {
    return batch === this.inFlight && !this.abandonedFor;
  }

  private noteFailure(error: unknown): void {
    this.lastFailure = errorText(error);
    if (!this.isFailing) {
      this.logger.error({ cause: errorText(error) }, 'The store cannot be written; nothing is confirmed until it can');
    }
    this.isFailing = true;
    this.retry.fireIn(RETRY_DELAY_MS);
    this.backpressure.awaitingRoomForUpdates.wake();
    for (const reject of this.takeFailureWaiters()) reject(error);
  }
}
