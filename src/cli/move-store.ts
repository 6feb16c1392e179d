// Moves a store from the folder where an earlier release kept it to its current folder.
import { existsSync } from 'node:fs';
import { cp, lstat, mkdir, mkdtemp, open, readdir, readFile, realpath, rename, rm, rmdir } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import type { Logger } from '../runtime/logger.ts';
import { errorCode, errorText, StartupError } from '../runtime/startup-error.ts';
import { DATABASE_FOLDER } from '../storage/engines/leveldb/files.ts';
import { holdLock } from '../storage/engines/leveldb/folder-lock.ts';

const LOCK_FILE = 'LOCK';

/** Moves a store that is in `previous` to `current`, and returns the folder to start on. */
export async function moveStoreIfNeeded(previous: string, current: string, logger: Logger): Promise<string> {
  if (previous === current) return current;
  const move = new StoreMove(previous, current);
  try {
    await move.finish();
    if (holdsStore(previous) && holdsStore(current)) {
      const message = `Both ${previous} and ${current} hold a store. Remove one, or choose one with LEVERET_DATA_DIR.`;
      throw new StartupError('LEVERET_DATA_UNUSABLE', message);
    }
    // A folder that is itself a volume may be the only one that outlasts the container.
    if (!holdsStore(current) && (await isMountedOrLinked(previous))) return previous;
    if (holdsStore(previous)) {
      logger.info({ from: previous, to: current }, 'Moving the store');
      await move.begin();
      await move.finish();
    }
    return current;
  } catch (error) {
    if (error instanceof StartupError) throw error;
    const advice = `Fix that and start again, or set LEVERET_DATA_DIR=${move.storeFolder}`;
    const message = `The store cannot be moved from ${previous} to ${current} (${errorText(error)}). ${advice}.`;
    throw new StartupError('LEVERET_DATA_UNUSABLE', message, error);
  }
}

/**
 * Within a file system, a move is one rename. Across file systems it is a copy, and these hold after a crash:
 * - Until `source` is renamed, it is the store, and any copy is made again.
 * - `source` is renamed to `discarded` only when `copy` is whole and synced. From then on the copy is the store.
 * - `discarded` is never read.
 */
class StoreMove {
  private readonly workspace: string;
  private readonly partialCopy: string;
  private readonly copy: string;
  private readonly discarded: string;

  constructor(
    private readonly source: string,
    private readonly target: string,
  ) {
    this.workspace = `${target}.moving`;
    this.partialCopy = join(this.workspace, 'partial');
    this.copy = join(this.workspace, 'whole');
    this.discarded = `${source}.discarded-after-move`;
  }

  /** Where the store is at this moment. */
  get storeFolder(): string {
    if (this.isCopyTheStore) return this.copy;
    return holdsStore(this.source) ? this.source : this.target;
  }

  /** A `source` beside `discarded` is a new store, which an earlier release made after a move was cut short. */
  private get isCopyTheStore(): boolean {
    return existsSync(this.copy) && (existsSync(this.discarded) || !holdsStore(this.source));
  }

  async begin(): Promise<void> {
    // This fails, before anything has changed, for a target that a rename could not replace, such as a mount point.
    if (existsSync(this.target)) await rmdir(this.target);
    await mkdir(this.workspace, { recursive: true });
    await sync(dirname(dirname(this.target)));
    await whileLocked(this.source, this.workspace, async () => {
      await remove(this.partialCopy, this.copy, this.discarded);
      await renameDurably(this.source, this.target).catch((error) => {
        if (errorCode(error) !== 'EXDEV') throw error;
        return this.copyAcross();
      });
    });
  }

  /** Does nothing unless a move was begun, by this start or by one that crashed. */
  async finish(): Promise<void> {
    if (this.isCopyTheStore) await renameDurably(this.copy, this.target);
    if (holdsStore(this.target) && !holdsStore(this.source)) await remove(this.discarded, this.workspace);
  }

  private async copyAcross(): Promise<void> {
    const { source, partialCopy } = this;
    try {
      // The lock file is skipped, because copying it would close it, which releases the lock.
      await cp(source, partialCopy, { recursive: true, filter: (path) => basename(path) !== LOCK_FILE });
      for (const name of await readdir(partialCopy, { recursive: true })) await sync(join(partialCopy, name));
      await sync(partialCopy);
    } catch (error) {
      // A copy that has filled the disk must not keep it full.
      await remove(partialCopy);
      throw error;
    }
    await renameDurably(partialCopy, this.copy);
    await sync(dirname(this.workspace));
    await renameDurably(source, this.discarded);
  }
}

/** Holds the store's lock without opening the store, which would change its files. */
async function whileLocked(dataDir: string, workspace: string, work: () => Promise<void>): Promise<void> {
  const scratch = await mkdtemp(join(workspace, 'lock-'));
  try {
    const release = await holdLock(dataDir, scratch).catch((error) => {
      if (errorCode(error) !== 'LEVERET_DATA_LOCKED') throw error.cause ?? error;
      const message = `The data folder ${dataDir} is in use by another broker, and cannot be moved. Stop that one.`;
      throw new StartupError('LEVERET_DATA_LOCKED', message, error);
    });
    await work().finally(release);
  } finally {
    await remove(scratch);
  }
}

function holdsStore(dataDir: string): boolean {
  return existsSync(join(dataDir, DATABASE_FOLDER));
}

/** Reads the mount table, because Docker's volumes usually share one device number. */
async function isMountedOrLinked(dataDir: string): Promise<boolean> {
  const table = process.platform === 'linux' ? await readFile('/proc/self/mountinfo', 'utf8') : '';
  const mountPoints = table.split('\n').map((line) => line.split(' ')[4]?.replaceAll('\\040', ' '));
  for (const path of [dataDir, join(dataDir, DATABASE_FOLDER)].filter(existsSync)) {
    if ((await lstat(path)).isSymbolicLink() || mountPoints.includes(await realpath(path))) return true;
  }
  return false;
}

async function renameDurably(from: string, to: string): Promise<void> {
  await rename(from, to);
  for (const folder of new Set([dirname(to), dirname(from)])) await sync(folder);
}

async function sync(path: string): Promise<void> {
  const handle = await open(path, 'r');
  await handle.sync().finally(() => handle.close());
}

async function remove(...paths: string[]): Promise<void> {
  for (const path of paths) await rm(path, { recursive: true, force: true });
}
