import type { Entry } from './entry.ts';
import type { SegmentOwner } from './segment.ts';
import type { Sweep } from './sweeper.ts';

/** What a priority log needs from its queue. */
export interface PriorityLogOwner<Log> extends SegmentOwner {
  /** Entries before this sequence number are from an earlier run. */
  readonly recoveredEnd: number;
  /** Whether an entry is a transient one of an earlier run, which is dropped when it is read. */
  isStale(entry: Entry): boolean;
  /** Schedules the priority log's `writeChanges`, and a write of the index, for the next batch. */
  priorityLogChanged(priorityLog: Log): void;
  sweep(sweep: Sweep): void;
  /** Called for each entry that leaves a priority log. */
  onTaken(entry: Entry): void;
}
