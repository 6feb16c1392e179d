import type { Message } from '../../message/message.ts';

/** About what the objects around a message in memory cost. */
export const OVERHEAD_BYTES = 320;

/** A segment, as its entries see it. */
export interface EntrySegment {
  readonly level: number;
  settle(entry: Entry): void;
  noteReturn(entry: Entry): void;
  restore(first: Entry): Promise<void>;
  readStored(): Promise<Entry[]>;
}

/** A message's place in one queue. */
export class Entry {
  /** Where the entry is, or will be, stored. It has none while it is on its way out of memory, or once settled. */
  segment: EntrySegment | undefined = undefined;
  slot = 0;
  /** The message's id in the message store; 0 where the entry holds it. */
  bodyId = 0;
  /** How often it has come back from a consumer. */
  returns = 0;
  /** The store could not give its message back. */
  lost = false;

  constructor(
    /** Rises through the whole queue, over all its priority levels. */
    readonly seq: number,
    /** Whether it outlives a restart. */
    readonly durable: boolean,
    readonly expiresAtMs: number | undefined,
    readonly bodyBytes: number,
    /** Absent while it is only on disk. */
    public message: Message | undefined,
  ) {}

  get level(): number {
    return this.segment?.level ?? 0;
  }

  /** Its weight in a window, whether or not its message is in memory. */
  get weight(): number {
    return OVERHEAD_BYTES + this.bodyBytes;
  }
}

export function memoryCost(message: Message): number {
  return OVERHEAD_BYTES + message.bytes.length;
}

/** A number of messages, and the size of their bodies. */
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
