import { mkdir, readdir, realpath, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Level } from 'level';
import { errorCode, errorText, StartupError } from '../../runtime/startup-error.ts';
import type { Change, Engine, KeyRange, KeyValue, PageLimit } from './engine.ts';

/** In Node, `level` is `classic-level`, but its types describe only what browsers have too. */
export type Database = Level<Buffer, Buffer> & { compactRange(start: Buffer, end: Buffer): Promise<void> };

export const DATABASE_FOLDER = 'leveldb';

const MAX_LINGERING_BYTES = 16 * 1024;

// LevelDB's lock is per process: a failed second open here would release the first one's lock.
const foldersInUse = new Set<string>();

export class LevelEngine implements Engine {
  private mustReopen = false;

  constructor(
    private readonly db: Database,
    private readonly onClosed: () => void,
  ) {}

  static async open(dataDir: string): Promise<LevelEngine> {
    const folder = await prepareFolder(dataDir);
    if (foldersInUse.has(folder)) throw locked(dataDir);
    foldersInUse.add(folder);
    const db = new Level<Buffer, Buffer>(join(folder, DATABASE_FOLDER), {
      keyEncoding: 'buffer',
      valueEncoding: 'buffer',
      // Compressed, one flipped bit would make a whole block unreadable, and fail every compaction that meets it.
      compression: false,
      writeBufferSize: 16 * 1024 * 1024,
    });
    try {
      await db.open();
    } catch (error) {
      foldersInUse.delete(folder);
      const cause = (error as Error).cause ?? error;
      throw errorCode(cause) === 'LEVEL_LOCKED' ? locked(dataDir, cause) : unusable(dataDir, cause);
    }
    return new LevelEngine(db as Database, () => foldersInUse.delete(folder));
  }

  get(keys: Buffer[]): Promise<(Buffer | undefined)[]> {
    return this.db.getMany(keys, { fillCache: false });
  }

  async read(range: KeyRange, limit: PageLimit): Promise<KeyValue[]> {
    const iterator = this.db.iterator({ ...range, highWaterMarkBytes: limit.bytes });
    try {
      const page = await iterator.nextv(limit.records);
      // A closed iterator keeps its own copy of its last page until a full garbage collection, of which V8 sees no
      // need. Over a long drain that came to hundreds of MiB, so its last page is made an empty one.
      if (page.reduce((bytes, [, value]) => bytes + value.length, 0) > MAX_LINGERING_BYTES) {
        iterator.seek(range.lt);
        await iterator.nextv(1);
      }
      return page;
    } finally {
      await iterator.close();
    }
  }

  async write(changes: Change[]): Promise<void> {
    // LevelDB accepts further writes after a failed log append, but recovery can discard what follows the torn
    // record. Carrying on would confirm messages that vanish at the next start. Reopening starts a new log.
    if (this.mustReopen) {
      await this.db.close();
      await this.db.open();
    }
    this.mustReopen = true;
    await this.db.batch(changes, { sync: true });
    this.mustReopen = false;
  }

  compact(range: KeyRange): Promise<void> {
    return this.db.compactRange(range.gte, range.lt);
  }

  async close(): Promise<void> {
    await this.db.close();
    this.onClosed();
  }
}

async function prepareFolder(dataDir: string): Promise<string> {
  try {
    await mkdir(dataDir, { recursive: true });
    // A folder that holds other things may be someone's project, which git must go on seeing.
    if ((await readdir(dataDir)).length === 0) await writeFile(join(dataDir, '.gitignore'), '*\n');
    return await realpath(dataDir);
  } catch (error) {
    throw unusable(dataDir, error);
  }
}

function locked(dataDir: string, cause?: unknown): StartupError {
  const message = `The data folder ${dataDir} is in use by another broker. Stop that one, or choose another folder.`;
  return new StartupError('LEVERET_DATA_LOCKED', message, cause);
}

function unusable(dataDir: string, cause: unknown): StartupError {
  const message = `The data folder ${dataDir} cannot be opened (${errorText(cause)}). Fix that, or choose another folder.`;
  return new StartupError('LEVERET_DATA_UNUSABLE', message, cause);
}
