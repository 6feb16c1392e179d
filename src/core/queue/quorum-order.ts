// The orders of a quorum queue. Each serves every level, because a store may have been written under another version.
import { hasPriority, type Message } from '../../message/message.ts';
import type { Entry } from '../../storage/queues/entry.ts';
import type { QueueLog } from '../../storage/queues/queue-log.ts';
import { HIGH_LEVEL, levelOfPriority, NORMAL_LEVEL, priorityOfLevel } from '../../storage/queues/quorum-levels.ts';
import { EntryList, type EntrySource, firstInFirstOut } from './entry-list.ts';
import { ReadyOrder } from './ready-order.ts';

const NORMAL_PRIORITY = priorityOfLevel(NORMAL_LEVEL);

/** Returned messages come first, in the order that they came back. */
abstract class QuorumOrder extends ReadyOrder {
  protected returned = new EntryList(firstInFirstOut);

  constructor(protected readonly log: QueueLog) {
    super();
  }

  override get detachedLists(): EntryList[] {
    return [this.returned, ...super.detachedLists];
  }

  selectSource(): EntrySource {
    if (!this.returned.isEmpty) return this.returned;
    return this.selectUndelivered() ?? this.log.ensurePriorityLog(NORMAL_LEVEL);
  }

  noteTurn(_source: EntrySource | undefined): void {
    // Only the weighted order depends on earlier deliveries.
  }

  putBack(entry: Entry): void {
    this.returned.push(entry);
  }

  override reset(): void {
    super.reset();
    this.returned = new EntryList(firstInFirstOut);
  }

  protected abstract selectUndelivered(): EntrySource | undefined;

  /** The source of the oldest message whose priority is in this range. */
  protected oldestSource(lowest: number, highest: number): EntrySource | undefined {
    let oldest: EntrySource | undefined;
    for (const priorityLog of this.log.priorityLogs) {
      const priority = priorityOfLevel(priorityLog.level);
      const source = priority >= lowest && priority <= highest ? this.sourceOf(priorityLog) : undefined;
      if (source) oldest = oldest ? olderOf(oldest, source) : source;
    }
    return oldest;
  }
}

/** If a source's head is on disk, it returns that source. The caller then waits for the read, and asks again. */
function olderOf(first: EntrySource, second: EntrySource): EntrySource {
  const [firstHead, secondHead] = [first.headOrLoad(), second.headOrLoad()];
  if (!firstHead) return first;
  return secondHead && firstHead.seq < secondHead.seq ? first : second;
}

/** Priorities are ignored. */
export class PublishOrder extends QuorumOrder {
  levelOf(): number {
    return NORMAL_LEVEL;
  }

  protected selectUndelivered(): EntrySource | undefined {
    return this.oldestSource(0, Infinity);
  }
}

/** Of every three turns, the last may go to a normal message. */
const TURNS_PER_ROUND = 3;

/** Two messages of high priority for each normal one. */
export class WeightedOrder extends QuorumOrder {
  private turn = 0;

  levelOf(message: Message): number {
    return message.priority > NORMAL_PRIORITY ? HIGH_LEVEL : NORMAL_LEVEL;
  }

  override noteTurn(source: EntrySource | undefined): void {
    if (source !== this.returned) this.turn = (this.turn + 1) % TURNS_PER_ROUND;
  }

  override reset(): void {
    super.reset();
    this.turn = 0;
  }

  protected selectUndelivered(): EntrySource | undefined {
    const normal = this.oldestSource(0, NORMAL_PRIORITY);
    const high = this.oldestSource(NORMAL_PRIORITY + 1, Infinity);
    if (!high || !normal) return high ?? normal;
    // The normal message takes its turn only if it is older.
    return this.turn < TURNS_PER_ROUND - 1 ? high : olderOf(high, normal);
  }
}

/** The highest priority first. A message without a priority has the normal one, which is above 0. */
export class HighestFirstOrder extends QuorumOrder {
  levelOf(message: Message): number {
    return message.priority > 0 || hasPriority(message) ? levelOfPriority(message.priority) : NORMAL_LEVEL;
  }

  protected selectUndelivered(): EntrySource | undefined {
    for (const priorityLog of this.log.priorityLogs) {
      const source = this.sourceOf(priorityLog);
      if (source) return source;
    }
    return undefined;
  }
}
