import type { StoreDamaged } from './damage.ts';

/** The keys from `gte` up to, but not including, `lt`, in bytewise order. */
export interface KeyRange {
  readonly gte: Buffer;
  readonly lt: Buffer;
}

export interface PageLimit {
  readonly records: number;
  /** A page ends with the record that takes it past this size, so a page is empty only if its range is. */
  readonly bytes: number;
}

export type KeyValue = [key: Buffer, value: Buffer];

export type Change = { type: 'put'; key: Buffer; value: Buffer } | { type: 'del'; key: Buffer };

/** An engine's records as they were at one moment, between two writes. */
export interface Snapshot {
  /** Whether a compaction is waiting for this snapshot to close. */
  readonly delaysCompaction: boolean;
  /** As the engine's `read`. Calls must not overlap. A lost snapshot rejects, and never gives a short page. */
  read(range: KeyRange, limit: PageLimit): Promise<KeyValue[]>;
  /** May be called during a read, and more than once. */
  close(): Promise<void>;
}

/** The ordered key-value store underneath the storage layer. */
export interface Engine {
  /** Resolves if the engine finds its own files damaged. From then on it rejects every read and write. */
  readonly damaged?: Promise<StoreDamaged> | undefined;
  get(keys: Buffer[]): Promise<(Buffer | undefined)[]>;
  /** Reads the first records of a range. */
  read(range: KeyRange, limit: PageLimit): Promise<KeyValue[]>;
  /**
   * Applies all the changes in order, or none, and resolves once they would survive a power cut. Calls must not
   * overlap. After a failure the changes may or may not be applied, and the next call must pass the same ones.
   */
  write(changes: Change[]): Promise<void>;
  /**
   * Reclaims the space of a range's deleted records, unless the range takes more than `maxBytes`. Returns whether it
   * did.
   */
  compact(range: KeyRange, maxBytes?: number): Promise<boolean>;
  /** Records that are deleted afterwards keep their space until the snapshot is closed. */
  snapshot(): Promise<Snapshot>;
  close(): Promise<void>;
}
