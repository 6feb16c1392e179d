import type { StoreDamaged } from './damage.ts';

/** The keys from `gte` up to, but not including, `lt`, in bytewise order. */
export interface KeyRange {
  readonly gte: Buffer;
  readonly lt: Buffer;
}

export interface PageLimit {
  readonly records: number;
  /** A page ends with the record that takes it past this size, so it is empty only if its range is. */
  readonly bytes: number;
}

export type KeyValue = [key: Buffer, value: Buffer];

export type Change = { type: 'put'; key: Buffer; value: Buffer } | { type: 'del'; key: Buffer };

/** An ordered key-value store: all that the storage design needs from what lies under it. */
export interface Engine {
  /** Resolves if the engine finds its own files damaged. From then on it rejects every read and write. */
  readonly damaged?: Promise<StoreDamaged> | undefined;
  get(keys: Buffer[]): Promise<(Buffer | undefined)[]>;
  /** The first records of a range. */
  read(range: KeyRange, limit: PageLimit): Promise<KeyValue[]>;
  /**
   * Applies all the changes in order, or none, and resolves once they would outlast a power cut. One call at a
   * time. After a failure it is unknown whether they were applied, and the next call must bring the same ones.
   */
  write(changes: Change[]): Promise<void>;
  /** Gives back the space of what was deleted in a range. */
  compact(range: KeyRange): Promise<void>;
  close(): Promise<void>;
}
