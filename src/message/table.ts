import { frameError, syntaxError } from './errors.ts';
import type { Field, FieldTable } from './field.ts';
import type { Reader } from './reader.ts';
import type { Writer } from './writer.ts';

/** Limits the nesting of tables and arrays, so that recursion over a field cannot overflow the stack. */
export const MAX_TABLE_DEPTH = 128;

/** `VALUE_BYTES` maps a type octet to its value's size, to SIZED if that is length-prefixed, or to UNKNOWN. */
const SIZED = -1;
const UNKNOWN = -2;
const VALUE_BYTES = new Int8Array(256).fill(UNKNOWN);
for (const [types, size] of Object.entries({ V: 0, tbB: 1, su: 2, Iif: 4, D: 5, lLdT: 8, SxAF: SIZED })) {
  for (const type of types) VALUE_BYTES[type.charCodeAt(0)] = size;
}
const ARRAY = 'A'.charCodeAt(0);
const TABLE = 'F'.charCodeAt(0);

const unknownType = (type: number): Error => syntaxError(`unknown field type 0x${type.toString(16)}`);

function enter(reader: Reader, depth: number): number {
  if (depth > MAX_TABLE_DEPTH) throw frameError(`tables and arrays are nested more than ${MAX_TABLE_DEPTH} deep`);
  return reader.enter();
}

export function readTable(reader: Reader, depth = 1): FieldTable {
  const outerEnd = enter(reader, depth);
  const table = readTableEntries(reader, depth);
  reader.leave(outerEnd);
  return table;
}

/** Reads entries up to the reader's end. If a name repeats, the first value wins, as in RabbitMQ. */
export function readTableEntries(reader: Reader, depth = 1): FieldTable {
  const table = new Map<string, Field>();
  while (reader.remaining > 0) {
    const name = reader.shortstr();
    const field = readField(reader, depth);
    if (!table.has(name)) table.set(name, field);
  }
  return table;
}

function readArray(reader: Reader, depth: number): Field[] {
  const outerEnd = enter(reader, depth);
  const array: Field[] = [];
  while (reader.remaining > 0) array.push(readField(reader, depth));
  reader.leave(outerEnd);
  return array;
}

function readField(reader: Reader, depth: number): Field {
  const octet = reader.octet();
  const type = String.fromCharCode(octet);
  switch (type) {
    case 't':
      return { type, value: reader.octet() !== 0 };
    case 'b':
      return { type, value: (reader.octet() << 24) >> 24 };
    case 'B':
      return { type, value: reader.octet() };
    case 's':
      return { type, value: (reader.short() << 16) >> 16 };
    case 'u':
      return { type, value: reader.short() };
    case 'I':
      return { type, value: reader.long() | 0 };
    case 'i':
      return { type, value: reader.long() };
    case 'l':
    case 'L': // The specification's letter for the same type.
      return { type: 'l', value: BigInt.asIntN(64, reader.timestamp()) };
    case 'f':
      return { type, value: reader.buffer.readFloatBE(reader.skip(4)) };
    case 'd':
      return { type, value: reader.buffer.readDoubleBE(reader.skip(8)) };
    case 'D':
      return { type, value: { scale: reader.octet(), digits: reader.long() } };
    case 'S':
      return { type, value: reader.longstr() };
    case 'x':
      return { type, value: reader.bytes() };
    case 'A':
      return { type, value: readArray(reader, depth + 1) };
    case 'T':
      return { type, value: reader.timestamp() };
    case 'F':
      return { type, value: readTable(reader, depth + 1) };
    case 'V':
      return { type, value: null };
    default:
      throw unknownType(octet);
  }
}

/** Skips one field without allocating. A field that passes this check can be decoded. */
export function skipField(reader: Reader, depth = 1): void {
  const type = reader.octet();
  const size = VALUE_BYTES[type] as number;
  if (size === UNKNOWN) throw unknownType(type);
  if (type !== ARRAY && type !== TABLE) {
    reader.skip(size === SIZED ? reader.long() : size);
    return;
  }
  const outerEnd = enter(reader, depth + 1);
  while (reader.remaining > 0) {
    if (type === TABLE) reader.skip(reader.octet());
    skipField(reader, depth + 1);
  }
  reader.leave(outerEnd);
}

export function writeTable(writer: Writer, table: FieldTable): void {
  const mark = writer.beginSized();
  for (const [name, field] of table) {
    writer.shortstr(name);
    writeField(writer, field);
  }
  writer.endSized(mark);
}

export function writeField(writer: Writer, field: Field): void {
  writer.octet(field.type.charCodeAt(0));
  switch (field.type) {
    case 't':
    case 'b':
    case 'B':
      writer.octet(Number(field.value));
      break;
    case 's':
    case 'u':
      writer.short(field.value);
      break;
    case 'I':
    case 'i':
      writer.long(field.value);
      break;
    case 'l':
    case 'T':
      writer.timestamp(field.value);
      break;
    case 'f':
      writer.float(field.value);
      break;
    case 'd':
      writer.double(field.value);
      break;
    case 'D':
      writer.octet(field.value.scale);
      writer.long(field.value.digits);
      break;
    case 'S':
      writer.longstr(field.value);
      break;
    case 'x':
      writer.bytes(field.value);
      break;
    case 'A': {
      const mark = writer.beginSized();
      for (const element of field.value) writeField(writer, element);
      writer.endSized(mark);
      break;
    }
    case 'F':
      writeTable(writer, field.value);
      break;
    case 'V':
      break;
  }
}
