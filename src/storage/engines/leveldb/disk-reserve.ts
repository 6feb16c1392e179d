import { randomBytes } from 'node:crypto';
import { open, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { freeBytesIn } from '../../../runtime/free-space.ts';
import { ignoreMissing } from './files.ts';

export const RESERVE_FILE = 'RESERVE';
/** Enough for a new log, and for the compaction that LevelDB may insist on: four tables of level 0, and level 1. */
const MAX_RESERVE_BYTES = 96 * 1024 * 1024;
/** A smaller store needs less: room for its log to become a table, and for one compaction. */
const RESERVE_PER_STORED_BYTE = 2;
const CHUNK_BYTES = 1024 * 1024;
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
  private nextCheckAtBytes = CHUNK_BYTES / RESERVE_PER_STORED_BYTE;
  private filling: Promise<void> | undefined;
  private isCancelled = false;

  constructor(private readonly dataDir: string) {
    this.path = join(dataDir, RESERVE_FILE);
  }

  noteStored(bytes: number): void {
    this.storedBytes += bytes;
    if (this.storedBytes < this.nextCheckAtBytes || this.filling) return;
    this.nextCheckAtBytes = this.storedBytes + Math.min(this.storedBytes / 2, MAX_RESERVE_BYTES / 2);
    this.isCancelled = false;
    // After a failure it is tried again later.
    this.filling = this.fill()
      .catch(() => {})
      .then(() => {
        this.filling = undefined;
        if (!this.isCancelled) this.noteStored(0);
      });
  }

  async releaseIfDiskIsFull(): Promise<void> {
    await this.stopFilling();
    if ((await freeBytesIn(this.dataDir)) < MAX_RESERVE_BYTES) await rm(this.path, { force: true });
  }

  async stopFilling(): Promise<void> {
    this.isCancelled = true;
    await this.filling;
  }

  private async fill(): Promise<void> {
    let bytes = (await stat(this.path).catch(ignoreMissing))?.size ?? 0;
    const affordable = bytes + (await freeBytesIn(this.dataDir)) - MIN_FREE_BYTES;
    const wanted = Math.min(MAX_RESERVE_BYTES, RESERVE_PER_STORED_BYTE * this.nextCheckAtBytes, affordable);
    if (bytes >= wanted) return;
    // A file system that compresses would store zeros in no space.
    const chunk = randomBytes(CHUNK_BYTES);
    const file = await open(this.path, 'a');
    try {
      for (; bytes < wanted && !this.isCancelled; bytes += CHUNK_BYTES) await file.appendFile(chunk);
    } finally {
      await file.close();
    }
  }
}
