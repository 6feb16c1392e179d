import { encodeText } from '../text.ts';
import { Writer } from '../writer.ts';
import { Code, type Value } from './value.ts';

const MAX_SHORT_BYTES = 255;
/** A string of this many characters has at most 255 bytes. */
const MAX_SHORT_CHARACTERS = 85;
/** The short form of a variable-width type has this much lower a code. */
const SHORT_FORM = 0x10;

export function writeValue(writer: Writer, value: Value): void {
  if (value === null) {
    writer.octet(Code.null);
  } else if (value.type === 'uint') {
    writeUint(writer, value.value);
  } else if (value.type === 'boolean') {
    writer.octet(value.value ? Code.true : Code.false);
  } else if (value.type === 'ulong' && value.value < 256n) {
    writer.short((Code.ulong8 << 8) | Number(value.value));
  } else if ((value.type === 'string' || value.type === 'symbol') && value.value.length <= MAX_SHORT_CHARACTERS) {
    writer.octet(Code[value.type] - SHORT_FORM);
    writer.shortstr(value.value);
  } else if (value.type === 'binary' && value.value.length <= MAX_SHORT_BYTES) {
    writer.short((Code.binary8 << 8) | value.value.length);
    writer.raw(value.value);
  } else if (value.type === 'list' && value.value.length === 0) {
    writer.octet(Code.list0);
  } else if (value.type === 'array') {
    writer.raw(value.encoded);
  } else if (value.type === 'opaque') {
    writer.raw(value.value);
  } else {
    writer.octet(Code[value.type]);
    writeWide(writer, value);
  }
}

export function writeUint(writer: Writer, value: number): void {
  if (value < 256) {
    writer.short((Code.uint8 << 8) | value);
    return;
  }
  writer.octet(Code.uint);
  writer.long(value);
}

export function encodeValue(value: Value): Buffer {
  const writer = new Writer();
  writeValue(writer, value);
  return writer.take();
}

export function arrayOf(type: 'string' | 'symbol' | 'map', elements: readonly Value[]): Value {
  const writer = new Writer();
  writer.octet(Code.array);
  const mark = writer.beginSized();
  writer.long(elements.length);
  writer.octet(Code[type]);
  for (const element of elements) writeWide(writer, element);
  writer.endSized(mark);
  return { type: 'array', value: elements, encoded: writer.take() };
}

/** Writes what follows the code, in a type's widest encoding. */
function writeWide(writer: Writer, value: Value): void {
  switch (value?.type) {
    case 'ubyte':
    case 'byte':
      writer.octet(value.value);
      break;
    case 'ushort':
    case 'short':
      writer.short(value.value);
      break;
    case 'int':
      writer.long(value.value);
      break;
    case 'ulong':
    case 'long':
    case 'timestamp':
      writer.timestamp(value.value);
      break;
    case 'float':
    case 'double':
      writer[value.type](value.value);
      break;
    case 'uuid':
      writer.raw(value.value);
      break;
    case 'binary':
      writer.bytes(value.value);
      break;
    case 'string':
    case 'symbol':
      writer.bytes(encodeText(value.value));
      break;
    case 'list':
      writeElements(writer, value.value);
      break;
    case 'map':
      writeElements(writer, value.value.flat());
      break;
    case 'described':
      writeValue(writer, value.descriptor);
      writeValue(writer, value.value);
      break;
  }
}

function writeElements(writer: Writer, elements: readonly Value[]): void {
  const mark = writer.beginSized();
  writer.long(elements.length);
  for (const element of elements) writeValue(writer, element);
  writer.endSized(mark);
}
