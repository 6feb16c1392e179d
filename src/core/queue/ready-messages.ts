import type { Message } from '../../message/message.ts';
import { type Entry, Tally } from '../../storage/queues/entry.ts';
import type { Lane } from '../../storage/queues/lane.ts';
import type { QueueLog } from '../../storage/queues/queue-log.ts';
import { EntryLine } from './entry-line.ts';
import type { ReadyOrder } from './ready-order.ts';

/**
 * The messages of a queue that no consumer holds, as one line. Each is either in a lane or, having been returned by a
 * consumer or passed over by a scan, in one of the order's own lines.
 *
 * Invariant: `outsideTally` counts exactly the entries in the order's own lines, and none of them is settled.
 */
export class ReadyMessages {
  /** Above the sequence number of every entry so far. */
  endSeq: number;
  private outsideTally = new Tally();

  constructor(
    private readonly log: QueueLog,
    private readonly order: ReadyOrder,
  ) {
    this.endSeq = log.recoveredEnd;
  }

  get count(): number {
    let count = this.outsideTally.count;
    for (const lane of this.log.lanes) count += lane.ready.count;
    return count;
  }

  get bytes(): number {
    let bytes = this.outsideTally.bytes;
    for (const lane of this.log.lanes) bytes += lane.ready.bytes;
    return bytes;
  }

  get outsideLanes(): Entry[] {
    return this.order.lines.flatMap((line) => line.entries);
  }

  get outsideLanesCount(): number {
    return this.outsideTally.count;
  }

  get headNeedsWatching(): boolean {
    return this.count > 0 && this.order.front().needsWatching;
  }

  append(message: Message, durable: boolean, expiresAtMs: number | undefined): number {
    return this.noteSeq(this.log.append(this.order.levelOf(message), message, durable, expiresAtMs));
  }

  /** Gives a settled entry's message a new one, behind all others whatever its priority. */
  appendAgain({ durable, expiresAtMs, returns }: Entry, message: Message): number {
    return this.noteSeq(this.log.append(0, message, durable, expiresAtMs, returns));
  }

  /** Accounts for a message that went to a consumer without ever being ready. */
  passThrough(): void {
    this.order.noteTurn(undefined);
  }

  putBack(entry: Entry): void {
    this.outsideTally.add(entry);
    this.order.putBack(entry);
  }

  /** Uncovers the next entry of a lane. The head that `lane.peek` gave stays ready, and keeps its place. */
  moveOutOfLane(lane: Lane): Entry {
    const entry = lane.shift();
    this.outsideTally.add(entry);
    this.order.putBeforeLane(entry);
    return entry;
  }

  isOutsideLanes(entry: Entry): boolean {
    return this.lineOf(entry) !== undefined;
  }

  /** Only for an entry that is outside the lanes. It stays stored until it is settled. */
  remove(entry: Entry): void {
    (this.lineOf(entry) as EntryLine).remove(entry);
    this.outsideTally.remove(entry);
  }

  /** Only when `count` is above 0. Gives nothing while the head is being read: that is not an empty queue. */
  peek(): Entry | undefined {
    return this.order.front().peek();
  }

  /** Removes the entry that `peek` gave. */
  shift(): Entry {
    const line = this.order.front();
    const entry = line.shift();
    if (line instanceof EntryLine) this.outsideTally.remove(entry);
    this.order.noteTurn(line);
    return entry;
  }

  purge(): void {
    for (const entry of this.outsideLanes) this.log.settle(entry);
    this.order.reset();
    this.outsideTally = new Tally();
    for (const lane of this.log.lanes) lane.purge();
  }

  private lineOf(entry: Entry): EntryLine | undefined {
    return this.order.lines.find((line) => line.has(entry));
  }

  private noteSeq(seq: number): number {
    this.endSeq = seq + 1;
    return seq;
  }
}
