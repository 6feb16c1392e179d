import { type Clock, DeadlineTimer } from '../../runtime/clock.ts';
import { inBackground } from '../../runtime/error-boundary.ts';
import { errorText } from '../../runtime/startup-error.ts';
import type { Engine } from '../engine.ts';
import { keyAfter, regionOf } from '../format/keys.ts';
import { readAll } from '../format/record.ts';
import type { StorageContext } from './storage-context.ts';

/** A region with fewer deleted bytes waits for more, or for the engine's own compaction. */
const MIN_COMPACTION_BYTES = 1024 * 1024;
/** Compaction competes with traffic, so it waits for a pause in deletions, up to `MAX_WAIT_MS`. */
const QUIET_MS = 3000;
const MAX_WAIT_MS = 30_000;
/** Beyond this many regions, the small ones are forgotten. */
const MAX_REGIONS = 4096;

/** A key range with deleted records. It is kept narrow, because compaction rewrites the live records in it. */
interface Garbage {
  readonly gte: Buffer;
  last: Buffer;
  bytes: number;
}

/** Reclaims disk space. Deleting frees none until the engine compacts the range. */
export class Reclaimer {
  private readonly regions = new Map<string, Garbage>();
  private readonly timer: DeadlineTimer;
  private waitingSinceMs = 0;
  private lastDeletedMs = 0;
  private running = false;
  private stopped = false;

  constructor(
    private readonly storage: Pick<StorageContext, 'keys' | 'journal' | 'recordReader' | 'logger'>,
    private readonly engine: Engine,
    private readonly clock: Clock,
  ) {
    this.timer = new DeadlineTimer(clock, () => this.compactIfQuiet());
  }

  /** Loads the regions that the last run left uncompacted. */
  async resume(): Promise<void> {
    const [record] = await this.storage.recordReader.get([this.storage.keys.single('garbage')]);
    if (record) readAll(record, () => this.note(record.bytes(), record.longlong()));
  }

  /** Deletes a record in the messages or the bodies area. */
  delete(key: Buffer, bytes: number): void {
    this.storage.journal.delete(key);
    this.note(key, bytes);
  }

  stop(): void {
    this.stopped = true;
    this.timer.cancel();
    this.storage.journal.put(this.storage.keys.single('garbage'), (writer) => {
      for (const { last, bytes } of this.regions.values()) {
        writer.bytes(last);
        writer.longlong(bytes);
      }
    });
  }

  private note(key: Buffer, bytes: number): void {
    const gte = regionOf(key);
    const name = gte.toString('latin1');
    const garbage = this.regions.get(name) ?? { gte, last: key, bytes: 0 };
    this.regions.set(name, garbage);
    if (key.compare(garbage.last) > 0) garbage.last = key;
    garbage.bytes += bytes;
    this.lastDeletedMs = this.clock.nowMs();
    if (garbage.bytes >= MIN_COMPACTION_BYTES || this.regions.size > MAX_REGIONS) this.schedule();
  }

  private schedule(): void {
    if (this.timer.isSet || this.stopped) return;
    this.waitingSinceMs = this.clock.nowMs();
    this.timer.fireIn(QUIET_MS);
  }

  private compactIfQuiet(): void {
    const dueMs = Math.min(this.lastDeletedMs + QUIET_MS, this.waitingSinceMs + MAX_WAIT_MS);
    if (this.running) this.timer.fireIn(QUIET_MS);
    else if (dueMs > this.clock.nowMs()) this.timer.fireBy(dueMs);
    else inBackground(this.storage.logger, this.compact());
  }

  private async compact(): Promise<void> {
    this.running = true;
    for (const [name, garbage] of [...this.regions]) {
      const { gte, last, bytes } = garbage;
      if (bytes < MIN_COMPACTION_BYTES) {
        if (this.regions.size > MAX_REGIONS / 2) this.regions.delete(name);
        continue;
      }
      await this.storage.journal.synced();
      if (this.stopped) return;
      await this.engine.compact({ gte, lt: keyAfter(last) }).catch((error) => {
        this.storage.logger.warn({ cause: errorText(error) }, 'Disk space could not be given back');
      });
      garbage.bytes -= bytes;
      if (garbage.bytes === 0) this.regions.delete(name);
    }
    this.running = false;
  }
}
