import type { KeyValue } from '../engine.ts';
import { keyAfter, positionOf, segmentPartOf } from '../format/keys.ts';
import { FULL_PAGE } from '../journal/record-reader.ts';
import { applyAckState, NO_ACKS, readAckState } from './ack-state.ts';
import type { Entry } from './entry.ts';
import type { Segment, SegmentOwner } from './segment.ts';
import { readEntries, type Slots, segmentSizedRuns, sizeInSegment } from './segment-format.ts';
import { storeEntries } from './store-entries.ts';
import type { StoredSegment } from './unread-entries.ts';

const MIN_PAGE_BYTES = 16 * 1024;

export interface Page {
  /** Each is decoded only when it is reached. */
  readonly segments: Iterable<StoredSegment>;
  /** Where the next read starts if there is no segment. */
  readonly end: number;
}

/**
 * A range of a priority log that is only on disk, or on its way there. Its memory use does not grow with its length.
 */
export class DiskRange {
  /** The entries in memory that follow this range. */
  readonly following: Entry[] = [];
  /** The segment before `cursor`, while some of its entries are unread. They are the first of this range. */
  partlyRead: Segment | undefined = undefined;
  private unwritten: Entry[] = [];
  private syncedEnd: number;

  /** The range covers sequence numbers from `cursor` up to, but not including, `end`. */
  constructor(
    private readonly owner: SegmentOwner,
    private readonly level: number,
    public cursor: number,
    public end: number,
  ) {
    this.syncedEnd = end;
  }

  get isReadable(): boolean {
    return this.cursor < this.syncedEnd || this.partlyRead !== undefined;
  }

  get isExhausted(): boolean {
    return this.cursor >= this.end && !this.partlyRead;
  }

  append(entry: Entry): void {
    this.unwritten.push(entry);
    this.end = entry.seq + 1;
  }

  writeChanges(): void {
    const { unwritten, end } = this;
    if (unwritten.length === 0) return;
    this.unwritten = [];
    for (const run of segmentSizedRuns(unwritten, sizeInSegment)) {
      storeEntries(this.owner, { owner: this.owner.ensureId(), section: this.level, seq: (run[0] as Entry).seq }, run);
    }
    const { journal } = this.owner.storage;
    journal.onSynced(journal.ticket, () => {
      this.syncedEnd = end;
      this.owner.onLoaded();
    });
  }

  /** Yields the range's current entries without consuming them. */
  browse(): AsyncIterable<Entry>[] {
    const unread = this.partlyRead?.unread;
    return [...(unread ? [unread.browse()] : []), this.entriesBetween(this.cursor, this.end)];
  }

  /** As `browse`, for a reader that wants only the first few entries. It leaves out those that are not synced. */
  async *peek(): AsyncGenerator<Entry> {
    const stored = this.entriesBetween(this.cursor, this.syncedEnd, MIN_PAGE_BYTES);
    yield* this.partlyRead?.unread?.browse() ?? [];
    yield* stored;
  }

  async read(bytes: number, from = this.cursor): Promise<Page> {
    const { keys, recordReader } = this.owner.storage;
    const bound = (seq: number): Buffer => keys.bound({ owner: this.owner.ensureId(), section: this.level, seq });
    const end = this.syncedEnd;
    const limit = { records: FULL_PAGE.records, bytes: Math.max(bytes, MIN_PAGE_BYTES) };
    const records: KeyValue[] = [];
    // An ack state comes before its segment's entries, and can fill a page alone.
    for (let gte = bound(from); !records.some(([key]) => segmentPartOf(key) === 'entries'); ) {
      const page = await recordReader.page({ gte, lt: bound(end) }, limit);
      const last = page.at(-1);
      if (!last) break;
      records.push(...page);
      gte = keyAfter(last[0]);
    }
    return { segments: this.segmentsIn(records), end };
  }

  private *segmentsIn(records: KeyValue[]): Generator<StoredSegment> {
    const { recordReader, scheduler } = this.owner.storage;
    for (const [index, [key, record]] of records.entries()) {
      if (segmentPartOf(key) !== 'entries') continue;
      const { seq } = positionOf(key);
      const before = records[index - 1];
      const ackRecord = before && positionOf(before[0]).seq === seq ? before : undefined;
      const reader = recordReader.check(key, record);
      const slots: Slots = reader ? readEntries(reader) : [];
      const end = (slots.at(-1)?.seq ?? seq) + 1;
      const ackReader = reader && ackRecord && recordReader.check(...ackRecord);
      const ackState = ackReader ? readAckState(ackReader) : ackRecord && NO_ACKS;
      if (ackState) applyAckState(ackState, slots);
      scheduler.spend(slots.length);
      yield { key, bytes: record.length, slots, ackState, end };
    }
  }

  private async *entriesBetween(start: number, end: number, pageBytes = FULL_PAGE.bytes): AsyncGenerator<Entry> {
    if (end > this.syncedEnd) await this.owner.storage.journal.synced();
    for (let from = start; from < Math.min(end, this.syncedEnd); ) {
      const page = await this.read(pageBytes, from);
      from = page.end;
      for (const segment of page.segments) {
        for (const entry of segment.slots) if (entry && entry.seq < end) yield entry;
        from = segment.end;
      }
    }
  }
}
