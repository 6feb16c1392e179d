import { type Clock, DeadlineTimer } from '../../runtime/clock.ts';
import { contain, reportBug } from '../../runtime/error-boundary.ts';
import type { Logger } from '../../runtime/logger.ts';
import { setImmediate } from '../../runtime/real-time.ts';
import type { Scheduler, Task } from '../../runtime/scheduler.ts';
import { errorText } from '../../runtime/startup-error.ts';
import type { Engine } from '../engine.ts';
import { type Encode, sealRecord } from '../format/record.ts';
import { Batch } from './batch.ts';
import { type BatchSource, DirtySources } from './dirty-sources.ts';
import type { MemoryBudget } from './memory-budget.ts';
import { WaitingProducers } from './waiting-producers.ts';

/** Above this backlog, producers should pause until a batch is synced. */
const MAX_BACKLOG_BYTES = 8 * 1024 * 1024;
/** Each queue in a batch costs two records however little it adds, so a batch for many queues may be larger. */
const BACKLOG_BYTES_PER_SOURCE = 4096;
/** That allowance is only for this much of each message. Large batches are copied several times, and glibc keeps the memory. */
const SMALL_MESSAGE_BYTES = 512;
/** In a cluster each vhost has a journal, and this bounds them together. Each may still have the minimum. */
const MAX_TOTAL_BACKLOG_BYTES = 24 * 1024 * 1024;
const MIN_BACKLOG_BYTES = 64 * 1024;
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
  /** Why the last write that failed did so. */
  lastFailure: string | undefined = undefined;
  /** When the write that is under way began. */
  writingSinceMs: number | undefined = undefined;
  private open = new Batch(1);
  private inFlight: Batch | undefined;
  private readonly sources = new DirtySources();
  private pending = false;
  private readonly awaitingRoom: WaitingProducers;
  private readonly awaitingEndOfOverload: WaitingProducers;
  private readonly awaitingRoomForUpdates: WaitingProducers;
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
    this.awaitingRoom = new WaitingProducers(() => this.congested, scheduler, logger);
    this.awaitingEndOfOverload = new WaitingProducers(() => this.overloaded, scheduler, logger);
    this.awaitingRoomForUpdates = new WaitingProducers(() => this.congestedByUpdates, scheduler, logger);
    this.retry = new DeadlineTimer(clock, () => this.inFlight && void this.write(this.inFlight));
  }

  /** The number of the batch whose sync makes every change so far durable. */
  get ticket(): number {
    return this.pending ? this.open.number : this.open.number - 1;
  }

  get isPreparingBatch(): boolean {
    return (this.sources.arePartlyWritten || this.inFlight?.isEncoded === false) && !this.closed;
  }

  get backlogBytes(): number {
    return this.open.bytes + (this.inFlight?.bytes ?? 0);
  }

  /** Producers also wait during a cut of several turns, because the queues that they change would have to write again. */
  get congested(): boolean {
    const { backlogBytes } = this;
    if (this.sources.arePartlyWritten) return true;
    if (this.open.bulkBytes + (this.inFlight?.bulkBytes ?? 0) > MAX_BACKLOG_BYTES) return true;
    return (
      backlogBytes > MIN_BACKLOG_BYTES &&
      (backlogBytes > this.maxBacklogBytes || this.budget.backlogBytes > MAX_TOTAL_BACKLOG_BYTES)
    );
  }

  /** A producer learns of congestion only after its step. Beyond this backlog, no large step may even begin. */
  get overloaded(): boolean {
    return this.sources.arePartlyWritten || this.backlogBytes > MAX_BACKLOG_BYTES + this.maxBacklogBytes;
  }

  /** Whether transient messages are being paged out faster than they are written. */
  get congestedByEviction(): boolean {
    return this.open.evictedBytes + (this.inFlight?.evictedBytes ?? 0) > MAX_BACKLOG_BYTES;
  }

  /** Whether the open batch has too many segments to rewrite or delete. While writes fail, consumers must go on. */
  get congestedByUpdates(): boolean {
    return this.open.updates > this.budget.limits.batchUpdates && !this.isFailing;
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
  addBacklog(bytes: number): void {
    if (this.abandonedFor) return;
    this.open.bytes += bytes;
    this.open.bulkBytes += Math.max(0, bytes - SMALL_MESSAGE_BYTES);
    this.budget.backlogBytes += bytes;
    this.schedule();
  }

  addEvicted(bytes: number): void {
    this.open.evictedBytes += bytes;
    this.addBacklog(bytes);
  }

  addUpdate(): void {
    this.open.updates++;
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
    this.awaitingRoom.add(task);
  }

  /** Call it only while the journal is overloaded. */
  onEndOfOverload(task: Task): void {
    this.awaitingEndOfOverload.add(task);
  }

  /** Call it only while the journal is congested by updates. */
  onRoomForUpdates(task: Task): void {
    this.awaitingRoomForUpdates.add(task);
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

  /** As `flush`, for the changes of some work that may be waiting for room, which a failing journal never makes. */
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
    this.releaseBacklog(this.inFlight, this.open);
    this.abandonedFor = cause;
    this.closed = true;
    this.retry.cancel();
    for (const reject of [...this.takeFailureWaiters(), ...this.onAbandoned]) reject(cause);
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
    this.releaseBacklog(this.inFlight, this.open);
    this.inFlight = undefined;
    this.open = new Batch(this.open.number + 1);
    this.pending = this.isFailing = false;
  }

  private get maxBacklogBytes(): number {
    return Math.min(MAX_BACKLOG_BYTES + BACKLOG_BYTES_PER_SOURCE * this.sources.size, MAX_TOTAL_BACKLOG_BYTES);
  }

  private releaseBacklog(...batches: (Batch | undefined)[]): void {
    for (const batch of batches) {
      if (!batch) continue;
      this.budget.backlogBytes -= batch.bytes;
      batch.bytes = batch.bulkBytes = 0;
    }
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
    this.encodeAndWrite(batch);
    this.awaitingRoomForUpdates.wake();
    if (wasPartlyWritten) this.wakeProducers();
  }

  private encodeAndWrite(batch: Batch): void {
    if (!this.awaits(batch) || !this.tryTurn((units) => batch.encodeSome(units))) return;
    if (batch.isEncoded) void this.write(batch);
    else setImmediate(() => this.encodeAndWrite(batch));
  }

  /** A batch has an allowance of its own and does not wait in the scheduler, because every confirm waits for it. */
  private tryTurn(work: (units: number) => void): boolean {
    try {
      work(this.budget.limits.unitsPerTurn);
      return true;
    } catch (error) {
      this.stopAfterBug(error);
      return false;
    }
  }

  /** The batch lacks some of its changes. Storing it would confirm messages that are not in it. */
  private stopAfterBug(error: unknown): void {
    reportBug(this.logger, error);
    this.isFailing = true;
    this.awaitingRoomForUpdates.wake();
    this.abandon(new Error('an internal error has stopped all writes. Restart the broker'));
  }

  private async write(batch: Batch): Promise<void> {
    this.writingSinceMs = this.clock.nowMs();
    try {
      if (batch.changes.length > 0) await this.engine.write(batch.changes);
    } catch (error) {
      if (this.awaits(batch)) this.failed(error);
      return;
    } finally {
      this.writingSinceMs = undefined;
    }
    if (!this.awaits(batch)) return;
    if (this.isFailing) this.logger.info({}, 'The store can be written again');
    this.isFailing = false;
    this.releaseBacklog(batch);
    this.inFlight = undefined;
    if (this.pending) setImmediate(() => this.cut());
    for (const waiter of batch.waiters) contain(this.logger, waiter);
    this.wakeProducers();
  }

  private wakeProducers(): void {
    this.awaitingEndOfOverload.wake();
    this.awaitingRoom.wake();
  }

  private awaits(batch: Batch): boolean {
    return batch === this.inFlight && !this.abandonedFor;
  }

  private failed(error: unknown): void {
    this.lastFailure = errorText(error);
    if (!this.isFailing) {
      this.logger.error({ cause: errorText(error) }, 'The store cannot be written; nothing is confirmed until it can');
    }
    this.isFailing = true;
    this.retry.fireIn(RETRY_DELAY_MS);
    this.awaitingRoomForUpdates.wake();
    for (const reject of this.takeFailureWaiters()) reject(error);
  }
}
