import { isInPool, unpooledCopyOf } from '../../message/bytes.ts';
import type { Message } from '../../message/message.ts';
import { type Position, positionOf, type SegmentPart } from '../format/keys.ts';
import type { MemoryHolder } from '../journal/memory-budget.ts';
import type { StorageContext } from '../journal/storage-context.ts';
import { ackStateOf, NO_ACKS, writeAckState } from './ack-state.ts';
import type { BodyStore } from './body-store.ts';
import { type Entry, type EntrySegment, memoryCost, NOT_DELIVERED, OVERHEAD_BYTES } from './entry.ts';
import { refill, withReadAhead } from './refill.ts';
import { MAX_SEGMENT_BYTES, MAX_SEGMENT_ENTRIES, readEntries, type Slots, sizeInSegment } from './segment-format.ts';
import { storeEntries } from './store-entries.ts';
import { type StoredSegment, UnreadEntries } from './unread-entries.ts';

/** What a segment needs from its queue. */
export interface SegmentOwner {
  ensureId(): number;
  readonly name: string;
  readonly storage: StorageContext;
  readonly bodies: BodyStore;
  /** The segments that are in memory. */
  readonly segments: Set<Segment>;
  /** Schedules the segment's `writeChanges` for the next batch. */
  changed(segment: Segment): void;
  /** Allocates a position for transient entries that are evicted after later entries were stored. */
  scratchPosition(): Position;
  /** Called when more of the queue has been read into memory. */
  onLoaded(): void;
}

/**
 * A run of entries in memory, ready or unacknowledged. A segment is either read from the store or starts as an
 * unwritten draft. A durable draft's unsettled entries are stored with the next batch; a transient draft is stored only
 * if it is evicted.
 *
 * Invariants:
 * - `live` counts the slots that hold an entry. The owner lists the segment only while it has such a slot, or unread ones.
 * - Each entry names this segment and its own slot.
 */
export class Segment implements MemoryHolder, EntrySegment {
  heldBytes = 0;
  /** Set by the owner while `writeChanges` is scheduled. */
  isChanged = false;
  /** The slots after `slots`, if only a part of the stored segment is in memory. */
  unread: UnreadEntries | undefined = undefined;
  private slots: Slots = [];
  /** The number of the first of `slots`. All before it are settled. */
  private firstSlot = 0;
  private live = 0;
  private recordBytes = 0;
  private sealed = false;
  /** Undefined until the segment is stored. A position is kept because a key takes several times the memory. */
  private position: Position | undefined = undefined;
  private storedInBatch = 0;
  private hasAckState = false;
  /** The budget no longer counts the messages, which are dropped as soon as they are in a batch. */
  private evicting = false;
  private restoring: Promise<void> | undefined = undefined;
  /** How many of `slots` `leavePool` has dealt with, and how many there were at its last call. */
  private unpooledSlots = 0;
  private agedSlots = 0;

  constructor(
    private readonly owner: SegmentOwner,
    readonly level: number,
    private readonly durable: boolean,
  ) {
    owner.segments.add(this);
    owner.storage.budget.entries.segments++;
  }

  /** Only the first `count` slots stay in memory. */
  static stored(owner: SegmentOwner, level: number, stored: StoredSegment, count: number): Segment {
    const { key, bytes, slots, ackState } = stored;
    const segment = new Segment(owner, level, true);
    segment.position = positionOf(key);
    segment.recordBytes = bytes;
    segment.hasAckState = ackState !== undefined;
    segment.sealed = true;
    if (count < slots.length)
      segment.unread = new UnreadEntries(owner.storage, { ...stored, ackState: ackState ?? NO_ACKS }, count);
    segment.extend(slots.slice(0, count));
    return segment;
  }

  get entries(): Entry[] {
    return this.slots.filter((entry) => entry !== undefined);
  }

  get firstSeq(): number {
    return this.slots.find(Boolean)?.seq ?? Infinity;
  }

  get lastSeq(): number {
    return this.slots.findLast(Boolean)?.seq ?? -1;
  }

  get isStored(): boolean {
    return this.position !== undefined;
  }

