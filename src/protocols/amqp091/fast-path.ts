// The global `Buffer` is a getter, which would be called for each message.
import { Buffer } from 'node:buffer';
import { copyFromView, NO_BYTES, NO_VIEW, uint32At, viewOf } from '../../message/bytes.ts';
import { summarizeProperties } from '../../message/properties.ts';
import { Reader } from '../../message/reader.ts';
import { type Publish, publishOf } from './assembler.ts';
import type { ChannelSlot } from './channel-slot.ts';
import { FRAME_END, FRAME_HEADER_BYTES, FRAME_OVERHEAD_BYTES, readMethod } from './codec/frame-parser.ts';
import { BASIC_CLASS_ID, CONTENT_HEADER_BYTES } from './codec/frame-writer.ts';
import { FrameType, METHOD_IDS, type MethodOf } from './codec/generated/protocol.ts';

const PUBLISH = METHOD_IDS['basic.publish'];
const ACK = METHOD_IDS['basic.ack'];
const METHOD_ID_BYTES = 4;
/** After its id, an ack has a tag of 8 bytes and a flag. */
const ACK_FRAME_BYTES = FRAME_OVERHEAD_BYTES + METHOD_ID_BYTES + 9;

export interface FastPathHost {
  /** Returns the channel's slot if a command for it would be carried out at once. */
  readySlot(channel: number): ChannelSlot | undefined;
}

/**
 * Recognises the two commands that make up most input, when they lie whole in one read: an ack, and a publish with
 * its header and one body frame. It hands them to the same methods of the slot as the general path does, which is the
 * frame parser and the assembler. It holds no rules and reports no errors: anything unusual is left to the general path.
 */
export class FastPath {
  /** During `take`, both of these refer to its chunk. */
  private readonly reader = new Reader();
  private view = NO_VIEW;
  /** Kept as a number, because V8 does not inline a `DataView`'s `byteLength`. */
  private chunkBytes = 0;
  /** The last publish's method, and where in this read its frame is. The next publish usually has the same. */
  private method: MethodOf<'basic.publish'> | undefined = undefined;
  private methodStart = 0;

  /** `maxBytes` is the size up to which a publish's frames, together, break no limit. */
  constructor(
    private readonly host: FastPathHost,
    private readonly maxBytes: number,
  ) {}

  /** Carries out the commands that it recognises from `start` on, and returns where the first other frame starts. */
  take(chunk: Buffer, start: number): number {
    const id = chunk[start] === FrameType.method ? uint32At(chunk, start + FRAME_HEADER_BYTES) : 0;
    if (id !== PUBLISH && id !== ACK) return start;
    this.reader.buffer = chunk;
    this.view = viewOf(chunk);
    this.chunkBytes = chunk.length;
    let offset = start;
    for (let end = this.takeOne(offset); end > offset; end = this.takeOne(offset)) offset = end;
    this.reader.buffer = NO_BYTES;
    this.view = NO_VIEW;
    this.method = undefined;
    return offset;
  }

  /** Returns where the command ends, or 0 if it was not taken. */
  private takeOne(start: number): number {
    const { view } = this;
    if (start + FRAME_HEADER_BYTES > this.chunkBytes) return 0;
    const channel = view.getUint16(start + 1);
    const methodEnd = this.endOfFrame(start, FrameType.method, channel, METHOD_ID_BYTES);
    const slot = methodEnd > 0 && methodEnd - start <= this.maxBytes ? this.host.readySlot(channel) : undefined;
    if (!slot) return 0;
    const id = view.getInt32(start + FRAME_HEADER_BYTES);
    if (id === PUBLISH) return this.takePublish(slot, start, methodEnd);
    const tagAt = start + FRAME_HEADER_BYTES + METHOD_ID_BYTES;
    if (id !== ACK || methodEnd - start !== ACK_FRAME_BYTES || view.getInt32(tagAt) !== 0) return 0;
    slot.ack(view.getUint32(tagAt + 4), (view.getUint8(tagAt + 8) & 1) !== 0);
    return methodEnd;
  }

  private takePublish(slot: ChannelSlot, start: number, methodEnd: number): number {
    const headerEnd = this.endOfFrame(methodEnd, FrameType.header, slot.number, CONTENT_HEADER_BYTES);
    const end = headerEnd > 0 ? this.endOfFrame(headerEnd, FrameType.body, slot.number, 1) : 0;
    const publish = end > 0 && end - start <= this.maxBytes ? this.decode(start, methodEnd, headerEnd, end) : undefined;
    if (!publish) return 0;
    slot.publish(publish);
    return end;
  }

  /** Returns where the frame at `start` ends, or 0 unless it is whole, well ended and as described. */
  private endOfFrame(start: number, type: number, channel: number, minPayloadBytes: number): number {
    const { view } = this;
    if (start + FRAME_HEADER_BYTES > this.chunkBytes) return 0;
    if (view.getUint8(start) !== type || view.getUint16(start + 1) !== channel) return 0;
    const payloadBytes = view.getInt32(start + 3);
    const end = start + payloadBytes + FRAME_OVERHEAD_BYTES;
    return payloadBytes >= minPayloadBytes && end <= this.chunkBytes && view.getUint8(end - 1) === FRAME_END ? end : 0;
  }

  private decode(start: number, methodEnd: number, headerEnd: number, end: number): Publish | undefined {
    const { reader, view } = this;
    const chunk = reader.buffer;
    const classAt = methodEnd + FRAME_HEADER_BYTES;
    const bodyBytes = end - headerEnd - FRAME_OVERHEAD_BYTES;
    const isSizeRight = view.getInt32(classAt + 4) === 0 && view.getInt32(classAt + 8) === bodyBytes;
    if (view.getUint16(classAt) !== BASIC_CLASS_ID || !isSizeRight) return undefined;
    const propertiesAt = classAt + CONTENT_HEADER_BYTES;
    const bodyOffset = headerEnd - 1 - propertiesAt;
    try {
      const method = this.methodAt(start, methodEnd);
      const summary = summarizeProperties(reader.reset(chunk, propertiesAt, headerEnd - 1));
      const bytes = Buffer.allocUnsafe(bodyOffset + bodyBytes);
      copyFromView(view, propertiesAt, bodyOffset, bytes, 0);
      copyFromView(view, headerEnd + FRAME_HEADER_BYTES, bodyBytes, bytes, bodyOffset);
      return publishOf(method, summary, bytes, bodyOffset, bodyBytes);
    } catch {
      // The general path finds the same fault, and reports it.
      return undefined;
    }
  }

  private methodAt(start: number, end: number): MethodOf<'basic.publish'> {
    if (this.method && this.repeatsMethod(start, end - start)) return this.method;
    const payload = this.reader.reset(this.reader.buffer, start + FRAME_HEADER_BYTES, end - 1);
    this.method = readMethod(payload) as MethodOf<'basic.publish'>;
    this.methodStart = start;
    return this.method;
  }

  /** Compares whole words from the end, where routing keys tend to differ. The frame's size is among them. */
  private repeatsMethod(start: number, frameBytes: number): boolean {
    const { view, methodStart } = this;
    for (let at = frameBytes - 4; at >= 0; at -= 4) {
      if (view.getInt32(start + at) !== view.getInt32(methodStart + at)) return false;
    }
    return true;
  }
}
