import { randomBytes } from 'node:crypto';
import { open, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { freeBytesIn } from '../../../runtime/free-space.ts';
import { clearTimeout, setTimeout } from '../../../runtime/real-time.ts';
import { ignoreMissing } from './files.ts';

export const RESERVE_FILE = 'RESERVE';
/** Enough for a new log, and for the compaction that LevelDB may insist on: four tables of level 0, and level 1. */
const MAX_RESERVE_BYTES = 96 * 1024 * 1024;
/** A smaller store needs less: room for its log to become a table, and for one compaction. */
const RESERVE_PER_STORED_BYTE = 2;
const CHUNK_BYTES = 1024 * 1024;
const FIRST_CHECK_AT_BYTES = CHUNK_BYTES / RESERVE_PER_STORED_BYTE;
/** How often a reserve that found no room looks again. */
const RETRY_MS = 1000;
/** Making the reserve must not itself raise the disk alarm. */
const MIN_FREE_BYTES = 160 * 1024 * 1024;

/**
 * A file that holds disk space, and is deleted when the disk is full. LevelDB must write before it can open, purge or
 * compact, so without this a disk that another program has filled could not be freed by emptying queues.
 */
export class DiskReserve {
  private readonly path: string;
  /** The store's size at its opening, and all that has been written since. */
  private storedBytes = 0;
  private nextCheckAtBytes = FIRST_CHECK_AT_BYTES;
  private filling: Promise<void> | undefined;
  private retry: NodeJS.Timeout | undefined;
  private isCancelled = false;

  constructor(private readonly dataDir: string) {
    this.path = join(dataDir, RESERVE_FILE);
  }

  noteStored(bytes: number): void {
    this.storedBytes += bytes;
    if (this.storedBytes < this.nextCheckAtBytes || this.filling) return;
    this.nextCheckAtBytes = this.storedBytes + Math.min(this.storedBytes / 2, MAX_RESERVE_BYTES / 2);
    this.startFilling();
  }

  /** The next write that succeeds starts to make the reserve again. */
  async releaseIfDiskIsFull(): Promise<void> {
    await this.stopFilling();
    this.nextCheckAtBytes = FIRST_CHECK_AT_BYTES;
    if ((await freeBytesIn(this.dataDir)) < MAX_RESERVE_BYTES) await rm(this.path, { force: true });
  }

  async stopFilling(): Promise<void> {
    this.isCancelled = true;
    clearTimeout(this.retry);
    await this.filling;
  }

  private startFilling(): void {
    this.isCancelled = false;
    clearTimeout(this.retry);
    // After a failure it is tried again when the store has grown.
    this.filling = this.fill()
      .catch(() => false)
      .then((lacksSpace) => {
        this.filling = undefined;
        if (this.isCancelled) return;
        if (lacksSpace) this.retry = setTimeout(() => this.startFilling(), RETRY_MS).unref();
        this.noteStored(0);
      });
  }

  /** Resolves with true if the disk has no room for all of the reserve. */
  private async fill(): Promise<boolean> {
    const bytes = (await stat(this.path).catch(ignoreMissing))?.size ?? 0;
    const wanted = Math.min(MAX_RESERVE_BYTES, RESERVE_PER_STORED_BYTE * this.nextCheckAtBytes) - bytes;
    const affordable = Math.max(0, (await freeBytesIn(this.dataDir)) - MIN_FREE_BYTES);
    await this.append(Math.min(wanted, affordable));
    return affordable < wanted;
  }

  private async append(bytes: number): Promise<void> {
    if (bytes <= 0) return;
    // A file system that compresses would store zeros in no space.
    const chunk = randomBytes(CHUNK_BYTES);
    const file = await open(this.path, 'a');
    try {
      for (let left = bytes; left > 0 && !this.isCancelled; left -= CHUNK_BYTES) await file.appendFile(chunk);
    } finally {
      await file.close();
    }
  }
}
