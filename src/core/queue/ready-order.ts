import type { Message } from '../../message/message.ts';
import type { Entry } from '../../storage/queues/entry.ts';
import type { PriorityLog } from '../../storage/queues/priority-log.ts';
import type { QueueLog } from '../../storage/queues/queue-log.ts';
import { EntryList, type EntrySource, oldestFirst } from './entry-list.ts';

/** Decides which ready message is delivered next. */
export abstract class ReadyOrder {
  /** The detached entries of each level, which come before that level's priority log. */
  private detachedByLevel: (EntryList | undefined)[] = [];

  abstract levelOf(message: Message): number;
  /** Picks the source of the next message, and may start a read to decide. The queue must not be empty. */
  abstract selectSource(): EntrySource;
  /** Called for each message that leaves a source, or that passes straight through an empty queue. */
  abstract noteTurn(source: EntrySource | undefined): void;
  /** Reinserts an entry that a consumer returned. */
  abstract putBack(entry: Entry): void;

  get detachedLists(): EntryList[] {
    return this.detachedByLevel.filter((source) => source !== undefined).reverse();
  }

  /** Holds a detached entry at the place that it had in its priority log. */
  insertDetached(entry: Entry): void {
    const source = this.detachedByLevel[entry.level] ?? new EntryList(oldestFirst);
    this.detachedByLevel[entry.level] = source;
    source.push(entry);
  }

  /** Forgets the detached entries. */
  reset(): void {
    this.detachedByLevel = [];
  }

  /** Returns the source of a level's next message, or undefined if the level is empty. */
  protected sourceOf(priorityLog: PriorityLog): EntrySource | undefined {
    const before = this.detachedByLevel[priorityLog.level];
    if (before && !before.isEmpty) return before;
    return priorityLog.ready.count > 0 ? priorityLog : undefined;
  }
}

/** Classic queues: the highest priority first, and within one the order of publishing, for returned messages too. */
export class StrictOrder extends ReadyOrder {
  constructor(
    private readonly log: QueueLog,
    private readonly maxPriority: number,
  ) {
    super();
  }

  levelOf(message: Message): number {
    return Math.min(message.priority, this.maxPriority);
  }

  selectSource(): EntrySource {
    for (const priorityLog of this.log.priorityLogs) {
      const source = this.sourceOf(priorityLog);
      if (source) return source;
    }
    return this.log.ensurePriorityLog(0);
  }

  noteTurn(): void {
    // Strict order does not depend on earlier deliveries.
  }

  putBack(entry: Entry): void {
    this.insertDetached(entry);
  }
}
