import type { Message } from '../message/message.ts';
import { type Entry, Tally } from '../store/entry.ts';
import type { QueueLog } from '../store/queue-log.ts';
import type { ReadyOrder } from './ready-order.ts';

/** The messages of a queue that no consumer holds: those in its lanes and those that came back, as one line. */
export class ReadyMessages {
  private returnedTally = new Tally();

  constructor(
    private readonly log: QueueLog,
    private readonly order: ReadyOrder,
  ) {}

  get count(): number {
    let count = this.returnedTally.count;
    for (const lane of this.log.lanes) count += lane.ready.count;
    return count;
  }

  get bytes(): number {
    let bytes = this.returnedTally.bytes;
    for (const lane of this.log.lanes) bytes += lane.ready.bytes;
    return bytes;
  }

  get returned(): Entry[] {
    return this.order.returnedEntries;
  }

  get headNeedsWatching(): boolean {
    return this.count > 0 && this.order.front().needsWatching;
  }

  append(message: Message, durable: boolean, expiresAtMs: number | undefined): number {
    return this.log.append(this.order.levelOf(message), message, durable, expiresAtMs);
  }

  /** Gives a settled entry's message a new one, behind all others whatever its priority. */
  appendAgain({ durable, expiresAtMs, returns }: Entry, message: Message): number {
    return this.log.append(0, message, durable, expiresAtMs, returns);
  }

  /** Accounts for a message that went to a consumer without ever being ready. */
  passThrough(): void {
    this.order.noteTurn(undefined);
  }

  putBack(entry: Entry): void {
    this.returnedTally.add(entry);
    this.order.putBack(entry);
  }

  putInFront(entries: Entry[]): void {
    for (const entry of entries) this.returnedTally.add(entry);
    this.order.putInFront(entries);
  }

  /** Only when `count` is above 0. Gives nothing while the head is being read: that is not an empty queue. */
  peek(): Entry | undefined {
    return this.order.front().peek();
  }

  /** Removes the entry that `peek` gave. */
  shift(): Entry {
    const line = this.order.front();
    const entry = line.shift();
    if (line.holdsReturned) this.returnedTally.remove(entry);
    this.order.noteTurn(line);
    return entry;
  }

  purge(): void {
    for (const entry of this.order.reset()) this.log.settle(entry);
    this.returnedTally = new Tally();
    for (const lane of this.log.lanes) lane.purge();
  }
}
