import Denque from 'denque';
import { inBackground } from '../../runtime/error-boundary.ts';
import type { KeyRange } from '../engine.ts';
import { type Position, positionOf, segmentPartOf } from '../format/keys.ts';
import { FULL_PAGE } from '../journal/record-reader.ts';
import type { StorageContext } from '../journal/storage-context.ts';
import type { BodyStore } from './body-store.ts';
import { readEntries } from './segment-format.ts';

export const ALL_SECTIONS = 0xffff;
const SMALL_RECORD_BYTES = 4096;

/** A range of messages to delete: part of one section, or all that an owner has. */
export interface Sweep {
  readonly owner: number;
  readonly section: number;
  readonly from: number;
  readonly to: number;
  /** Hears how many records each page had. It is not stored. */
  readonly onRemoved?: (count: number) => void;
}

export function everythingOf(owner: number): Sweep {
  return { owner, section: ALL_SECTIONS, from: 0, to: 0 };
}

export function isPurged(purges: Sweep[], { section, seq }: Pick<Position, 'section' | 'seq'>): boolean {
  return purges.some((purge) => purge.section === section && purge.from <= seq && seq < purge.to);
}

export function readSweeps({ recordReader, keys }: StorageContext): Promise<Sweep[]> {
  return recordReader.all(keys.area('sweeps'), (reader, key) => {
    const { owner, section, seq } = positionOf(key);
    return { owner, section, from: seq, to: reader.longlong() };
  });
}

/**
 * Makes a purge or deletion of any size one small write, a marker. The marked records are then removed a page at a
 * time, and an unfinished sweep resumes at the next start.
 */
export class Sweeper {
  private readonly due = new Denque<Sweep>();
  private running = false;
  private unsyncedRecords = 0;

  constructor(
    private readonly storage: StorageContext,
    private readonly bodies: BodyStore,
  ) {}

  /** Returns the unfinished sweeps, which wait for `run`. */
  async resume(): Promise<Sweep[]> {
    const sweeps = await readSweeps(this.storage);
    for (const sweep of sweeps) this.due.push(sweep);
    return sweeps;
  }

  /** Writes only the marker, for records that are in use now but must not survive a restart. */
  sweepAtRestart(sweep: Sweep): void {
    this.storage.journal.put(this.markerKey(sweep), (writer) => writer.longlong(sweep.to));
  }

  sweep(sweep: Sweep): void {
    const { journal } = this.storage;
    this.sweepAtRestart(sweep);
    journal.onSynced(journal.ticket, () => {
      this.due.push(sweep);
      inBackground(this.storage.logger, this.run());
    });
  }

  async run(): Promise<void> {
    if (this.running) return;
    this.running = true;
    for (let sweep = this.due.shift(); sweep; sweep = this.due.shift()) await this.clear(sweep);
    this.running = false;
  }

  private async clear(sweep: Sweep): Promise<void> {
    const { journal, recordReader, reclaimer } = this.storage;
    for await (const page of recordReader.pages(this.rangeOf(sweep))) {
      for (const [key, record] of page) {
        const reader = segmentPartOf(key) === 'entries' ? recordReader.check(key, record) : undefined;
        for (const { bodyId } of reader ? readEntries(reader) : []) {
          if (bodyId > 0) this.bodies.release(bodyId, sweep.owner);
        }
        reclaimer.delete(key, record.length);
      }
      sweep.onRemoved?.(page.length);
      // Small sweeps share a batch, or thousands of deleted queues would each wait for a sync.
      this.unsyncedRecords += page.length;
      if (this.unsyncedRecords < FULL_PAGE.records && page.every(([, record]) => record.length < SMALL_RECORD_BYTES))
        continue;
      this.unsyncedRecords = 0;
      await journal.synced();
      await reclaimer.untilCaughtUp();
    }
    journal.delete(this.markerKey(sweep));
  }

  private rangeOf({ owner, section, from, to }: Sweep): KeyRange {
    const { keys } = this.storage;
    if (section === ALL_SECTIONS)
      return { gte: keys.numbered('messages', owner), lt: keys.numbered('messages', owner + 1) };
    return { gte: keys.bound({ owner, section, seq: from }), lt: keys.bound({ owner, section, seq: to }) };
  }

  private markerKey({ owner, section, from }: Sweep): Buffer {
    return this.storage.keys.sweep({ owner, section, seq: from });
  }
}
