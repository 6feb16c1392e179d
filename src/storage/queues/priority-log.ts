import Denque from 'denque';
import type { Message } from '../../message/message.ts';
import { inBackground } from '../../runtime/error-boundary.ts';
import { reportLoss } from '../journal/storage-context.ts';
import { DiskRange } from './disk-range.ts';
import { type Entry, removeBySeq, Tally } from './entry.ts';
import { readRestOfSegment, readSegments } from './page-in.ts';
import type { PriorityIndex } from './queue-index.ts';
import { Segment, type SegmentOwner } from './segment.ts';
import { MAX_SEGMENT_BYTES, type Slots } from './segment-format.ts';
import type { Sweep } from './sweeper.ts';
import type { StoredSegment } from './unread-entries.ts';

/** In the scheduler's units. */
const READ_UNITS = 100;

/** What a priority log needs from its queue. */
export interface PriorityLogOwner extends SegmentOwner {
  /** Entries before this sequence number are from an earlier run. */
  readonly recoveredEnd: number;
  /** Whether an entry is a transient one of an earlier run, which is dropped when it is read. */
  isStale(entry: Entry): boolean;
  /** Schedules the priority log's `writeChanges`, and a write of the index, for the next batch. */
  priorityLogChanged(priorityLog: PriorityLog): void;
  sweep(sweep: Sweep): void;
  /** Called for each entry that leaves a priority log. */
  onTaken(entry: Entry): void;
}

/**
 * The undelivered messages of one priority level, in order: a window in memory, then ranges that are only on disk. Once
 * consumers have nearly caught up, new entries stay in memory again, so that delivery stops needing the disk.
 *
 * Invariants:
 * - `ready` counts the window, the disk ranges, and the entries that follow each range.
 * - Disk ranges are in order, and none overlaps another or a purged range.
 * - `mayExpire` is true while a ready entry, or an unsettled durable one, has a deadline.
 */
export class PriorityLog {
  ready = new Tally();
  /** Every unsettled durable entry, ready or not. A restart would find these. */
  readonly durable = new Tally();
  /** Whether any entry may have a deadline. If none has, the head of an idle log can stay on disk. */
  mayExpire = false;
  /** Rises whenever the first entry leaves. */
  headChanges = 0;

  private readonly window = new Denque<Entry>();
  private diskRanges: DiskRange[] = [];
  private onDisk = new Tally();
  private durableOnDisk = new Tally();
  private inMemoryCount = 0;
  private inMemoryWeight = 0;
  private windowWeight = 0;
  private durableDraft: Segment | undefined = undefined;
  private transientDraft: Segment | undefined = undefined;
  private reading = false;
  /** Whether the budget counts this log among those that share it. */
  private isActive = false;
  /** Starts small, because most idle queues need only their head. */
  private pageBytes = 1;

  constructor(
    private readonly owner: PriorityLogOwner,
    readonly level: number,
  ) {}

  /** Restores the counts of an earlier run without reading messages. `runs` are the ranges that no purge covers. */
  recover({ count, bytes, mayExpire }: PriorityIndex, runs: [from: number, to: number][]): void {
    for (const tally of [this.ready, this.durable, this.onDisk, this.durableOnDisk])
      Object.assign(tally, { count, bytes });
    this.mayExpire = mayExpire;
    this.diskRanges = runs.map(([from, to]) => new DiskRange(this.owner, this.level, from, to));
    if (count === 0) this.purge();
  }

  /** Returns whether the entry will be written. */
  append(entry: Entry, message: Message): boolean {
    // A durable entry that a consumer holds is ready again after a restart, so its deadline still counts.
    if (this.ready.count === 0 && this.durable.count === 0) this.mayExpire = false;
    if (entry.expiresAtMs !== undefined) this.mayExpire = true;
    this.ready.add(entry);
    if (entry.durable) this.durable.add(entry);

    const lastRange = this.diskRanges.at(-1);
    if (!this.fitsInMemory(lastRange)) {
      this.appendToDisk(lastRange, entry);
      return true;
    }
    this.draftFor(entry).add(entry, message);
    this.countInMemory(entry, 1);
    if (lastRange) lastRange.following.push(entry);
    else this.pushToWindow(entry);
    return entry.durable;
  }

  /** Returns the first entry. If that is on disk, starts a read and returns undefined; `onLoaded` follows. */
  headOrLoad(): Entry | undefined {
    const head = this.window.peekFront();
    if (!head) this.read();
    return head;
  }