  get isSynced(): boolean {
    return this.owner.storage.journal.isSynced(this.storedInBatch);
  }

  get hasRoom(): boolean {
    return !this.sealed && this.recordBytes < MAX_SEGMENT_BYTES && this.slots.length < MAX_SEGMENT_ENTRIES;
  }

  add(entry: Entry, message: Message): void {
    entry.segment = this;
    entry.slot = this.slots.push(entry) - 1;
    entry.heldBytes = memoryCost(message);
    this.live++;
    this.recordBytes += sizeInSegment(entry);
    this.owner.storage.budget.hold(this, entry.heldBytes);
    if (this.durable && entry.slot === 0) this.owner.changed(this);
  }

  /** Takes the next slots that were read from the record. */
  extend(slots: Slots): void {
    const kept = this.live === 0 ? [] : this.slots.slice(this.slots.findIndex(Boolean));
    this.firstSlot += this.slots.length - kept.length;
    this.assignSlots(kept.concat(slots));
    this.holdInline(slots.filter((entry): entry is Entry => entry?.message !== undefined));
    if (this.unread?.isExhausted) this.unread = undefined;
    if (this.isFinished) this.finish();
  }

  /** Settles the unread entries, as for a purge. */
  dropUnread(): void {
    const { unread, owner } = this;
    if (!unread) return;
    for (const bodyId of unread.bodyIds) owner.bodies.release(bodyId, owner.ensureId());
    this.unread = undefined;
    this.slots.length = unread.slotCount - this.firstSlot;
    owner.changed(this);
    if (this.isFinished) this.finish();
  }

  settle(entry: Entry): void {
    const { position, owner } = this;
    this.slots[entry.slot - this.firstSlot] = undefined;
    entry.segment = undefined;
    if (--this.live === 0) owner.storage.budget.release(this, this.heldBytes);
    else if (entry.heldBytes > 0) owner.storage.budget.release(this, entry.heldBytes);
    this.dropMessage(entry);
    if (this.isFinished) this.finish();
    if (!position) return;
    if (entry.bodyId > 0) owner.bodies.release(entry.bodyId, position.owner);
    this.noteChange(entry);
  }

  /** A restart skips transient entries, so they need no ack state. */
  noteChange(entry: Entry): void {
    if (entry.durable) this.owner.changed(this);
  }

  /** Returns whether anything was written. */
  writeChanges(): boolean {
    const { journal, reclaimer } = this.owner.storage;
    if (!this.position) {
      if (this.live === 0) return false;
      this.storeDraft();
    } else if (this.isFinished) {
      reclaimer.delete(this.keyOf('entries'), this.recordBytes);
      if (this.hasAckState) journal.delete(this.keyOf('ackState'));
    } else {
      this.storeAckState();
    }
    return true;
  }

  evict(): void {
    const { budget, journal } = this.owner.storage;
    if (this.position) {
      this.dropMessages();
    } else {
      this.sealed = true;
      this.evicting = true;
      for (const entry of this.slots) if (entry) entry.heldBytes = 0;
      if (!this.durable) journal.addBacklog(this.heldBytes, true);
      this.owner.changed(this);
    }
    budget.release(this, this.heldBytes);
  }

  leavePool(): number {
    let copies = 0;
    for (let index = this.unpooledSlots; index < this.agedSlots; index++) {
      const message: { bytes: Buffer } | undefined = this.slots[index]?.message;
      if (!message || !isInPool(message.bytes)) continue;
      // The bytes stay the same, so the other queues that share this message are not affected.
      message.bytes = unpooledCopyOf(message.bytes);
      copies++;
    }
    this.unpooledSlots = this.agedSlots;
    this.agedSlots = this.slots.length;
    return copies;
  }

  /** Reads this entry's message back into memory, with read-ahead for the entries that follow. */
  restore(first: Entry): Promise<void> {
    if (this.restoring) return this.restoring;
    return this.restoreOnly(
      withReadAhead(this.slots.slice(first.slot - this.firstSlot), first, this.owner.storage.budget),
    );
  }

