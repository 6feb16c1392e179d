import { MemoryLevel } from 'memory-level';
import type { Change, Engine, KeyRange, KeyValue, PageLimit, Snapshot } from '../engine.ts';
import type { RangeInSnapshot } from './leveldb/read-page.ts';

export class MemoryEngine implements Engine {
  private readonly db = new MemoryLevel<Buffer, Buffer>({ keyEncoding: 'buffer', valueEncoding: 'buffer' });

  constructor() {
    // By default the database opens through `queueMicrotask`, which Jest's fake timers hold back.
    void this.db.open();
  }

  get(keys: Buffer[]): Promise<(Buffer | undefined)[]> {
    return this.db.getMany(keys);
  }

  read(range: KeyRange, limit: PageLimit): Promise<KeyValue[]> {
    return this.readPage(range, limit);
  }

  write(changes: Change[]): Promise<void> {
    return this.db.batch(changes);
  }

  /** Deleting has freed the memory already. */
  async compact(): Promise<boolean> {
    return true;
  }

  async snapshot(): Promise<Snapshot> {
    await this.db.open({ passive: true });
    const snapshot = this.db.snapshot();
    return {
      delaysCompaction: false,
      read: (range, limit) => this.readPage({ ...range, snapshot }, limit),
      close: () => snapshot.close(),
    };
  }

  close(): Promise<void> {
    return this.db.close();
  }

  private async readPage(range: RangeInSnapshot, limit: PageLimit): Promise<KeyValue[]> {
    const page: KeyValue[] = [];
    let bytes = 0;
    for await (const [key, value] of this.db.iterator({ ...range, limit: limit.records })) {
      page.push([key, value]);
      bytes += key.length + value.length;
      if (bytes > limit.bytes) break;
    }
    return page;
  }
}
