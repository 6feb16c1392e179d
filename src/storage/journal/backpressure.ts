import type { Logger } from '../../runtime/logger.ts';
import type { Scheduler } from '../../runtime/scheduler.ts';
import type { DirtySources } from './dirty-sources.ts';
import type { MemoryBudget } from './memory-budget.ts';
import { WaitingProducers } from './waiting-producers.ts';

/** Above this backlog, producers should pause until a batch is synced. */
const MAX_BACKLOG_BYTES = 8 * 1024 * 1024;
/** Each queue in a batch costs two records however little it adds, so a batch for many queues may be larger. */
const BACKLOG_BYTES_PER_SOURCE = 4096;
/** Only this much of a message may use that allowance. A batch is copied several times, and glibc keeps the memory. */
const SMALL_MESSAGE_BYTES = 512;
/** In a cluster each vhost has a journal. This bounds their sum, but each may always hold `MIN_BACKLOG_BYTES`. */
const MAX_TOTAL_BACKLOG_BYTES = 24 * 1024 * 1024;
const MIN_BACKLOG_BYTES = 64 * 1024;

/** What one batch holds, as far as it makes producers wait. */
class Backlog {
  /** The size of the batch's messages. */
  bytes = 0;
  /** The part of `bytes` that lies beyond `SMALL_MESSAGE_BYTES` in each message. */
  bulkBytes = 0;
  /** The part of `bytes` which is transient, and written only to free memory. */
  evictedBytes = 0;
  /** How many stored segments the batch rewrites or deletes. */
  updates = 0;
}

/** Counts what a journal has yet to write, and decides who must wait for it. */
export class Backpressure {
  /** Join each of these only while its condition holds, or nothing may resume the task. */
  readonly awaitingRoom: WaitingProducers;
  readonly awaitingEndOfOverload: WaitingProducers;
  readonly awaitingRoomForUpdates: WaitingProducers;
  private open = new Backlog();
  private inFlight = new Backlog();

  constructor(
    private readonly journal: { readonly isFailing: boolean },
    private readonly sources: DirtySources,
    private readonly budget: Pick<MemoryBudget, 'limits' | 'backlogBytes'>,
    scheduler: Scheduler,
    logger: Logger,
  ) {
    this.awaitingRoom = new WaitingProducers(() => this.congested, scheduler, logger);
    this.awaitingEndOfOverload = new WaitingProducers(() => this.overloaded, scheduler, logger);
    this.awaitingRoomForUpdates = new WaitingProducers(() => this.congestedByUpdates, scheduler, logger);
  }

  get backlogBytes(): number {
    return this.open.bytes + this.inFlight.bytes;
  }

  /** Producers also wait during a cut of several turns, because the queues that they change would have to write again. */
  get congested(): boolean {
    const { backlogBytes } = this;
    if (this.sources.arePartlyWritten) return true;
    if (this.open.bulkBytes + this.inFlight.bulkBytes > MAX_BACKLOG_BYTES) return true;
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
    return this.open.evictedBytes + this.inFlight.evictedBytes > MAX_BACKLOG_BYTES;
  }

  /** Whether the open batch has too many segments to rewrite or delete. While writes fail, consumers must go on. */
  get congestedByUpdates(): boolean {
    return this.open.updates > this.budget.limits.batchUpdates && !this.journal.isFailing;
  }

  add(bytes: number, isEvicted: boolean): void {
    const { open } = this;
    open.bytes += bytes;
    open.bulkBytes += Math.max(0, bytes - SMALL_MESSAGE_BYTES);
    if (isEvicted) open.evictedBytes += bytes;
    this.budget.backlogBytes += bytes;
  }

  addUpdate(): void {
    this.open.updates++;
  }

  /** The open batch is now in flight. */
  noteCut(): void {
    this.inFlight = this.open;
    this.open = new Backlog();
  }

  noteSynced(): void {
    this.budget.backlogBytes -= this.inFlight.bytes;
    this.inFlight = new Backlog();
  }

  /** For batches that will never be written. */
  clear(): void {
    this.budget.backlogBytes -= this.backlogBytes;
    this.open = new Backlog();
    this.inFlight = new Backlog();
  }

  wakeProducers(): void {
    this.awaitingEndOfOverload.wake();
    this.awaitingRoom.wake();
  }

  private get maxBacklogBytes(): number {
    return Math.min(MAX_BACKLOG_BYTES + BACKLOG_BYTES_PER_SOURCE * this.sources.size, MAX_TOTAL_BACKLOG_BYTES);
  }
}
