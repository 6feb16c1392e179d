import { connectionForced } from '../../message/errors.ts';
import type { Message } from '../../message/message.ts';
import { errorText } from '../../runtime/startup-error.ts';
import { FULL_PAGE } from '../journal/record-reader.ts';
import type { DiskRange } from './disk-range.ts';
import type { Entry } from './entry.ts';
import type { PriorityLog } from './priority-log.ts';
import type { QueueLog } from './queue-log.ts';
import type { Segment } from './segment.ts';
import { MAX_SEGMENT_BYTES, MAX_SEGMENT_ENTRIES } from './segment-format.ts';
import type { StoredSegment } from './unread-entries.ts';

const MAX_RUN_ENTRIES = 256;
/** How much further back a seek looks, each time that it has not found the start of a segment. */
const SEEK_FACTOR = 8;

/**
 * Entries that follow each other. If they were read from `segment`, they are copies, which the queue does not hold, and
 * can be removed only until the scan goes on.
 */
export interface Run {
  readonly entries: Entry[];
  readonly segment?: StoredSegment | undefined;
}

/** Sequence numbers: all from `from` up to `end`, or only those of `only`, which must be sorted. */
export interface SeqRange {
  readonly from: number;
  readonly end: number;
  readonly only?: readonly number[] | undefined;
}

/**
 * Visits the unsettled entries of one priority level by rising sequence number, wherever they are: with a consumer,
 * requeued, in the window or on disk. It changes nothing, and holds one page. The queue goes on meanwhile, and an entry
 * that stays in it is visited exactly once.
 */
export class LogScan {
  private position: number;
  /** No segment that starts before this has an entry which is still to be visited. */
  private segmentStart = 0;
  private readonly wanted: ReadonlySet<number> | undefined;
  private onlyIndex = 0;

  constructor(
    private readonly log: QueueLog,
    private readonly priorityLog: PriorityLog,
    private readonly range: SeqRange,
  ) {
    this.position = range.from;
    this.wanted = range.only && new Set(range.only);
  }

  async *runs(): AsyncGenerator<Run> {
    const { log, priorityLog } = this;
    while (this.skipToWanted() && !log.isDestroyed) {
      const diskRange = priorityLog.diskRangeFrom(this.position);
      const diskStart = diskRange?.start ?? Infinity;
      if (!diskRange || this.position < diskStart) yield* this.inMemory(diskStart);
      else yield* this.onDisk(diskRange);
    }
  }

  /** Returns whether any sequence number is left. */
  private skipToWanted(): boolean {
    const { only, end } = this.range;
    if (only) {
      while ((only[this.onlyIndex] ?? Infinity) < this.position) this.onlyIndex++;
      this.position = only[this.onlyIndex] ?? end;
    }
    return this.position < end;
  }

  private *inMemory(diskStart: number): Generator<Run> {
    const { log, priorityLog, range } = this;
    const [from, end] = [this.position, Math.min(diskStart, range.end)];
    this.position = diskStart;
    const segments = [...log.segments].filter(({ level }) => level === priorityLog.level);
    log.storage.scheduler.spend(segments.length >> 2);
    for (const entries of entriesInOrder(segments, from, end))
      yield* runsOf(this.wanted ? entries.filter(({ seq }) => this.wanted?.has(seq)) : entries, undefined);
  }

  private async *onDisk(range: DiskRange): AsyncGenerator<Run> {
    const { budget, scheduler } = this.log.storage;
    const { end } = range;
    if (this.position >= range.syncedEnd) await untilStored(this.log);
    // A discarded batch counts as synced, but its entries were never stored, so they are skipped.
    if (this.position >= range.syncedEnd) return void this.advance([], end);
    const bytes = this.wanted ? MAX_SEGMENT_BYTES : Math.min(FULL_PAGE.bytes, budget.readShare.bytes);
    // Segments are keyed by their first entry, so one that holds the position may start some way before it.
    for (let back = MAX_SEGMENT_ENTRIES; ; back *= SEEK_FACTOR) {
      const known = Math.max(range.firstSegment, this.segmentStart);
      const from = Math.max(known, this.position - back);
      if (!this.isIn(range)) return;
      const page = await budget.reads.run(bytes + MAX_SEGMENT_BYTES, () => range.read(bytes, from));
      let hasSegments = false;
      try {
        for (const segment of page.segments) {
          if (!hasSegments && from > known && segment.seq > this.position) break;
          hasSegments = true;
          this.segmentStart = segment.end;
          const entries = segment.slots.filter((entry): entry is Entry => !!entry && !this.log.isStale(entry));
          yield* runsOf(this.advance(entries, segment.end), segment);
          await scheduler.reserve(0);
          if (!this.skipToWanted() || !this.isIn(range)) return;
        }
      } finally {
        // An optimized generator can hold on to a run that it yielded long ago, and so to every removal since.
        page.editsSinceRead.release();
      }
      if (hasSegments) return;
      if (from === known) return void this.advance([], page.end);
    }
  }