  get headInMemory(): Entry | undefined {
    return this.window.peekFront();
  }

  /** Reads a copy of the first disk range's first entry, and leaves the window and the budget as they are. */
  async peekOnDisk(): Promise<Entry | undefined> {
    for await (const entry of this.diskRanges[0]?.peek() ?? []) if (!this.owner.isStale(entry)) return entry;
    return undefined;
  }

  /** Whether the first entry might have expired, as far as is known without reading. */
  get needsExpiryCheck(): boolean {
    return this.mayExpire || !this.window.isEmpty();
  }

  get hasDiskRanges(): boolean {
    return this.diskRanges.length > 0;
  }

  get inWindow(): Entry[] {
    return this.window.toArray();
  }

  get inMemory(): Entry[] {
    return [this.inWindow, ...this.diskRanges.map((range) => range.following.toArray())].flat();
  }

  /** The first disk range that has this sequence number or later ones. */
  diskRangeFrom(seq: number): DiskRange | undefined {
    return this.diskRanges.find(({ end }) => end > seq);
  }

  /** The lowest sequence number that is still in this log. Any unsettled entry before it has been shifted. */
  get startSeq(): number {
    return this.window.peekFront()?.seq ?? this.diskRanges[0]?.start ?? Infinity;
  }

  /** Settles an entry from any place. It may be a copy from `stored`. Returns false if the log no longer has it. */
  remove(found: Entry, stored: StoredSegment | undefined): boolean {
    const inWindow = removeBySeq(this.window, found.seq);
    const following = this.diskRanges.findLast(({ end }) => end <= found.seq)?.following;
    const entry = inWindow ?? (following && removeBySeq(following, found.seq));
    if (entry) {
      if (inWindow) this.windowWeight -= entry.weight;
      this.countInMemory(entry, -1);
      entry.segment?.settle(entry);
    } else if (stored && this.diskRangeFrom(found.seq)?.remove(stored, found)) {
      this.uncountFromDisk(found);
      this.owner.priorityLogChanged(this);
      if (this.onDisk.count === 0) this.read();
    } else {
      return false;
    }
    this.headChanges++;
    this.ready.remove(found);
    if (found.durable) this.durable.remove(found);
    return true;
  }

  /** Removes the entry that `headOrLoad` returned. The entry stays stored until it is settled. */
  shift(): Entry {
    const entry = this.window.shift() as Entry;
    this.headChanges++;
    this.ready.remove(entry);
    this.windowWeight -= entry.weight;
    this.countInMemory(entry, -1);
    this.owner.onTaken(entry);
    if (this.diskRanges.length > 0 && !this.reading && this.isRunningLow) this.read();
    return entry;
  }

  purge(): void {
    const { owner, level, diskRanges } = this;
    for (const entry of this.inMemory) {
      if (entry.durable) this.durable.remove(entry);
      entry.segment?.settle(entry);
    }
    for (const { cursor, end, partlyRead } of diskRanges) {
      partlyRead?.dropUnread();
      if (cursor < end) owner.sweep({ owner: owner.ensureId(), section: level, from: cursor, to: end });
    }
    this.unload();
    this.clearDiskCounts();
    if (diskRanges.length > 0) owner.priorityLogChanged(this);
    this.ready = new Tally();
  }

  /** Drops what is in memory, and writes nothing. */
  unload(): void {
    this.owner.storage.budget.entries.inWindows -= this.inMemoryCount;
    this.inMemoryCount = this.inMemoryWeight = this.windowWeight = 0;
    this.window.clear();
    this.headChanges++;
    this.diskRanges = [];
    this.updateActive();
  }

  writeChanges(): void {
    for (const range of this.diskRanges) range.writeChanges();
  }

  private get isRunningLow(): boolean {
    const { budget } = this.owner.storage;
    if (this.windowWeight >= budget.limits.pageBytes) return false;
    const { entries, bytes } = budget.readShare;
    return 4 * this.window.length <= entries && 4 * this.windowWeight <= bytes;
  }

  private fitsInMemory(lastRange: DiskRange | undefined): boolean {
    const { limits, entries } = this.owner.storage.budget;
    if (!entries.allowsAppend(this.inMemoryCount)) return false;
    if (!lastRange || lastRange.following.length > 0) return this.inMemoryWeight < limits.windowBytes;
    const unreadWeight = this.onDisk.bytes + 64 * this.onDisk.count;
    return this.inMemoryWeight < limits.windowBytes / 2 && unreadWeight < limits.windowBytes / 4;
  }

