import type { Message } from '../../message/message.ts';
import type { Entry } from '../../storage/queues/entry.ts';
import type { PriorityLog } from '../../storage/queues/priority-log.ts';
import type { QueueLog } from '../../storage/queues/queue-log.ts';
import { EntryList, type EntrySource, firstInFirstOut, oldestFirst } from './entry-list.ts';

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

const HIGHEST_NORMAL_PRIORITY = 4;
/** Of every three turns, the last may go to a normal message. */
const TURNS_PER_ROUND = 3;

/** Quorum queues: returned messages first, in the order that they came back; then two high for each normal one. */
export class WeightedOrder extends ReadyOrder {
  private returned = new EntryList(firstInFirstOut);
  private readonly normal: PriorityLog;
  private readonly high: PriorityLog;
  private turn = 0;

  constructor(log: QueueLog) {
    super();
    this.normal = log.ensurePriorityLog(0);
    this.high = log.ensurePriorityLog(1);
  }

  override get detachedLists(): EntryList[] {
    return [this.returned, ...super.detachedLists];
  }

  levelOf(message: Message): number {
    return message.priority > HIGHEST_NORMAL_PRIORITY ? this.high.level : this.normal.level;
  }

  selectSource(): EntrySource {
    if (!this.returned.isEmpty) return this.returned;
    const normal = this.sourceOf(this.normal);
    const high = this.sourceOf(this.high);
    if (!high) return normal ?? this.normal;
    if (!normal || this.turn < TURNS_PER_ROUND - 1) return high;
    // The normal message takes its turn only if it is older. A head that is on disk makes the caller wait.
    const [highHead, normalHead] = [high.headOrLoad(), normal.headOrLoad()];
    if (!highHead) return high;
    return normalHead && highHead.seq < normalHead.seq ? high : normal;
  }

  noteTurn(source: EntrySource | undefined): void {
    if (source !== this.returned) this.turn = (this.turn + 1) % TURNS_PER_ROUND;
  }

  putBack(entry: Entry): void {
    this.returned.push(entry);
  }

  override reset(): void {
    super.reset();
    this.returned = new EntryList(firstInFirstOut);
    this.turn = 0;
  }
}
