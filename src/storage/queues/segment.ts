import type { Message } from '../../message/message.ts';
import { ackStateKeyOf, type Position, positionOf } from '../format/keys.ts';
import type { MemoryHolder } from '../journal/memory-budget.ts';
import { reportLoss, type StorageContext } from '../journal/storage-context.ts';
import type { BodyStore } from './body-store.ts';
import { type Entry, type EntrySegment, memoryCost, OVERHEAD_BYTES } from './entry.ts';
import {
  isLarge,
  MAX_SEGMENT_BYTES,
  MAX_SEGMENT_ENTRIES,
  readEntries,
  type Slots,
  sizeInSegment,
  writeAckState,
  writeEntry,
} from './segment-format.ts';

/** What a segment needs from its queue. */
export interface SegmentOwner {
  ensureId(): number;
  readonly name: string;
  readonly storage: StorageContext;
  readonly bodies: BodyStore;
  /** The segments that have an entry in memory. */
  readonly segments: Set<Segment>;
  /** Schedules the segment's `writeChanges` for the next batch. */
  changed(segment: Segment): void;
  /** Allocates a position for transient entries that are evicted after later entries were stored. */
  scratchPosition(): Position;
  /** Called when more of the queue has been read into memory. */
  onLoaded(): void;
}

export interface StoredSegment {
  readonly key: Buffer;
  readonly bytes: number;
  readonly slots: Slots;
  readonly hasAckState: boolean;
}

/** Writes entries as one record, and returns its key. Call only while a batch is cut. */
export function storeEntries(
  { storage, bodies }: Pick<SegmentOwner, 'storage' | 'bodies'>,
  position: Position,
  entries: Entry[],
): Buffer {
  let bytes = 0;
  for (const entry of entries) {
    const message = entry.message as Message;
    if (isLarge(message)) entry.bodyId = bodies.add(message, position.owner);
    bytes += sizeInSegment(message);
  }
  const key = storage.keys.segment(position);
  storage.journal.put(
    key,
    (writer) => {
      for (const entry of entries) writeEntry(writer, entry);
    },
    bytes,
  );
  return key;
}

/**
 * A run of entries in memory, ready or unacknowledged. A segment is either read from the store or starts as an
 * unwritten draft. A durable draft's unsettled entries are stored with the next batch; a transient draft is stored only
 * if it is evicted.
 *
 * Invariants:
 * - `live` counts the slots that hold an entry, and the owner lists the segment only while that is above 0.
 * - Each entry names this segment and its own slot.
 */
export class Segment implements MemoryHolder, EntrySegment {
  heldBytes = 0;
  /** Set by the owner while `writeChanges` is scheduled. */
  isChanged = false;
  private slots: Slots = [];
  private live = 0;
  private recordBytes = 0;
  private sealed = false;
  private key: Buffer | undefined = undefined;
  private storedInBatch = 0;
  private hasAckState = false;
  /** The budget no longer counts the messages, which are dropped as soon as they are in a batch. */
  private evicting = false;
  private restoring = false;
  /** Messages read from disk are views into one record, so no memory is freed until all are gone. */
  private sharesRecord = false;

  constructor(
    private readonly owner: SegmentOwner,
    readonly level: number,
    private readonly durable: boolean,
  ) {
    owner.segments.add(this);
  }

  static stored(owner: SegmentOwner, level: number, { key, bytes, slots, hasAckState }: StoredSegment): Segment {
    const segment = new Segment(owner, level, true);
    segment.key = key;
    segment.recordBytes = bytes;
    segment.hasAckState = hasAckState;
    segment.sealed = true;
    segment.assignSlots(slots);
    segment.holdRecord();
    return segment;
  }

  get entries(): Entry[] {
    return this.slots.filter((entry) => entry !== undefined);
  }

  get hasRoom(): boolean {
    return !this.sealed && this.recordBytes < MAX_SEGMENT_BYTES && this.slots.length < MAX_SEGMENT_ENTRIES;
  }

  add(entry: Entry, message: Message): void {
    const { budget, journal } = this.owner.storage;
    entry.segment = this;
    entry.slot = this.slots.push(entry) - 1;
    this.live++;
    this.recordBytes += sizeInSegment(message);
    budget.hold(this, memoryCost(message));
    if (!this.durable) return;
    if (entry.slot === 0) this.owner.changed(this);
    journal.addBacklog(memoryCost(message));
  }

  settle(entry: Entry): void {
    const { key, owner } = this;
    this.slots[entry.slot] = undefined;
    entry.segment = undefined;
    if (--this.live === 0) {
      this.sealed = true;
      owner.segments.delete(this);
      owner.storage.budget.release(this, this.heldBytes);
    } else if (entry.message && !this.evicting && (!this.sharesRecord || entry.bodyId > 0)) {
      owner.storage.budget.release(this, memoryCost(entry.message));
    }
    entry.message = undefined;
    if (!key) return;
    if (entry.bodyId > 0) owner.bodies.release(entry.bodyId, positionOf(key).owner);
    // A restart skips transient entries, so they need no ack state.
    if (entry.durable || this.live === 0) owner.changed(this);
  }

