import { copyBytes, NO_BYTES } from '../../message/bytes.ts';

const GROWTH = 4;

/** What a client has sent that is not handled yet. It grows as bytes arrive, so a false size costs no memory. */
export class InputBuffer {
  /** The unhandled input is what follows `offset` here. */
  bytes = NO_BYTES;
  offset = 0;
  /** The least size of the frame at `offset`, if that frame is unfinished. */
  wantedBytes = 0;
  /** The memory that `bytes` is the start of. It is empty while `bytes` is a read that belongs to the socket. */
  private own = NO_BYTES;

  get length(): number {
    return this.bytes.length - this.offset;
  }

  get mayHoldFrame(): boolean {
    return this.length > 0 && this.length >= this.wantedBytes;
  }

  /** The chunk is valid only until `keep`. */
  push(chunk: Buffer): void {
    if (this.length === 0) {
      this.clear();
      this.bytes = chunk;
      return;
    }
    if (this.bytes.length + chunk.length > this.own.length) this.moveTo(this.roomFor(this.length + chunk.length));
    this.own.set(chunk, this.bytes.length);
    this.bytes = this.own.subarray(0, this.bytes.length + chunk.length);
  }

  /** Copies the rest of a read, because all sockets may share one read buffer. */
  keep(): void {
    if (this.length === 0) this.clear();
    else if (this.own === NO_BYTES || this.offset > GROWTH * this.length) this.moveTo(this.length);
  }

  /** Returns the rest as bytes of its own, and forgets it. */
  takeAll(): Buffer {
    const rest = Buffer.from(this.bytes.subarray(this.offset));
    this.clear();
    return rest;
  }

  clear(): void {
    this.bytes = this.own = NO_BYTES;
    this.offset = this.wantedBytes = 0;
  }

  /** A frame whose size is known gets no more than that. One whose size is not grows in steps. */
  private roomFor(bytes: number): number {
    if (bytes < this.wantedBytes) return Math.min(GROWTH * bytes, this.wantedBytes);
    return this.wantedBytes > this.length + 1 || bytes > GROWTH * this.length ? bytes : 2 * bytes;
  }

  private moveTo(capacity: number): void {
    const { length } = this;
    this.own = Buffer.allocUnsafe(capacity);
    copyBytes(this.bytes, this.offset, this.bytes.length, this.own, 0);
    this.bytes = this.own.subarray(0, length);
    this.offset = 0;
  }
}
