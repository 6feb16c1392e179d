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
  /** Each is called if a write fails before this batch is synced. */
  readonly failureWaiters: ((error: unknown) => void)[] = [];
  private readonly deferred: DeferredPut[] = [];

  constructor(readonly number: number) {}

  get isEncoded(): boolean {
    return this.deferred.length === 0;
  }

  /** Adds the change now, to keep the order of changes. `encodeSome` gives it its value later. */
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
