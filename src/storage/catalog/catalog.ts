import { CATALOG, catalogKey } from '../format/keys.ts';
import type { Journal } from '../journal/journal.ts';
import type { RecordReader } from '../journal/record-reader.ts';

/** The catalog records of one kind, each keyed by one or more names. */
export interface CatalogTable<Value> {
  put(names: string[], value: Value): void;
  delete(names: string[]): void;
}

/** Receives the stored records at start-up, and later the changes that other nodes make. */
export interface CatalogListener<Value> {
  put(value: Value): void;
  delete(value: Value): void;
}

interface Item {
  readonly kind: string;
  readonly json: string;
}

/** Catalog records by storage key. */
export type CatalogContents = Map<string, Item>;

export async function readCatalog(recordReader: RecordReader): Promise<CatalogContents> {
  return new Map(
    await recordReader.all(
      CATALOG,
      (reader, key) => [key.toString(), { kind: reader.shortstr(), json: reader.longstr() }] as const,
    ),
  );
}

/**
 * Stores users, policies and all else that is neither topology nor messages. Such records are few, so they are JSON.
 */
export class Catalog {
  /** Called for each record that changes, on any node. `before` or `after` is undefined if it is new or deleted. */
  onChange: ((kind: string, before: unknown, after: unknown) => void) | undefined = undefined;
  private contents: CatalogContents = new Map();
  /** Listeners are notified in order of registration, because a kind may refer to earlier kinds. */
  private readonly listeners = new Map<string, CatalogListener<never>>();
  private isNotifying = false;
  private isInDoubt = false;

  constructor(private readonly journal: Journal) {}

  register<Value>(kind: string, listener: CatalogListener<Value>): CatalogTable<Value> {
    this.listeners.set(kind, listener);
    return {
      put: (names, value) => this.put(catalogKey([kind, ...names]), { kind, json: JSON.stringify(value) }),
      delete: (names) => this.delete(catalogKey([kind, ...names])),
    };
  }

  has(kind: string, names: string[]): boolean {
    return this.contents.has(catalogKey([kind, ...names]).toString());
  }

  /**
   * Adopts the stored contents and notifies listeners of the differences. What listeners put or delete meanwhile is not
   * written.
   */
  sync(stored: CatalogContents): void {
    const gone = [...this.contents].filter(([key]) => !stored.has(key));
    const fresh = [...stored].filter(([key, { json }]) => this.isInDoubt || this.contents.get(key)?.json !== json);
    const notify = (items: [string, Item][], event: keyof CatalogListener<never>): void => {
      for (const [kind, listener] of this.listeners) {
        for (const [, item] of items) if (item.kind === kind) listener[event](JSON.parse(item.json) as never);
      }
    };
    const before = this.contents;
    this.contents = stored;
    this.isInDoubt = false;
    this.isNotifying = true;
    try {
      notify(gone, 'delete');
      notify(fresh, 'put');
    } finally {
      this.isNotifying = false;
    }
    for (const [key] of [...gone, ...fresh]) this.report(before.get(key), stored.get(key));
  }

  /** Call after a write whose outcome is unknown, so that the next `sync` notifies listeners of every stored record. */
  markInDoubt(): void {
    this.isInDoubt = true;
  }

  private report(before: Item | undefined, after: Item | undefined): void {
    const kind = (after ?? before)?.kind;
    if (kind !== undefined && before?.json !== after?.json)
      this.onChange?.(kind, before && JSON.parse(before.json), after && JSON.parse(after.json));
  }

  private put(key: Buffer, item: Item): void {
    if (this.isNotifying) return;
    this.report(this.contents.get(key.toString()), item);
    this.contents.set(key.toString(), item);
    this.journal.put(key, (writer) => {
      writer.shortstr(item.kind);
      writer.longstr(item.json);
    });
  }

  private delete(key: Buffer): void {
    if (this.isNotifying) return;
    this.report(this.contents.get(key.toString()), undefined);
    this.contents.delete(key.toString());
    this.journal.delete(key);
  }
}
