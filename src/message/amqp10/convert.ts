// Converts single values between AMQP 1.0 and AMQP 0-9-1, as RabbitMQ does.
import { type Field, type FieldTable, field } from '../field.ts';
import { encodeText, fitsShortString, isWellFormed, textOfBytes } from '../text.ts';
import { amqp, type Pair, textOf, type Value } from './value.ts';

/** The `type` of a message whose body is no data section. AMQP 0-9-1 sees that body, and the footer, still encoded. */
export const ENCODED_BODY_TYPE = 'amqp-1.0';

/** A longer 0-9-1 string is not examined, and becomes binary. */
const MAX_TEXT_BYTES = 4096;
const QUEUES = '/queues/';

const FIELD_TYPES = { ubyte: 'B', ushort: 'u', uint: 'i', byte: 'b', short: 's', int: 'I' } as const;
const VALUE_TYPES = { B: 'ubyte', u: 'ushort', i: 'uint', b: 'byte', s: 'short', I: 'int' } as const;

/** Returns undefined for a value that AMQP 0-9-1 cannot hold. */
export function fieldOf(value: Value): Field | undefined {
  if (value === null) return { type: 'V', value: null };
  switch (value.type) {
    case 'boolean':
      return field.boolean(value.value);
    case 'string':
    case 'symbol':
      return field.string(value.value);
    case 'binary':
      return field.string(textOfBytes(value.value));
    case 'uuid':
      return field.string(urnOf(value.value));
    case 'ulong':
    case 'long':
      return { type: 'l', value: BigInt.asIntN(64, value.value) };
    case 'timestamp':
      return { type: 'T', value: BigInt.asUintN(64, value.value / 1000n) };
    case 'float':
    case 'double':
      return Number.isFinite(value.value)
        ? { type: value.type === 'float' ? 'f' : 'd', value: value.value }
        : undefined;
    case 'list':
    case 'array':
      return field.array(value.value.flatMap((element) => fieldOf(element) ?? []));
    case 'map':
      return field.table(tableOfPairs(value.value));
    case 'opaque':
    case 'described':
      return undefined;
    default:
      return { type: FIELD_TYPES[value.type], value: value.value };
  }
}

/** Leaves out the pairs that a table cannot hold. If a key repeats, the first value wins. */
export function tableOfPairs(pairs: readonly Pair[]): Map<string, Field> {
  const table = new Map<string, Field>();
  for (const [key, value] of pairs) {
    const [name, converted] = [shortTextOf(key), fieldOf(value)];
    if (name !== undefined && converted && !table.has(name)) table.set(name, converted);
  }
  return table;
}

export function valueOfField(given: Field): Value {
  switch (given.type) {
    case 'V':
      return null;
    case 't':
      return amqp.boolean(given.value);
    case 'S':
      return isText(given.value) ? amqp.string(given.value) : amqp.binary(encodeText(given.value));
    case 'x':
      return amqp.binary(given.value);
    case 'l':
      return { type: 'long', value: given.value };
    case 'T':
      return { type: 'timestamp', value: BigInt.asIntN(64, given.value * 1000n) };
    case 'f':
    case 'd':
      return { type: given.type === 'f' ? 'float' : 'double', value: given.value };
    case 'D':
      return { type: 'double', value: given.value.digits / 10 ** given.value.scale };
    case 'A':
      return amqp.list(given.value.map(valueOfField));
    case 'F':
      return mapOfTable('symbol', given.value);
    default:
      return { type: VALUE_TYPES[given.type], value: given.value };
  }
}

export function mapOfTable(keyType: 'string' | 'symbol', table: FieldTable): Value {
  return amqp.map([...table].map(([name, value]) => [amqp[keyType](name), valueOfField(value)]));
}

/** The text of a string or a symbol, if AMQP 0-9-1 has room for it in a name or a property. */
export function shortTextOf(value: Value | undefined): string | undefined {
  const text = textOf(value);
  return text !== undefined && fitsShortString(text) ? text : undefined;
}

export function urnOf(uuid: Buffer): string {
  return uuid.toString('hex').replace(/^(.{8})(.{4})(.{4})(.{4})/, 'urn:uuid:$1-$2-$3-$4-');
}

/** A message id or a correlation id. */
export function idOfText(text: string | undefined): Value {
  const isUuid = text?.length === 45 && /^urn:uuid:[\da-fA-F]{8}(-[\da-fA-F]{4}){3}-[\da-fA-F]{12}$/.test(text);
  return isUuid ? { type: 'uuid', value: Buffer.from(text.slice(9).replaceAll('-', ''), 'hex') } : amqp.string(text);
}

/** Percent-encodes all but the unreserved characters of a URI. */
export function quoted(text: string): string {
  if (/^[\w.~-]*$/.test(text)) return text;
  const percent = (byte: string): string => `%${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`;
  return encodeText(text)
    .toString('latin1')
    .replace(/[^\w.~-]/g, percent);
}

/** Returns undefined for text that is not a segment of a URI's path. */
export function unquoted(text: string): string | undefined {
  if (/[^\w.~!$&'()*+,;=:@%-]|%(?![\da-f]{2})/i.test(text)) return undefined;
  if (!text.includes('%')) return text;
  const bytes = text.replace(/%(..)/g, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
  return textOfBytes(Buffer.from(bytes, 'latin1'));
}

export const addressOfQueue = (name: string): string => QUEUES + quoted(name);

/** What AMQP 0-9-1 sees of a reply address: a queue's name, or any other address as it is. */
export function replyToOf(address: string): string | undefined {
  return address.startsWith(QUEUES) ? unquoted(address.slice(QUEUES.length)) : address;
}

export function isText(text: string): boolean {
  return isWellFormed(text) && !text.includes('\0') && Buffer.byteLength(text) <= MAX_TEXT_BYTES;
}
