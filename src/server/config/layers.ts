import { InvalidInput } from '../../runtime/invalid-input.ts';
import { type Parse, secret } from './values.ts';

/** One setting, from a file, a variable or a flag. */
export interface Entry {
  readonly key: string;
  readonly value: string;
  /** Where the setting came from: a file and line, a variable's name, or the command line. */
  readonly place: string;
}

export interface ShownEntry extends Entry {
  readonly hasEffect: boolean;
}

const HIDDEN = '(hidden)';

/** The settings from all sources, where a later entry overrides an earlier one. Records which keys are read. */
export class Layers {
  /** The keys that have been looked up, set or not. A misspelt key is compared with these. */
  readonly knownKeys = new Set<string>();
  private readonly secretKeys = new Set<string>();
  private readonly byKey = new Map<string, Entry>();

  constructor(entries: Entry[]) {
    for (const entry of entries) {
      this.byKey.delete(entry.key);
      this.byKey.set(entry.key, entry);
    }
  }

  get unused(): Entry[] {
    return [...this.byKey.values()].filter(({ key }) => !this.knownKeys.has(key));
  }

  /** The entries that are safe to print. A key that nothing reads might hold a password, so its value is hidden too. */
  get shown(): ShownEntry[] {
    return [...this.byKey.values()].map((entry) => {
      const hasEffect = this.knownKeys.has(entry.key);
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
      return entry && parse(entry.value);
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
}

/** Drops undefined values, so that the result can be spread over defaults. */
export function withoutUndefined<Shape extends object>(
  settings: { [Key in keyof Shape]?: Shape[Key] | undefined },
): Partial<Shape> {
  return Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined)) as Partial<Shape>;
}
