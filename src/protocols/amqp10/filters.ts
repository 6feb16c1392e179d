// The filters of a link's source: where in a stream to start, and which of its messages to get.

import type { Selector } from '../../core/queue/consumers.ts';
import { type Fields, nameOf } from '../../message/amqp10/composite.ts';
import { fieldOf } from '../../message/amqp10/convert.ts';
import { bareSectionsOf } from '../../message/amqp10/outgoing.ts';
import { PROPERTY_FIELDS } from '../../message/amqp10/sections.ts';
import { amqp, lookUp, type Pair, textOf, type Value } from '../../message/amqp10/value.ts';
import { type Field, type FieldTable, field, integerOf } from '../../message/field.ts';
import { textOfBytes } from '../../message/text.ts';
import { linkError } from './errors.ts';

const MAX_FILTERED_FIELDS = 16;
/** About what one of a stream filter's values takes in memory, beside its text. */
const FILTER_VALUE_BYTES = 100;

export interface Filters {
  /** The filters that apply, for the broker's attach. As the specification asks, any other is left out of it. */
  readonly effective: Value;
  /** What AMQP 0-9-1 says with a consumer's arguments. */
  readonly arguments: FieldTable;
  readonly selector: Selector | undefined;
  /** What a link keeps of them, beyond their size in the attach. */
  readonly keptBytes: number;
}

type Bare = ReturnType<typeof bareSectionsOf>;
type Test = (message: Bare) => boolean;

export function filtersOf(source: Fields | undefined): Filters {
  const effective: Pair[] = [];
  const given = new Map<string, Field>();
  const tests = new Map<string, Test>();
  for (const [key, filter] of source?.pairs(7) ?? []) {
    // Early clients left the descriptor out.
    const { descriptor, value } = filter?.type === 'described' ? filter : { descriptor: key, value: filter };
    const name = nameOf(descriptor);
    if (name === 'sql-filter') throw linkError('not-implemented', 'SQL filter expressions are not supported');
    const argument = argumentOf(textOf(descriptor), value);
    const test = name && !tests.has(name) ? testOf(name, value) : undefined;
    if (argument) given.set(...argument);
    if (name && test) tests.set(name, test);
    if (argument || test) effective.push([key, { type: 'described', descriptor, value }]);
  }
  const all = [...tests.values()];
  const wanted = given.get('x-stream-filter');
  return {
    keptBytes: wanted?.type === 'A' ? FILTER_VALUE_BYTES * wanted.value.length : 0,
    effective: source?.at(7) ? amqp.map(effective) : null,
    arguments: given,
    selector: all.length > 0 ? { takes: (message) => passes(bareSectionsOf(message), all) } : undefined,
  };
}

function argumentOf(descriptor: string | undefined, value: Value): [string, Field] | undefined {
  const given = fieldOf(value);
  if (!given) return undefined;
  if (descriptor === 'rabbitmq:stream-offset-spec') {
    const offset = integerOf(given);
    if (offset === undefined) return given.type === 'T' || given.type === 'S' ? ['x-stream-offset', given] : undefined;
    return offset >= 0 ? ['x-stream-offset', field.long(offset)] : undefined;
  }
  if (descriptor === 'rabbitmq:stream-filter' && (given.type === 'S' || given.type === 'A'))
    return ['x-stream-filter', given];
  const isFlag = descriptor === 'rabbitmq:stream-match-unfiltered' && given.type === 't';
  return isFlag ? ['x-stream-match-unfiltered', given] : undefined;
}

/** Returns undefined for what is no valid filter on properties or application properties. */
function testOf(name: string, filter: Value): Test | undefined {
  const isOfProperties = name === 'properties-filter';
  if (!isOfProperties && name !== 'application-properties-filter') return undefined;
  if (filter?.type !== 'map' || filter.value.length === 0 || filter.value.length > MAX_FILTERED_FIELDS)
    return undefined;
  const tests: Test[] = [];
  for (const [key, wanted] of filter.value) {
    const [text, matches] = [textOf(key), matcherOf(wanted)];
    const index = (PROPERTY_FIELDS as readonly unknown[]).indexOf(text);
    if (text === undefined || !matches || (isOfProperties && index < 0)) return undefined;
    tests.push(({ properties, pairs }) => matches(isOfProperties ? properties[index] : lookUp(pairs, text)));
  }
  return (message) => passes(message, tests);
}

const passes = (message: Bare, tests: readonly Test[]): boolean => tests.every((test) => test(message));

/** A string may start with `&p:` for a prefix, `&s:` for a suffix, or `&&` for a plain `&`. */
function matcherOf(wanted: Value): ((value: Value | undefined) => boolean) | undefined {
  if (wanted === null) return (value) => value !== undefined;
  if (wanted.type !== 'string' || !wanted.value.startsWith('&')) {
    const plain = plainOf(wanted);
    return plain === undefined ? undefined : (value) => plainOf(value) === plain;
  }
  const [, modifier, rest = ''] = /^&(p:|s:|&)(.*)$/s.exec(wanted.value) ?? [];
  if (modifier === '&') return (value) => textOf(value) === `&${rest}`;
  if (!modifier) return undefined;
  return (value) => textOf(value)?.[modifier === 'p:' ? 'startsWith' : 'endsWith'](rest) === true;
}

/** Numbers of all types are compared by value, and text and bytes by their bytes. */
function plainOf(given: Value | undefined): string | number | bigint | boolean | undefined {
  const value = given?.value;
  if (Buffer.isBuffer(value)) return textOfBytes(value);
  if (typeof value === 'number' && Number.isInteger(value)) return BigInt(value);
  return typeof value === 'object' ? undefined : value;
}