  private appendToDisk(lastRange: DiskRange | undefined, entry: Entry): void {
    let range = lastRange;
    // A recovered range is never extended, because purged records that are not yet swept may lie after it.
    if (!range || range.following.length > 0 || range.end <= this.owner.recoveredEnd) {
      range = new DiskRange(this.owner, this.level, entry.seq, entry.seq);
      this.diskRanges.push(range);
    }
    // A segment must not span a disk range, because segments are keyed by their first entry.
    this.durableDraft = undefined;
    range.append(entry);
    this.onDisk.add(entry);
    if (entry.durable) this.durableOnDisk.add(entry);
    this.owner.priorityLogChanged(this);
  }

  private draftFor({ durable }: Entry): Segment {
    const current = durable ? this.durableDraft : this.transientDraft;
    if (current?.hasRoom) return current;
    const draft = new Segment(this.owner, this.level, durable);
    if (durable) this.durableDraft = draft;
    else this.transientDraft = draft;
    return draft;
  }

  private read(): void {
    const range = this.diskRanges[0];
    if (!this.reading && range?.isReadable) inBackground(this.owner.storage.logger, this.readPage(range));
  }

  private async readPage(range: DiskRange): Promise<void> {
    const { budget, scheduler } = this.owner.storage;
    this.reading = true;
    this.updateActive();
    const unread = range.partlyRead?.unread;
    const bytes = Math.min(this.pageBytes, budget.readShare.bytes);
    this.pageBytes = Math.min(4 * this.pageBytes + 64 * 1024, budget.limits.pageBytes);
    try {
      await budget.reads.run(unread?.weight ?? bytes + MAX_SEGMENT_BYTES, async () => {
        const takePage = await (unread
          ? readRestOfSegment(this.owner, range, unread)
          : readSegments(this.owner, range, bytes));
        await scheduler.reserve(READ_UNITS);
        // A purge during the read has removed the range, so the page is dropped.
        if (range !== this.diskRanges[0]) return;
        takePage((segment, slots) => this.admit(segment, slots));
        if (range.isExhausted) this.closeRange(range);
      });
    } finally {
      this.reading = false;
      this.updateActive();
    }
    this.owner.onLoaded();
    // Only transient messages of an earlier run remain on disk, and reading them deletes them.
    if (this.onDisk.count === 0) this.read();
  }

  private admit(segment: Segment, slots: Slots): void {
    for (const entry of slots) {
      if (!entry) continue;
      if (this.owner.isStale(entry)) {
        segment.settle(entry);
        continue;
      }
      this.uncountFromDisk(entry);
      this.countInMemory(entry, 1);
      this.pushToWindow(entry);
    }
  }

  private uncountFromDisk(entry: Entry): void {
    // If a segment's ack state is damaged, settled entries come back that the counts no longer include.
    if (this.onDisk.count > 0) this.onDisk.remove(entry);
    else this.ready.add(entry);
    if (!entry.durable) return;
    if (this.durableOnDisk.count > 0) this.durableOnDisk.remove(entry);
    else this.durable.add(entry);
  }

  private closeRange(range: DiskRange): void {
    this.diskRanges.shift();
    for (const entry of range.following.toArray()) this.pushToWindow(entry);
    if (this.diskRanges.length > 0) return;
    // Entries that are still counted were in damaged or missing segments.
    if (this.onDisk.count > 0) {
      reportLoss(this.owner.storage, this.owner.name, this.onDisk.count);
      this.owner.priorityLogChanged(this);
    }
    this.clearDiskCounts();
  }

  private clearDiskCounts(): void {
    this.ready.subtract(this.onDisk);
    this.durable.subtract(this.durableOnDisk);
    this.onDisk = new Tally();
    this.durableOnDisk = new Tally();
  }

  private pushToWindow(entry: Entry): void {
    this.window.push(entry);
    this.windowWeight += entry.weight;
  }

  private countInMemory(entry: Entry, sign: 1 | -1): void {
    this.inMemoryCount += sign;
    this.inMemoryWeight += sign * entry.weight;
    this.owner.storage.budget.entries.inWindows += sign;
    this.updateActive();
  }

  private updateActive(): void {
    const isActive = this.inMemoryCount > 0 || this.reading;
    if (isActive === this.isActive) return;
    this.isActive = isActive;
    this.owner.storage.budget.entries.activeWindows += isActive ? 1 : -1;
  }
}
