import { Writer } from '../../message/writer.ts';

/** A piece of body this large is passed on by reference instead of being copied. */
export const BY_REFERENCE_BYTES = 16 * 1024;
const MIN_BUFFER_BYTES = 1024;
const MAX_BUFFER_BYTES = 256 * 1024;
const MAX_KEPT_BYTES = 2 * MAX_BUFFER_BYTES;

/** Collects outgoing frames, so that many leave in one write. */
export class OutputBuffer {
  readonly writer = new Writer(MIN_BUFFER_BYTES);
  private chunks: Buffer[] = [];
  private chunkBytes = 0;

  get length(): number {
    return this.chunkBytes + this.writer.length;
  }

  /** Appends bytes that never change, such as a message's body. */
  append(bytes: Buffer, start = 0, end = bytes.length): void {
    const { writer } = this;
    if (end - start < BY_REFERENCE_BYTES) {
      writer.raw(bytes, start, end);
      return;
    }
    this.chunkBytes += writer.length + end - start;
    this.chunks.push(writer.take(), bytes.subarray(start, end));
  }

  /** Hands over everything written so far, in order. */
  take(): Buffer[] {
    // The next write is likely to be of the same size, and a quiet connection should hold little.
    this.writer.expectedBytes = Math.max(MIN_BUFFER_BYTES, Math.min(2 * this.writer.length, MAX_BUFFER_BYTES));
    const chunks = this.chunks;
    if (this.writer.length > 0) chunks.push(this.writer.take());
    this.chunks = [];
    this.chunkBytes = 0;
    return chunks;
  }

  /** Reuses the buffer. Call it only when nothing refers any more to what `take` returned. */
  recycle(): void {
    if (this.chunks.length === 0) this.writer.recycle(MAX_KEPT_BYTES);
  }
}
