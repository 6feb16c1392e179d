import { CATALOG, catalogKey } from '../format/keys.ts';
import type { Journal } from '../journal/journal.ts';
import type { RecordReader } from '../journal/record-reader.ts';

/** The records of one kind. Each is found by one or more names. */
export interface CatalogTable<Value> {
  put(names: string[], value: Value): void;
  delete(names: string[]): void;
}

/** Hears of what the store holds at the start, and of what another node changes. */
export interface CatalogListener<Value> {
  put(value: Value): void;
  delete(value: Value): void;
}

interface Item {
  readonly kind: string;
  readonly json: string;
}

/** By key. */
export type CatalogContents = Map<string, Item>;

export async function readCatalog(recordReader: RecordReader): Promise<CatalogContents> {
  return new Map(
    await recordReader.all(
      CATALOG,
      (reader, key) => [key.toString(), { kind: reader.shortstr(), json: reader.longstr() }] as const,
    ),
  );
}

/** What a broker keeps beside topology and messages: users, policies and the like. They are few, and kept as JSON. */
export class Catalog {
  private contents: CatalogContents = new Map();
  /** A kind may refer to those before it. */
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

  /** Takes on what is stored, and tells the followers how it differs. What they change in answer is not written. */
  sync(stored: CatalogContents): void {
    const gone = [...this.contents].filter(([key]) => !stored.has(key));
    const fresh = [...stored].filter(([key, { json }]) => this.isInDoubt || this.contents.get(key)?.json !== json);
    const notify = (items: [string, Item][], event: keyof CatalogListener<never>): void => {
      for (const [kind, listener] of this.listeners) {
        for (const [, item] of items) if (item.kind === kind) listener[event](JSON.parse(item.json) as never);
      }
    };
    this.contents = stored;
    this.isInDoubt = false;
    this.isNotifying = true;
    try {
      notify(gone, 'delete');
      notify(fresh, 'put');
    } finally {
      this.isNotifying = false;
    }
  }

  /** After a write whose outcome is unknown: the next `follow` tells the followers of every stored record. */
  markInDoubt(): void {
    this.isInDoubt = true;
  }

  private put(key: Buffer, item: Item): void {
    if (this.isNotifying) return;
    this.contents.set(key.toString(), item);
    this.journal.put(key, (writer) => {
      writer.shortstr(item.kind);
      writer.longstr(item.json);
    });
  }

  private delete(key: Buffer): void {
    if (this.isNotifying) return;
    this.contents.delete(key.toString());
    this.journal.delete(key);
  }
}
