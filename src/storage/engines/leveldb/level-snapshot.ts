import type { KeyRange, KeyValue, PageLimit, Snapshot } from '../../engine.ts';
import type { NativeSnapshot, RangeInSnapshot } from './read-page.ts';

/** Reads through its engine, so that tables are verified first and damage closes the store, as for any read. */
export class LevelSnapshot implements Snapshot {
  private endedBy: Error | undefined;
  private readonly compactions: (() => void)[] = [];

  constructor(
    private readonly native: NativeSnapshot,
    private readonly readInEngine: (range: RangeInSnapshot, limit: PageLimit) => Promise<KeyValue[]>,
    private readonly onEnded: () => void,
  ) {}

  get delaysCompaction(): boolean {
    return this.compactions.length > 0;
  }

  async read(range: KeyRange, limit: PageLimit): Promise<KeyValue[]> {
    if (this.endedBy) throw this.endedBy;
    const page = await this.readInEngine({ ...range, snapshot: this.native }, limit).catch((error) => {
      throw this.endedBy ?? error;
    });
    // A page that was read while the database closed may be cut short.
    if (this.endedBy) throw this.endedBy;
    return page;
  }

  /** Resolves when the snapshot has ended. */
  delayCompaction(): Promise<void> {
    return new Promise((resolve) => this.compactions.push(resolve));
  }

  async close(): Promise<void> {
    const cause = new Error('the snapshot is closed');
    this.endedBy ??= cause;
    await this.native.close().finally(() => this.lose(cause));
  }

  /** For a database that is about to close, which releases the native snapshot. */
  lose(cause: Error): void {
    this.endedBy ??= cause;
    this.onEnded();
    for (const resume of this.compactions.splice(0)) resume();
  }
}
