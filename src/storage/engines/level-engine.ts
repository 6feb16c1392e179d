import { mkdir, readdir, realpath, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Level } from 'level';
import { Sequence } from '../../runtime/one-at-a-time.ts';
import { nextTurn } from '../../runtime/real-time.ts';
import { errorCode, errorText, StartupError } from '../../runtime/startup-error.ts';
import { StoreDamaged } from '../damage.ts';
import type { Change, Engine, KeyRange, KeyValue, PageLimit, Snapshot } from '../engine.ts';
import { ALL_KEYS } from '../format/keys.ts';
import { DiskReserve } from './leveldb/disk-reserve.ts';
import { FileGuard, type GuardOptions, isNew, noStore } from './leveldb/file-guard.ts';
import { claimInProcess, isLockError, locked } from './leveldb/folder-lock.ts';
import { LevelSnapshot } from './leveldb/level-snapshot.ts';
import { type RangeInSnapshot, readPage } from './leveldb/read-page.ts';

/** In Node, `level` is `classic-level`, but its types describe only what browsers have too. */
export type Database = Level<Buffer, Buffer> & {
  compactRange(start: Buffer, end: Buffer): Promise<void>;
  approximateSize(start: Buffer, end: Buffer): Promise<number>;
};

/** A batch that is given as an array takes up to 20 µs for each change, all in one turn. */
const MAX_ARRAY_CHANGES = 512;
/** How much of a longer batch is copied to LevelDB before clients get a turn. */
const PER_TURN = { changes: 2048, bytes: 8 * 1024 * 1024 };

/** No record's key ends in this many zeros, so deleting a key that does removes nothing. */
const UNUSED_KEY_PADDING = Buffer.alloc(512);

const CLOSED = 'the store is closed';
const REOPENED = 'a write to the store has failed, as on a full disk, so the store must be reopened';

const valueBytesOf = (change: Change): number => (change.type === 'put' ? change.value.length : 0);

/** Once it has found damage to LevelDB's files, it closes the database and rejects every call with that finding. */
export class LevelEngine implements Engine {
  readonly damaged: Promise<StoreDamaged>;
  private damage: StoreDamaged | undefined;
  private announceDamage: (damage: StoreDamaged) => void = () => {};
  private mustReopen = false;
  private reopening: Promise<void> | undefined;
  private compactionWrite: Promise<void> | undefined;
  private closing: Promise<void> | undefined;
  /** Keeps a compaction's own write apart from the journal's. */
  private readonly writes = new Sequence();
  private readonly snapshots = new Set<LevelSnapshot>();

  constructor(
    private readonly db: Database,
    private readonly onClosed: () => unknown,
    /** Absent for a database that has no files. */
    private readonly guard?: FileGuard,
    private readonly reserve?: DiskReserve,
  ) {
    this.damaged = new Promise((resolve) => {
      this.announceDamage = resolve;
    });
  }

  static async open(
    dataDir: string,
    options: GuardOptions & { mustExist?: boolean; keepsReserve?: boolean } = {},
  ): Promise<LevelEngine> {
    const refuse = (error: unknown): never => {
      throw refusalFor(dataDir, error);
    };
    if (options.mustExist && (await isNew(dataDir).catch(refuse))) throw noStore(dataDir);
    const guard = new FileGuard(await prepareFolder(dataDir).catch(refuse), options);
    const release = await claimInProcess(dataDir).catch(refuse);
    const reserve = options.keepsReserve ? new DiskReserve(dataDir) : undefined;
    let db: Database | undefined;
    try {
      await reserve?.releaseIfDiskIsFull();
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
      reserve?.noteStored(await db.approximateSize(ALL_KEYS.gte, ALL_KEYS.lt));
      await guard.afterOpening();
    } catch (error) {
      await db?.close();
      await release();
      return refuse(error);
    }
    const engine = new LevelEngine(db, release, guard, reserve);
    engine.verifyInBackground();
    return engine;
  }

  get(keys: Buffer[]): Promise<(Buffer | undefined)[]> {
    return this.unlessDamaged(async () => {
      if (this.guard?.tables.isDone === false) await this.guard.tables.beforeGet(keys);
      return this.db.getMany(keys, { fillCache: false });
    });
  }

  read(range: RangeInSnapshot, limit: PageLimit): Promise<KeyValue[]> {
    return this.unlessDamaged(() =>
      this.guard?.tables.isDone === false ? this.readVerifying(range, limit) : readPage(this.db, range, limit),
    );
  }

  write(changes: Change[]): Promise<void> {
    return this.unlessDamaged(() => this.writes.run(() => this.writeSynced(changes)));
  }

