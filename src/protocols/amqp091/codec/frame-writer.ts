import { moveBytes } from '../../../message/bytes.ts';
import type { Content } from '../../../message/content.ts';
import { BY_REFERENCE_BYTES, OutputBuffer } from '../../shared/output-buffer.ts';
import { FRAME_END, FRAME_HEADER_BYTES, FRAME_OVERHEAD_BYTES } from './frame-parser.ts';
import { writeMethod } from './generated/encode.ts';
import { FrameType, METHOD_IDS, type Method } from './generated/protocol.ts';

export const BASIC_CLASS_ID = METHOD_IDS['basic.publish'] >>> 16;

/** The size of a content header's class, weight and body size. */
export const CONTENT_HEADER_BYTES = 12;

/** Encodes outgoing frames. */
export class FrameWriter extends OutputBuffer {
  constructor(public frameMax: number) {
    super();
  }

  method(channel: number, method: Method): void {
    const mark = this.begin(FrameType.method, channel);
    writeMethod(this.writer, method);
    this.end(mark);
  }

  /** Writes an encoded frame again, with another delivery tag at `tagAt` and another flag after it. */
  repeatWithTag(frame: Uint8Array, tagAt: number, deliveryTag: number, flag: boolean): void {
    const { writer } = this;
    const at = writer.reserve(frame.length);
    writer.buffer.set(frame, at);
    writer.setLonglong(at + tagAt, deliveryTag);
    writer.buffer[at + tagAt + 8] = flag ? 1 : 0;
  }

  /** Copies the method frame that was just written. */
  copyOfLast(frameBytes: number): Uint8Array {
    const end = this.writer.reserve(0);
    return new Uint8Array(this.writer.buffer.subarray(end - frameBytes, end));
  }

  content(channel: number, content: Content): void {
    const bodyBytes = content.bytes.length - content.bodyOffset;
    const isSmall =
      bodyBytes > 0 && bodyBytes < BY_REFERENCE_BYTES && bodyBytes + FRAME_OVERHEAD_BYTES <= this.frameMax;
    if (isSmall) this.smallContent(channel, content);
    else this.anyContent(channel, content);
  }

  heartbeat(): void {
    this.end(this.begin(FrameType.heartbeat, 0));
  }

  /** Copies properties and body in one call, and then shifts the properties left to fit a frame header between them. */
  private smallContent(channel: number, { bytes, bodyOffset }: Content): void {
    const bodyBytes = bytes.length - bodyOffset;
    const at = this.writer.reserve(2 * FRAME_OVERHEAD_BYTES + CONTENT_HEADER_BYTES + bytes.length);
    const { buffer } = this.writer;
    const propertiesAt = this.setContentHeader(at, channel, bodyOffset, bodyBytes);
    buffer.set(bytes, propertiesAt + FRAME_OVERHEAD_BYTES);
    moveBytes(buffer, propertiesAt + FRAME_OVERHEAD_BYTES, bodyOffset, propertiesAt);
    buffer[propertiesAt + bodyOffset] = FRAME_END;
    const bodyAt = this.setFrameHeader(propertiesAt + bodyOffset + 1, FrameType.body, channel, bodyBytes);
    buffer[bodyAt + bodyBytes] = FRAME_END;
  }

  private anyContent(channel: number, { bytes, bodyOffset }: Content): void {
    const { writer } = this;
    const at = writer.reserve(FRAME_HEADER_BYTES + CONTENT_HEADER_BYTES);
    this.setContentHeader(at, channel, bodyOffset, bytes.length - bodyOffset);
    writer.raw(bytes, 0, bodyOffset);
    writer.octet(FRAME_END);

    const maxPayloadBytes = this.frameMax - FRAME_OVERHEAD_BYTES;
    for (let start = bodyOffset; start < bytes.length; start += maxPayloadBytes) {
      this.body(channel, bytes, start, Math.min(bytes.length, start + maxPayloadBytes));
    }
  }

  private body(channel: number, bytes: Buffer, start: number, end: number): void {
    const writer = this.writer;
    this.setFrameHeader(writer.reserve(FRAME_HEADER_BYTES), FrameType.body, channel, end - start);
    this.append(bytes, start, end);
    writer.octet(FRAME_END);
  }

  private begin(type: number, channel: number): number {
    this.setFrameHeader(this.writer.reserve(FRAME_HEADER_BYTES), type, channel, 0);
    return this.writer.length;
  }

  private end(mark: number): void {
    this.writer.endSized(mark);
    this.writer.octet(FRAME_END);
  }

  /** Returns where the properties go. */
  private setContentHeader(at: number, channel: number, propertyBytes: number, bodyBytes: number): number {
    const payloadAt = this.setFrameHeader(at, FrameType.header, channel, CONTENT_HEADER_BYTES + propertyBytes);
    this.writer.setLong(payloadAt, BASIC_CLASS_ID << 16);
    this.writer.setLonglong(payloadAt + 4, bodyBytes);
    return payloadAt + CONTENT_HEADER_BYTES;
  }

  /** Returns where the payload goes. */
  private setFrameHeader(at: number, type: number, channel: number, payloadBytes: number): number {
    const { view } = this.writer;
    view.setUint8(at, type);
    view.setUint16(at + 1, channel);
    view.setUint32(at + 3, payloadBytes);
    return at + FRAME_HEADER_BYTES;
  }
}
