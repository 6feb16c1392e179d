import type { Logger } from '../../runtime/logger.ts';
import type { Scheduler } from '../../runtime/scheduler.ts';
import type { VhostKeys } from '../format/keys.ts';
import type { Journal } from './journal.ts';
import type { MemoryBudget } from './memory-budget.ts';
import type { RecordReader } from './record-reader.ts';

/** What the classes that store one vhost's records share. */
export interface StorageContext {
  readonly vhost: string;
  readonly keys: VhostKeys;
  readonly journal: Journal;
  readonly recordReader: RecordReader;
  readonly reclaimer: { delete(key: Buffer, bytes: number): void; untilCaughtUp(): Promise<void> };
  readonly budget: MemoryBudget;
  readonly scheduler: Scheduler;
  readonly logger: Logger;
  /** Ids are never reused, so the leftovers of a deleted queue cannot be mistaken for a new queue's records. */
  newId(): number;
}

/** Reports messages that the store should hold and does not. */
export function reportLoss({ vhost, recordReader }: StorageContext, queue: string, count: number): void {
  recordReader.reportDamage(`${count} messages of a queue are missing`, { vhost, queue, count });
}
