// Field tables and properties as plain JavaScript values, for JSON and for code in the broker's own process.
import { types } from 'node:util';
import { InvalidInput } from '../runtime/invalid-input.ts';
import { type Field, type FieldTable, field } from './field.ts';
import { PROPERTIES, type Properties } from './generated/protocol.ts';
import { MAX_TABLE_DEPTH } from './table.ts';
import { checkShortString } from './text.ts';

export type PlainTable = Record<string, unknown>;

/** Whole numbers become 64-bit integers and others doubles, as in RabbitMQ's HTTP API. */
export function tableFrom(plain: object, depth = 1): FieldTable {
  const entries = Object.entries(plain).filter(([, value]) => value !== undefined);
  return new Map(entries.map(([name, value]) => [checkShortString(name, "a field's name"), fieldFrom(value, depth)]));
}

function fieldFrom(value: unknown, depth: number): Field {
  if (typeof value === 'string') return field.string(value);
  if (typeof value === 'boolean') return field.boolean(value);
  if (typeof value === 'bigint') return { type: 'l', value };
  if (typeof value === 'number') return Number.isSafeInteger(value) ? field.long(value) : { type: 'd', value };
  if (value === null || value === undefined) return { type: 'V', value: null };
  if (typeof value !== 'object') throw new InvalidInput(`a ${typeof value} cannot be the value of a field`);
  if (types.isUint8Array(value)) return { type: 'x', value: Buffer.from(value) };
  if (types.isDate(value)) return field.timestamp(Math.floor(value.getTime() / 1000));
  if (depth >= MAX_TABLE_DEPTH)
    throw new InvalidInput(`tables and arrays are nested more than ${MAX_TABLE_DEPTH} deep`);
  if (Array.isArray(value)) return field.array(value.map((element) => fieldFrom(element, depth + 1)));
  return field.table(tableFrom(value, depth + 1));
}

/** Byte arrays become text, unless `showBytes` says otherwise. */
export function plainTableOf(table: FieldTable, showBytes: (bytes: Buffer) => unknown = String): PlainTable {
  const plainOf = ({ type, value }: Field): unknown => {
    switch (type) {
      case 'l':
      case 'T':
        return Number(value);
      case 'D':
        return value.digits / 10 ** value.scale;
      case 'x':
        return showBytes(value);
      case 'A':
        return value.map(plainOf);
      case 'F':
        return plainTableOf(value, showBytes);
      default:
        return value;
    }
  };
  return Object.fromEntries([...table].map(([name, value]) => [name, plainOf(value)]));
}

/** Takes the properties, under their names in camel case, and ignores the rest. */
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
    else if (type === 'timestamp') properties[name] = BigInt(whole(Number.MAX_SAFE_INTEGER));
    else if (type === 'table' && typeof value === 'object') properties[name] = tableFrom(value);
    else if (type === 'shortstr' && typeof value === 'string')
      properties[name] = checkShortString(value, `the property ${name}`);
    else throw wrong(type === 'table' ? 'an object' : 'a string');
  }
  return properties;
}

export function plainPropertiesOf({ headers, timestamp, ...rest }: Properties, showBytes?: (bytes: Buffer) => unknown) {
  return {
    ...rest,
    ...(timestamp !== undefined && { timestamp: Number(timestamp) }),
    ...(headers && { headers: plainTableOf(headers, showBytes) }),
  };
}
