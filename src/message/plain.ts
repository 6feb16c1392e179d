// Field tables and properties as plain JavaScript values, for JSON and for code in the broker's own process.
import { types } from 'node:util';
import { InvalidInput } from '../runtime/invalid-input.ts';
import { type Field, type FieldTable, field } from './field.ts';
import { PROPERTIES, type Properties } from './generated/properties.ts';
import { MAX_TABLE_DEPTH } from './table.ts';
import { checkShortString } from './text.ts';

export type PlainTable = Record<string, unknown>;

const MAX_TIMESTAMP = 2n ** 64n - 1n;

/** Whole numbers become 64-bit integers and others doubles, as in RabbitMQ's HTTP API. */
export function tableFrom(plain: object, depth = 1): FieldTable {
  const entries = Object.entries(plain).filter(([, value]) => value !== undefined);
  return new Map(entries.map(([name, value]) => [checkShortString(name, "a field's name"), fieldFrom(value, depth)]));
}

function fieldFrom(value: unknown, depth: number): Field {
  if (typeof value === 'string') return field.string(value);
  if (typeof value === 'boolean') return field.boolean(value);
  if (typeof value === 'bigint') return fieldFromBigint(value);
  if (typeof value === 'number') return isWhole(value) ? field.long(value) : { type: 'd', value };
  if (value === null || value === undefined) return { type: 'V', value: null };
  if (typeof value !== 'object') throw new InvalidInput(`a ${typeof value} cannot be the value of a field`);
  if (types.isUint8Array(value)) return { type: 'x', value: Buffer.from(value) };
  if (types.isDate(value)) return { type: 'T', value: timestampFrom(Math.floor(value.getTime() / 1000), 'a date') };
  checkDepth(depth);
  if (Array.isArray(value)) return field.array(value.map((element) => fieldFrom(element, depth + 1)));
  return field.table(tableFrom(value, depth + 1));
}

const isWhole = (value: number): boolean => Number.isSafeInteger(value) && !Object.is(value, -0);

function fieldFromBigint(value: bigint): Field {
  if (BigInt.asIntN(64, value) === value) return { type: 'l', value };
  // JSON writers print a large double as an integer.
  if (String(Number(value)) === String(value)) return { type: 'd', value: Number(value) };
  if (value > 0n && value <= MAX_TIMESTAMP) return { type: 'T', value };
  throw new InvalidInput(`the integer ${value} does not fit in 64 bits`);
}

function timestampFrom(value: unknown, what: string): bigint {
  const seconds = typeof value === 'number' && Number.isSafeInteger(value) ? BigInt(value) : value;
  if (typeof seconds === 'bigint' && seconds >= 0n && seconds <= MAX_TIMESTAMP) return seconds;
  throw new InvalidInput(`${what} must be a whole number of seconds since 1970, from 0 to ${MAX_TIMESTAMP}`);
}

function checkDepth(depth: number): void {
  if (depth >= MAX_TABLE_DEPTH)
    throw new InvalidInput(`tables and arrays are nested more than ${MAX_TABLE_DEPTH} deep`);
}

const exactInteger = (value: bigint): number | bigint => (Number.isSafeInteger(Number(value)) ? Number(value) : value);

/** An integer that a number would round stays a bigint, and a byte array is a Buffer. */
export function exactTableOf(table: FieldTable): PlainTable {
  return Object.fromEntries([...table].map(([name, value]) => [name, exactValueOf(value)]));
}

function exactValueOf({ type, value }: Field): unknown {
  switch (type) {
    case 'l':
    case 'T':
      return exactInteger(value);
    case 'D':
      // A decimal has at most ten digits, so the nearest double prints as the same digits. A division may miss it.
      return Number(`${value.digits}e-${value.scale}`);
    case 'A':
      return value.map(exactValueOf);
    case 'F':
      return exactTableOf(value);
    default:
      return value;
  }
}

/** Copies a plain value, applying `convert` to every field name and every scalar. */
export function mapScalars(value: unknown, convert: (scalar: unknown) => unknown, depth = 0): unknown {
  if (typeof value !== 'object' || value === null || types.isUint8Array(value) || types.isDate(value))
    return convert(value);
  checkDepth(depth);
  const inner = (member: unknown): unknown => mapScalars(member, convert, depth + 1);
  if (Array.isArray(value)) return value.map(inner);
  return Object.fromEntries(Object.entries(value).map(([name, member]) => [convert(name), inner(member)]));
}

/** Picks the properties by their camel-case names, and ignores other keys. */
export function propertiesFrom(plain: PlainTable): Properties {
  const properties: Properties = {};
  for (const { name, type } of PROPERTIES) {
    const value = plain[name];
    if (value === undefined || value === null) continue;
    const wrong = (wanted: string): Error => new InvalidInput(`the property ${name} must be ${wanted}`);
    const whole = (max: number): number => {
      if (typeof value === 'number' && Number.isInteger(value) && value >= 0 && value <= max) return value;
      throw wrong(`a whole number from 0 to ${max}`);
    };
    if (type === 'octet') properties[name] = whole(255);
    else if (type === 'timestamp') properties[name] = timestampFrom(value, `the property ${name}`);
    else if (type === 'table' && typeof value === 'object') properties[name] = tableFrom(value);
    else if (type === 'shortstr' && typeof value === 'string')
      properties[name] = checkShortString(value, `the property ${name}`);
    else throw wrong(type === 'table' ? 'an object' : 'a string');
  }
  return properties;
}

export function exactPropertiesOf({ headers, timestamp, ...rest }: Properties) {
  return {
    ...rest,
    ...(timestamp !== undefined && { timestamp: exactInteger(timestamp) }),
    ...(headers && { headers: exactTableOf(headers) }),
  };
}
