import { bodySize, type Message } from '../../message/message.ts';
import type { Logger } from '../../runtime/logger.ts';
import { keyAfter, positionOf } from '../format/keys.ts';
import { encodedSize } from '../format/message-format.ts';
import type { BatchSource } from '../journal/dirty-sources.ts';
import { FULL_PAGE } from '../journal/record-reader.ts';
import { reportLoss, type StorageContext } from '../journal/storage-context.ts';
import type { BodyStore } from '../queues/body-store.ts';
import { Entry } from '../queues/entry.ts';
import { isWorthSharing, MAX_SEGMENT_BYTES, readEntries, segmentSizedRuns } from '../queues/segment-format.ts';
import { backlogOf, storeEntries } from '../queues/store-entries.ts';
import type { Sweeper } from '../queues/sweeper.ts';
import { type PartitionState, readSpan, type Span, writeSpan, writeState } from './partition-format.ts';

/** What the partitions of one stream share. */
export interface PartitionOwner {
  readonly id: number;
  readonly name: string;
  readonly storage: StorageContext;
  readonly bodies: BodyStore;
  readonly sweeper: Sweeper;
  /** Once this is true, nothing is written. */
  readonly isClosed: boolean;
}

export interface PartitionPage {
  /** Every entry has its message, and its `seq` is its offset. */
  readonly entries: Entry[];
  /** Where the next read starts. */
  readonly end: number;
}

export interface RetentionLimits {
  readonly maxBytes: number;
  /** Messages that arrived before this time are dropped. */
  readonly oldestMs: number;
  /** Messages before this offset are dropped. */
  readonly keptFrom: number;
}

/**
 * One partition of a stream. A segment is keyed by its last offset and its time record by its last time, so a seek by
 * either reads the first record of a range. Only synced messages can be read, so a crash cannot give an offset that a
 * reader has seen to another message.
 */
export class PartitionLog implements BatchSource {
  first: number;
  /** The offset that the next message will get. */
  next: number;
  syncedEnd: number;
  bytes: number;
  /** Called with the entries that have just become readable. */
  onSynced = (_entries: Entry[]): void => {};
  private timeMs: number;
  private lastFirst: number;
  private unwritten: Entry[] = [];
  /** No time record lies before this key, so reads can skip the tombstones there. */
  private timesFrom: Buffer;

  constructor(
    private readonly owner: PartitionOwner,
    readonly number: number,
    state: PartitionState,
  ) {
    this.first = state.first;
    this.next = this.syncedEnd = state.end;
    this.bytes = state.bytes;
    this.timeMs = state.timeMs;
    this.lastFirst = state.lastFirst;
    this.timesFrom = owner.storage.keys.times(owner.id, number, 0).gte;
  }

  get logger(): Logger {
    return this.owner.storage.logger;
  }

  /** The first offset of the last segment written. */
  get lastBatchStart(): number {
    return Math.max(this.first, this.lastFirst);
  }

  /** Leaves the offsets before this one unused, unless messages wait to be written. A message must follow in the same turn. */
  skipTo(offset: number): void {
    if (offset <= this.next || this.unwritten.length > 0) return;
    const { id: owner, storage } = this.owner;
    if (this.next === 0) this.first = this.syncedEnd = offset;
    else storage.journal.put(storage.keys.segment({ owner, section: this.number, seq: offset - 1 }), () => {});
    this.next = offset;
  }

  append(given: Message, nowMs: number, copies: number): void {
    const { journal } = this.owner.storage;
    this.timeMs = Math.max(this.timeMs, nowMs);
    const message = given.arrivedAtMs === this.timeMs ? given : { ...given, arrivedAtMs: this.timeMs };
    const entry = new Entry(this.next++, true, undefined, bodySize(message), message);
    entry.isShared = message === given && isWorthSharing(message, copies);
    if (this.unwritten.push(entry) === 1) journal.markDirty(this);
    this.bytes += message.bytes.length;
    journal.addBacklog(backlogOf(entry, message, copies));
  }

  writeChanges(): void {
    const { owner, number: section, unwritten } = this;
    const { journal, keys } = owner.storage;
    this.unwritten = [];
    if (owner.isClosed) return;
    // Retention drops whole segments, so a body counts in full even where it is stored apart.
    for (const run of segmentSizedRuns(unwritten, ({ message }) => encodedSize(message as Message))) {
      const span = spanOf(run);
      storeEntries(owner, { owner: owner.id, section, seq: span.end - 1 }, run);
      journal.put(keys.time(owner.id, section, span), (writer) => writeSpan(writer, span));
      this.lastFirst = span.first;
    }
    const { first, next: end, bytes, timeMs, lastFirst } = this;
    journal.put(keys.partitionState(owner.id, section), (writer) =>
      writeState(writer, { first, end, bytes, timeMs, lastFirst }),
    );
    journal.onSynced(journal.ticket, () => {
      this.syncedEnd = end;
      if (unwritten.length > 0 && !owner.isClosed) this.onSynced(unwritten);
    });
  }

