import { positionOf, segmentPartOf } from '../format/keys.ts';
import { FULL_PAGE } from '../journal/record-reader.ts';
import type { Entry } from './entry.ts';
import { type SegmentOwner, type StoredSegment, storeEntries } from './segment.ts';
import { applyAckState, readEntries, type Slots, segmentSizedRuns, sizeInSegment } from './segment-format.ts';

export interface Page {
  readonly segments: StoredSegment[];
  /** Where the next read starts. */
  readonly cursor: number;
}

/**
 * A range of a priority log that is only on disk, or on its way there. Its memory use does not grow with its length.
 */
export class DiskRange {
  /** The entries in memory that follow this range. */
  readonly following: Entry[] = [];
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
    return this.cursor < this.syncedEnd;
  }

  get isExhausted(): boolean {
    return this.cursor >= this.end;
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
  browse(): AsyncIterable<Entry> {
    return this.entriesBetween(this.cursor, this.end);
  }

  async read(bytes: number, from = this.cursor): Promise<Page> {
    const { keys, recordReader } = this.owner.storage;
    const bound = (seq: number): Buffer => keys.bound({ owner: this.owner.ensureId(), section: this.level, seq });
    const end = this.syncedEnd;
    // An ack state record is smaller than this minimum, so a page never ends before its first segment.
    const limit = { records: FULL_PAGE.records, bytes: Math.max(bytes, 16 * 1024) };
    const records = await recordReader.page({ gte: bound(from), lt: bound(end) }, limit);

    const segments: StoredSegment[] = [];
    let cursor = end;
    for (const [index, [key, record]] of records.entries()) {
      if (segmentPartOf(key) !== 'entries') continue;
      const { seq } = positionOf(key);
      const before = records[index - 1];
      const ackState = before && positionOf(before[0]).seq === seq ? before : undefined;
      const reader = recordReader.check(key, record);
      const slots: Slots = reader ? readEntries(reader) : [];
      cursor = (slots.at(-1)?.seq ?? seq) + 1;
      // A damaged segment stays in the store, for `store check` to find and a repair to set aside.
      if (!reader) continue;
      const ackStateReader = ackState && recordReader.check(...ackState);
      if (ackStateReader) applyAckState(ackStateReader, slots);
      segments.push({ key, bytes: record.length, slots, hasAckState: ackState !== undefined });
    }
    return { segments, cursor };
  }

  private async *entriesBetween(start: number, end: number): AsyncGenerator<Entry> {
    if (end > this.syncedEnd) await this.owner.storage.journal.synced();
    for (let from = start; from < Math.min(end, this.syncedEnd); ) {
      const { segments, cursor } = await this.read(FULL_PAGE.bytes, from);
      for (const entry of segments.flatMap(({ slots }) => slots)) if (entry && entry.seq < end) yield entry;
      from = cursor;
    }
  }
}
