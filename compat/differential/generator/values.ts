// Keys and field values, from pools small enough that bindings and messages often match.
import { type Field, type FieldTable, field, tableOf } from '../../../src/message/field.ts';
import type { Random } from './random.ts';

export const AN_HOUR_MS = 3_600_000;

const KEYS = ['a', 'a', 'b', 'a.b', 'a.b', 'b.a', 'a.b.c', 'a.', '', 'A', '*'] as const;
const PATTERNS = [
  '#',
  '#',
  '*',
  'a.*',
  'a.#',
  '#.b',
  '*.*',
  '*.b.#',
  '#.#',
  '#.*',
  'a.*.c.#',
  '#.a.#',
  'a*',
  '',
] as const;
const MATCHED_NAMES = ['colour', 'size', 'x-kind'] as const;

const MATCHED_VALUES: [Field, ...Field[]] = [
  field.string('red'),
  field.string('red'),
  field.string('1'),
  { type: 'x', value: Buffer.from('red') },
  { type: 'b', value: 1 },
  field.long(1),
  { type: 'f', value: 1 },
  { type: 'd', value: 1 },
  field.boolean(true),
  { type: 'V', value: null },
];

const CARRIED_VALUES: [Field, ...Field[]] = [
  ...MATCHED_VALUES,
  { type: 'B', value: 200 },
  { type: 's', value: -300 },
  { type: 'u', value: 60_000 },
  { type: 'I', value: -70_000 },
  { type: 'i', value: 4_000_000_000 },
  { type: 'l', value: -(2n ** 62n) - 1n },
  { type: 'D', value: { scale: 2, digits: 1234 } },
  field.string('héllo ✓'),
  field.timestamp(1_700_000_000),
  field.array([field.string('one'), { type: 's', value: 2 }, field.array([])]),
  field.table(tableOf({ z: field.long(1), a: field.table(tableOf({})) })),
];

export const routingKey = (random: Random): string => random.pick(KEYS);

export const filterValue = (random: Random): Field => field.string(random.pick(['red', 'blue', 'green']));

export const topicPattern = (random: Random): string => random.pick(random.percent(75) ? PATTERNS : KEYS);

/** Returns the value as an integer of any width that can hold it. */
export function integer(random: Random, value: number): Field {
  if (random.percent(30)) return field.long(value);
  if (Math.abs(value) > 127) return { type: 'I', value };
  return {
    type: random.pick(value < 0 ? (['b', 's', 'I'] as const) : (['b', 'B', 's', 'u', 'I', 'i'] as const)),
    value,
  };
}

/** Returns headers that a headers exchange's bindings may match. */
export function matchedHeaders(random: Random): Map<string, Field> {
  return new Map(MATCHED_NAMES.filter(() => random.percent(45)).map((name) => [name, random.pick(MATCHED_VALUES)]));
}

export function headersBinding(random: Random): FieldTable {
  const binding = matchedHeaders(random);
  const mode = random.pick([undefined, 'all', 'any', 'any', 'all-with-x', 'any-with-x']);
  return mode ? binding.set('x-match', field.string(mode)) : binding;
}

export function carriedValue(random: Random, mayReachStream: boolean): Field {
  const value = random.pick(CARRIED_VALUES);
  return mayReachStream && value.type === 'D' ? field.long(1234) : value;
}