  /** Reads about `bytes` from an offset on, skipping messages that are trimmed or damaged. */
  async read(offset: number, bytes: number): Promise<PartitionPage> {
    const { id, storage } = this.owner;
    const [from, syncedEnd] = [Math.max(offset, this.first), this.syncedEnd];
    if (from >= syncedEnd) return { entries: [], end: from };
    const bound = (seq: number): Buffer => storage.keys.bound({ owner: id, section: this.number, seq });
    const page = await storage.budget.reads.run(bytes + MAX_SEGMENT_BYTES, async () => {
      const range = { gte: bound(from), lt: bound(syncedEnd) };
      const records = await storage.recordReader.page(range, { records: FULL_PAGE.records, bytes });
      await storage.scheduler.reserve(records.reduce((sum, [, record]) => sum + (record.length >> 7), 0));
      return records;
    });
    const entries: Entry[] = [];
    let end = from;
    for (const [key, record] of page) {
      const reader = storage.recordReader.check(key, record);
      const stored = reader && readEntries(reader);
      const segmentEnd = positionOf(key).seq + 1;
      // An empty segment stands for offsets that an import skipped, or whose loss a repair has already reported.
      this.reportMissing(end, stored ? (stored[0]?.seq ?? end) : segmentEnd);
      for (const entry of stored ?? []) if (entry.seq >= from) entries.push(entry);
      end = segmentEnd;
    }
    if (page.length === 0) this.reportMissing(from, syncedEnd);
    return this.withBodies({ entries, end: page.length > 0 ? end : syncedEnd }, bytes);
  }

  /** Returns the offset of the first message that arrived at or after this time. */
  async offsetAt(timeMs: number): Promise<number> {
    if (timeMs > this.timeMs) return this.next;
    await this.owner.storage.journal.synced();
    return this.storedOffsetAt(timeMs);
  }

  /** The same among the synced messages. It does not wait for the journal, which on a full disk never syncs. */
  async storedOffsetAt(timeMs: number): Promise<number> {
    const { id, storage } = this.owner;
    if (timeMs > this.timeMs) return this.syncedEnd;
    const { gte, lt } = storage.keys.times(id, this.number, Math.max(0, timeMs));
    const [found] = await storage.recordReader.page(
      { gte: gte.compare(this.timesFrom) < 0 ? this.timesFrom : gte, lt },
      { records: 1, bytes: 1 },
    );
    const reader = found && storage.recordReader.check(...found);
    for (let from = reader ? readSpan(reader).first : this.first; from < this.syncedEnd; ) {
      const { entries, end } = await this.read(from, 1);
      const entry = entries.find(({ message }) => (message as Message).arrivedAtMs >= timeMs);
      if (entry) return entry.seq;
      from = end;
    }
    return this.syncedEnd;
  }

  /**
   * Drops whole segments from the start. The newest segment is never dropped for size. Returns the time
   * of the oldest remaining segment, if any. Calls must not overlap.
   */
  async trim({ maxBytes, oldestMs, keptFrom }: RetentionLimits): Promise<number | undefined> {
    const { owner } = this;
    const { keys, recordReader, journal, reclaimer } = owner.storage;
    const isPastRetention = ({ end, timeMs }: Span): boolean =>
      timeMs < oldestMs || end <= keptFrom || (this.bytes > maxBytes && end < this.next);
    for (let records = 16; ; records = FULL_PAGE.records) {
      const page = await recordReader.page(
        { gte: this.timesFrom, lt: keys.times(owner.id, this.number, 0).lt },
        { ...FULL_PAGE, records },
      );
      if (page.length === 0 || owner.isClosed) return undefined;
      const from = this.first;
      let kept: Span | undefined;
      for (const [key, record] of page) {
        const reader = recordReader.check(key, record);
        const span = reader && readSpan(reader);
        kept = span && !isPastRetention(span) ? span : undefined;
        if (kept) break;
        reclaimer.delete(key, record.length);
        this.timesFrom = keyAfter(key);
        this.first = span?.end ?? this.first;
        this.bytes -= span?.bytes ?? 0;
      }
      if (this.first > from) {
        owner.sweeper.sweep({ owner: owner.id, section: this.number, from, to: this.first });
        journal.markDirty(this);
      }
      if (kept) return kept.timeMs;
    }
  }

  /** Messages that retention or a deletion removed during the read do not count as missing. */
  private reportMissing(from: number, to: number): void {
    const { storage, name, isClosed } = this.owner;
    const count = to - Math.max(from, this.first);
    if (count > 0 && !isClosed) reportLoss(storage, name, count);
  }

  /** Fetches the large bodies, and cuts the page short once they exceed `bytes`. */
  private async withBodies(page: PartitionPage, bytes: number): Promise<PartitionPage> {
    let room = bytes;
    const cut = page.entries.findIndex(({ bodyId, bodyBytes }) => {
      if (bodyId > 0) room -= bodyBytes;
      return room < 0;
    });
    const entries = cut < 0 ? page.entries : page.entries.slice(0, cut + 1);
    const external = entries.filter(({ bodyId }) => bodyId > 0);
    if (external.length === 0) return page;
    const messages = await this.owner.bodies.cache.read(external);
    for (const [index, entry] of external.entries()) {
      entry.message = messages[index];
      if (!entry.message) this.reportMissing(entry.seq, entry.seq + 1);
    }
    return {
      entries: entries.filter(({ message }) => message),
      end: cut < 0 ? page.end : (entries[cut] as Entry).seq + 1,
    };
  }
}

export function spanOf(run: Entry[]): Span {
  const [first, last] = [run[0], run.at(-1)] as [Entry, Entry];
  const bytes = run.reduce((sum, { message }) => sum + (message as Message).bytes.length, 0);
  return { first: first.seq, end: last.seq + 1, bytes, timeMs: (last.message as Message).arrivedAtMs };
}
