// Field tables as JSON that keeps each value's AMQP type, for exports.
import { type Field, type FieldTable, field } from '../../message/field.ts';
import { textFromJson, textToJson } from '../../message/json-values.ts';
import { MAX_TABLE_DEPTH } from '../../message/table.ts';
import { checkShortString } from '../../message/text.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { isObject } from '../definitions/shapes.ts';

const INTEGER_TYPES = {
  b: { tag: 'int8', min: -(2n ** 7n), end: 2n ** 7n },
  B: { tag: 'uint8', min: 0n, end: 2n ** 8n },
  s: { tag: 'int16', min: -(2n ** 15n), end: 2n ** 15n },
  u: { tag: 'uint16', min: 0n, end: 2n ** 16n },
  I: { tag: 'int32', min: -(2n ** 31n), end: 2n ** 31n },
  i: { tag: 'uint32', min: 0n, end: 2n ** 32n },
  l: { tag: 'int64', min: -(2n ** 63n), end: 2n ** 63n },
  T: { tag: 'timestamp', min: 0n, end: 2n ** 64n },
} as const;

type IntegerType = keyof typeof INTEGER_TYPES;

const TYPES_BY_TAG = new Map<string, IntegerType>(
  Object.entries(INTEGER_TYPES).map(([type, { tag }]) => [tag, type as IntegerType]),
);
const TAGS = [...TYPES_BY_TAG.keys(), 'float', 'double', 'decimal', 'bytes', 'table'];
/** The floating-point values that JSON has no number for. */
const SPECIAL_FLOATS = ['NaN', 'Infinity', '-Infinity', '-0'];

/** An integer that a double would round is written as text, so that it survives tools such as jq. */
export function integerToJson(value: bigint): number | string {
  return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
}

export function tableToTypedJson(table: FieldTable): object {
  return Object.fromEntries([...table].map(([name, value]) => [textToJson(name), fieldToJson(value)]));
}

function fieldToJson(given: Field): unknown {
  switch (given.type) {
    case 't':
    case 'V':
      return given.value;
    case 'S':
      return textToJson(given.value);
    case 'A':
      return given.value.map(fieldToJson);
    case 'F':
      return { table: tableToTypedJson(given.value) };
    case 'x':
      return { bytes: given.value.toString('base64') };
    case 'D':
      return { decimal: given.value };
    case 'f':
      return { float: floatToJson(given.value) };
    case 'd':
      return { double: floatToJson(given.value) };
    default:
      return { [INTEGER_TYPES[given.type].tag]: integerToJson(BigInt(given.value)) };
  }
}

function floatToJson(value: number): number | string {
  if (Object.is(value, -0)) return '-0';
  // A large whole number would be parsed as an exact integer.
  return Math.abs(value) <= Number.MAX_SAFE_INTEGER ? value : String(value);
}

/** `place` names the value in errors. */
export function tableFromTypedJson(json: unknown, place: string, depth = 1): FieldTable {
  if (!isObject(json)) throw new InvalidInput(`${place} must be an object`);
  checkDepth(depth);
  return new Map(
    Object.entries(json).map(([name, value]) => [
      checkShortString(textFromJson(name), `a name in ${place}`),
      fieldFromJson(value, `${place}.${name}`, depth),
    ]),
  );
}

/** A bare number, as a person would type it, is a 64-bit integer if it is whole and otherwise a double. */
function fieldFromJson(json: unknown, place: string, depth: number): Field {
  if (typeof json === 'string') return field.string(textFromJson(json));
  if (typeof json === 'boolean') return field.boolean(json);
  if (json === null) return { type: 'V', value: null };
  if (typeof json === 'number' && !Number.isSafeInteger(json)) return { type: 'd', value: json };
  if (typeof json !== 'object') return taggedFromJson('int64', json, place, depth);
  if (Array.isArray(json)) {
    checkDepth(depth + 1);
    return field.array(json.map((item, index) => fieldFromJson(item, `${place}[${index}]`, depth + 1)));
  }
  const [[tag, value] = [''], ...others] = Object.entries(json);
  if (others.length === 0 && TAGS.includes(tag)) return taggedFromJson(tag, value, place, depth);
  throw new InvalidInput(`${place} must name one type, as {"table": {…}} does. The types are ${TAGS.join(', ')}`);
}

function taggedFromJson(tag: string, json: unknown, place: string, depth: number): Field {
  const type = TYPES_BY_TAG.get(tag);
  if (type === 'l' || type === 'T') return { type, value: integerFromJson(json, type, place) };
  if (type) return { type, value: Number(integerFromJson(json, type, place)) };
  if (tag === 'table') return field.table(tableFromTypedJson(json, place, depth + 1));
  if (tag === 'bytes') return { type: 'x', value: bytesFromJson(json, place) };
  if (tag !== 'decimal') return { type: tag === 'float' ? 'f' : 'd', value: floatFromJson(json, place) };
  const part = (name: string, width: IntegerType): number =>
    Number(integerFromJson(Object(json)[name], width, `${place}.${name}`));
  return { type: 'D', value: { scale: part('scale', 'B'), digits: part('digits', 'i') } };
}

export function integerFromJson(json: unknown, type: IntegerType, place: string): bigint {
  const { min, end } = INTEGER_TYPES[type];
  const isExact = typeof json === 'string' || typeof json === 'bigint' || Number.isSafeInteger(json);
  const value = isExact && /^-?\d{1,20}$/.test(String(json)) ? BigInt(String(json)) : undefined;
  if (value !== undefined && value >= min && value < end) return value;
  throw new InvalidInput(`${place} must be a whole number from ${min} to ${end - 1n}`);
}

function floatFromJson(json: unknown, place: string): number {
  const isText = typeof json === 'string' && (SPECIAL_FLOATS.includes(json) || /^-?\d[\d.]*(e[+-]?\d+)?$/.test(json));
  const value = isText || typeof json === 'number' || typeof json === 'bigint' ? Number(json) : undefined;
  if (value === undefined || (Number.isNaN(value) && json !== 'NaN'))
    throw new InvalidInput(`${place} must be a number`);
  return value;
}

/** Node's decoder skips what is not Base64, which would change the bytes in silence. */
export function bytesFromJson(json: unknown, place: string): Buffer {
  const bytes = typeof json === 'string' ? Buffer.from(json, 'base64') : undefined;
  if (bytes && bytes.toString('base64') === json) return bytes;
  throw new InvalidInput(`${place} must be Base64`);
}

function checkDepth(depth: number): void {
  if (depth > MAX_TABLE_DEPTH) throw new InvalidInput(`the headers are nested more than ${MAX_TABLE_DEPTH} deep`);
}
