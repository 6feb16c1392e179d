// Reads the values of a frame's headers.
import { type Field, type FieldTable, field } from '../../message/field.ts';
import { fitsShortString, MAX_SHORTSTR_BYTES } from '../../message/text.ts';
import { badValue } from './errors.ts';
import type { Headers } from './frame-parser.ts';

const TEXT_ARGUMENTS = ['x-dead-letter-exchange', 'x-dead-letter-routing-key', 'x-max-age', 'x-queue-type'];
const NUMBER_ARGUMENTS = [
  'x-expires',
  'x-max-length',
  'x-max-length-bytes',
  'x-max-priority',
  'x-message-ttl',
  'x-stream-filter-size-bytes',
  'x-stream-max-segment-size-bytes',
];

export function flagOf(value: string | undefined): boolean | undefined {
  if (value === 'true' || value === 'True') return true;
  return value === 'false' || value === 'False' ? false : undefined;
}

export function numberOf(
  name: string,
  value: string,
  min = -Number.MAX_SAFE_INTEGER,
  max = Number.MAX_SAFE_INTEGER,
): number {
  const number = /^ *[+-]?\d+ *$/.test(value) ? Number(value) : Number.NaN;
  if (number >= min && number <= max) return number;
  throw badValue(
    name,
    max === Number.MAX_SAFE_INTEGER && min < 0 ? 'a whole number' : `a whole number from ${min} to ${max}`,
  );
}

export function shortTextOf(name: string, value: string, verb = 'made of'): string {
  // No character takes more than three bytes.
  if (3 * value.length <= MAX_SHORTSTR_BYTES || fitsShortString(value)) return value;
  throw badValue(name, `${verb} at most ${MAX_SHORTSTR_BYTES} bytes`);
}

export const asksForDurable = (headers: Headers): boolean =>
  flagOf(headers.get('durable')) === true || flagOf(headers.get('persistent')) === true;

export function queueArgumentsOf(headers: Headers): FieldTable {
  const table = new Map<string, Field>();
  for (const [name, value] of headers) {
    if (TEXT_ARGUMENTS.includes(name)) table.set(name, field.string(value.trim()));
    if (NUMBER_ARGUMENTS.includes(name)) table.set(name, field.long(numberOf(name, value)));
  }
  return table;
}

export function consumerArgumentsOf(headers: Headers): FieldTable {
  const table = new Map<string, Field>();
  for (const [name, value] of headers) {
    const argument = consumerArgumentOf(name, value);
    if (argument) table.set(name, argument);
  }
  return table;
}

function consumerArgumentOf(name: string, value: string): Field | undefined {
  switch (name) {
    case 'x-priority':
      return field.long(numberOf(name, value));
    case 'x-stream-filter':
      return field.array(value.split(',').map(field.string));
    case 'x-stream-match-unfiltered':
      return flagOf(value) === undefined ? undefined : field.boolean(flagOf(value) === true);
    case 'x-stream-offset':
      if (value.startsWith('offset=')) return field.long(numberOf(name, value.slice('offset='.length)));
      if (value.startsWith('timestamp=')) return field.timestamp(numberOf(name, value.slice('timestamp='.length), 0));
      return ['first', 'last', 'next'].includes(value) ? field.string(value) : undefined;
    default:
      return undefined;
  }
}
