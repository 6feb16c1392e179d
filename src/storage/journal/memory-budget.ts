import { contain } from '../../runtime/error-boundary.ts';
import type { Logger } from '../../runtime/logger.ts';
import { setImmediate } from '../../runtime/real-time.ts';

export interface MemoryLimits {
  /** Messages in memory, ready and unacknowledged, over all queues. */
  readonly totalBytes: number;
  /** Ready messages whose position is in memory, over all queues. */
  readonly totalEntries: number;
  /** Ready messages in memory, for one priority level of one queue. */
  readonly windowBytes: number;
  /** What a window may hold even when `totalEntries` is used up by others. */
  readonly minWindowEntries: number;
  /** The most that is read at a time. */
  readonly pageBytes: number;
}

export const DEFAULT_MEMORY_LIMITS: MemoryLimits = {
  totalBytes: 64 * 1024 * 1024,
  totalEntries: 200_000,
  windowBytes: 16 * 1024 * 1024,
  minWindowEntries: 32,
  pageBytes: 1024 * 1024,
};

/** Holds messages in memory, and can let go of them. */
export interface MemoryHolder {
  /** The budget's own note of what it holds. */
  heldBytes: number;
  evict(): void;
}

/** Shedding goes on to this share of the limit, so that it does not start again with the next message. */
const LOW_WATERMARK_SHARE = 0.75;

/** One budget for the messages that a whole broker keeps in memory. Those held longest are let go first. */
export class MemoryBudget {
  heldBytes = 0;
  windowEntries = 0;
  private readonly holders = new Set<MemoryHolder>();
  private evictionScheduled = false;

  constructor(
    readonly limits: MemoryLimits,
    private readonly logger: Logger,
  ) {}

  hold(holder: MemoryHolder, bytes: number): void {
    if (holder.heldBytes === 0) this.holders.add(holder);
    holder.heldBytes += bytes;
    this.heldBytes += bytes;
    if (this.heldBytes > this.limits.totalBytes && !this.evictionScheduled) {
      this.evictionScheduled = true;
      // Later, so that no message vanishes from under the operation at hand.
      setImmediate(() => contain(this.logger, () => this.evictToLowWatermark()));
    }
  }

  release(holder: MemoryHolder, bytes: number): void {
    holder.heldBytes -= bytes;
    this.heldBytes -= bytes;
    if (holder.heldBytes === 0) this.holders.delete(holder);
  }

  /** Forgets every holder, for good. */
  close(): void {
    this.holders.clear();
  }

  private evictToLowWatermark(): void {
    this.evictionScheduled = false;
    for (const holder of this.holders) {
      if (this.heldBytes <= LOW_WATERMARK_SHARE * this.limits.totalBytes) return;
      holder.evict();
    }
  }
}
