import type { Message } from '../../message/message.ts';
import { type Entry, Tally } from '../../storage/queues/entry.ts';
import type { PriorityLog } from '../../storage/queues/priority-log.ts';
import type { QueueLog } from '../../storage/queues/queue-log.ts';
import { EntryList } from './entry-list.ts';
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
  private detachedTally = new Tally();

  constructor(
    private readonly log: QueueLog,
    private readonly order: ReadyOrder,
  ) {
    this.endSeq = log.recoveredEnd;
  }

  get count(): number {
    let count = this.detachedTally.count;
    for (const priorityLog of this.log.priorityLogs) count += priorityLog.ready.count;
    return count;
  }

  get bytes(): number {
    let bytes = this.detachedTally.bytes;
    for (const priorityLog of this.log.priorityLogs) bytes += priorityLog.ready.bytes;
    return bytes;
  }

  get detached(): Entry[] {
    return this.order.detachedLists.flatMap((source) => source.entries);
  }

  get detachedCount(): number {
    return this.detachedTally.count;
  }

  checkHeadMayExpire(): boolean {
    return this.count > 0 && this.order.selectSource().needsExpiryCheck;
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
    this.detachedTally.add(entry);
    this.order.putBack(entry);
  }

  /** Uncovers the next entry of a lane. The head that `lane.peek` gave stays ready, and keeps its place. */
  detachHead(priorityLog: PriorityLog): Entry {
    const entry = priorityLog.shift();
    this.detachedTally.add(entry);
    this.order.insertDetached(entry);
    return entry;
  }

  isDetached(entry: Entry): boolean {
    return this.listOf(entry) !== undefined;
  }

  /** Only for an entry that is outside the lanes. It stays stored until it is settled. */
  remove(entry: Entry): void {
    (this.listOf(entry) as EntryList).remove(entry);
    this.detachedTally.remove(entry);
  }

  /** Only when `count` is above 0. Gives nothing while the head is being read: that is not an empty queue. */
  headOrLoad(): Entry | undefined {
    return this.order.selectSource().headOrLoad();
  }

  /** Removes the entry that `peek` gave. */
  shift(): Entry {
    const source = this.order.selectSource();
    const entry = source.shift();
    if (source instanceof EntryList) this.detachedTally.remove(entry);
    this.order.noteTurn(source);
    return entry;
  }

  purge(): void {
    for (const entry of this.detached) this.log.settle(entry);
    this.order.reset();
    this.detachedTally = new Tally();
    for (const priorityLog of this.log.priorityLogs) priorityLog.purge();
  }

  private listOf(entry: Entry): EntryList | undefined {
    return this.order.detachedLists.find((source) => source.has(entry));
  }

  private noteSeq(seq: number): number {
    this.endSeq = seq + 1;
    return seq;
  }
}