  noteReturn(entry: Entry): void {
    entry.returns++;
    if (entry.durable) this.owner.changed(this);
  }

  /** Returns whether anything was written. */
  writeChanges(): boolean {
    const { key } = this;
    const { journal, reclaimer } = this.owner.storage;
    if (!key) {
      if (this.live === 0) return false;
      this.storeDraft();
    } else if (this.live > 0) {
      journal.put(ackStateKeyOf(key), (writer) => writeAckState(writer, this.slots));
      this.hasAckState = true;
    } else {
      reclaimer.delete(key, this.recordBytes);
      if (this.hasAckState) journal.delete(ackStateKeyOf(key));
    }
    return true;
  }

  evict(): void {
    const { budget, journal } = this.owner.storage;
    if (this.key) {
      this.dropMessages();
    } else {
      this.sealed = true;
      this.evicting = true;
      if (!this.durable) journal.addBacklog(this.heldBytes);
      this.owner.changed(this);
    }
    budget.release(this, this.heldBytes);
  }

  /** Reads this entry's message back into memory, with read-ahead for the entries that follow. */
  async restore(first: Entry): Promise<void> {
    if (this.restoring) return;
    this.restoring = true;
    await this.owner.storage.journal.synced(this.storedInBatch);
    if (first.bodyId > 0) await this.restoreBodies(first.slot);
    else await this.restoreInline();
    this.restoring = false;
    this.owner.onLoaded();
  }

  /** Reads the stored entries, by slot. */
  async readStored(): Promise<Entry[]> {
    const { journal, recordReader } = this.owner.storage;
    await journal.synced(this.storedInBatch);
    const [record] = await recordReader.get([this.key as Buffer]);
    return record ? readEntries(record) : [];
  }

  /** Drops everything without writing, because the whole queue is about to be swept or reloaded. */
  abandon(): void {
    this.dropMessages();
    for (const entry of this.slots) if (entry) entry.segment = undefined;
    this.slots = [];
    this.live = 0;
    this.owner.storage.budget.release(this, this.heldBytes);
  }

  private storeDraft(): void {
    const { owner } = this;
    const { entries } = this;
    const seq = (entries[0] as Entry).seq;
    const position = this.durable ? { owner: owner.ensureId(), section: this.level, seq } : owner.scratchPosition();
    this.key = storeEntries(owner, position, entries);
    this.storedInBatch = owner.storage.journal.ticket;
    this.sealed = true;
    this.assignSlots(entries);
    if (this.evicting) this.dropMessages();
    this.evicting = false;
  }

  private assignSlots(slots: Slots): void {
    this.slots = slots;
    this.live = 0;
    for (let slot = 0; slot < slots.length; slot++) {
      const entry = slots[slot];
      if (!entry) continue;
      entry.segment = this;
      entry.slot = slot;
      this.live++;
    }
  }

  private holdRecord(): void {
    this.sharesRecord = true;
    this.owner.storage.budget.hold(this, this.recordBytes + this.live * OVERHEAD_BYTES);
  }

  private dropMessages(): void {
    for (const entry of this.slots) if (entry) entry.message = undefined;
  }

  private async restoreInline(): Promise<void> {
    const stored = await this.readStored();
    const inline = this.entries.filter(({ bodyId }) => bodyId === 0);
    this.refill(
      inline,
      inline.map(({ slot }) => stored[slot]?.message),
    );
    if (this.live > 0) this.holdRecord();
  }

  private async restoreBodies(fromSlot: number): Promise<void> {
    const wanted: Entry[] = [];
    let room = this.owner.storage.budget.limits.pageBytes;
    for (const entry of this.slots.slice(fromSlot)) {
      if (!entry?.bodyId || entry.message) continue;
      wanted.push(entry);
      room -= entry.bodyBytes;
      if (room <= 0) break;
    }
    const messages = await this.owner.bodies.read(wanted.map((entry) => entry.bodyId));
    this.refill(wanted, messages);
  }

  private refill(entries: Entry[], messages: (Message | undefined)[]): void {
    const { storage, name } = this.owner;
    let lost = 0;
    for (const [index, entry] of entries.entries()) {
      if (entry.segment !== this || entry.message) continue;
      const message = messages[index];
      if (!message && !entry.lost) lost++;
      entry.message = message;
      entry.lost = !message;
      if (message && entry.bodyId > 0) storage.budget.hold(this, memoryCost(message));
    }
    if (lost > 0) reportLoss(storage, name, lost);
  }
}
