import type Denque from 'denque';
import { contentSize } from '../../message/content.ts';
import type { DeathReason } from '../../message/deaths.ts';
import type { Message } from '../../message/message.ts';
import { mqttBytesOf } from '../../message/mqtt-facts.ts';

/** The approximate memory cost of the objects around a message. */
export const OVERHEAD_BYTES = 320;

/** Values of an entry's `returnOrder`. Any above 0 is its place among the queue's returned messages. */
export const NOT_DELIVERED = 0;
export const WITH_CONSUMER = -1;
/** Marks a settled entry whose message was given a new entry at the back of the queue. It is never stored. */
export const REQUEUED_AT_BACK = -2;

/** The part of a segment that its entries use. */
export interface EntrySegment {
  readonly level: number;
  /** Whether reading it back needs no wait for a write. */
  readonly isSynced: boolean;
  settle(entry: Entry): void;
  noteChange(entry: Entry): void;
  restore(first: Entry): Promise<void>;
  restoreOnly(entries: Entry[]): Promise<void>;
  readStored(): Promise<Entry[]>;
}

/** A message's place in one queue. */
export class Entry {
  /** The segment that stores the entry, or will. Undefined while the entry is on its way to disk, and once settled. */
  segment: EntrySegment | undefined = undefined;
  slot = 0;
  /** The message's id in the `BodyStore`, or 0 if the message is stored inline. */
  bodyId = 0;
  /** How often consumers have returned the message. */
  returns = 0;
  /** How many of its deliveries have failed. A dead letter may bring some from earlier queues. */
  failures = 0;
  /** A returned message is not delivered again before this time. */
  retryAtMs: number | undefined = undefined;
  /** Only a queue that tracks its deliveries sets this. */
  returnOrder = NOT_DELIVERED;
  /** An encoded table of the headers that consumers have added when they returned the message. */
  annotations: Buffer | undefined = undefined;
  /** Set for a dead letter that waits for its target. */
  deathReason: DeathReason | undefined = undefined;
  /** Whether so many queues got the message that it is stored once for all of them. */
  isShared = false;
  /** What the memory budget counts for this message alone. It is 0 for a view into a record, and for a cached body. */
  heldBytes = 0;
  /** True if the message could not be read back from the store. */
  lost = false;

  constructor(
    /** The sequence number, which rises across all priority levels of the queue. */
    readonly seq: number,
    /** Whether the entry survives a restart. */
    readonly durable: boolean,
    readonly expiresAtMs: number | undefined,
    /** In a queue whose limits count properties, it includes those. */
    readonly bodyBytes: number,
    /** Undefined while the message is only on disk. */
    public message: Message | undefined,
  ) {}

  get level(): number {
    return this.segment?.level ?? 0;
  }

  /** What the entry counts for in a window, whether or not its message is in memory. */
  get weight(): number {
    return OVERHEAD_BYTES + this.bodyBytes;
  }
}

export function memoryCost(message: Message): number {
  return OVERHEAD_BYTES + contentSize(message) + mqttBytesOf(message);
}

/** The entries must be in order of their sequence numbers. */
export function removeBySeq(entries: Denque<Entry>, seq: number): Entry | undefined {
  let [low, high] = [0, entries.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((entries.peekAt(middle) as Entry).seq < seq) low = middle + 1;
    else high = middle;
  }
  return entries.peekAt(low)?.seq === seq ? entries.removeOne(low) : undefined;
}

/** A number of messages, and the sum of their `bodyBytes`. */
export class Tally {
  constructor(
    public count = 0,
    public bytes = 0,
  ) {}

  add(entry: Entry): void {
    this.count++;
    this.bytes += entry.bodyBytes;
  }

  remove(entry: Entry): void {
    this.count--;
    this.bytes -= entry.bodyBytes;
  }

  subtract(other: Tally): void {
    this.count -= other.count;
    this.bytes -= other.bytes;
  }
}
