import type { Message } from '../../message/message.ts';
import { type Entry, REQUEUED_AT_BACK, Tally } from '../../storage/queues/entry.ts';
import type { PriorityLog } from '../../storage/queues/priority-log.ts';
import type { QueueLog } from '../../storage/queues/queue-log.ts';
import { EntryList } from './entry-list.ts';
import type { ReadyOrder } from './ready-order.ts';

/** The entries that jobs are about to remove. One that is put back meanwhile does not become ready. */
export interface Claims {
  isClaimed(entry: Entry): boolean;
  withhold(entry: Entry): void;
  /** Tells the jobs where a message has gone that none had claimed. */
  onRequeuedAtBack(seq: number, level: number, newSeq: number): void;
}

/**
 * A queue's ready messages, as one sequence. Each entry is either in a priority log or detached: held in one of the
 * order's lists, after a consumer requeued it.
 *
 * Invariant: `detachedTally` counts exactly the detached entries, and none of them is settled.
 */
export class ReadyMessages {
  /** Greater than the sequence number of every entry so far. */
  endSeq: number;
  claims: Claims | undefined = undefined;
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

  get oldestDetached(): Entry | undefined {
    if (this.detachedTally.count === 0) return undefined;
    return this.order.detachedLists.flatMap((source) => source.oldest ?? []).sort((a, b) => a.seq - b.seq)[0];
  }

  get detachedCount(): number {
    return this.detachedTally.count;
  }

  get isHeadDetached(): boolean {
    return this.detachedTally.count > 0 && this.order.selectSource() instanceof EntryList;
  }

  checkHeadMayExpire(): boolean {
    return this.count > 0 && this.order.selectSource().needsExpiryCheck;
  }

  append(message: Message, durable: boolean, expiresAtMs: number | undefined, copies: number): number {
    return this.noteSeq(this.log.append(this.order.levelOf(message), message, durable, expiresAtMs, copies));
  }

  /** Gives a settled entry's message a new entry, behind all others whatever its priority. */
  appendAgain(entry: Entry, message: Message): number {
    entry.returnOrder = REQUEUED_AT_BACK;
    return this.noteSeq(this.log.append(0, message, entry.durable, entry.expiresAtMs, 1, entry));
  }

  /** Accounts for a message that went to a consumer without ever being ready. */
  passThrough(): void {
    this.order.noteTurn(undefined);
  }

  putBack(entry: Entry): void {
    if (this.claims?.isClaimed(entry)) {
      this.claims.withhold(entry);
      return;
    }
    this.detachedTally.add(entry);
    this.order.putBack(entry);
  }

  /** Detaches the entry that `headOrLoad` returned, to expose the next. The entry stays ready and keeps its place. */
  detachHead(priorityLog: PriorityLog): Entry {
    const entry = priorityLog.shift();
    this.detachedTally.add(entry);
    this.order.insertDetached(entry);
    return entry;
  }

  isDetached(entry: Entry): boolean {
    return this.listOf(entry) !== undefined;
  }

  /** Removes a detached entry, which stays stored until it is settled. */
  remove(entry: Entry): void {
    (this.listOf(entry) as EntryList).remove(entry);
    this.detachedTally.remove(entry);
  }

  /** Call only when `count` is above 0. Undefined means that the head is being read, not that the queue is empty. */
  headOrLoad(): Entry | undefined {
    return this.order.selectSource().headOrLoad();
  }

  /** Removes the entry that `headOrLoad` returned. */
  shift(): Entry {
    const source = this.order.selectSource();
    const entry = source.shift();
    if (source instanceof EntryList) this.detachedTally.remove(entry);
    this.order.noteTurn(source);
    return entry;
  }

  /** Removes all detached entries, which stay stored until they are settled. */
  takeDetached(): Entry[] {
    const { detached } = this;
    this.order.reset();
    this.detachedTally = new Tally();
    return detached;
  }

  purge(): void {
    for (const entry of this.takeDetached()) this.log.settle(entry);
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
