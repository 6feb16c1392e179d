export interface MemoryLimits {
  /** The size of the messages in memory, ready and unacknowledged, over all queues. */
  readonly totalBytes: number;
  /** How many ready messages may have an entry in memory, over all queues. */
  readonly totalEntries: number;
  /** How many entries may be unacknowledged or requeued, over all queues. These cannot be paged out. */
  readonly takenEntries: number;
  /** The size of the ready messages in memory, for one priority level of one queue. */
  readonly windowBytes: number;
  /** How many entries a window may hold even when other queues have used up `totalEntries`. */
  readonly minWindowEntries: number;
  /** The most that a queue reads back from disk at a time. */
  readonly pageBytes: number;
  /** The size of all the reads that are under way. */
  readonly readingBytes: number;
  /** Deliveries wait once a batch rewrites or deletes this many segments. Each takes about 1 KB until it is written. */
  readonly batchUpdates: number;
  /** The work of one turn of the event loop, in the `Scheduler`'s units. */
  readonly unitsPerTurn: number;
}

export const DEFAULT_MEMORY_LIMITS: MemoryLimits = {
  totalBytes: 64 * 1024 * 1024,
  totalEntries: 200_000,
  takenEntries: 300_000,
  windowBytes: 16 * 1024 * 1024,
  minWindowEntries: 4,
  pageBytes: 1024 * 1024,
  readingBytes: 16 * 1024 * 1024,
  batchUpdates: 10_000,
  unitsPerTurn: 8000,
};
