import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Change, Engine, KeyRange, PageLimit } from '../../src/storage/engine.ts';

/** Holds up whatever passes through it, while it is shut. */
export class Valve {
  private opened: Promise<void> = Promise.resolve();
  open = (): void => {};

  shut(): void {
    this.opened = new Promise((resolve) => {
      this.open = resolve;
    });
  }

  pass(): Promise<void> {
    return this.opened;
  }
}

/** A real engine, which a test can watch, hold up and break. */
export class WatchedEngine implements Engine {
  readonly reads = new Valve();
  readonly writes = new Valve();
  /** Every batch that was written. */
  readonly batches: Change[][] = [];
  readCount = 0;
  readBytes = 0;
  /** Turns of the event loop that a read's result is late by. */
  readDelayTurns = 0;
  readError: Error | undefined;
  writeError: Error | undefined;
  hasOtherWork = (): boolean => false;
  private running = 0;

  constructor(readonly inner: Engine) {}

  get damaged() {
    return this.inner.damaged;
  }

  get writtenBytes(): number {
    const sizeOf = (change: Change) => change.key.length + (change.type === 'put' ? change.value.length : 0);
    return this.batches.flat().reduce((sum, change) => sum + sizeOf(change), 0);
  }

  async get(keys: Buffer[]) {
    const values = await this.late(() => this.inner.get(keys));
    for (const value of values) this.readBytes += value?.length ?? 0;
    return values;
  }

  async read(range: KeyRange, limit: PageLimit) {
    const records = await this.late(() => this.inner.read(range, limit));
    for (const [, value] of records) this.readBytes += value.length;
    return records;
  }

  async write(changes: Change[]) {
    await this.writes.pass();
    if (this.writeError) throw this.writeError;
    await this.counted(() => this.inner.write(changes));
    this.batches.push(changes);
  }

  compact(range: KeyRange, maxBytes?: number) {
    return this.counted(() => this.inner.compact(range, maxBytes));
  }

  snapshot() {
    return this.inner.snapshot();
  }

  close() {
    return this.inner.close();
  }

  /** Resolves when nothing has been under way for a few turns, apart from what a valve holds. */
  async idle(): Promise<void> {
    for (let quietTurns = 0; quietTurns < 3; quietTurns = this.running > 0 || this.hasOtherWork() ? 0 : quietTurns + 1)
      await nextTurn();
  }

  /** The read happens first and is handed over afterwards, so it can be out of date by then. */
  private async late<Result>(read: () => Promise<Result>): Promise<Result> {
    this.readCount++;
    if (this.readError) throw this.readError;
    const result = await this.counted(async () => {
      const found = await read();
      for (let turn = 0; turn < this.readDelayTurns; turn++) await nextTurn();
      return found;
    });
    await this.reads.pass();
    return result;
  }

  private async counted<Result>(work: () => Promise<Result>): Promise<Result> {
    this.running++;
    try {
      return await work();
    } finally {
      this.running--;
    }
  }
}
