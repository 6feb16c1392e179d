// A table of arguments or headers while it is edited. It travels as one string, so that a form or a URL can hold it.
import { errorOf } from '../api/errors.ts';
import type { Table } from '../api/types.ts';
import { jsonOfTyped, typedOf, VALUE_TYPES, type ValueType } from './values.ts';

export type Pair = readonly [name: string, type: ValueType, text: string];

/** The broker's own arguments, policy keys and headers that are not text. A test compares them with the broker's rules. */
const KNOWN_TYPES: [RegExp, ValueType][] = [
  [
    /^(x-)?(message-ttl|expires|max-length(-bytes)?|max-priority|delivery-limit|consumer-timeout|max-in-memory-(length|bytes)|delayed-retry-(min|max)|target-group-size|stream-max-segment-size-bytes)$|^x-(delay|partitions)$/,
    'number',
  ],
  [/^(x-)?(queue-version|quorum-initial-group-size|initial-cluster-size)$/, 'number'],
  [/^x-single-active-consumer$/, 'boolean'],
  [/^((src-)?prefetch-count|reconnect-delay|max-hops)$/, 'number'],
  [/^(dest-add-(forward-headers|timestamp-header)|(src|dest)-predeclared|trust-user-id)$/, 'boolean'],
  [/^B?CC$/, 'JSON'],
];

export const usualTypeOf = (name: string): ValueType => KNOWN_TYPES.find(([names]) => names.test(name))?.[1] ?? 'text';

export const textOfPairs = (pairs: Pair[]): string => (pairs.length > 0 ? JSON.stringify(pairs) : '');

/** The text may come from a link that was cut short, which gives no pairs. */
export function pairsIn(text: string): Pair[] {
  try {
    return (JSON.parse(text) as unknown[]).filter(isPair);
  } catch {
    return [];
  }
}

const isPair = (pair: unknown): pair is Pair =>
  Array.isArray(pair) && typeof pair[0] === 'string' && VALUE_TYPES.includes(pair[1]) && typeof pair[2] === 'string';

/** Returns the table as the API takes it. Throws, with advice, for a pair that is wrong. */
export function parsePairs(text: string, jsonOf = jsonOfTyped): Table {
  const table = new Map<string, unknown>();
  for (const [name, type, value] of pairsIn(text)) {
    if (name === '' && value === '') continue;
    if (name === '') throw new Error(`Give the value “${value}” a name, or remove it.`);
    if (table.has(name)) throw new Error(`“${name}” is given twice. Remove one.`);
    try {
      table.set(name, jsonOf({ type, text: value }));
    } catch (thrown) {
      throw new Error(`${name}: ${errorOf(thrown).message}`);
    }
  }
  return Object.fromEntries(table);
}

/** Undoes `parsePairs`. */
export function formatPairs(table: Table): string {
  return textOfPairs(
    Object.entries(table).map(([name, json]) => {
      const { type, text } = typedOf(json);
      return [name, type, text];
    }),
  );
}