  compact({ gte, lt }: KeyRange, maxBytes = Infinity): Promise<boolean> {
    return this.unlessDamaged(async () => {
      if (this.snapshots.size > 0) {
        // A compaction keeps all that a snapshot can see, so it would report success and free nothing.
        await Promise.all([...this.snapshots].map((snapshot) => snapshot.delayCompaction()));
        await this.reopening?.catch(() => {});
        if (this.closing) return false;
      }
      await this.verifyTables();
      const bytesBefore = await this.db.approximateSize(gte, lt);
      if (bytesBefore > maxBytes) return false;
      await this.db.compactRange(gte, lt);
      const hasGrown = this.db.status === 'open' && (await this.db.approximateSize(gte, lt)) > 2 * bytesBefore;
      if (hasGrown) await this.compactAgain({ gte, lt });
      return true;
    });
  }

  snapshot(): Promise<Snapshot> {
    return this.unlessDamaged(async () => {
      if (this.db.status !== 'open') throw new Error(this.closing ? CLOSED : REOPENED);
      const snapshot: LevelSnapshot = new LevelSnapshot(
        this.db.snapshot(),
        (range, limit) => this.read(range, limit),
        () => this.snapshots.delete(snapshot),
      );
      this.snapshots.add(snapshot);
      return snapshot;
    });
  }

  close(): Promise<void> {
    this.closing ??= this.shutDown();
    return this.closing;
  }

  private async writeSynced(changes: Change[]): Promise<void> {
    // LevelDB accepts further writes after a failed log append, but recovery can discard what follows the torn
    // record. Carrying on would confirm messages that vanish at the next start. Reopening starts a new log.
    if (this.mustReopen && !this.closing) {
      this.reopening = this.reopen();
      await this.reopening;
    }
    this.mustReopen = true;
    if (changes.length > MAX_ARRAY_CHANGES) await this.writeInTurns(changes);
    else await this.db.batch(changes, { sync: true });
    await this.guard?.afterBatch(changes.length);
    this.mustReopen = false;
    this.reserve?.noteStored(changes.reduce((sum, change) => sum + valueBytesOf(change), 0));
  }

  /**
   * For a range that has grown by its compaction. LevelDB has then written its log as one table, deleted records and
   * all, straight to the lowest level, as it does in a new store. It rewrites a table there only to merge another into
   * it, so two deletions make such a table.
   */
  private async compactAgain({ gte, lt }: KeyRange): Promise<void> {
    const deletions = [gte, lt].map((key): Change => ({ type: 'del', key: Buffer.concat([key, UNUSED_KEY_PADDING]) }));
    await this.writes.run(async () => {
      if (this.mustReopen || this.closing) return;
      this.compactionWrite = this.writeSynced(deletions);
      await this.compactionWrite;
    });
    if (this.db.status === 'open') await this.db.compactRange(gte, lt);
  }

  /**
   * A chained batch can be filled in turns. Only long batches use one, because only garbage collection frees its
   * memory.
   */
  private async writeInTurns(changes: Change[]): Promise<void> {
    const batch = this.db.batch();
    let [count, bytes] = [0, 0];
    for (const change of changes) {
      bytes += valueBytesOf(change);
      if (++count > PER_TURN.changes || bytes > PER_TURN.bytes) {
        [count, bytes] = [0, 0];
        await nextTurn();
      }
      if (change.type === 'del') batch.del(change.key);
      else batch.put(change.key, change.value);
    }
    await batch.write({ sync: true });
  }

  private async shutDown(): Promise<void> {
    try {
      // A reopening that ended after this would leave the database open.
      await this.reopening?.catch(() => {});
      await this.compactionWrite?.catch(() => {});
      await this.closeDatabase(new Error(CLOSED));
      if (!this.damage) await this.guard?.tables.finish();
    } finally {
      await this.reserve?.stopFilling();
      await this.guard?.close();
      await this.onClosed();
    }
  }

  /** LevelDB's snapshots end with it. Their readers get the cause. */
  private closeDatabase(cause: Error): Promise<void> {
    for (const snapshot of this.snapshots) snapshot.lose(cause);
    return this.db.close();
  }

  private async reopen(): Promise<void> {
    await this.closeDatabase(new Error(REOPENED));
    await this.reserve?.releaseIfDiskIsFull();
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
  private async readVerifying(range: RangeInSnapshot, limit: PageLimit): Promise<KeyValue[]> {
    const { gte, lt } = range;
    let page: KeyValue[] = [];
    let { records, bytes } = limit;
    for (let from = gte; records > 0 && bytes >= 0 && from.compare(lt) < 0; ) {
      const verifiedEnd = await this.guard?.tables.beforeRead(from);
      const end = verifiedEnd && verifiedEnd.compare(lt) < 0 ? verifiedEnd : lt;
      const step = await readPage(this.db, { ...range, gte: from, lt: end }, { records, bytes });
      page = page.concat(step);
      records -= step.length;
      bytes -= step.reduce((sum, [key, value]) => sum + key.length + value.length, 0);
      from = end;
    }
    return page;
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
      await this.closeDatabase(this.damage);
      throw this.damage;
    }
  }
}

async function prepareFolder(dataDir: string): Promise<string> {
  // The store holds messages and the passwords of links, which the machine's other users must not read.
  await mkdir(dataDir, { recursive: true, mode: 0o750 });
  // A folder that is not empty may be someone's project, which must not be hidden from git.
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
