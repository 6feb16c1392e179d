import { mkdir, readdir, realpath, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Level } from 'level';
import { errorCode, errorText, StartupError } from '../../runtime/startup-error.ts';
import { StoreDamaged } from '../damage.ts';
import type { Change, Engine, KeyRange, KeyValue, PageLimit } from '../engine.ts';
import { FileGuard, type GuardOptions, isNew, noStore } from './leveldb/file-guard.ts';
import { claimInProcess, isLockError, locked } from './leveldb/folder-lock.ts';

/** In Node, `level` is `classic-level`, but its types describe only what browsers have too. */
export type Database = Level<Buffer, Buffer> & { compactRange(start: Buffer, end: Buffer): Promise<void> };

const MAX_LINGERING_BYTES = 16 * 1024;

/** Once it has found damage to LevelDB's files, it closes the database and rejects every call with that finding. */
export class LevelEngine implements Engine {
  readonly damaged: Promise<StoreDamaged>;
  private damage: StoreDamaged | undefined;
  private announceDamage: (damage: StoreDamaged) => void = () => {};
  private mustReopen = false;
  private reopening: Promise<void> | undefined;
  private closing: Promise<void> | undefined;

  constructor(
    private readonly db: Database,
    private readonly onClosed: () => unknown,
    /** Absent for a database that has no files. */
    private readonly guard?: FileGuard,
  ) {
    this.damaged = new Promise((resolve) => {
      this.announceDamage = resolve;
    });
  }

  static async open(dataDir: string, options: GuardOptions & { mustExist?: boolean } = {}): Promise<LevelEngine> {
    const refuse = (error: unknown): never => {
      throw refusalFor(dataDir, error);
    };
    if (options.mustExist && (await isNew(dataDir).catch(refuse))) throw noStore(dataDir);
    const guard = new FileGuard(await prepareFolder(dataDir).catch(refuse), options);
    const release = await claimInProcess(dataDir).catch(refuse);
    let db: Database | undefined;
    try {
      const createIfMissing = await isNew(dataDir);
      if (!createIfMissing) await guard.beforeOpening();
      db = new Level<Buffer, Buffer>(guard.folder, {
        keyEncoding: 'buffer',
        valueEncoding: 'buffer',
        // Where `CURRENT` is missing, creating a database deletes every table.
        createIfMissing,
        // A repair can save the intact records of a damaged block only if the block is not compressed.
        compression: false,
        writeBufferSize: 16 * 1024 * 1024,
      }) as Database;
      await db.open();
      await guard.afterOpening();
    } catch (error) {
      await db?.close();
      await release();
      return refuse(error);
    }
    const engine = new LevelEngine(db, release, guard);
    engine.verifyInBackground();
    return engine;
  }

  get(keys: Buffer[]): Promise<(Buffer | undefined)[]> {
    return this.unlessDamaged(async () => {
      if (this.guard?.tables.isDone === false) await this.guard.tables.beforeGet(keys);
      return this.db.getMany(keys, { fillCache: false });
    });
  }

  read(range: KeyRange, limit: PageLimit): Promise<KeyValue[]> {
    return this.unlessDamaged(() =>
      this.guard?.tables.isDone === false ? this.readVerifying(range, limit) : this.readPage(range, limit),
    );
  }

  write(changes: Change[]): Promise<void> {
    return this.unlessDamaged(async () => {
      // LevelDB accepts further writes after a failed log append, but recovery can discard what follows the torn
      // record. Carrying on would confirm messages that vanish at the next start. Reopening starts a new log.
      if (this.mustReopen && !this.closing) {
        this.reopening = this.reopen();
        await this.reopening;
      }
      this.mustReopen = true;
      await this.db.batch(changes, { sync: true });
      await this.guard?.afterBatch(changes.length);
      this.mustReopen = false;
    });
  }

  compact(range: KeyRange): Promise<void> {
    return this.unlessDamaged(async () => {
      await this.verifyTables();
      await this.db.compactRange(range.gte, range.lt);
    });
  }

  close(): Promise<void> {
    this.closing ??= this.shutDown();
    return this.closing;
  }

  private async shutDown(): Promise<void> {
    try {
      // A reopening that ended after this would leave the database open.
      await this.reopening?.catch(() => {});
      await this.db.close();
      if (!this.damage) await this.guard?.tables.finish();
    } finally {
      await this.guard?.close();
      await this.onClosed();
    }
  }

  private async reopen(): Promise<void> {
    await this.db.close();
    await this.guard?.tables.finish();
    await this.guard?.beforeOpening();
    await this.db.open({ createIfMissing: false });
    await this.guard?.afterOpening();
    this.verifyInBackground();
  }

  private verifyInBackground(): void {
    // Damage is announced through `damaged`. After any other failure, the next read of that table tries again.
    this.unlessDamaged(() => this.verifyTables()).catch(() => {});
  }

  private async verifyTables(): Promise<void> {
    while (this.guard?.tables.isDone === false && this.db.status === 'open') await this.guard.tables.verifyNext();
  }

  /** Fills a page in steps, each of which stays within tables that are verified. */
  private async readVerifying({ gte, lt }: KeyRange, limit: PageLimit): Promise<KeyValue[]> {
    let page: KeyValue[] = [];
    let { records, bytes } = limit;
    for (let from = gte; records > 0 && bytes >= 0 && from.compare(lt) < 0; ) {
      const verifiedEnd = await this.guard?.tables.beforeRead(from);
      const end = verifiedEnd && verifiedEnd.compare(lt) < 0 ? verifiedEnd : lt;
      const step = await this.readPage({ gte: from, lt: end }, { records, bytes });
      page = page.concat(step);
      records -= step.length;
      bytes -= step.reduce((sum, [key, value]) => sum + key.length + value.length, 0);
      from = end;
    }
    return page;
  }

  private async readPage(range: KeyRange, limit: PageLimit): Promise<KeyValue[]> {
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

  private async unlessDamaged<Result>(work: () => Promise<Result>): Promise<Result> {
    if (this.damage) throw this.damage;
    try {
      return await work();
    } catch (error) {
      this.damage ??= damageIn(error);
      if (!this.damage) throw error;
      this.announceDamage(this.damage);
      // Closing stops LevelDB's compactions, which would rewrite the damaged files.
      await this.db.close();
      throw this.damage;
    }
  }
}

async function prepareFolder(dataDir: string): Promise<string> {
  await mkdir(dataDir, { recursive: true });
  // A folder that holds other things may be someone's project, which git must go on seeing.
  if ((await readdir(dataDir)).length === 0) await writeFile(join(dataDir, '.gitignore'), '*\n');
  return realpath(dataDir);
}

function damageIn(error: unknown): StoreDamaged | undefined {
  if (error instanceof StoreDamaged) return error;
  const cause: unknown = Object(error).cause ?? error;
  return errorCode(cause) === 'LEVEL_CORRUPTION'
    ? new StoreDamaged(`LevelDB reports "${errorText(cause)}"`)
    : undefined;
}

function refusalFor(dataDir: string, error: unknown): StartupError {
  if (error instanceof StartupError) return error;
  const cause: unknown = Object(error).cause ?? error;
  if (isLockError(error)) return locked(dataDir, cause);
  const message = `The data folder ${dataDir} cannot be opened (${errorText(cause)}). Fix that, or choose another folder.`;
  return damageIn(error) ?? new StartupError('LEVERET_DATA_UNUSABLE', message, cause);
}
