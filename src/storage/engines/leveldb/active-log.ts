import { statSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { StoreDamaged } from '../../damage.ts';
import { fileName, fileNumbers, ignoreMissing, namesIn, syncFolder } from './files.ts';

/**
 * Follows the log that LevelDB appends to. LevelDB writes through a descriptor, so its syncs go on succeeding after
 * the file is deleted or replaced, although nothing can be recovered from it.
 */
export class ActiveLog {
  private number = 0;
  private path = '';
  private bytes = 0;

  private constructor(
    private readonly folder: string,
    /** The content of `CURRENT`, which changes only when the database is opened. */
    private readonly current: string | undefined,
  ) {}

  static async find(folder: string): Promise<ActiveLog> {
    const log = new ActiveLog(folder, await currentIn(folder));
    await log.moveToNewest();
    return log;
  }

  /**
   * Returns the number of the log that holds the batch just written, or 0 if a compaction has already made it a table.
   * Throws `StoreDamaged` if the batch has gone to no file of the folder.
   */
  async afterBatch(): Promise<number> {
    // A trip through the thread pool would add far more to each confirm than this call takes.
    const bytes = sizeOf(this.path);
    if (bytes !== undefined && bytes > this.bytes) {
      this.bytes = bytes;
    } else {
      await this.moveToNewest();
      // LevelDB syncs a new log's contents and not its name, which some file systems would lose in a power cut.
      await syncFolder(this.folder);
    }
    return this.bytes > 0 ? this.number : 0;
  }

  private async moveToNewest(): Promise<void> {
    const newest = fileNumbers(await namesIn(this.folder), 'log').at(-1) ?? 0;
    if (newest <= this.number) {
      throw new StoreDamaged(`${fileName(this.number, 'log')} was deleted or replaced while the broker ran`);
    }
    if ((await currentIn(this.folder)) !== this.current) {
      throw new StoreDamaged('CURRENT was changed by another program while the broker ran');
    }
    this.number = newest;
    this.path = join(this.folder, fileName(newest, 'log'));
    const bytes = sizeOf(this.path);
    // A compaction may have replaced this log too, since the folder was listed.
    if (bytes === undefined) return this.moveToNewest();
    this.bytes = bytes;
  }
}

const sizeOf = (path: string): number | undefined => statSync(path, { throwIfNoEntry: false })?.size;

const currentIn = (folder: string): Promise<string | undefined> =>
  readFile(join(folder, 'CURRENT'), 'latin1').catch(ignoreMissing);
