import Denque from 'denque';
import { inBackground } from '../../runtime/error-boundary.ts';
import type { KeyRange } from '../engine.ts';
import { positionOf, segmentPartOf } from '../format/keys.ts';
import type { StorageContext } from '../journal/storage-context.ts';
import type { BodyStore } from './body-store.ts';
import { readEntries } from './segment-format.ts';

export const ALL_LANES = 0xffff;

/** Stored messages that are no longer anyone's: part of one lane, or all that an owner has. */
export interface Sweep {
  readonly owner: number;
  readonly lane: number;
  readonly from: number;
  readonly to: number;
}

export function everythingOf(owner: number): Sweep {
  return { owner, lane: ALL_LANES, from: 0, to: 0 };
}

export function readSweeps({ shelf, keys }: StorageContext): Promise<Sweep[]> {
  return shelf.all(keys.area('sweeps'), (reader, key) => {
    const { owner, lane, seq } = positionOf(key);
    return { owner, lane, from: seq, to: reader.longlong() };
  });
}

/**
 * Makes a purge or a delete of any size one small write. That write is a marker; the records behind it are removed
 * a page at a time, and a marker that a stop left behind is taken up again at the next start.
 */
export class Sweeper {
  private readonly due = new Denque<Sweep>();
  private running = false;

  constructor(
    private readonly space: StorageContext,
    private readonly bodies: BodyStore,
  ) {}

  /** Returns the unfinished sweeps, which wait for `run`. */
  async resume(): Promise<Sweep[]> {
    const sweeps = await readSweeps(this.space);
    for (const sweep of sweeps) this.due.push(sweep);
    return sweeps;
  }

  /** Writes the marker only, for what is in use now but is not to outlive a restart. */
  sweepAtRestart(sweep: Sweep): void {
    this.space.journal.put(this.markerKey(sweep), (writer) => writer.longlong(sweep.to));
  }

  sweep(sweep: Sweep): void {
    const { journal } = this.space;
    this.sweepAtRestart(sweep);
    journal.onSynced(journal.ticket, () => {
      this.due.push(sweep);
      inBackground(this.space.logger, this.run());
    });
  }

  async run(): Promise<void> {
    if (this.running) return;
    this.running = true;
    for (let sweep = this.due.shift(); sweep; sweep = this.due.shift()) await this.clear(sweep);
    this.running = false;
  }

  private async clear(sweep: Sweep): Promise<void> {
    const { journal, shelf, reclaimer } = this.space;
    for await (const page of shelf.pages(this.rangeOf(sweep))) {
      for (const [key, record] of page) {
        const reader = segmentPartOf(key) === 'entries' ? shelf.check(key, record) : undefined;
        for (const { bodyId } of reader ? readEntries(reader) : []) {
          if (bodyId > 0) this.bodies.release(bodyId, sweep.owner);
        }
        reclaimer.delete(key, record.length);
      }
      await journal.synced();
    }
    journal.delete(this.markerKey(sweep));
  }

  private rangeOf({ owner, lane, from, to }: Sweep): KeyRange {
    const { keys } = this.space;
    if (lane === ALL_LANES) return { gte: keys.numbered('messages', owner), lt: keys.numbered('messages', owner + 1) };
    return { gte: keys.bound({ owner, lane, seq: from }), lt: keys.bound({ owner, lane, seq: to }) };
  }

  private markerKey({ owner, lane, from }: Sweep): Buffer {
    return this.space.keys.sweep({ owner, lane, seq: from });
  }
}
