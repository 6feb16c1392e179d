import type { Scheduler, Task } from '../../runtime/scheduler.ts';
import { Semaphore } from '../../runtime/semaphore.ts';
import { EntryBudget } from './entry-budget.ts';
import type { MemoryLimits } from './memory-limits.ts';

/** Holds messages in memory, and can evict them. */
export interface MemoryHolder {
  /** Maintained by the budget. */
  heldBytes: number;
  evict(): void;
  /** Moves what it has held since the last call out of Buffer's pool. Returns how many buffers it copied. */
  leavePool?(): number;
}

/** What one read may add to one reader's memory. */
export interface ReadShare {
  readonly entries: number;
  readonly bytes: number;
}

/** Eviction continues down to this share of the limit, so that the next message does not trigger it again. */
const LOW_WATERMARK_SHARE = 0.75;
/** After this much later traffic a buffer is copied out of Buffer's pool, so slabs pin at most twice this, uncounted. */
const POOL_GENERATION_BYTES = 16 * 1024 * 1024;
const MAX_POOLED_BYTES = Buffer.poolSize >> 1;
const UNITS_PER_COPY = 2;

/** Limits the messages that a whole broker keeps in memory. The oldest holders are evicted first. */
export class MemoryBudget {
  heldBytes = 0;
  /** The size of the messages that wait to be written, over all journals. */
  backlogBytes = 0;
  /** The size of the pages that searches are putting together. */
  searchBytes = 0;
  readonly entries: EntryBudget;
  /** Every read of messages reserves its size here before it starts. */
  readonly reads: Semaphore;
  private readonly holders = new Set<MemoryHolder>();
  private pooledBytes = 0;
  private toLeavePool: Iterator<MemoryHolder> | undefined;
  /** Eviction is deferred, so that the current operation does not lose a message that it is using. */
  private readonly evicting: Task = { resume: () => this.evictToLowWatermark() };
  private readonly leavingPool: Task = { resume: () => this.leavePool() };

  constructor(
    readonly limits: MemoryLimits,
    private readonly scheduler: Scheduler,
  ) {
    this.entries = new EntryBudget(limits, scheduler);
    this.reads = new Semaphore(limits.readingBytes);
  }

  /** The more queues are read at once, the less each gets. */
  get readShare(): ReadShare {
    const { entries, limits } = this;
    return { entries: entries.readShare, bytes: Math.ceil(limits.totalBytes / 2 / Math.max(1, entries.activeWindows)) };
  }

  hold(holder: MemoryHolder, bytes: number): void {
    if (holder.heldBytes === 0) this.holders.add(holder);
    holder.heldBytes += bytes;
    this.heldBytes += bytes;
    if (this.heldBytes > this.limits.totalBytes) this.scheduler.runFirst(this.evicting);
  }

  release(holder: MemoryHolder, bytes: number): void {
    holder.heldBytes -= bytes;
    this.heldBytes -= bytes;
    if (holder.heldBytes === 0) this.holders.delete(holder);
  }

  /**
   * Call it for each message that is published. Small buffers are slices of Buffer's pool, so one that lingers keeps
   * alive the whole slab that it shares with messages that are long gone.
   */
  noteAllocation(bytes: number): void {
    this.pooledBytes += Math.min(bytes, MAX_POOLED_BYTES);
    if (this.pooledBytes > POOL_GENERATION_BYTES && !this.toLeavePool) this.beginGeneration();
  }

  /** Forgets every holder, so that none is evicted after the store closes. */
  close(): void {
    this.holders.clear();
  }

  private evictToLowWatermark(): void {
    for (const holder of this.holders) {
      if (this.heldBytes <= LOW_WATERMARK_SHARE * this.limits.totalBytes) return;
      holder.evict();
    }
  }

  private beginGeneration(): void {
    this.pooledBytes = 0;
    this.toLeavePool = [...this.holders].values();
    this.scheduler.defer(this.leavingPool);
  }

  private leavePool(): void {
    for (let next = this.toLeavePool?.next(); next && !next.done; next = this.toLeavePool?.next()) {
      this.scheduler.spend(1 + UNITS_PER_COPY * (next.value.leavePool?.() ?? 0));
      if (this.scheduler.deferIfSpent(this.leavingPool)) return;
    }
    this.toLeavePool = undefined;
  }
}
