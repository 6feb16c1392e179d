import type { ReadShare } from '../journal/memory-budget.ts';
import type { StorageContext } from '../journal/storage-context.ts';
import type { EditsSinceRead } from './ack-edits.ts';
import { type AckState, ackStateFrom, applyAckState, isSettled, withSettled } from './ack-state.ts';
import { type Entry, memoryCost, OVERHEAD_BYTES } from './entry.ts';
import { readEntries, readEntry, type Slots } from './segment-format.ts';

export interface StoredSegment {
  readonly key: Buffer;
  readonly level: number;
  /** The sequence number in its key. */
  readonly seq: number;
  readonly bytes: number;
  /** With the ack state applied. A damaged segment has none. */
  readonly slots: Slots;
  readonly ackState: AckState | undefined;
  /** The sequence number after its last entry. */
  readonly end: number;
  readonly editsSinceRead: EditsSinceRead;
}

/** What is left of one read's share, as entries are taken from it. */
export class Room {
  private entries: number;
  private bytes: number;

  constructor(share: ReadShare) {
    this.entries = share.entries;
    this.bytes = share.bytes;
  }

  get isFull(): boolean {
    return this.entries <= 0 || this.bytes <= 0;
  }

  /** Takes slots until the share is used up, and returns how many. Settled slots are free, so it stops at an entry. */
  take(slots: Slots): number {
    for (let slot = 0; slot < slots.length; slot++) {
      const entry = slots[slot];
      if (!entry) continue;
      if (this.isFull) return slot;
      this.entries--;
      this.bytes -= entry.message ? memoryCost(entry.message) : OVERHEAD_BYTES;
    }
    return slots.length;
  }
}

/**
 * The end of a stored segment whose start is in memory. With thousands of queues being read, a whole segment for each
 * would not fit, so the record is read again for each few entries.
 */
export class UnreadEntries {
  readonly slotCount: number;
  readonly segmentSeq: number;
  /** No unread entry has a lower sequence number, and no other entry of the segment has this or a higher one. */
  nextSeq: number;
  /** The state of the unread slots. */
  ackState: AckState;
  /** The bodies that the unread entries hold, in order. A purge releases them without a read. */
  readonly bodyIds: number[];
  private readonly key: Buffer;
  private readonly recordBytes: number;
  /** Where `nextSlot` starts in the record, once that is known. */
  private offset: number | undefined;

  constructor(
    private readonly storage: StorageContext,
    { key, seq, bytes, slots, ackState }: StoredSegment & { readonly ackState: AckState },
    private nextSlot: number,
  ) {
    this.key = key;
    this.segmentSeq = seq;
    this.nextSeq = (slots[nextSlot] as Entry).seq;
    this.recordBytes = bytes;
    this.slotCount = slots.length;
    this.ackState = ackStateFrom(ackState, nextSlot);
    this.bodyIds = slots.slice(nextSlot).flatMap((entry) => (entry?.bodyId ? entry.bodyId : []));
  }

  get isExhausted(): boolean {
    return this.nextSlot >= this.slotCount;
  }

  get weight(): number {
    return this.recordBytes;
  }

  /** Reads the record, and resolves with a function that returns the next slots, or none if the record is lost. */
  async load(): Promise<(share: ReadShare) => Slots> {
    const [reader] = await this.storage.recordReader.get([this.key]);
    return (share) => {
      if (!reader) return [];
      const firstSlot = this.nextSlot;
      if (this.offset === undefined) for (let slot = 0; slot < firstSlot; slot++) readEntry(reader);
      else reader.offset = this.offset;
      const slots: Slots = [];
      for (const room = new Room(share); reader.remaining > 0 && !room.isFull; ) {
        const entry = readEntry(reader);
        if (!isSettled(this.ackState, firstSlot + slots.length)) room.take([entry]);
        slots.push(entry);
        this.nextSeq = entry.seq + 1;
      }
      applyAckState(this.ackState, slots, firstSlot);
      this.offset = reader.offset;
      this.nextSlot += slots.length;
      this.ackState = ackStateFrom(this.ackState, this.nextSlot);
      this.bodyIds.splice(0, slots.filter((entry) => entry?.bodyId).length);
      return slots;
    };
  }

  settle(slot: number, { bodyId }: Entry): void {
    this.ackState = withSettled(this.ackState, slot);
    if (bodyId > 0) this.bodyIds.splice(this.bodyIds.indexOf(bodyId), 1);
  }

  /** Yields the entries that are unread now, without consuming them. */
  browse(): AsyncIterable<Entry> {
    return this.entriesFrom(this.nextSlot, this.ackState);
  }

  private async *entriesFrom(firstSlot: number, ackState: AckState): AsyncGenerator<Entry> {
    const [reader] = await this.storage.recordReader.get([this.key]);
    const slots: Slots = reader ? readEntries(reader).slice(firstSlot) : [];
    applyAckState(ackState, slots, firstSlot);
    for (const entry of slots) if (entry) yield entry;
  }
}
