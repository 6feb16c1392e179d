import { contain } from '../../runtime/error-boundary.ts';
import type { Logger } from '../../runtime/logger.ts';
import { setImmediate } from '../../runtime/real-time.ts';

export interface MemoryLimits {
  /** The size of the messages in memory, ready and unacknowledged, over all queues. */
  readonly totalBytes: number;
  /** How many ready messages may have an entry in memory, over all queues. */
  readonly totalEntries: number;
  /** The size of the ready messages in memory, for one priority level of one queue. */
  readonly windowBytes: number;
  /** How many entries a window may hold even when other queues have used up `totalEntries`. */
  readonly minWindowEntries: number;
  /** The most that a queue reads back from disk at a time. */
  readonly pageBytes: number;
}

export const DEFAULT_MEMORY_LIMITS: MemoryLimits = {
  totalBytes: 64 * 1024 * 1024,
  totalEntries: 200_000,
  windowBytes: 16 * 1024 * 1024,
  minWindowEntries: 32,
  pageBytes: 1024 * 1024,
};

/** Holds messages in memory, and can evict them. */
export interface MemoryHolder {
  /** Maintained by the budget. */
  heldBytes: number;
  evict(): void;
}

/** Eviction continues down to this share of the limit, so that the next message does not trigger it again. */
const LOW_WATERMARK_SHARE = 0.75;

/** Limits the messages that a whole broker keeps in memory. The oldest holders are evicted first. */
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
      // Deferred, so that the current operation does not lose a message that it is using.
      setImmediate(() => contain(this.logger, () => this.evictToLowWatermark()));
    }
  }

  release(holder: MemoryHolder, bytes: number): void {
    holder.heldBytes -= bytes;
    this.heldBytes -= bytes;
    if (holder.heldBytes === 0) this.holders.delete(holder);
  }

  /** Forgets every holder, so that none is evicted after the store closes. */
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
