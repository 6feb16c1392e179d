import { link, mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { addTo } from '../../../runtime/multimap.ts';
import { Sequence } from '../../../runtime/one-at-a-time.ts';
import { StoreDamaged } from '../../damage.ts';
import { keyAfter } from '../../format/keys.ts';
import { fileName, fileNumbers, namesIn, syncFolder, UNVERIFIED_FOLDER } from './files.ts';
import { firstReaching, isInTopLevels, levelsOf, tablesMergedSoon } from './levels.ts';
import type { Manifest, Table } from './manifest.ts';
import { TableReader } from './table-file.ts';

/** A file beside the links. It says that one is damaged, so that the next start finds that before LevelDB opens. */
const DAMAGE_FLAG = 'DAMAGED';

/**
 * Verifies the tables that a database had when it was opened: some before that, the rest in the background or when a
 * read needs them.
 *
 * A compaction checks nothing. It can copy damage into a table with good checksums, and delete the original. So each
 * table that is left for later has a hard link, through which it is verified whatever LevelDB has done with it.
 *
 * Invariants:
 * - While LevelDB is open, each table in `pending` has a link.
 * - A link is removed only when its table is verified, or when LevelDB is closed and still has that table.
 */
export class TableVerifier {
  private readonly pending = new Set<Table>();
  private levels: Table[][] = [];
  /** The numbers of the verified tables. A reopening, which may come every second, does not read them again. */
  private readonly verified = new Set<number>();
  private readonly reader = new TableReader();
  private readonly verifications = new Sequence();
  private readonly links: string;

  constructor(
    private readonly folder: string,
    private readonly bytesBeforeOpening: number,
  ) {
    this.links = join(folder, UNVERIFIED_FOLDER);
  }

  get isDone(): boolean {
    return this.pending.size === 0;
  }

  /** Comes before LevelDB opens. It changes no file if it finds damage. */
  async prepare(manifest: Manifest): Promise<void> {
    const { tables } = manifest;
    this.pending.clear();
    this.levels = levelsOf(tables);
    const mergedSoon = tablesMergedSoon(manifest);
    await this.verifyLeftovers(tables, mergedSoon);
    let room = this.bytesBeforeOpening;
    for (const table of new Set([...mergedSoon, ...tables])) {
      if (this.verified.has(table.number)) continue;
      room -= table.bytes;
      if (room >= 0 || isInTopLevels(table)) await this.verify(this.folder, table.number);
      else this.pending.add(table);
    }
    await this.removeLinks();
    if (this.isDone || (await this.makeLinks())) return;
    for (const { number } of this.pending) await this.verify(this.folder, number);
    this.pending.clear();
    await this.removeLinks();
  }

  /** Verifies one of the remaining tables. */
  async verifyNext(): Promise<void> {
    const [table] = this.pending;
    if (table) await this.verifyPending(table);
  }

  /** Verifies the blocks that a look-up of these keys reads. */
  async beforeGet(keys: Buffer[]): Promise<void> {
    const keysByTable = new Map<Table, Set<Buffer>>();
    for (const key of keys) {
      for (const level of this.levels) {
        const table = level[firstReaching(level, key)];
        if (!table || !this.pending.has(table) || table.smallest.compare(key) > 0) continue;
        addTo(keysByTable, table, key);
      }
    }
    await Promise.all([...keysByTable].map(([table, tableKeys]) => this.verifyPending(table, [...tableKeys])));
  }

  /** Verifies the tables in which a read from `key` starts. Returns the key before which that read must end, if any. */
  async beforeRead(key: Buffer): Promise<Buffer | undefined> {
    // An iterator looks one record ahead, which may lie in the level's next table.
    const starts = this.levels.map((level) => level.slice(firstReaching(level, key)).slice(0, 2));
    await Promise.all(starts.flat().map((table) => this.verifyPending(table)));
    const [end] = starts.flatMap(([first, next]) => (first && next ? [first.largest] : [])).sort(Buffer.compare);
    return end && keyAfter(end);
  }

  /** Comes after LevelDB has closed. The tables that a compaction has consumed cannot wait for the next start. */
  async finish(): Promise<void> {
    if (this.isDone) return;
    const names = new Set(await namesIn(this.folder));
    for (const table of this.pending) if (!names.has(fileName(table.number, 'ldb'))) await this.verifyPending(table);
    await this.verifications.run(async () => {
      this.pending.clear();
      await this.removeLinks();
    });
  }

  /**
   * Links are left by a run that found damage or crashed. A compaction of a damaged table may have caused the crash, so
   * this verifies the tables that compactions have consumed, and those that they will take next.
   */
  private async verifyLeftovers(tables: Table[], mergedSoon: Table[]): Promise<void> {
    const names = await namesIn(this.links);
    const live = new Set(tables.map(({ number }) => number));
    const urgent = new Set(mergedSoon.map(({ number }) => number));
    for (const number of fileNumbers(names, 'ldb')) {
      if (!live.has(number)) await this.verify(this.links, number);
      // In a copy of the folder a link is a separate file, so verify the table that LevelDB reads.
      else if (urgent.has(number) || names.includes(DAMAGE_FLAG)) await this.verify(this.folder, number);
    }
  }

  private async verifyPending(table: Table, keys?: Buffer[]): Promise<void> {
    if (!this.pending.has(table)) return;
    try {
      await this.verifications.run(() => this.verifyLink(table, keys));
    } catch (error) {
      if (error instanceof StoreDamaged) await writeFile(join(this.links, DAMAGE_FLAG), '').catch(() => {});
      throw error;
    }
  }

  private async verifyLink(table: Table, keys: Buffer[] | undefined): Promise<void> {
    if (!this.pending.has(table)) return;
    const path = join(this.links, fileName(table.number, 'ldb'));
    if (keys) return this.reader.verify(path, keys);
    await this.verify(this.links, table.number);
    await (this.pending.size === 1 ? this.removeLinks() : rm(path));
    this.pending.delete(table);
  }

  private async verify(folder: string, number: number): Promise<void> {
    await this.reader.verify(join(folder, fileName(number, 'ldb')));
    this.verified.add(number);
  }

  /** Returns false where the file system has no hard links, or no room for them. */
  private async makeLinks(): Promise<boolean> {
    const names = [...this.pending].map(({ number }) => fileName(number, 'ldb'));
    await mkdir(this.links).catch(() => {});
    const results = await Promise.allSettled(
      names.map((name) => link(join(this.folder, name), join(this.links, name))),
    );
    if (results.some(({ status }) => status === 'rejected')) return false;
    await syncFolder(this.links);
    return true;
  }

  private removeLinks(): Promise<void> {
    this.reader.freeBuffer();
    return rm(this.links, { recursive: true, force: true });
  }
}
