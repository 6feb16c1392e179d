import { ownCopy } from '../bytes.ts';
import { syntaxError } from '../errors.ts';
import { Reader } from '../reader.ts';
import { decodeName, decodeText } from '../text.ts';
import { amqp, Code, type Pair, type Value } from './value.ts';

/** Limits the nesting of values, so that recursion cannot overflow the stack. */
const MAX_DEPTH = 64;
/** The most that is decoded of one frame or message. Bodies are not decoded. */
export const MAX_DECODED_BYTES = 128 * 1024;
/** An array's elements may take no bytes, so there may be this many more values than bytes. */
const FREE_VALUES = 256;
/** Longer strings rarely recur, so they are not cached. */
const MAX_NAME_BYTES = 32;

/** The size of a fixed-width value, by the upper half of its code. */
const WIDTHS = [-1, -1, -1, -1, 0, 1, 2, 4, 8, 16];

const unknownType = (code: number): Error => syntaxError(`unknown type 0x${code.toString(16)}`);

/** What decoding may cost, in the scheduler's units. Each byte can be a value of its own. */
export const decodingUnits = (bytes: number): number => bytes >> 4;

/** Reads AMQP 1.0 values. What it builds grows no faster than what it reads, and shares no memory with that. */
export class Decoder extends Reader {
  private valuesLeft = 0;

  /** Reads one value. Its declared size is checked before anything is built. */
  value(): Value {
    const { offset, end } = this;
    this.skipValue();
    const bytes = this.offset - offset;
    if (bytes > MAX_DECODED_BYTES) throw syntaxError(`a value has ${bytes} bytes, and may have ${MAX_DECODED_BYTES}`);
    this.valuesLeft = bytes + FREE_VALUES;
    this.reset(this.buffer, offset, this.offset);
    const value = this.read(1);
    this.end = end;
    return value;
  }

  /** Moves past one value by its size, without looking inside. */
  skipValue(depth = 1): void {
    const code = this.octet();
    if (code === Code.described) {
      checkDepth(depth);
      this.skipValue(depth + 1);
      this.skipValue(depth + 1);
      return;
    }
    const width = WIDTHS[code >> 4] ?? this.size(code);
    if (width < 0) throw unknownType(code);
    this.skip(width);
  }

  /** Reads the size or count of a value with this code. */
  size(code: number): number {
    return code & 0x10 ? this.long() : this.octet();
  }

  private read(depth: number): Value {
    const code = this.octet();
    if (code !== Code.described) return this.readAs(code, depth);
    checkDepth(depth);
    return { type: 'described', descriptor: this.read(depth + 1), value: this.read(depth + 1) };
  }

  private readAs(code: number, depth: number): Value {
    const { buffer } = this;
    switch (code) {
      case Code.null:
        return null;
      case Code.true:
      case Code.false:
        return amqp.boolean(code === Code.true);
      case Code.boolean:
        return amqp.boolean(this.octet() !== 0);
      case Code.uint0:
        return { type: 'uint', value: 0 };
      case Code.uint8:
        return { type: 'uint', value: this.octet() };
      case Code.uint:
        return { type: 'uint', value: this.long() };
      case Code.ulong0:
        return { type: 'ulong', value: 0n };
      case Code.ulong8:
        return { type: 'ulong', value: BigInt(this.octet()) };
      case Code.ulong:
        return { type: 'ulong', value: this.timestamp() };
      case Code.ubyte:
        return { type: 'ubyte', value: this.octet() };
      case Code.ushort:
        return { type: 'ushort', value: this.short() };
      case Code.byte:
      case Code.int8:
        return { type: code === Code.byte ? 'byte' : 'int', value: buffer.readInt8(this.skip(1)) };
      case Code.short:
        return { type: 'short', value: buffer.readInt16BE(this.skip(2)) };
      case Code.int:
        return { type: 'int', value: this.long() | 0 };
      case Code.long8:
        return { type: 'long', value: BigInt(buffer.readInt8(this.skip(1))) };
      case Code.long:
      case Code.timestamp:
        return { type: code === Code.long ? 'long' : 'timestamp', value: buffer.readBigInt64BE(this.skip(8)) };
      case Code.float:
        return { type: 'float', value: buffer.readFloatBE(this.skip(4)) };
      case Code.double:
        return { type: 'double', value: buffer.readDoubleBE(this.skip(8)) };
      case Code.uuid:
        return { type: 'uuid', value: ownCopy(buffer, this.skip(16), this.offset) };
      case Code.char:
      case Code.decimal32:
      case Code.decimal64:
      case Code.decimal128:
        return { type: 'opaque', value: this.encodingOf(code, this.skip(WIDTHS[code >> 4] as number)) };
      case Code.binary8:
      case Code.binary:
        return { type: 'binary', value: ownCopy(buffer, this.skip(this.size(code)), this.offset) };
      case Code.string8:
      case Code.string:
        return { type: 'string', value: this.text(code) };
      case Code.symbol8:
      case Code.symbol:
        return { type: 'symbol', value: this.text(code) };
      case Code.list0:
        return { type: 'list', value: [] };
      case Code.list8:
      case Code.list:
        return { type: 'list', value: this.elements(code, depth) };
      case Code.map8:
      case Code.map:
        return { type: 'map', value: pairsOf(this.elements(code, depth)) };
      case Code.array8:
      case Code.array: {
        const start = this.offset;
        return { type: 'array', value: this.elements(code, depth), encoded: this.encodingOf(code, start) };
      }
      default:
        throw unknownType(code);
    }
  }

  private text(code: number): string {
    const length = this.size(code);
    return (length > MAX_NAME_BYTES ? decodeText : decodeName)(this.buffer, this.skip(length), this.offset);
  }

  private encodingOf(code: number, start: number): Buffer {
    return Buffer.concat([Buffer.of(code), this.buffer.subarray(start, this.offset)]);
  }

  private elements(code: number, depth: number): Value[] {
    checkDepth(depth);
    const outerEnd = this.end;
    const start = this.skip(this.size(code));
    this.reset(this.buffer, start, this.offset);
    const count = this.size(code);
    this.valuesLeft -= count;
    if (this.valuesLeft < 0) throw syntaxError(`a count of ${count} is more than the bytes can hold`);
    const elements = code >= Code.array8 ? this.arrayElements(count, depth + 1) : this.listElements(count, depth + 1);
    this.reset(this.buffer, this.end, outerEnd);
    return elements;
  }

  private listElements(count: number, depth: number): Value[] {
    const elements: Value[] = [];
    while (elements.length < count) elements.push(this.read(depth));
    return elements;
  }

  private arrayElements(count: number, depth: number): Value[] {
    const elements: Value[] = [];
    if (count === 0) return elements;
    const first = this.octet();
    const descriptor = first === Code.described ? this.read(depth) : undefined;
    const code = descriptor === undefined ? first : this.octet();
    while (elements.length < count) {
      const value = this.readAs(code, depth);
      elements.push(descriptor === undefined ? value : { type: 'described', descriptor, value });
    }
    return elements;
  }
}

function checkDepth(depth: number): void {
  if (depth > MAX_DEPTH) throw syntaxError(`values are nested more than ${MAX_DEPTH} deep`);
}

function pairsOf(elements: Value[]): Pair[] {
  if (elements.length % 2 !== 0) throw syntaxError('a map has a key without a value');
  const pairs: Pair[] = [];
  for (let at = 0; at < elements.length; at += 2) pairs.push([elements[at] as Value, elements[at + 1] as Value]);
  return pairs;
}
