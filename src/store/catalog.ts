import type { Journal } from './journal.ts';
import { CATALOG, catalogKey } from './keys.ts';
import type { Shelf } from './shelf.ts';

/** The records of one kind. Each is found by one or more names. */
export interface Register<Value> {
  /** What the store held at the start. */
  readonly stored: Value[];
  put(names: string[], value: Value): void;
  delete(names: string[]): void;
}

/** What a broker keeps beside topology and messages: users, policies and the like. They are few, and kept as JSON. */
export class Catalog {
  private readonly loaded = new Map<string, unknown[]>();

  constructor(private readonly journal: Journal) {}

  /** Returns whether every record was intact. */
  async load(shelf: Shelf): Promise<boolean> {
    for await (const page of shelf.pages(CATALOG)) {
      for (const [key, record] of page) {
        const reader = shelf.check(key, record);
        if (!reader) return false;
        this.storedOf(reader.shortstr()).push(JSON.parse(reader.longstr()));
      }
    }
    return true;
  }

  register<Value>(kind: string): Register<Value> {
    return {
      stored: this.storedOf(kind) as Value[],
      put: (names, value) =>
        this.journal.put(catalogKey([kind, ...names]), (writer) => {
          writer.shortstr(kind);
          writer.longstr(JSON.stringify(value));
        }),
      delete: (names) => this.journal.delete(catalogKey([kind, ...names])),
    };
  }

  private storedOf(kind: string): unknown[] {
    const values = this.loaded.get(kind) ?? [];
    this.loaded.set(kind, values);
    return values;
  }
}