  /** If this segment is being read already, it only waits for that read, and the caller must ask again. */
  restoreOnly(entries: Entry[]): Promise<void> {
    this.restoring ??= this.readBack(entries).then(() => {
      this.restoring = undefined;
      // The queue gets a turn at once. Otherwise the messages could be evicted again before it used them.
      this.owner.storage.scheduler.beginInput();
      this.owner.onLoaded();
    });
    return this.restoring;
  }

  /** Reads the stored entries, by slot. */
  async readStored(): Promise<Entry[]> {
    const { journal, recordReader, budget, scheduler } = this.owner.storage;
    await journal.synced(this.storedInBatch);
    return budget.reads.run(this.recordBytes, async () => {
      const [record] = await recordReader.get([this.keyOf('entries')]);
      await scheduler.reserve(this.firstSlot + this.slots.length);
      return record ? readEntries(record) : [];
    });
  }

  /** Drops everything without writing, because the whole queue is about to be swept or reloaded. */
  abandon(): void {
    const { budget } = this.owner.storage;
    this.dropMessages();
    for (const entry of this.slots) if (entry) entry.segment = undefined;
    this.slots = [];
    this.live = 0;
    this.unread = undefined;
    budget.release(this, this.heldBytes);
    budget.entries.segments--;
  }

  private get isFinished(): boolean {
    return this.live === 0 && !this.unread;
  }

  private finish(): void {
    const { owner } = this;
    this.sealed = true;
    owner.segments.delete(this);
    owner.storage.budget.entries.segments--;
    if (this.position) owner.changed(this);
  }

  private keyOf(part: SegmentPart): Buffer {
    return this.owner.storage.keys.segment(this.position as Position, part);
  }

  private storeDraft(): void {
    const { owner, entries } = this;
    const seq = (entries[0] as Entry).seq;
    this.position = this.durable ? { owner: owner.ensureId(), section: this.level, seq } : owner.scratchPosition();
    storeEntries(owner, this.position, entries);
    this.storedInBatch = owner.storage.journal.ticket;
    this.sealed = true;
    this.assignSlots([...entries]);
    if (entries.some(({ returnOrder }) => returnOrder !== NOT_DELIVERED)) this.storeAckState();
    if (this.evicting) this.dropMessages();
    this.evicting = false;
  }

  private storeAckState(): void {
    const state = ackStateOf(this.slots, this.firstSlot, this.unread?.ackState);
    this.owner.storage.journal.putLater(this.keyOf('ackState'), (writer) => writeAckState(writer, state));
    this.hasAckState = true;
  }

  private assignSlots(slots: Slots): void {
    this.slots = slots;
    this.live = this.unpooledSlots = this.agedSlots = 0;
    for (let index = 0; index < slots.length; index++) {
      const entry = slots[index];
      if (!entry) continue;
      entry.segment = this;
      entry.slot = this.firstSlot + index;
      this.live++;
    }
  }

  /** Messages from disk are views that keep their whole record in memory. If they are few, they are copied out of it. */
  private holdInline(entries: Entry[]): void {
    if (entries.length === 0) return;
    const { budget } = this.owner.storage;
    if (2 * entries.reduce((bytes, entry) => bytes + sizeInSegment(entry), 0) >= this.recordBytes) {
      budget.hold(this, this.recordBytes + entries.length * OVERHEAD_BYTES);
      return;
    }
    for (const entry of entries) {
      const message = entry.message as Message;
      entry.message = { ...message, bytes: Buffer.from(message.bytes) };
      entry.heldBytes = memoryCost(message);
      budget.hold(this, entry.heldBytes);
      budget.noteAllocation(message.bytes.length);
    }
    this.unpooledSlots = this.agedSlots = 0;
  }

  private dropMessage(entry: Entry): void {
    if (entry.bodyId > 0) this.owner.bodies.cache.detach(entry);
    entry.message = undefined;
    entry.heldBytes = 0;
  }

  private dropMessages(): void {
    for (const entry of this.slots) if (entry) this.dropMessage(entry);
  }

  private async readBack(entries: Entry[]): Promise<void> {
    await this.owner.storage.journal.synced(this.storedInBatch);
    await refill(this.owner, this, entries, (inline) => this.holdInline(inline));
  }
}
