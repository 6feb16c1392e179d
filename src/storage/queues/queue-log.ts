import type { Death } from '../../message/deaths.ts';
import type { Message } from '../../message/message.ts';
import { inBackground } from '../../runtime/error-boundary.ts';
import { groupBy } from '../../runtime/multimap.ts';
import type { Position } from '../format/keys.ts';
import type { BatchSource } from '../journal/dirty-sources.ts';
import type { StorageContext } from '../journal/storage-context.ts';
import type { BodyStore } from './body-store.ts';
import { Entry, WITH_CONSUMER } from './entry.ts';
import type { PriorityLogOwner } from './priority-log.ts';
import { PriorityLog } from './priority-log.ts';
import { type QueueIndex, writeIndex } from './queue-index.ts';
import { DEAD_LETTER_LEVEL, priorityOfLevel } from './quorum-levels.ts';
import type { Segment } from './segment.ts';
import { countedSize, isWorthSharing } from './segment-format.ts';
import { backlogOf } from './store-entries.ts';
import { everythingOf, type Sweep, type Sweeper } from './sweeper.ts';

/** What a queue's type asks of its log. */
export interface LogRules {
  /** If so, the log has a quorum queue's levels, and stores which messages consumers have and their order of return. */
  readonly tracksDeliveries: boolean;
  /** Whether a message's size includes its properties. */
  readonly countsProperties: boolean;
}

/** All messages of one queue, in memory or on disk. The queue, not the log, decides which is delivered next. */
export class QueueLog implements PriorityLogOwner, BatchSource {
  /** One log for each level in use, highest priority first. */
  readonly priorityLogs: PriorityLog[] = [];
  readonly segments = new Set<Segment>();
  /** The queue's name, for damage reports. */
  name = '';
  recoveredEnd = 0;
  isDestroyed = false;
  onLoaded = (): void => {};
  /** The dead letters that wait for their target, if there have been any. They are not ready. */
  deadLetters: PriorityLog | undefined = undefined;
  /** True from a restart until the queue has found the messages that were delivered before it. */
  hasEarlierDeliveries = false;

  private tracksDeliveries = false;
  private countsProperties = false;
  /** How many entries have left their priority log and are not settled. */
  private taken = 0;
  /** Of the entries that are taken, whose annotations cannot be paged out. */
  annotationBytes = 0;
  private nextSeq = 0;
  private suspectEnd = 0;
  private readonly changedSegments: Segment[] = [];
  private readonly changedPriorityLogs = new Set<PriorityLog>();
  private dirty = false;
  private hasRecords = false;
  private scratchId = 0;

