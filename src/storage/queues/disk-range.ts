import Denque from 'denque';
import type { KeyValue } from '../engine.ts';
import { keyAfter, positionOf, segmentPartOf } from '../format/keys.ts';
import { FULL_PAGE } from '../journal/record-reader.ts';
import { type AckEdit, AckEdits, type EditsSinceRead } from './ack-edits.ts';
import {
  applyAckState,
  isSettled,
  NO_ACKS,
  readAckState,
  settledCountOf,
  withSettled,
  writeAckState,
} from './ack-state.ts';
import type { Entry } from './entry.ts';
import type { Segment, SegmentOwner } from './segment.ts';
import { readEntries, type Slots, segmentSizedRuns, sizeInSegment } from './segment-format.ts';
import { storeEntries } from './store-entries.ts';
import type { StoredSegment } from './unread-entries.ts';

const MIN_PAGE_BYTES = 16 * 1024;
/** What an edit counts for in the journal's backlog, so that edits stop piling up while writes fail. */
const EDIT_BYTES = 4096;

export interface Page {
  /** Each is decoded only when it is reached. */
  readonly segments: Iterable<StoredSegment>;
  /** Where the next read starts if there is no segment. */
  readonly end: number;
  readonly editsSinceRead: EditsSinceRead;
}

/**
 * A range of a priority log that is only on disk, or on its way there. Its memory use does not grow with its length.
 */
export class DiskRange {
  /** The entries in memory that follow this range. */
  readonly following = new Denque<Entry>();
  /** The segment before `cursor`, while some of its entries are unread. They are the first of this range. */
  partlyRead: Segment | undefined = undefined;
  syncedEnd: number;
  private unwritten: Entry[] = [];
  private readonly edits = new AckEdits();

  /** The range covers sequence numbers from `cursor` up to, but not including, `end`. */
  constructor(
    private readonly owner: SegmentOwner,
    readonly level: number,
    public cursor: number,
    public end: number,
  ) {
    this.syncedEnd = end;
  }

  /** The lowest sequence number that an entry of the range may have. */
  get start(): number {
    return this.partlyRead?.unread?.nextSeq ?? this.cursor;
  }

  /** The lowest sequence number that the key of one of its segments may have. */
  get firstSegment(): number {
    return this.partlyRead?.unread?.segmentSeq ?? this.cursor;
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

  /** Yields the synced entries without consuming them, for a reader that wants only the first few. */
  async *peek(): AsyncGenerator<Entry> {
    const { cursor, syncedEnd } = this;
    yield* this.partlyRead?.unread?.browse() ?? [];
    for (let from = cursor; from < syncedEnd; ) {
      const page = await this.read(MIN_PAGE_BYTES, from);
      from = page.end;
      for (const segment of page.segments) {
        for (const entry of segment.slots) if (entry) yield entry;
        from = segment.end;
      }
    }
  }

  /** Settles an entry that `read` has given, without loading it. Returns false if it has left the range since. */
  remove(segment: StoredSegment, entry: Entry): boolean {
    const { owner, partlyRead } = this;
    const slot = segment.slots.indexOf(entry);
    const latest = segment.editsSinceRead.latestOf(segment.seq);
    const before = latest?.state ?? segment.ackState ?? NO_ACKS;
    if (entry.seq < this.start || isSettled(before, slot)) return false;
    if (entry.bodyId > 0) owner.bodies.release(entry.bodyId, owner.ensureId());
    const { journal } = owner.storage;
    const isInOpenBatch = latest !== undefined && journal.isOpen(latest.ticket);
    if (!isInOpenBatch) journal.addBacklog(EDIT_BYTES);
    const edit = isInOpenBatch ? latest : { seq: segment.seq, ticket: journal.ticket, state: before };
    edit.state = withSettled(before, slot);
    if (!isInOpenBatch) journal.onSynced(edit.ticket, this.edits.add(edit));

    if (partlyRead?.unread?.segmentSeq === segment.seq) {
      // This segment is in memory, and writes its own ack state.
      partlyRead.unread.settle(slot, entry);
      owner.changed(partlyRead);
    } else {
      this.writeEdit(segment, edit, isInOpenBatch);
    }
    return true;
  }

  async read(bytes: number, from = this.cursor): Promise<Page> {
    const { keys, recordReader } = this.owner.storage;
    const bound = (seq: number): Buffer => keys.bound({ owner: this.owner.ensureId(), section: this.level, seq });
    const end = this.syncedEnd;
    const editsSinceRead = this.edits.beginRead();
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
    return { segments: this.segmentsIn(records, editsSinceRead), end, editsSinceRead };
  }

  private writeEdit({ key, seq, bytes, slots }: StoredSegment, edit: AckEdit, isWritten: boolean): void {
    const { journal, keys, reclaimer } = this.owner.storage;
    const isFinished = settledCountOf(edit.state) === slots.length;
    if (isWritten && !isFinished) return;
    const ackKey = keys.segment({ owner: this.owner.ensureId(), section: this.level, seq }, 'ackState');
    if (isFinished) {
      reclaimer.delete(key, bytes);
      journal.delete(ackKey);
    } else {
      journal.putLater(ackKey, (writer) => writeAckState(writer, edit.state));
    }
  }

  private *segmentsIn(records: KeyValue[], editsSinceRead: EditsSinceRead): Generator<StoredSegment> {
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
      const ackState =
        editsSinceRead.latestOf(seq)?.state ?? (ackReader ? readAckState(ackReader) : ackRecord && NO_ACKS);
      if (ackState) applyAckState(ackState, slots);
      scheduler.spend(slots.length);
      yield { key, level: this.level, seq, bytes: record.length, slots, ackState, end, editsSinceRead };
    }
  }
}
