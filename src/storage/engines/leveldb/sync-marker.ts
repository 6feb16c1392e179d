import { constants, type FileHandle, open, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { maskedCrc } from './encoding.ts';
import { ignoreMissing } from './files.ts';

export const SYNC_MARKER_FILE = 'SYNCED';
const CONTENT_BYTES = 16;
const FILE_BYTES = CONTENT_BYTES + 4;

export interface SyncedChange {
  readonly sequence: number;
  /** The number of the log that the change was written to, or 0 if it is in a table. */
  readonly log: number;
}

/**
 * A file that names a change that LevelDB has synced. Without it, a log that has lost its end cannot
 * be told from one that a crash tore. It is written after the log's sync, so it may lag but is never ahead.
 */
export class SyncMarker {
  private latest: SyncedChange | undefined;
  private writing: Promise<void> | undefined;

  private constructor(private readonly file: FileHandle) {}

  static async open(folder: string): Promise<SyncMarker> {
    return new SyncMarker(await open(join(folder, SYNC_MARKER_FILE), constants.O_RDWR | constants.O_CREAT));
  }

  /** Undefined if the file is missing or damaged, which costs no data. */
  static async read(folder: string): Promise<SyncedChange | undefined> {
    const bytes = await readFile(join(folder, SYNC_MARKER_FILE)).catch(ignoreMissing);
    if (!bytes || bytes.length < FILE_BYTES) return undefined;
    const isIntact = bytes.readUInt32BE(CONTENT_BYTES) === maskedCrc(bytes.subarray(0, CONTENT_BYTES));
    return isIntact ? { sequence: Number(bytes.readBigUInt64BE()), log: Number(bytes.readBigUInt64BE(8)) } : undefined;
  }

  /** Writes in the background, so that no confirm waits for it. */
  advance(change: SyncedChange): void {
    this.latest = change;
    this.writing ??= this.writeLatest();
  }

  /** On macOS, Node's `fsync` is `F_FULLFSYNC`, which also covers what was synced to other files on the drive. */
  flushDrive(): Promise<void> {
    return this.file.sync();
  }

  async close(): Promise<void> {
    await this.writing;
    await this.file.close();
  }

  private async writeLatest(): Promise<void> {
    while (this.latest !== undefined) {
      const bytes = Buffer.alloc(FILE_BYTES);
      bytes.writeBigUInt64BE(BigInt(this.latest.sequence));
      bytes.writeBigUInt64BE(BigInt(this.latest.log), 8);
      bytes.writeUInt32BE(maskedCrc(bytes.subarray(0, CONTENT_BYTES)), CONTENT_BYTES);
      this.latest = undefined;
      // After a failure the file names an earlier change, which is still true.
      await this.file.write(bytes, 0, FILE_BYTES, 0).catch(() => {});
    }
    this.writing = undefined;
  }
}
