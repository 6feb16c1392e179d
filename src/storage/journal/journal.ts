import { type Clock, DeadlineTimer } from '../../runtime/clock.ts';
import { contain, reportBug } from '../../runtime/error-boundary.ts';
import type { Logger } from '../../runtime/logger.ts';
import { setImmediate } from '../../runtime/real-time.ts';
import { errorText } from '../../runtime/startup-error.ts';
import type { Change, Engine } from '../engine.ts';
import { type Encode, sealRecord } from '../format/record.ts';

/** Defers its writes until a batch is cut, by which time many of its changes have cancelled out. */
export interface BatchSource {
  writeChanges(): void;
}

/** Above this backlog, producers should pause until a batch is synced. */
const MAX_BACKLOG_BYTES = 8 * 1024 * 1024;
export const RETRY_DELAY_MS = 1000;

interface Batch {
  readonly number: number;
  readonly changes: Change[];
  readonly waiters: (() => void)[];
  /** The size of the batch's messages. */
  bytes: number;
}

const emptyBatch = (number: number): Batch => ({ number, changes: [], waiters: [], bytes: 0 });

/**
 * Group commit. One synced write is in flight, and changes that arrive meanwhile form the next batch. A batch is cut in
 * its own turn of the event loop, so the changes of one synchronous operation are stored atomically.
 *
 * Invariants:
 * - At most one batch is in flight, and it is the one before the open batch.
 * - `pending` is true whenever the open batch has a change or a source, so a ticket covers every change so far.
 */
export class Journal {
  /** Whether the last write failed. A failed write is retried until it succeeds. */
  isFailing = false;
  private open = emptyBatch(1);
  private inFlight: Batch | undefined;
  private readonly sources = new Set<BatchSource>();
  private pending = false;
  private readonly failureWaiters: ((error: unknown) => void)[] = [];
  private readonly retry: DeadlineTimer;
  private closed = false;
  private abandonedFor: Error | undefined;
  private readonly onAbandoned = new Set<(cause: Error) => void>();

  constructor(
    private readonly engine: Engine,
    clock: Clock,
    private readonly logger: Logger,
  ) {
    this.retry = new DeadlineTimer(clock, () => this.inFlight && void this.write(this.inFlight));
  }

  /** The number of the batch whose sync makes every change so far durable. */
  get ticket(): number {
    return this.pending ? this.open.number : this.open.number - 1;
  }

  get backlogBytes(): number {
    return this.open.bytes + (this.inFlight?.bytes ?? 0);
  }

  get congested(): boolean {
    return this.backlogBytes > MAX_BACKLOG_BYTES;
  }

  put(key: Buffer, encode: Encode, expectedBytes?: number): void {
    this.open.changes.push({ type: 'put', key, value: sealRecord(key, encode, expectedBytes) });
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
    this.open.bytes += bytes;
    this.schedule();
  }

  isSynced(ticket: number): boolean {
    return ticket < (this.inFlight ?? this.open).number;
  }

  /** Calls back at once if that batch is synced already. */
  onSynced(ticket: number, waiter: () => void): void {
    if (this.isSynced(ticket)) waiter();
    else (ticket === this.inFlight?.number ? this.inFlight : this.open).waiters.push(waiter);
  }

  /** Calls back when the oldest unsynced batch is synced. The journal may still be congested then. */
  onRoom(waiter: () => void): void {
    (this.inFlight ?? this.open).waiters.push(waiter);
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
      this.failureWaiters.push(reject);
      this.onSynced(this.ticket, resolve);
      if (this.isFailing && this.retry.isSet) {
        this.retry.cancel();
        void this.write(this.inFlight as Batch);
      }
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
    this.abandonedFor = cause;
    this.closed = true;
    this.retry.cancel();
    for (const reject of [...this.failureWaiters.splice(0), ...this.onAbandoned]) reject(cause);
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
    this.inFlight = undefined;
    this.open = emptyBatch(this.open.number + 1);
    this.pending = this.isFailing = false;
  }

  private schedule(): void {
    if (this.pending) return;
    this.pending = true;
    if (!this.inFlight) setImmediate(() => this.cut());
  }

  private cut(): void {
    if (this.closed || this.inFlight || !this.pending) return;
    try {
      // A source that is marked dirty during this loop is visited again.
      for (const source of this.sources) {
        this.sources.delete(source);
        source.writeChanges();
      }
    } catch (error) {
      // The batch lacks some of its changes. Storing it would confirm messages that are not in it.
      reportBug(this.logger, error);
      this.isFailing = true;
      this.abandon(new Error('an internal error has stopped all writes. Restart the broker'));
      return;
    }
    this.inFlight = this.open;
    this.open = emptyBatch(this.open.number + 1);
    this.pending = false;
    void this.write(this.inFlight);
  }

  private async write(batch: Batch): Promise<void> {
    try {
      if (batch.changes.length > 0) await this.engine.write(batch.changes);
    } catch (error) {
      if (this.awaits(batch)) this.failed(error);
      return;
    }
    if (!this.awaits(batch)) return;
    if (this.isFailing) this.logger.info({}, 'The store can be written again');
    this.isFailing = false;
    this.inFlight = undefined;
    if (this.pending) setImmediate(() => this.cut());
    else this.failureWaiters.length = 0;
    for (const waiter of batch.waiters) contain(this.logger, waiter);
  }

  private awaits(batch: Batch): boolean {
    return batch === this.inFlight && !this.abandonedFor;
  }

  private failed(error: unknown): void {
    if (!this.isFailing) {
      this.logger.error({ cause: errorText(error) }, 'The store cannot be written; nothing is confirmed until it can');
    }
    this.isFailing = true;
    this.retry.fireIn(RETRY_DELAY_MS);
    for (const reject of this.failureWaiters.splice(0)) reject(error);
  }
}
