import type { Change } from '../engine.ts';
import type { Encode } from '../format/record.ts';

interface DeferredPut {
  readonly key: Buffer;
  readonly encode: Encode;
  readonly expectedBytes: number;
}

/** The changes that are written together, and those who wait for them. */
export interface Batch {
  readonly number: number;
  readonly changes: Change[];
  readonly deferred: DeferredPut[];
  readonly waiters: (() => void)[];
  /** Those who wait for this batch only as long as no write fails. */
  readonly failureWaiters: ((error: unknown) => void)[];
  /** The size of the batch's messages. */
  bytes: number;
  /** The part of that beyond the first bytes of each message. */
  bulkBytes: number;
  /** The part of `bytes` which is transient, and written only to free memory. */
  evictedBytes: number;
}

export const emptyBatch = (number: number): Batch => ({
  number,
  changes: [],
  deferred: [],
  waiters: [],
  failureWaiters: [],
  bytes: 0,
  bulkBytes: 0,
  evictedBytes: 0,
});
