import { NO_BYTES } from '../../message/bytes.ts';
import type { Change } from '../engine.ts';
import { type Encode, sealRecord } from '../format/record.ts';

/** In the scheduler's units. */
export const RECORD_UNITS = 8;
const BYTES_PER_UNIT = 256;

interface DeferredPut {
  readonly change: Extract<Change, { type: 'put' }>;
  readonly encode: Encode;
  readonly expectedBytes: number;
}

/** The changes that are written together, and those who wait for them. */
export class Batch {
  readonly changes: Change[] = [];
  readonly waiters: (() => void)[] = [];
  /** Those who wait for this batch only as long as no write fails. */
  readonly failureWaiters: ((error: unknown) => void)[] = [];
  /** The size of the batch's messages. */
  bytes = 0;
  /** The part of that beyond the first bytes of each message. */
  bulkBytes = 0;
  /** The part of `bytes` which is transient, and written only to free memory. */
  evictedBytes = 0;
  /** How many stored segments it rewrites or deletes. */
  updates = 0;
  private readonly deferred: DeferredPut[] = [];

  constructor(readonly number: number) {}

  get isEncoded(): boolean {
    return this.deferred.length === 0;
  }

  /** The change takes its place in the order now, and gets its value from `encodeSome`. */
  putLater(key: Buffer, encode: Encode, expectedBytes: number): void {
    const change = { type: 'put' as const, key, value: NO_BYTES };
    this.changes.push(change);
    this.deferred.push({ change, encode, expectedBytes });
  }

  encodeSome(units: number): void {
    for (let unitsLeft = units; unitsLeft > 0 && !this.isEncoded; ) {
      const { change, encode, expectedBytes } = this.deferred.pop() as DeferredPut;
      change.value = sealRecord(change.key, encode, expectedBytes);
      unitsLeft -= RECORD_UNITS + change.value.length / BYTES_PER_UNIT;
    }
  }
}
