import { InvalidInput } from '../../runtime/invalid-input.ts';
import type { Parse } from './values.ts';

/** One setting, from a file, a variable or a flag. */
export interface Entry {
  readonly key: string;
  readonly value: string;
  /** For errors and notes. */
  readonly place: string;
}

/** Settings from all sources, the later over the earlier. It remembers which were asked for. */
export class Layers {
  /** For suggestions. */
  readonly askedKeys = new Set<string>();
  private readonly byKey = new Map<string, Entry>();

  constructor(entries: Entry[]) {
    for (const entry of entries) {
      this.byKey.delete(entry.key);
      this.byKey.set(entry.key, entry);
    }
  }

  get unused(): Entry[] {
    return [...this.byKey.values()].filter(({ key }) => !this.askedKeys.has(key));
  }

  /** Where one setting has several keys, whichever came last counts. */
  get<Value>(keys: string | string[], parse: Parse<Value>): Value | undefined {
    const aliases = [keys].flat();
    for (const key of aliases) this.askedKeys.add(key);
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

  /** All that lie under a key, by the rest of their names. */
  group<Value>(prefix: string, parse: Parse<Value>): [name: string, value: Value][] {
    this.askedKeys.add(`${prefix}.NAME`);
    return this.namesUnder(prefix).map((name) => [name, this.get(`${prefix}.${name}`, parse) as Value]);
  }

  /** The rest of each key that lies under this one. */
  namesUnder(prefix: string): string[] {
    return [...this.byKey.keys()]
      .filter((key) => key.startsWith(`${prefix}.`))
      .map((key) => key.slice(prefix.length + 1));
  }

  /** The values of a group, in the order of their numbers; nothing if there are none. */
  list<Value>(prefix: string, parse: Parse<Value>): Value[] | undefined {
    const group = this.group(prefix, parse).sort(([a], [b]) => Number(a) - Number(b) || 0);
    return group.length > 0 ? group.map(([, value]) => value) : undefined;
  }
}

/** Without what is not set, so that it can be spread over defaults. */
export function whatIsSet<Shape extends object>(
  settings: { [Key in keyof Shape]?: Shape[Key] | undefined },
): Partial<Shape> {
  return Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined)) as Partial<Shape>;
}
