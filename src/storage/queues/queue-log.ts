import { bodySize, type Message } from '../../message/message.ts';
import { inBackground } from '../../runtime/error-boundary.ts';
import type { Position } from '../format/keys.ts';
import type { BatchSource } from '../journal/journal.ts';
import type { StorageContext } from '../journal/storage-context.ts';
import type { BodyStore } from './body-store.ts';
import { Entry, type EntrySegment } from './entry.ts';
import { PriorityLog, type PriorityLogOwner } from './priority-log.ts';
import { type QueueIndex, writeIndex } from './queue-index.ts';
import type { Segment } from './segment.ts';
import { everythingOf, type Sweep, type Sweeper } from './sweeper.ts';

/** All messages of one queue, in memory or on disk. The queue, not the log, decides which is delivered next. */
export class QueueLog implements PriorityLogOwner, BatchSource {
  /** One log for each level in use, highest first. */
  readonly priorityLogs: PriorityLog[] = [];
  readonly segments = new Set<Segment>();
  /** The queue's name, for damage reports. */
  name = '';
  recoveredEnd = 0;
  onLoaded = (): void => {};

  private nextSeq = 0;
  private suspectEnd = 0;
  private readonly changedSegments: Segment[] = [];
  private readonly changedPriorityLogs = new Set<PriorityLog>();
  private dirty = false;
  private hasRecords = false;
  private scratchId = 0;
  private destroyed = false;

  constructor(
    readonly storage: StorageContext,
    readonly bodies: BodyStore,
    private readonly sweeper: Sweeper,
    /** Whether the queue itself survives a restart. */
    readonly durable: boolean,
    private storedId = 0,
  ) {}

  /** Allocates the id at first use, so a queue that never reaches the disk costs no write. */
  ensureId(): number {
    this.storedId ||= this.storage.newId();
    return this.storedId;
  }

  /** `purges` are the purges that are not yet swept, in order. */
  recover(index: QueueIndex, purges: Sweep[], stoppedCleanly: boolean): void {
    this.nextSeq = this.recoveredEnd = index.nextSeq;
    this.suspectEnd = stoppedCleanly ? index.suspectEnd : index.nextSeq;
    this.hasRecords = index.nextSeq > 0;
    for (const stored of index.priorities) {
      const priorityLog = this.ensurePriorityLog(stored.level);
      const ownPurges = purges.filter((purge) => purge.section === priorityLog.level);
      priorityLog.recover(stored, unpurgedRanges(index.nextSeq, ownPurges));
      if (this.suspectEnd !== index.suspectEnd) this.priorityLogChanged(priorityLog);
    }
  }

  ensurePriorityLog(level: number): PriorityLog {
    for (const priorityLog of this.priorityLogs) if (priorityLog.level === level) return priorityLog;
    const priorityLog = new PriorityLog(this, level);
    this.priorityLogs.push(priorityLog);
    this.priorityLogs.sort((a, b) => b.level - a.level);
    return priorityLog;
  }

  /** Returns the new entry's sequence number. */
  append(level: number, message: Message, durable: boolean, expiresAtMs: number | undefined, returns = 0): number {
    const entry = new Entry(this.nextSeq++, durable, expiresAtMs, bodySize(message), message);
    entry.returns = returns;
    this.ensurePriorityLog(level).append(entry, message);
    return entry.seq;
  }

  /** Permanently removes an entry that has left its priority log. */
  settle(entry: Entry): void {
    const { segment } = entry;
    if (!segment) return;
    if (entry.durable) this.ensurePriorityLog(segment.level).durable.remove(entry);
    segment.settle(entry);
  }

  /** Starts reading a message that is only on disk. `onLoaded` follows. */
  restore(entry: Entry): void {
    inBackground(this.storage.logger, entry.segment?.restore(entry));
  }

  /** Returns a function that reads entries' messages without making them resident. A settled entry has no message. */
  reader(): (entry: Entry) => Promise<Message | undefined> {
    let last: { segment: EntrySegment; stored: Entry[] } | undefined;
    return async ({ message, bodyId, segment, slot }) => {
      if (message) return message;
      if (bodyId > 0) {
        await this.storage.journal.synced();
        return (await this.bodies.read([bodyId]))[0];
      }
      if (segment && last?.segment !== segment) last = { segment, stored: await segment.readStored() };
      return segment && last?.stored[slot]?.message;
    };
  }

  mayHaveBeenDelivered(entry: Entry): boolean {
    return entry.returns > 0 || entry.seq < this.suspectEnd;
  }

  /** Ensures that the next start deletes the messages, in case the broker stops before `destroy`. */
  deleteAtRestart(): void {
    if (this.durable) this.sweeper.sweepAtRestart(everythingOf(this.ensureId()));
  }

  /** Frees the log's memory and stops all its writes. */
  unload(): void {
    this.destroyed = true;
    for (const priorityLog of this.priorityLogs) priorityLog.unload();
    for (const segment of this.segments) segment.abandon();
    this.segments.clear();
  }

  destroy(): void {
    if (this.destroyed) return;
    this.unload();
    if (this.hasRecords || this.durable) this.sweep(everythingOf(this.ensureId()));
    if (this.scratchId > 0) this.sweep(everythingOf(this.scratchId));
  }

  changed(segment: Segment): void {
    if (segment.isChanged) return;
    segment.isChanged = true;
    this.changedSegments.push(segment);
    this.markDirty();
  }

  priorityLogChanged(priorityLog: PriorityLog): void {
    this.changedPriorityLogs.add(priorityLog);
    this.markDirty();
  }

  sweep(sweep: Sweep): void {
    this.sweeper.sweep(sweep);
  }

  scratchPosition(): Position {
    if (this.scratchId === 0) {
      this.scratchId = this.storage.newId();
      this.sweeper.sweepAtRestart(everythingOf(this.scratchId));
    }
    return { owner: this.scratchId, section: 0, seq: this.storage.newId() };
  }

  writeChanges(): void {
    this.dirty = false;
    if (this.destroyed) return;
    let wrote = this.changedPriorityLogs.size > 0;
    for (const segment of this.changedSegments.splice(0)) {
      segment.isChanged = false;
      wrote = segment.writeChanges() || wrote;
    }
    for (const priorityLog of this.changedPriorityLogs) priorityLog.writeChanges();
    this.changedPriorityLogs.clear();
    if (!wrote) return;

    if (!this.hasRecords && !this.durable) this.sweeper.sweepAtRestart(everythingOf(this.ensureId()));
    this.hasRecords = true;
    const priorities = this.priorityLogs
      .filter((priorityLog) => priorityLog.hasDiskRanges || this.segments.size > 0)
      .map(({ level, durable, mayExpire }) => ({ level, ...durable, mayExpire }));
    const index = { nextSeq: this.nextSeq, suspectEnd: this.suspectEnd, priorities };
    this.storage.journal.put(this.storage.keys.index(this.ensureId()), (writer) => writeIndex(writer, index));
  }

  private markDirty(): void {
    if (this.dirty) return;
    this.dirty = true;
    this.storage.journal.markDirty(this);
  }
}

/** Returns the ranges of sequence numbers below `end` that no sweep covers. */
function unpurgedRanges(end: number, sweeps: Sweep[]): [from: number, to: number][] {
  const ranges: [number, number][] = [];
  let cursor = 0;
  for (const { from, to } of [...sweeps, { from: end, to: end }]) {
    if (cursor < from) ranges.push([cursor, from]);
    cursor = Math.max(cursor, to);
  }
  return ranges;
}
