import type { Engine } from './engines/engine.ts';
import type { Journal } from './journal.ts';
import { DELETED_VHOSTS, deletedVhostKey, VhostKeys } from './keys.ts';
import type { Shelf } from './shelf.ts';

/** Clears away what deleted vhosts left behind, a page at a time. A marker lets it resume after a restart. */
export class Wrecker {
  /** Until its records are gone, an id cannot be used again. */
  readonly doomedIds = new Set<number>();

  constructor(
    private readonly journal: Journal,
    private readonly shelf: Shelf,
    private readonly engine: Engine,
  ) {}

  async load(): Promise<void> {
    for (const id of await this.shelf.all(DELETED_VHOSTS, (reader) => reader.long())) this.doomedIds.add(id);
  }

  resume(): void {
    this.shelf.keepTrying();
    for (const id of this.doomedIds) void this.clear(id);
  }

  /** The vhost's store must have stopped. */
  doom(id: number): void {
    this.doomedIds.add(id);
    this.journal.put(deletedVhostKey(id), (writer) => writer.long(id));
    void this.clear(id);
  }

  close(): void {
    this.shelf.close();
  }

  private async clear(id: number): Promise<void> {
    const range = new VhostKeys(id).all;
    await this.journal.synced();
    for await (const page of this.shelf.pages(range)) {
      for (const [key] of page) this.journal.delete(key);
      await this.journal.synced();
    }
    this.journal.delete(deletedVhostKey(id));
    this.doomedIds.delete(id);
    // Should this fail, LevelDB's own compactions give the space back in time.
    await this.engine.compact(range).catch(() => {});
  }
}
