import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Change, KeyRange, KeyValue } from '../../src/storage/engine.ts';
import { type Database, LevelEngine } from '../../src/storage/engines/level-engine.ts';
import { FULL_PAGE } from '../../src/storage/journal/record-reader.ts';
import type { Random } from './random.ts';

type Records = Map<string, Buffer>;
type WriteOptions = { sync?: boolean };
type ReadOptions = KeyRange & { highWaterMarkBytes: number; snapshot?: { records: Records } };

/** `low` raises the disk alarm. With `none`, writes fail too. */
export type Space = 'ample' | 'low' | 'none';

const never = () => new Promise<never>(() => {});
const nameOf = (key: Buffer) => key.toString('latin1');

function apply(records: Records, changes: Change[]): void {
  for (const change of changes) {
    if (change.type === 'put') records.set(nameOf(change.key), change.value);
    else records.delete(nameOf(change.key));
  }
}

/**
 * A worst-case LevelDB, under the real `LevelEngine`. Reads and writes take any time. A power cut keeps what was synced
 * and a prefix of the rest. A failed write tears the log, and anything appended after a tear is lost.
 */
export class Disk {
  space: Space = 'ample';
  /** Makes reads of a full page outlast many writes, as the sweep of a deep purge does. */
  hasSlowReads = false;
  failedWrites = 0;
  busy = 0;
  isTorn = false;
  private visible: Records;
  private log: Change[][] = [];
  private syncedBatches = 0;
  private isOpen = true;
  private powered = true;

  constructor(
    private readonly random: Random,
    private readonly honoursSync: boolean,
    private readonly tables: Records = new Map(),
  ) {
    this.visible = new Map(tables);
  }

  get keys(): Buffer[] {
    return [...this.visible.keys()].map((name) => Buffer.from(name, 'latin1'));
  }

  engine(): LevelEngine {
    const isOpen = () => this.isOpen;
    const database = {
      get status() {
        return isOpen() ? 'open' : 'closed';
      },
      snapshot: () => ({ records: new Map(this.visible), close: async () => {} }),
      batch: (changes?: Change[], options?: WriteOptions) =>
        changes ? this.write(changes, options) : this.chainedBatch(),
      getMany: (keys: Buffer[]) => this.late(() => keys.map((key) => this.visible.get(nameOf(key)))),
      iterator: ({ gte, lt, highWaterMarkBytes, snapshot }: ReadOptions) => {
        // As in LevelDB, all steps of one iterator see the same records.
        let unread: KeyValue[] | undefined;
        const next = (count: number): KeyValue[] => {
          unread ??= recordsIn(snapshot?.records ?? this.visible, { gte, lt });
          return takePage(unread, count, highWaterMarkBytes);
        };
        const isSlow = this.hasSlowReads && !snapshot && highWaterMarkBytes >= FULL_PAGE.bytes;
        return {
          nextv: (count: number) => this.late(() => next(count), isSlow),
          seek: (key: Buffer) => {
            unread = unread?.filter(([other]) => other.compare(key) >= 0);
          },
          close: async () => {},
        };
      },
      compactRange: () => this.late(() => {}),
      approximateSize: () => this.late(() => 0),
      open: async () => this.reopen(),
      close: async () => {
        this.isOpen = false;
      },
    };
    return new LevelEngine(database as unknown as Database, () => {});
  }

  /** Stops the disk for good. Returns a function that makes copies of the surviving data. */
  powerCut(): () => Disk {
    this.powered = false;
    this.recover(this.syncedBatches + this.random.below(this.log.length - this.syncedBatches + 1));
    return () => new Disk(this.random.fork(), this.honoursSync, new Map(this.tables));
  }

  /** Damages one record of a disk that is not in use. */
  flipBit(): void {
    const [name, stored] = this.random.pick([...this.tables]);
    const value = Buffer.from(stored);
    value[this.random.below(value.length)] ^= 1 << this.random.below(8);
    for (const records of [this.tables, this.visible]) records.set(name, value);
  }

  private reopen(): void {
    if (!this.powered) return;
    this.recover(this.log.length);
    this.isOpen = true;
  }

  private recover(keptBatches: number): void {
    for (const changes of this.log.slice(0, keptBatches)) apply(this.tables, changes);
    this.visible = new Map(this.tables);
    this.log = [];
    this.syncedBatches = 0;
    this.isTorn = false;
  }

  private chainedBatch() {
    const changes: Change[] = [];
    return {
      put: (key: Buffer, value: Buffer) => changes.push({ type: 'put', key, value }),
      del: (key: Buffer) => changes.push({ type: 'del', key }),
      write: (options: WriteOptions) => this.write(changes, options),
    };
  }

  private async write(changes: Change[], { sync }: WriteOptions = {}): Promise<void> {
    await this.late(() => {
      const fits = this.space !== 'none';
      // A write that fails may still have arrived whole.
      if (!this.isTorn && (fits || this.random.oneIn(2))) this.log.push(changes);
      if (fits) return apply(this.visible, changes);
      this.isTorn = true;
      this.failedWrites++;
      throw new Error('No space left on device');
    });
    if (sync && this.honoursSync) this.syncedBatches = this.log.length;
  }

  private async late<Result>(work: () => Result, isSlow = false): Promise<Result> {
    this.busy++;
    try {
      await this.delay(isSlow ? 200 : undefined);
      if (!this.isOpen) throw new Error('Database is not open');
      const result = work();
      await this.delay();
      return result;
    } finally {
      this.busy--;
    }
  }

  private async delay(turns = this.random.pick([0, 0, 1, 1, 4])): Promise<void> {
    if (!this.powered) await never();
    for (let left = turns; left > 0; left--) await nextTurn();
    if (!this.powered) await never();
  }
}

function recordsIn(records: Records, { gte, lt }: KeyRange): KeyValue[] {
  const [from, to] = [nameOf(gte), nameOf(lt)];
  const names = [...records.keys()].filter((name) => name >= from && name < to).sort();
  return names.map((name) => [Buffer.from(name, 'latin1'), records.get(name) as Buffer]);
}

function takePage(records: KeyValue[], count: number, bytes: number): KeyValue[] {
  let length = 0;
  for (let room = bytes; room >= 0 && length < Math.min(count, records.length); length++) {
    room -= records[length][0].length + records[length][1].length;
  }
  return records.splice(0, length);
}