  constructor(
    readonly storage: StorageContext,
    readonly bodies: BodyStore,
    private readonly sweeper: Sweeper,
    /** Whether the queue itself survives a restart. */
    readonly durable: boolean,
    private storedId = 0,
  ) {
    storage.budget.entries.queues++;
  }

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
      this.hasEarlierDeliveries ||= stored.mayBeDelivered && stored.count > 0;
      if (this.suspectEnd !== index.suspectEnd) this.priorityLogChanged(priorityLog);
    }
  }

  /** Call it once, after any `recover`. */
  setRules({ tracksDeliveries, countsProperties }: LogRules): void {
    this.tracksDeliveries = tracksDeliveries;
    this.countsProperties = countsProperties;
    this.hasEarlierDeliveries &&= tracksDeliveries;
    const index = tracksDeliveries ? this.priorityLogs.findIndex(({ level }) => level === DEAD_LETTER_LEVEL) : -1;
    if (index >= 0) [this.deadLetters] = this.priorityLogs.splice(index, 1);
    this.sortPriorityLogs();
  }

  /** What a message counts for in the queue's size and its limits. */
  sizeOf(message: Message): number {
    return countedSize(message, this.countsProperties);
  }

  ensurePriorityLog(level: number): PriorityLog {
    for (const priorityLog of this.priorityLogs) if (priorityLog.level === level) return priorityLog;
    if (this.deadLetters?.level === level) return this.deadLetters;
    const priorityLog = new PriorityLog(this, level);
    this.priorityLogs.push(priorityLog);
    this.sortPriorityLogs();
    return priorityLog;
  }

  /**
   * `copies` is the number of queues that get this message. `earlier` is its settled entry, if this queue has had it
   * before. Returns the new entry's sequence number.
   */
  append(
    level: number,
    message: Message,
    durable: boolean,
    expiresAtMs: number | undefined,
    copies: number,
    earlier?: Entry,
  ): number {
    const entry = new Entry(this.nextSeq++, durable, expiresAtMs, this.sizeOf(message), message);
    entry.returns = earlier?.returns ?? 0;
    entry.failures = (earlier ?? message).failures ?? 0;
    entry.isShared = isWorthSharing(message, copies);
    if (this.ensurePriorityLog(level).append(entry, message))
      this.storage.journal.addBacklog(backlogOf(entry, message, copies));
    return entry.seq;
  }

  /** Returns the new entry's sequence number. The log must track its deliveries. */
  appendDeadLetter({ message, reason, failures }: Death): number {
    const entry = new Entry(this.nextSeq++, true, undefined, this.sizeOf(message), message);
    entry.deathReason = reason;
    entry.failures = failures;
    this.deadLetters ??= new PriorityLog(this, DEAD_LETTER_LEVEL);
    this.deadLetters.append(entry, message);
    this.storage.journal.addBacklog(backlogOf(entry, message, 1));
    return entry.seq;
  }

  onTaken(entry: Entry): void {
    if (entry.annotations) this.annotationBytes += entry.annotations.length;
    this.taken++;
    this.storage.budget.entries.taken++;
  }

  /** A delivery that a crash must not count is stored as if it were returned already. */
  noteDelivery(entry: Entry, countsAtCrash: boolean): void {
    if (!this.tracksDeliveries) return;
    entry.returnOrder = countsAtCrash ? WITH_CONSUMER : ++this.nextSeq;
    entry.retryAtMs = undefined;
    entry.segment?.noteChange(entry);
  }

  /** The entry's `failures` and `retryAtMs` are stored with its return. */
  noteReturn(entry: Entry, isCounted = true): void {
    // A queue that does not track deliveries counts every return, because only that count marks a redelivery.
    if (isCounted || !this.tracksDeliveries) entry.returns++;
    // Sequence numbers rise across restarts, so one of them can serve as the place in the order.
    if (this.tracksDeliveries) entry.returnOrder = ++this.nextSeq;
    entry.segment?.noteChange(entry);
  }

  /** They are stored with the entry's next return. */
  annotate(entry: Entry, annotations: Buffer): void {
    if (entry.segment) this.annotationBytes += annotations.length - (entry.annotations?.length ?? 0);
    entry.annotations = annotations;
  }

  /** Permanently removes an entry that has left its priority log. */
  settle(entry: Entry): void {
    const { segment } = entry;
    if (!segment) return;
    if (entry.durable) this.ensurePriorityLog(segment.level).durable.remove(entry);
    segment.settle(entry);
    if (entry.annotations) this.annotationBytes -= entry.annotations.length;
    this.taken--;
    this.storage.budget.entries.releaseTaken(1);
  }

  /** Starts reading a message that is only on disk. `onLoaded` follows. */
  restore(entry: Entry): void {
    inBackground(this.storage.logger, entry.segment?.restore(entry));
  }

  /** Reads the messages of these entries, with one read for each segment. `onLoaded` follows each read. */
  async restoreAll(entries: Entry[]): Promise<void> {
    const bySegment = groupBy(entries, ({ segment }) => segment);
    await Promise.all([...bySegment].map(([segment, wanted]) => segment?.restoreOnly(wanted)));
  }

  isStale({ durable, seq }: Entry): boolean {
    return !durable && seq < this.recoveredEnd;
  }

  /** As in RabbitMQ, a classic queue also counts the failed deliveries that a dead letter has brought along. */
  mayHaveBeenDelivered({ returns, returnOrder, failures, seq }: Entry): boolean {
    return returns > 0 || returnOrder > 0 || seq < this.suspectEnd || (failures > 0 && !this.tracksDeliveries);
  }

  /** Ensures that the next start deletes the messages, in case the broker stops before `destroy`. */
  deleteAtRestart(): void {
    if (this.durable) this.sweeper.sweepAtRestart(everythingOf(this.ensureId()));
  }

  /** Frees the log's memory and stops all its writes. */
  unload(): void {
    if (!this.isDestroyed) this.storage.budget.entries.queues--;
    this.isDestroyed = true;
    for (const priorityLog of this.allLogs) priorityLog.unload();
    for (const segment of this.segments) segment.abandon();
    this.segments.clear();
    this.storage.budget.entries.releaseTaken(this.taken);
    this.taken = 0;
  }

  destroy(): void {
    if (this.isDestroyed) return;
    this.unload();
    if (this.hasRecords || this.durable) this.sweep(everythingOf(this.ensureId()));
    if (this.scratchId > 0) this.sweep(everythingOf(this.scratchId));
  }

  changed(segment: Segment): void {
    if (segment.isChanged) return;
    segment.isChanged = true;
    this.changedSegments.push(segment);
    if (segment.isStored) this.storage.journal.backpressure.addUpdate();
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
    if (this.isDestroyed) return;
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
    const mayBeDelivered = this.tracksDeliveries && (this.taken > 0 || this.hasEarlierDeliveries);
    const priorities = this.allLogs
      .filter((priorityLog) => priorityLog.hasDiskRanges || this.segments.size > 0)
      .map(({ level, durable: { count, bytes }, mayExpire }) => ({ level, count, bytes, mayExpire, mayBeDelivered }));
    const index = { nextSeq: this.nextSeq, suspectEnd: this.suspectEnd, priorities };
    this.storage.journal.putLater(this.storage.keys.index(this.ensureId()), (writer) => writeIndex(writer, index));
  }

  get allLogs(): PriorityLog[] {
    return this.deadLetters ? [this.deadLetters, ...this.priorityLogs] : this.priorityLogs;
  }

  private sortPriorityLogs(): void {
    const rankOf = ({ level }: PriorityLog): number => (this.tracksDeliveries ? priorityOfLevel(level) : level);
    this.priorityLogs.sort((a, b) => rankOf(b) - rankOf(a));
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
