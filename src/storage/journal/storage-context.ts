import type { Logger } from '../../runtime/logger.ts';
import type { VhostKeys } from '../format/keys.ts';
import type { Journal } from './journal.ts';
import type { MemoryBudget } from './memory-budget.ts';
import type { RecordReader } from './record-reader.ts';

/** One vhost's part of the store, as all that keeps records in it sees it. */
export interface StorageContext {
  readonly vhost: string;
  readonly keys: VhostKeys;
  readonly journal: Journal;
  readonly recordReader: RecordReader;
  readonly reclaimer: { delete(key: Buffer, bytes: number): void };
  readonly budget: MemoryBudget;
  readonly logger: Logger;
  /** An id that this vhost has never used, so what a deleted thing left behind is never taken for a new one's. */
  newId(): number;
}

/** For messages that the store should hold and does not. */
export function reportLoss({ vhost, recordReader }: StorageContext, queue: string, count: number): void {
  recordReader.reportDamage(`${count} messages of a queue are missing`, { vhost, queue, count });
}
