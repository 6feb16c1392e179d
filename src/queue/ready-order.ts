import Denque from 'denque';
import TinyQueue from 'tinyqueue';
import type { Message } from '../message/message.ts';
import type { Entry } from '../store/entry.ts';
import type { Lane } from '../store/lane.ts';
import type { QueueLog } from '../store/queue-log.ts';

/** A line of ready entries. */
export interface Line {
  readonly holdsReturned?: true;
  /** Whether the first entry could be past its deadline, as far as is known without reading. */
  readonly needsWatching: boolean;
  /** Gives nothing while the first entry is being read. */
  peek(): Entry | undefined;
  shift(): Entry;
}

/** Which of a queue's ready messages goes next. */
export interface ReadyOrder {
  levelOf(message: Message): number;
  /** The line that the next message comes from. Only for a queue that has one. */
  front(): Line;
  /** Hears of each message that leaves a line, or that passes straight through an empty queue. */
  noteTurn(line: Line | undefined): void;
  putBack(entry: Entry): void;
  /** For entries that were never delivered, and are to be first again, in this order. */
  putInFront(entries: Entry[]): void;
  /** The entries that were put back, in the order that they will leave. */
  readonly returnedEntries: Entry[];
  /** Starts afresh, and hands over the entries that were put back. */
  reset(): Entry[];
}

/** The line of entries that have come back from consumers, in whatever order its container keeps. */
class Returned implements Line {
  readonly holdsReturned = true;
  readonly needsWatching = true;

  constructor(
    private readonly first: () => Entry | undefined,
    private readonly removeFirst: () => Entry | undefined,
  ) {}

  peek(): Entry | undefined {
    return this.first();
  }

  shift(): Entry {
    return this.removeFirst() as Entry;
  }

  drain(): Entry[] {
    const entries: Entry[] = [];
    while (this.peek()) entries.push(this.shift());
    return entries;
  }
}

const byPriorityThenAge = (a: Entry, b: Entry): number => b.level - a.level || a.seq - b.seq;

/** Classic queues: the highest priority first, and within one the order of publishing, for returned messages too. */
export class StrictOrder implements ReadyOrder {
  private readonly heap = new TinyQueue<Entry>([], byPriorityThenAge);
  private readonly returned = new Returned(
    () => this.heap.peek(),
    () => this.heap.pop(),
  );

  constructor(
    private readonly log: QueueLog,
    private readonly maxPriority: number,
  ) {}

  levelOf(message: Message): number {
    return Math.min(message.priority, this.maxPriority);
  }

  front(): Line {
    const returned = this.heap.peek();
    for (const lane of this.log.lanes) {
      if (returned && lane.level <= returned.level) break;
      if (lane.ready.count > 0) return lane;
    }
    return this.returned;
  }

  noteTurn(): void {
    // The order does not depend on what went before.
  }

  putBack(entry: Entry): void {
    this.heap.push(entry);
  }

  putInFront(entries: Entry[]): void {
    for (const entry of entries) this.heap.push(entry);
  }

  get returnedEntries(): Entry[] {
    return this.heap.data.toSorted(byPriorityThenAge);
  }

  reset(): Entry[] {
    return this.returned.drain();
  }
}

const HIGHEST_NORMAL_PRIORITY = 4;
/** Of every three turns, the last may go to a normal message. */
const TURNS_PER_ROUND = 3;

/** Quorum queues: returned messages first, in the order that they came back; then two high for each normal one. */
export class WeightedOrder implements ReadyOrder {
  private readonly fifo = new Denque<Entry>();
  private readonly returned = new Returned(
    () => this.fifo.peekFront(),
    () => this.fifo.shift(),
  );
  private readonly normal: Lane;
  private readonly high: Lane;
  private turn = 0;

  constructor(log: QueueLog) {
    this.normal = log.lane(0);
    this.high = log.lane(1);
  }

  levelOf(message: Message): number {
    return message.priority > HIGHEST_NORMAL_PRIORITY ? this.high.level : this.normal.level;
  }

  front(): Line {
    const { normal, high } = this;
    if (!this.fifo.isEmpty()) return this.returned;
    if (high.ready.count === 0) return normal;
    if (normal.ready.count === 0 || this.turn < TURNS_PER_ROUND - 1) return high;
    // The normal message takes its turn only if it is the older. A lane whose head is on disk makes the caller wait.
    const [highHead, normalHead] = [high.peek(), normal.peek()];
    if (!highHead) return high;
    return normalHead && highHead.seq < normalHead.seq ? high : normal;
  }

  noteTurn(line: Line | undefined): void {
    if (!line?.holdsReturned) this.turn = (this.turn + 1) % TURNS_PER_ROUND;
  }

  putBack(entry: Entry): void {
    this.fifo.push(entry);
  }

  putInFront(entries: Entry[]): void {
    for (const entry of entries.toReversed()) this.fifo.unshift(entry);
  }

  get returnedEntries(): Entry[] {
    return this.fifo.toArray();
  }

  reset(): Entry[] {
    this.turn = 0;
    return this.returned.drain();
  }
}
