import { NO_BYTES, ownCopy, uint16At, uint32At } from './bytes.ts';
import { frameError } from './errors.ts';
import { decodeName, decodeText } from './text.ts';

/** Reads AMQP's primitive types from a range of a buffer. Returned values never share memory with the buffer. */
export class Reader {
  constructor(
    public buffer: Buffer = NO_BYTES,
    public offset = 0,
    public end = buffer.length,
  ) {}

  reset(buffer: Buffer, start: number, end: number): this {
    this.buffer = buffer;
    this.offset = start;
    this.end = end;
    return this;
  }

  get remaining(): number {
    return this.end - this.offset;
  }

  /** Moves past `length` bytes and returns where they start. */
  skip(length: number): number {
    const start = this.offset;
    if (length > this.end - start) throw frameError(`a field of ${length} bytes runs past the end of what holds it`);
    this.offset = start + length;
    return start;
  }

  octet(): number {
    return this.buffer[this.skip(1)] as number;
  }

  short(): number {
    return uint16At(this.buffer, this.skip(2));
  }

  long(): number {
    return uint32At(this.buffer, this.skip(4));
  }

  /** Exact up to 2^53, which no delivery tag, size or time reaches. */
  longlong(): number {
    const high = this.long();
    const low = this.long();
    return high === 0 ? low : high * 2 ** 32 + low;
  }

  timestamp(): bigint {
    return this.buffer.readBigUInt64BE(this.skip(8));
  }

  shortstr(): string {
    return decodeName(this.buffer, this.skip(this.octet()), this.offset);
  }

  longstr(): string {
    return decodeText(this.buffer, this.skip(this.long()), this.offset);
  }

  bytes(): Buffer {
    return ownCopy(this.buffer, this.skip(this.long()), this.offset);
  }

  /** Narrows the reader to the size-prefixed block that follows. Pass the result to `leave` at the block's end. */
  enter(): number {
    const outerEnd = this.end;
    const start = this.skip(this.long());
    this.end = this.offset;
    this.offset = start;
    return outerEnd;
  }

  leave(outerEnd: number): void {
    this.end = outerEnd;
  }
}
