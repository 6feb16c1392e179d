import type { Message } from '../../message/message.ts';
import type { Entry } from '../../storage/queues/entry.ts';
import type { Lane } from '../../storage/queues/lane.ts';
import type { QueueLog } from '../../storage/queues/queue-log.ts';
import { EntryLine, firstInFirstOut, type Line, oldestFirst } from './entry-line.ts';

/** Which of a queue's ready messages goes next. */
export abstract class ReadyOrder {
  /** By level: the ready entries that come before that level's lane. */
  private beforeLane: (EntryLine | undefined)[] = [];

  abstract levelOf(message: Message): number;
  /** The line that the next message comes from. Only for a queue that has one. */
  abstract front(): Line;
  /** Hears of each message that leaves a line, or that passes straight through an empty queue. */
  abstract noteTurn(line: Line | undefined): void;
  /** For an entry that comes back from a consumer. */
  abstract putBack(entry: Entry): void;

  /** The lines of the ready entries that are in no lane. */
  get lines(): EntryLine[] {
    return this.beforeLane.filter((line) => line !== undefined).reverse();
  }

  /** Gives an entry the place that it had in its lane. */
  putBeforeLane(entry: Entry): void {
    const line = this.beforeLane[entry.level] ?? new EntryLine(oldestFirst);
    this.beforeLane[entry.level] = line;
    line.push(entry);
  }

  /** Forgets the entries that are in no lane. */
  reset(): void {
    this.beforeLane = [];
  }

  /** Where the next message of a lane's level is, if that level has one. */
  protected frontOf(lane: Lane): Line | undefined {
    const before = this.beforeLane[lane.level];
    if (before && !before.isEmpty) return before;
    return lane.ready.count > 0 ? lane : undefined;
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

  front(): Line {
    for (const lane of this.log.lanes) {
      const line = this.frontOf(lane);
      if (line) return line;
    }
    return this.log.lane(0);
  }

  noteTurn(): void {
    // The order does not depend on what went before.
  }

  putBack(entry: Entry): void {
    this.putBeforeLane(entry);
  }
}

const HIGHEST_NORMAL_PRIORITY = 4;
/** Of every three turns, the last may go to a normal message. */
const TURNS_PER_ROUND = 3;

/** Quorum queues: returned messages first, in the order that they came back; then two high for each normal one. */
export class WeightedOrder extends ReadyOrder {
  private returned = new EntryLine(firstInFirstOut);
  private readonly normal: Lane;
  private readonly high: Lane;
  private turn = 0;

  constructor(log: QueueLog) {
    super();
    this.normal = log.lane(0);
    this.high = log.lane(1);
  }

  override get lines(): EntryLine[] {
    return [this.returned, ...super.lines];
  }

  levelOf(message: Message): number {
    return message.priority > HIGHEST_NORMAL_PRIORITY ? this.high.level : this.normal.level;
  }

  front(): Line {
    if (!this.returned.isEmpty) return this.returned;
    const normal = this.frontOf(this.normal);
    const high = this.frontOf(this.high);
    if (!high) return normal ?? this.normal;
    if (!normal || this.turn < TURNS_PER_ROUND - 1) return high;
    // The normal message takes its turn only if it is the older. A lane whose head is on disk makes the caller wait.
    const [highHead, normalHead] = [high.peek(), normal.peek()];
    if (!highHead) return high;
    return normalHead && highHead.seq < normalHead.seq ? high : normal;
  }

  noteTurn(line: Line | undefined): void {
    if (line !== this.returned) this.turn = (this.turn + 1) % TURNS_PER_ROUND;
  }

  putBack(entry: Entry): void {
    this.returned.push(entry);
  }

  override reset(): void {
    super.reset();
    this.returned = new EntryLine(firstInFirstOut);
    this.turn = 0;
  }
}
