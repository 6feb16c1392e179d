import Denque from 'denque';
import type { Message } from '../../message/message.ts';
import { inBackground } from '../../runtime/error-boundary.ts';
import { reportLoss } from '../journal/storage-context.ts';
import { type Entry, memoryCost, Tally } from './entry.ts';
import { Gap } from './gap.ts';
import type { LaneIndex } from './queue-index.ts';
import { Segment, type SegmentOwner, type StoredSegment } from './segment.ts';
import type { Sweep } from './sweeper.ts';

export interface LaneOwner extends SegmentOwner {
  /** Entries before this are from an earlier run, so the transient ones among them are gone. */
  readonly recoveredEnd: number;
  /** Has the lane's `writeChanges` called, and the index written, when the next batch is cut. */
  laneChanged(lane: Lane): void;
  sweep(sweep: Sweep): void;
}

/**
 * The undelivered messages of one priority level, in order: a window in memory, then gaps that are only on disk.
 * Memory is joined again after a gap once the consumers have nearly caught up, so they can leave the disk behind.
 *
 * Invariants:
 * - `ready` counts the window, the gaps and what follows each gap.
 * - Gaps are in order, and none overlaps another or a range that was purged.
 * - `mayExpire` is true while a ready entry, or a durable one that is not settled, has a deadline.
 */
export class Lane {
  ready = new Tally();
  /** What a restart would find: ready or not, every durable entry that is not settled. */
  readonly durable = new Tally();
  /** Whether any entry may have a deadline. If none has, an idle lane's head can stay on disk. */
  mayExpire = false;

  private readonly window = new Denque<Entry>();
  private gaps: Gap[] = [];
  private inGaps = new Tally();
  private durableInGaps = new Tally();
  private inMemoryCount = 0;
  private inMemoryWeight = 0;
  private windowWeight = 0;
  private durableDraft: Segment | undefined = undefined;
  private transientDraft: Segment | undefined = undefined;
  private reading = false;
  /** Starts small, because a look at the head is all that most idle queues need. */
  private pageBytes = 1;

  constructor(
    private readonly owner: LaneOwner,
    readonly level: number,
  ) {}

  /** Takes up where an earlier run stopped, without reading anything. `stretches` are what no purge has claimed. */
  recover({ count, bytes, mayExpire }: LaneIndex, stretches: [from: number, to: number][]): void {
    for (const tally of [this.ready, this.durable, this.inGaps, this.durableInGaps])
      Object.assign(tally, { count, bytes });
    this.mayExpire = mayExpire;
    this.gaps = stretches.map(([from, to]) => new Gap(this.owner, this.level, from, to));
    if (count === 0) this.purge();
  }

  append(entry: Entry, message: Message): void {
    // A durable entry that a consumer holds is ready again after a restart, so its deadline still counts.
    if (this.ready.count === 0 && this.durable.count === 0) this.mayExpire = false;
    if (entry.expiresAtMs !== undefined) this.mayExpire = true;
    this.ready.add(entry);
    if (entry.durable) this.durable.add(entry);

    const lastGap = this.gaps.at(-1);
    if (!this.fitsInMemory(lastGap)) {
      this.appendToGap(lastGap, entry, message);
      return;
    }
    this.draftFor(entry).add(entry, message);
    this.countInMemory(entry, 1);
    if (lastGap) lastGap.following.push(entry);
    else this.pushToWindow(entry);
  }

  /** The first entry. If it is on disk there is none yet: it is asked for, and the owner hears when it is here. */
  peek(): Entry | undefined {
    const head = this.window.peekFront();
    if (!head) this.read();
    return head;
  }

  /** Whether the first entry could be past its deadline, as far as is known without reading. */
  get needsWatching(): boolean {
    return this.mayExpire || !this.window.isEmpty();
  }

  get hasGaps(): boolean {
    return this.gaps.length > 0;
  }

  get inWindow(): Entry[] {
    return this.window.toArray();
  }

  get inMemory(): Entry[] {
    return [this.inWindow, ...this.gaps.map((gap) => gap.following)].flat();
  }

  /** All its entries as they stand now, in order. */
  stretches(): (Entry[] | AsyncIterable<Entry>)[] {
    return [this.inWindow, ...this.gaps.flatMap((gap) => [this.withoutLapsed(gap.browse()), [...gap.following]])];
  }

  /** Removes the entry that `peek` gave. It stays stored until it is settled. */
  shift(): Entry {
    const entry = this.window.shift() as Entry;
    this.ready.remove(entry);
    this.windowWeight -= entry.weight;
    this.countInMemory(entry, -1);
    if (this.gaps.length > 0 && this.windowWeight < this.owner.space.budget.limits.pageBytes) this.read();
    return entry;
  }

