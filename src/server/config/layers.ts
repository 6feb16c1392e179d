import { InvalidInput } from '../../runtime/invalid-input.ts';
import { decrypt, ENCRYPTED } from './encrypted.ts';
import { refusalFor } from './key-table.ts';
import { type Parse, secret } from './values.ts';

/** One setting, from a file, a variable or a flag. */
export interface Entry {
  readonly key: string;
  readonly value: string;
  /** Where the setting came from: a file and line, a variable's name, or the command line. */
  readonly place: string;
  /** For a setting in Erlang terms, what it held. An empty list and a compound term have no `value`. */
  readonly erlang?: 'value' | 'empty' | 'compound';
  /** Earlier entries with this key, or one under it, are dropped. */
  readonly replaces?: string;
}

export interface ShownEntry extends Entry {
  readonly hasEffect: boolean;
}

const HIDDEN = '(hidden)';
const DECODER = 'config_entry_decoder.';

/** The settings from all sources, where a later entry overrides an earlier one. Records which keys are read. */
export class Layers {
  /** The keys that have been looked up, set or not. A misspelt key is compared with these. */
  readonly knownKeys = new Set<string>();
  private readonly secretKeys = new Set<string>();
  private readonly byKey = new Map<string, Entry>();

  constructor(entries: Entry[]) {
    for (const entry of entries) {
      if (entry.replaces !== undefined) {
        for (const key of this.byKey.keys()) if (`${key}.`.startsWith(`${entry.replaces}.`)) this.byKey.delete(key);
      }
      this.byKey.delete(entry.key);
      this.byKey.set(entry.key, entry);
    }
  }

  get unused(): Entry[] {
    return [...this.byKey.values()].filter(({ key, erlang }) => !this.knownKeys.has(key) && erlang !== 'empty');
  }

  /** The entries that are safe to print. A key that nothing reads might hold a password, so its value is hidden too. */
  get shown(): ShownEntry[] {
    return [...this.byKey.values()].map((entry) => {
      // A harmless value, as in `proxy_protocol = false`, is not read but is obeyed: it asks for what always holds.
      const hasEffect = this.knownKeys.has(entry.key) || refusalFor(entry.key)?.harmless?.test(entry.value) === true;
      return { ...entry, hasEffect, value: hasEffect && !this.secretKeys.has(entry.key) ? entry.value : HIDDEN };
    });
  }

  /** If several keys name one setting, the latest entry wins. */
  get<Value>(keys: string | string[], parse: Parse<Value>): Value | undefined {
    const aliases = [keys].flat();
    for (const key of aliases) this.knownKeys.add(key);
    if (parse === secret) for (const key of aliases) this.secretKeys.add(key);
    const entry = this.latestOf(aliases);
    try {
      return entry && this.valueOf(entry, parse);
    } catch (error) {
      throw error instanceof InvalidInput ? new InvalidInput(`${entry?.place}: ${entry?.key} ${error.message}`) : error;
    }
  }

  latestOf(keys: string[]): Entry | undefined {
    return [...this.byKey.values()].findLast(({ key }) => keys.includes(key));
  }

  /** The settings `PREFIX.NAME`, as pairs of name and value. */
  group<Value>(prefix: string, parse: Parse<Value>): [name: string, value: Value][] {
    this.knownKeys.add(`${prefix}.NAME`);
    return this.namesUnder(prefix).map((name) => [name, this.get(`${prefix}.${name}`, parse) as Value]);
  }

  /** The `NAME` of each key `PREFIX.NAME`. */
  namesUnder(prefix: string): string[] {
    return [...this.byKey.keys()]
      .filter((key) => key.startsWith(`${prefix}.`))
      .map((key) => key.slice(prefix.length + 1));
  }

  /** The values of `PREFIX.1`, `PREFIX.2` and so on, in numeric order. Returns undefined if there are none. */
  list<Value>(prefix: string, parse: Parse<Value>): Value[] | undefined {
    const group = this.group(prefix, parse).sort(([a], [b]) => Number(a) - Number(b) || 0);
    return group.length > 0 ? group.map(([, value]) => value) : undefined;
  }

  private valueOf<Value>({ key, value, erlang }: Entry, parse: Parse<Value>): Value {
    if (erlang === 'compound') throw new InvalidInput('must be text, a name or a number');
    if (!value.startsWith(ENCRYPTED) || key.startsWith(DECODER)) return parse(value);
    const plain = decrypt(value, (name, parse) => this.get(DECODER + name, parse));
    try {
      return parse(plain);
    } catch {
      // The parser's own error would quote the secret.
      throw new InvalidInput('decrypts to a value that it cannot have');
    }
  }
}

/** Drops undefined values, so that the result can be spread over defaults. */
export function withoutUndefined<Shape extends object>(
  settings: { [Key in keyof Shape]?: Shape[Key] | undefined },
): Partial<Shape> {
  return Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined)) as Partial<Shape>;
}