  /** The queue may have read past the position meanwhile, or have been purged. */
  private isIn(range: DiskRange): boolean {
    return this.priorityLog.diskRangeFrom(this.position) === range && this.position >= range.start;
  }

  /** Moves the position to `end`, and returns the wanted entries that it has passed. */
  private advance(entries: Entry[], end: number): Entry[] {
    const [from, to] = [this.position, Math.min(end, this.range.end)];
    this.position = Math.max(from, end);
    return entries.filter(({ seq }) => seq >= from && seq < to && (this.wanted?.has(seq) ?? true));
  }
}

/**
 * Yields the entries from `from` up to `end` by rising sequence number, a few segments at a time, so that a reader who
 * stops early has not paid for the rest. Durable and transient segments may overlap.
 */
function* entriesInOrder(segments: Segment[], from: number, end: number): Generator<Entry[]> {
  const reached = segments.filter((segment) => segment.lastSeq >= from && segment.firstSeq < end);
  const starts = reached.map((segment) => ({ segment, seq: segment.firstSeq })).sort((a, b) => a.seq - b.seq);
  let [sorted, added]: [Entry[], Entry[]] = [[], []];
  for (const [index, { segment }] of starts.entries()) {
    added.push(...segment.entries.filter(({ seq }) => seq >= from && seq < end));
    const nextStart = starts[index + 1]?.seq ?? Infinity;
    if (added.length < MAX_RUN_ENTRIES && nextStart < Infinity) continue;
    const all = [...sorted, ...added].sort((a, b) => a.seq - b.seq);
    [sorted, added] = [all.filter(({ seq }) => seq >= nextStart), []];
    yield all.slice(0, all.length - sorted.length);
  }
}

/** Splits entries into runs whose messages are few and small enough to read at once. */
export function* runsOf(entries: Entry[], segment: StoredSegment | undefined): Generator<Run> {
  for (let start = 0, end = 0; start < entries.length; start = end) {
    for (let bytes = 0; end < entries.length && end - start < MAX_RUN_ENTRIES && bytes < FULL_PAGE.bytes; end++)
      bytes += (entries[end] as Entry).weight;
    yield { entries: entries.slice(start, end), segment };
  }
}

/** Entries on their way to disk can be read only from there. A reader must not hang for as long as the disk is full. */
async function untilStored({ storage, name }: QueueLog): Promise<void> {
  await storage.journal.flush().catch((error) => {
    throw connectionForced(
      `the newest messages of queue '${name}' cannot be read until the store can be written: ${errorText(error)}`,
    );
  });
}

/** Reads the messages of entries without making them resident. One that is settled meanwhile may have none. */
export async function readMessages(log: QueueLog, entries: Entry[]): Promise<(Message | undefined)[]> {
  const messages = entries.map(({ message }) => message);
  const missing = entries.filter(({ message }) => !message);
  if (missing.length === 0) return messages;
  const read = new Map<Entry, Message | undefined>();
  if (missing.some(({ segment }) => segment?.isSynced === false)) await untilStored(log);
  const apart = missing.filter(({ bodyId }) => bodyId > 0);
  for (const [index, message] of (await log.bodies.cache.read(apart)).entries())
    read.set(apart[index] as Entry, message);
  const inline = missing.filter(({ bodyId }) => bodyId === 0);
  for (const segment of new Set(inline.flatMap((entry) => entry.segment ?? []))) {
    const stored = await segment.readStored();
    for (const entry of inline) if (entry.segment === segment) read.set(entry, stored[entry.slot]?.message);
  }
  return entries.map((entry, index) => messages[index] ?? read.get(entry));
}
