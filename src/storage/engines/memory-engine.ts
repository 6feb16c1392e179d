import { MemoryLevel } from 'memory-level';
import type { Change, Engine, KeyRange, KeyValue, PageLimit } from '../engine.ts';

export class MemoryEngine implements Engine {
  private readonly db = new MemoryLevel<Buffer, Buffer>({ keyEncoding: 'buffer', valueEncoding: 'buffer' });

  constructor() {
    // By default the database opens through `queueMicrotask`, which Jest's fake timers hold back.
    void this.db.open();
  }

  get(keys: Buffer[]): Promise<(Buffer | undefined)[]> {
    return this.db.getMany(keys);
  }

  async read(range: KeyRange, limit: PageLimit): Promise<KeyValue[]> {
    const page: KeyValue[] = [];
    let bytes = 0;
    for await (const [key, value] of this.db.iterator({ ...range, limit: limit.records })) {
      page.push([key, value]);
      bytes += key.length + value.length;
      if (bytes > limit.bytes) break;
    }
    return page;
  }

  write(changes: Change[]): Promise<void> {
    return this.db.batch(changes);
  }

  /** Deleting has freed the memory already. */
  async compact(): Promise<boolean> {
    return true;
  }

  close(): Promise<void> {
    return this.db.close();
  }
}
