import { CATALOG, catalogKey } from '../format/keys.ts';
import type { Journal } from '../journal/journal.ts';
import type { RecordReader } from '../journal/record-reader.ts';

/** The records of one kind. Each is found by one or more names. */
export interface Register<Value> {
  put(names: string[], value: Value): void;
  delete(names: string[]): void;
}

/** Hears of what the store holds at the start, and of what another node changes. */
export interface Follower<Value> {
  put(value: Value): void;
  delete(value: Value): void;
}

interface Item {
  readonly kind: string;
  readonly json: string;
}

/** By key. */
export type CatalogContents = Map<string, Item>;

export async function readCatalog(shelf: RecordReader): Promise<CatalogContents> {
  return new Map(
    await shelf.all(
      CATALOG,
      (reader, key) => [key.toString(), { kind: reader.shortstr(), json: reader.longstr() }] as const,
    ),
  );
}

/** What a broker keeps beside topology and messages: users, policies and the like. They are few, and kept as JSON. */
export class Catalog {
  private contents: CatalogContents = new Map();
  /** A kind may refer to those before it. */
  private readonly followers = new Map<string, Follower<never>>();
  private isFollowing = false;
  private isInDoubt = false;

  constructor(private readonly journal: Journal) {}

  register<Value>(kind: string, follower: Follower<Value>): Register<Value> {
    this.followers.set(kind, follower);
    return {
      put: (names, value) => this.put(catalogKey([kind, ...names]), { kind, json: JSON.stringify(value) }),
      delete: (names) => this.delete(catalogKey([kind, ...names])),
    };
  }

  has(kind: string, names: string[]): boolean {
    return this.contents.has(catalogKey([kind, ...names]).toString());
  }

  /** Takes on what is stored, and tells the followers how it differs. What they change in answer is not written. */
  follow(stored: CatalogContents): void {
    const gone = [...this.contents].filter(([key]) => !stored.has(key));
    const fresh = [...stored].filter(([key, { json }]) => this.isInDoubt || this.contents.get(key)?.json !== json);
    const tell = (items: [string, Item][], news: keyof Follower<never>): void => {
      for (const [kind, follower] of this.followers) {
        for (const [, item] of items) if (item.kind === kind) follower[news](JSON.parse(item.json) as never);
      }
    };
    this.contents = stored;
    this.isInDoubt = false;
    this.isFollowing = true;
    try {
      tell(gone, 'delete');
      tell(fresh, 'put');
    } finally {
      this.isFollowing = false;
    }
  }

  /** After a write whose outcome is unknown: the next `follow` tells the followers of every stored record. */
  doubt(): void {
    this.isInDoubt = true;
  }

  private put(key: Buffer, item: Item): void {
    if (this.isFollowing) return;
    this.contents.set(key.toString(), item);
    this.journal.put(key, (writer) => {
      writer.shortstr(item.kind);
      writer.longstr(item.json);
    });
  }

  private delete(key: Buffer): void {
    if (this.isFollowing) return;
    this.contents.delete(key.toString());
    this.journal.delete(key);
  }
}
