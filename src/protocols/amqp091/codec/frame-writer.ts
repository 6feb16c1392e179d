import type { Content } from '../../../message/content.ts';
import { Writer } from '../../../message/writer.ts';
import { FRAME_END, FRAME_OVERHEAD_BYTES } from './frame-parser.ts';
import { writeMethod } from './generated/encode.ts';
import { FrameType, METHOD_IDS, type Method } from './generated/protocol.ts';

export const BASIC_CLASS_ID = METHOD_IDS['basic.publish'] >>> 16;

/** A piece of body this large is passed on by reference instead of being copied. */
const BY_REFERENCE_BYTES = 16 * 1024;
/** The size of a content header's class, weight and body size. */
const CONTENT_HEADER_BYTES = 12;
const MIN_BUFFER_BYTES = 1024;
const MAX_BUFFER_BYTES = 256 * 1024;
const MAX_KEPT_BYTES = 2 * MAX_BUFFER_BYTES;

/** Collects outgoing frames, so that many leave in one write. */
export class FrameWriter {
  private readonly writer = new Writer(MIN_BUFFER_BYTES);
  private chunks: Buffer[] = [];
  private chunkBytes = 0;

  constructor(public frameMax: number) {}

  get length(): number {
    return this.chunkBytes + this.writer.length;
  }

  method(channel: number, method: Method): void {
    const mark = this.begin(FrameType.method, channel);
    writeMethod(this.writer, method);
    this.end(mark);
  }

  content(channel: number, { bytes, bodyOffset }: Content): void {
    const { writer } = this;
    writer.frameHeader(FrameType.header, channel, CONTENT_HEADER_BYTES + bodyOffset);
    writer.long(BASIC_CLASS_ID << 16);
    writer.longlong(bytes.length - bodyOffset);
    writer.raw(bytes, 0, bodyOffset);
    writer.octet(FRAME_END);

    const maxPayloadBytes = this.frameMax - FRAME_OVERHEAD_BYTES;
    for (let start = bodyOffset; start < bytes.length; start += maxPayloadBytes) {
      this.body(channel, bytes, start, Math.min(bytes.length, start + maxPayloadBytes));
    }
  }

  heartbeat(): void {
    this.end(this.begin(FrameType.heartbeat, 0));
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

  private body(channel: number, bytes: Buffer, start: number, end: number): void {
    const writer = this.writer;
    writer.frameHeader(FrameType.body, channel, end - start);
    if (end - start < BY_REFERENCE_BYTES) {
      writer.raw(bytes, start, end);
    } else {
      this.chunkBytes += writer.length + end - start;
      this.chunks.push(writer.take(), bytes.subarray(start, end));
    }
    writer.octet(FRAME_END);
  }

  private begin(type: number, channel: number): number {
    this.writer.frameHeader(type, channel, 0);
    return this.writer.length;
  }

  private end(mark: number): void {
    this.writer.endSized(mark);
    this.writer.octet(FRAME_END);
  }
}
