import { copyBytes, NO_BYTES, NO_VIEW, viewOf } from './bytes.ts';
import { encodeText, MAX_SHORTSTR_BYTES } from './text.ts';

/** Appends AMQP's primitive types to a buffer that grows as needed. */
export class Writer {
  buffer = NO_BYTES;
  /** The same memory as `buffer`. */
  view = NO_VIEW;
  private start = 0;
  private offset = 0;

  /** `expectedBytes` is the smallest allocation. */
  constructor(public expectedBytes = 256) {}

  /** Bytes written since the last `take`. */
  get length(): number {
    return this.offset - this.start;
  }

  /** Returns what was written. Later writes leave those bytes alone until `recycle`. */
  take(): Buffer {
    const written = this.buffer.subarray(this.start, this.offset);
    this.start = this.offset;
    return written;
  }

  /** Reuses the buffer, which is much faster while it is in the CPU cache. Nothing from `take` may still be in use. */
  recycle(maxKeptBytes: number): void {
    if (this.length > 0) return;
    this.start = this.offset = 0;
    if (this.buffer.length <= maxKeptBytes) return;
    this.buffer = NO_BYTES;
    this.view = NO_VIEW;
  }

  /** As `recycle`, and drops what has not been taken. The next byte is the first of `buffer`. */
  clear(maxKeptBytes: number): void {
    this.start = this.offset;
    this.recycle(maxKeptBytes);
  }

  octet(value: number): void {
    const at = this.reserve(1);
    this.buffer[at] = value;
  }

  short(value: number): void {
    const at = this.reserve(2);
    this.view.setUint16(at, value);
  }

  long(value: number): void {
    this.setLong(this.reserve(4), value);
  }

  longlong(value: number): void {
    this.setLonglong(this.reserve(8), value);
  }

  timestamp(value: bigint): void {
    const at = this.reserve(8);
    this.buffer.writeBigUInt64BE(BigInt.asUintN(64, value), at);
  }

  float(value: number): void {
    const at = this.reserve(4);
    this.buffer.writeFloatBE(value, at);
  }

  double(value: number): void {
    const at = this.reserve(8);
    this.buffer.writeDoubleBE(value, at);
  }

  shortstr(text: string): void {
    if (text.length <= MAX_SHORTSTR_BYTES && this.asciiShortstr(text)) return;
    const bytes = encodeText(text);
    if (bytes.length > MAX_SHORTSTR_BYTES) throw new RangeError(`a short string cannot hold ${bytes.length} bytes`);
    this.octet(bytes.length);
    this.raw(bytes);
  }

  longstr(text: string): void {
    this.bytes(encodeText(text));
  }

  bytes(value: Buffer): void {
    this.long(value.length);
    this.raw(value);
  }

  raw(source: Buffer, start = 0, end = source.length): void {
    const at = this.reserve(end - start);
    copyBytes(source, start, end, this.buffer, at);
  }

  /** Reserves room for a size prefix. Pass the result to `endSized` once the content is written. */
  beginSized(): number {
    this.reserve(4);
    return this.length;
  }

  endSized(mark: number): void {
    this.setLong(this.start + mark - 4, this.length - mark);
  }

  /** Overwrites a short that was written when `length` was `mark`. */
  setShortAfter(mark: number, value: number): void {
    this.view.setUint16(this.start + mark, value);
  }

  private asciiShortstr(text: string): boolean {
    const at = this.reserve(1 + text.length);
    const buffer = this.buffer;
    let seenBits = 0;
    buffer[at] = text.length;
    for (let index = 0; index < text.length; index++) {
      const code = text.charCodeAt(index);
      buffer[at + 1 + index] = code;
      seenBits |= code;
    }
    if (seenBits >= 0x80) this.offset = at;
    return seenBits < 0x80;
  }

  setLonglong(at: number, value: number): void {
    this.setLong(at, value < 2 ** 32 ? 0 : Math.floor(value / 2 ** 32));
    this.setLong(at + 4, value);
  }

  setLong(at: number, value: number): void {
    this.view.setUint32(at, value);
  }

  /** Returns where in `buffer` the bytes are to go. It may replace `buffer`, so call it before reading that field. */
  reserve(length: number): number {
    if (this.offset + length > this.buffer.length) this.grow(length);
    const at = this.offset;
    this.offset = at + length;
    return at;
  }

  private grow(extra: number): void {
    const length = this.length;
    const grown = Buffer.allocUnsafe(Math.max(this.expectedBytes, 2 * length + extra));
    copyBytes(this.buffer, this.start, this.offset, grown, 0);
    this.buffer = grown;
    this.view = viewOf(grown);
    this.start = 0;
    this.offset = length;
  }
}
