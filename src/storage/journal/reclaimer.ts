import { type Clock, DeadlineTimer } from '../../runtime/clock.ts';
import { inBackground } from '../../runtime/error-boundary.ts';
import { errorText } from '../../runtime/startup-error.ts';
import type { Engine, KeyRange } from '../engine.ts';
import { keyAfter, regionOf } from '../format/keys.ts';
import { readAll } from '../format/record.ts';
import type { StorageContext } from './storage-context.ts';

/** Compaction rewrites the live records of its range, so it must free enough to be worth that. */
interface Threshold {
  /** Less garbage than this is left until there is more, or until the engine compacts it by itself. */
  readonly minBytes: number;
  /** Neighbouring regions are compacted together if their range holds at most this many times their garbage. */
  readonly maxRatio: number;
}

const NORMAL: Threshold = { minBytes: 1024 * 1024, maxRatio: 4 };
const ON_FULL_DISK: Threshold = { minBytes: 64 * 1024, maxRatio: 64 };
/** Compaction competes with traffic, so it waits for a pause in deletions, up to `MAX_WAIT_MS`. */
const QUIET_MS = 3000;
const MAX_WAIT_MS = 30_000;
/** Beyond this many regions, the small ones are forgotten. */
const MAX_REGIONS = 32_768;

/** A key range with deleted records. Its keys are kept as Latin-1 text, since a small buffer would pin a pool's slab. */
interface Garbage {
  readonly first: string;
  last: string;
  bytes: number;
}

const keyOf = (text: string): Buffer => Buffer.from(text, 'latin1');

/** Reclaims disk space. Deleting frees none until the engine compacts the range. */
export class Reclaimer {
  private readonly regions = new Map<string, Garbage>();
  private readonly timer: DeadlineTimer;
  /** Since the last compaction began. */
  private deletedBytes = 0;
  /** Whether there may be garbage outside the regions, as after a crash. */
  private hasUnknownGarbage = false;
  private hasNewGarbage = false;
  private waitingSinceMs = 0;
  private lastDeletedMs = 0;
  private running: Promise<void> | undefined;
  /** The latest compaction that has run while the disk was nearly full. */
  private urgentRun: Promise<void> | undefined;
  private stopped = false;

  constructor(
    private readonly storage: Pick<StorageContext, 'keys' | 'journal' | 'recordReader' | 'logger'>,
    private readonly engine: Engine,
    private readonly clock: Clock,
  ) {
    this.timer = new DeadlineTimer(clock, () => this.compactIfQuiet());
  }

  /** Loads the regions that the last run left uncompacted. */
  async resume(stoppedCleanly: boolean): Promise<void> {
    this.hasUnknownGarbage = !stoppedCleanly;
    const [record] = await this.storage.recordReader.get([this.storage.keys.single('garbage')]);
    if (record) readAll(record, () => this.note(record.bytes(), record.longlong()));
  }

  /** Deletes a record in the messages, the bodies or the releases area. */
  delete(key: Buffer, bytes: number): void {
    this.storage.journal.delete(key);
    this.note(key, bytes);
  }

  /** For a disk that is nearly full: it does not wait for a pause, and takes smaller gains too. */
  reclaimNow(): void {
    if (!this.running && (this.hasNewGarbage || this.hasUnknownGarbage)) {
      this.hasNewGarbage = false;
      this.start(ON_FULL_DISK);
    }
    this.urgentRun = this.running;
  }

  /**
   * Resolves once no compaction for a nearly full disk is running. Deleting takes space until it is compacted, so work
   * that deletes in the background waits for this between its steps.
   */
  async untilCaughtUp(): Promise<void> {
    await this.urgentRun?.catch(() => {});
  }

  stop(): void {
    this.stopped = true;
    this.timer.cancel();
    this.storage.journal.put(this.storage.keys.single('garbage'), (writer) => {
      for (const { last, bytes } of this.regions.values()) {
        writer.bytes(keyOf(last));
        writer.longlong(bytes);
      }
    });
  }

  private note(key: Buffer, bytes: number): void {
    const [first, last] = [regionOf(key).toString('latin1'), key.toString('latin1')];
    const garbage = this.regions.get(first) ?? { first, last, bytes: 0 };
    this.regions.set(first, garbage);
    if (last > garbage.last) garbage.last = last;
    garbage.bytes += bytes + key.length;
    this.deletedBytes += bytes + key.length;
    this.hasNewGarbage = true;
    this.lastDeletedMs = this.clock.nowMs();
    if (this.deletedBytes < NORMAL.minBytes || this.timer.isSet || this.stopped) return;
    this.waitingSinceMs = this.lastDeletedMs;
    this.timer.fireIn(QUIET_MS);
  }

  private compactIfQuiet(): void {
    const dueMs = Math.min(this.lastDeletedMs + QUIET_MS, this.waitingSinceMs + MAX_WAIT_MS);
    if (this.running) this.timer.fireIn(QUIET_MS);
    else if (dueMs > this.clock.nowMs()) this.timer.fireBy(dueMs);
    else this.start(NORMAL);
  }

  private start(threshold: Threshold): void {
    this.running = this.compact(threshold);
    inBackground(this.storage.logger, this.running);
  }

  private async compact(threshold: Threshold): Promise<void> {
    this.deletedBytes = 0;
    const regions = [...this.regions.values()].map((garbage) => ({ ...garbage }));
    await this.storage.journal.synced();
    await this.compactRegions(
      regions.sort((a, b) => (a.first < b.first ? -1 : 1)),
      threshold,
    );
    if (threshold === ON_FULL_DISK && this.hasUnknownGarbage) {
      this.hasUnknownGarbage = !(await this.compactRange(this.storage.keys.all, Infinity));
    }
    if (this.regions.size > MAX_REGIONS) this.forgetSmallRegions();
    this.running = undefined;
  }

  /** Tries all the regions as one range, and then each half. They must be in order. */
  private async compactRegions(regions: Garbage[], threshold: Threshold): Promise<void> {
    const [first, last] = [regions[0], regions.at(-1)];
    const bytes = regions.reduce((sum, garbage) => sum + garbage.bytes, 0);
    if (!first || !last || bytes < threshold.minBytes) return;
    const range = { gte: keyOf(first.first), lt: keyAfter(keyOf(last.last)) };
    if (await this.compactRange(range, first === last ? Infinity : threshold.maxRatio * bytes)) {
      for (const compacted of regions) {
        const garbage = this.regions.get(compacted.first) as Garbage;
        garbage.bytes -= compacted.bytes;
        if (garbage.bytes === 0) this.regions.delete(garbage.first);
      }
    } else if (first !== last && !this.stopped) {
      await this.compactRegions(regions.slice(0, regions.length >> 1), threshold);
      await this.compactRegions(regions.slice(regions.length >> 1), threshold);
    }
  }

  private async compactRange(range: KeyRange, maxBytes: number): Promise<boolean> {
    if (this.stopped) return false;
    return this.engine.compact(range, maxBytes).catch((error) => {
      this.storage.logger.warn({ cause: errorText(error) }, 'Disk space could not be given back');
      this.hasNewGarbage = true;
      return false;
    });
  }

  private forgetSmallRegions(): void {
    const smallest = [...this.regions.values()].sort((a, b) => a.bytes - b.bytes).slice(0, this.regions.size >> 1);
    for (const { first } of smallest) this.regions.delete(first);
    this.hasUnknownGarbage = true;
  }
}