  purge(): void {
    const { owner, level, gaps } = this;
    for (const entry of this.inMemory) {
      if (entry.durable) this.durable.remove(entry);
      entry.segment?.settle(entry);
    }
    for (const { cursor, end } of gaps) owner.sweep({ owner: owner.id, lane: level, from: cursor, to: end });
    this.forget();
    this.writeOffGaps();
    if (gaps.length > 0) owner.laneChanged(this);
    this.ready = new Tally();
  }

  /** Drops what is in memory, and writes nothing. */
  forget(): void {
    this.owner.space.budget.windowEntries -= this.inMemoryCount;
    this.inMemoryCount = this.inMemoryWeight = this.windowWeight = 0;
    this.window.clear();
    this.gaps = [];
  }

  writeChanges(): void {
    for (const gap of this.gaps) gap.writeChanges();
  }

  private fitsInMemory(lastGap: Gap | undefined): boolean {
    const { limits, windowEntries } = this.owner.space.budget;
    if (windowEntries >= limits.totalEntries && this.inMemoryCount >= limits.minWindowEntries) return false;
    if (!lastGap || lastGap.following.length > 0) return this.inMemoryWeight < limits.windowBytes;
    const unreadWeight = this.inGaps.bytes + 64 * this.inGaps.count;
    return this.inMemoryWeight < limits.windowBytes / 2 && unreadWeight < limits.windowBytes / 4;
  }

  private appendToGap(lastGap: Gap | undefined, entry: Entry, message: Message): void {
    let gap = lastGap;
    // A gap of an earlier run is never extended: purged records that are not yet swept may lie behind it.
    if (!gap || gap.following.length > 0 || gap.end <= this.owner.recoveredEnd) {
      gap = new Gap(this.owner, this.level, entry.seq, entry.seq);
      this.gaps.push(gap);
    }
    // A stored segment must not span a gap: segments are found by their first entry.
    this.durableDraft = undefined;
    gap.append(entry);
    this.inGaps.add(entry);
    if (entry.durable) this.durableInGaps.add(entry);
    this.owner.laneChanged(this);
    this.owner.space.journal.expect(memoryCost(message));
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
    const gap = this.gaps[0];
    if (!this.reading && gap?.isReadable) inBackground(this.owner.space.logger, this.readPage(gap));
  }

  private async readPage(gap: Gap): Promise<void> {
    this.reading = true;
    const page = await gap.read(this.pageBytes);
    this.reading = false;
    this.pageBytes = Math.min(4 * this.pageBytes + 64 * 1024, this.owner.space.budget.limits.pageBytes);
    // A purge that came meanwhile has taken the gap, and with it this page.
    if (gap === this.gaps[0]) {
      for (const segment of page.segments) this.admit(segment);
      gap.cursor = page.cursor;
      if (gap.isExhausted) this.closeGap(gap);
    }
    this.owner.onLoaded();
    // All that is left there is transient messages of an earlier run, which reading clears away.
    if (this.inGaps.count === 0) this.read();
  }

  private admit(stored: StoredSegment): void {
    const segment = Segment.stored(this.owner, this.level, stored);
    for (const entry of stored.slots) {
      if (!entry) continue;
      if (this.hasLapsed(entry)) {
        segment.settle(entry);
        continue;
      }
      this.leaveGaps(entry);
      this.countInMemory(entry, 1);
      this.pushToWindow(entry);
    }
  }

  private hasLapsed({ durable, seq }: Entry): boolean {
    return !durable && seq < this.owner.recoveredEnd;
  }

  private async *withoutLapsed(entries: AsyncIterable<Entry>): AsyncGenerator<Entry> {
    for await (const entry of entries) if (!this.hasLapsed(entry)) yield entry;
  }

  private leaveGaps(entry: Entry): void {
    // With its marks damaged, a segment brings back entries that the counts no longer held.
    if (this.inGaps.count > 0) this.inGaps.remove(entry);
    else this.ready.add(entry);
    if (!entry.durable) return;
    if (this.durableInGaps.count > 0) this.durableInGaps.remove(entry);
    else this.durable.add(entry);
  }

  private closeGap(gap: Gap): void {
    this.gaps.shift();
    for (const entry of gap.following) this.pushToWindow(entry);
    if (this.gaps.length > 0) return;
    // Whatever is still counted lay in segments that are damaged or missing.
    if (this.inGaps.count > 0) {
      reportLoss(this.owner.space, this.owner.name, this.inGaps.count);
      this.owner.laneChanged(this);
    }
    this.writeOffGaps();
  }

  private writeOffGaps(): void {
    this.ready.subtract(this.inGaps);
    this.durable.subtract(this.durableInGaps);
    this.inGaps = new Tally();
    this.durableInGaps = new Tally();
  }

  private pushToWindow(entry: Entry): void {
    this.window.push(entry);
    this.windowWeight += entry.weight;
  }

  private countInMemory(entry: Entry, sign: 1 | -1): void {
    this.inMemoryCount += sign;
    this.inMemoryWeight += sign * entry.weight;
    this.owner.space.budget.windowEntries += sign;
  }
}
