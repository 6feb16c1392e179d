import { rm, truncate } from 'node:fs/promises';
import { join } from 'node:path';
import { StartupError } from '../../../runtime/startup-error.ts';
import { StoreDamaged } from '../../damage.ts';
import { ActiveLog } from './active-log.ts';
import { DATABASE_FOLDER, fileName, fileNumbers, namesIn, REPAIR_FOLDER, REPORT_FILE, syncFolder } from './files.ts';
import { checkNotLocked } from './folder-lock.ts';
import { holdsDatabase, inspectLogs, inspectManifest } from './inspect.ts';
import type { Manifest } from './manifest.ts';
import { SyncMarker } from './sync-marker.ts';
import { TableVerifier } from './table-verifier.ts';

const TABLE_BYTES_BEFORE_OPENING = 128 * 1024 * 1024;

export interface GuardOptions {
  readonly platform?: NodeJS.Platform;
  /** How much of the tables is verified before LevelDB opens, if levels 0 and 1 are not larger. The rest follows later. */
  readonly tableBytesBeforeOpening?: number;
}

/** Whether the folder has no database yet, so that LevelDB may create one. */
export async function isNew(dataDir: string): Promise<boolean> {
  if (holdsDatabase(await namesIn(join(dataDir, DATABASE_FOLDER)))) return false;
  if ((await namesIn(join(dataDir, REPAIR_FOLDER))).includes(REPORT_FILE))
    throw new StoreDamaged('a repair did not finish');
  return true;
}

export function noStore(dataDir: string): StartupError {
  return new StartupError('LEVERET_DATA_UNUSABLE', `There is no store in ${dataDir}. Give the broker's --data-dir.`);
}

/** Does for a database's files what LevelDB leaves out: it verifies them, and notes how far the log is synced. */
export class FileGuard {
  readonly folder: string;
  readonly tables: TableVerifier;
  private marker: SyncMarker | undefined;
  private log: ActiveLog | undefined;
  private sequence = 0;
  private readonly mustFlushDrive: boolean;

  constructor(
    private readonly dataDir: string,
    { platform = process.platform, tableBytesBeforeOpening = TABLE_BYTES_BEFORE_OPENING }: GuardOptions,
  ) {
    this.folder = join(dataDir, DATABASE_FOLDER);
    this.tables = new TableVerifier(this.folder, tableBytesBeforeOpening);
    // LevelDB's sync is a plain `fsync` on macOS, which leaves the data in the drive's cache.
    this.mustFlushDrive = platform === 'darwin';
  }

  /** Comes before each opening of an existing database. Throws `StoreDamaged`, with every file left as it is. */
  async beforeOpening(): Promise<void> {
    await checkNotLocked(this.dataDir);
    try {
      const manifest = await inspectManifest(this.folder);
      this.sequence = await inspectLogs(this.folder, manifest);
      await this.tables.prepare(manifest);
      await this.removeLeftovers(manifest);
    } catch (error) {
      // Another broker may have started meanwhile, and changed the files.
      await checkNotLocked(this.dataDir);
      throw error;
    }
  }

  async afterOpening(): Promise<void> {
    // LevelDB has renamed `CURRENT` without a sync, and the marker must not get to the disk before that does.
    await syncFolder(this.folder);
    this.marker ??= await SyncMarker.open(this.folder);
    this.log = await ActiveLog.find(this.folder);
  }

  /** LevelDB gives each change of a batch the next sequence number. */
  async afterBatch(changes: number): Promise<void> {
    if (this.mustFlushDrive) await this.marker?.flushDrive();
    if (changes === 0 || !this.log) return;
    this.sequence += changes;
    this.marker?.advance({ sequence: this.sequence, log: await this.log.afterBatch() });
  }

  async close(): Promise<void> {
    await this.marker?.close();
  }

  /**
   * Removes a torn end of the manifest, and the tables of a compaction that did not finish. LevelDB deletes those only
   * once it has opened, which it cannot do if they have filled the disk.
   */
  private async removeLeftovers({ name, tables, tornAt }: Manifest): Promise<void> {
    const listed = new Set(tables.map(({ number }) => number));
    const unlisted = fileNumbers(await namesIn(this.folder), 'ldb').filter((number) => !listed.has(number));
    if (tornAt === undefined && unlisted.length === 0) return;
    await checkNotLocked(this.dataDir);
    if (tornAt !== undefined) await truncate(join(this.folder, name), tornAt);
    for (const number of unlisted) await rm(join(this.folder, fileName(number, 'ldb')), { force: true });
  }
}
