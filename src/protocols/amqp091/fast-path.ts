import { copyBytes, NO_BYTES, uint16At, uint32At } from '../../message/bytes.ts';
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
const ACK_FRAME_BYTES = FRAME_OVERHEAD_BYTES + METHOD_ID_BYTES + 9;

export interface FastPathHost {
  /** Returns the channel's slot if a command for it would be carried out at once. */
  readySlot(channel: number): ChannelSlot | undefined;
}

/**
 * Recognises the two commands that make up most input, when they lie whole in one read: an ack, and a publish with
 * its header and one body frame. It hands them to the same slot methods as the general path, frame parser and
 * assembler, does. It holds no rules and reports no errors: whatever is unusual is left to the general path.
 */
export class FastPath {
  private readonly reader = new Reader();
  /** The last publish's method, and its payload. The next one usually has the same. */
  private method: MethodOf<'basic.publish'> | undefined = undefined;
  private methodBytes = new Uint8Array(0);
  private methodLength = 0;

  /** `maxBytes` is the size up to which a publish's frames, together, break no limit. */
  constructor(
    private readonly host: FastPathHost,
    private readonly maxBytes: number,
  ) {}

  /** Carries out the command at `start` and returns where it ends, or returns `start`. */
  take(chunk: Buffer, start: number): number {
    const channel = uint16At(chunk, start + 1);
    const methodEnd = endOfFrame(chunk, start, FrameType.method, channel, METHOD_ID_BYTES);
    const slot = methodEnd > 0 ? this.host.readySlot(channel) : undefined;
    if (!slot) return start;
    const id = uint32At(chunk, start + FRAME_HEADER_BYTES);
    if (id === PUBLISH) return this.takePublish(slot, chunk, start, methodEnd);
    const tagAt = start + FRAME_HEADER_BYTES + METHOD_ID_BYTES;
    if (id !== ACK || methodEnd - start !== ACK_FRAME_BYTES || uint32At(chunk, tagAt) !== 0) return start;
    slot.ack(uint32At(chunk, tagAt + 4), ((chunk[tagAt + 8] as number) & 1) !== 0);
    return methodEnd;
  }

  private takePublish(slot: ChannelSlot, chunk: Buffer, start: number, methodEnd: number): number {
    const headerEnd = endOfFrame(chunk, methodEnd, FrameType.header, slot.number, CONTENT_HEADER_BYTES);
    const end = headerEnd > 0 ? endOfFrame(chunk, headerEnd, FrameType.body, slot.number, 1) : 0;
    if (end === 0 || end - start > this.maxBytes) return start;
    const publish = this.decode(chunk, start, methodEnd, headerEnd, end);
    if (!publish) return start;
    slot.publish(publish);
    return end;
  }

  private decode(chunk: Buffer, start: number, methodEnd: number, headerEnd: number, end: number): Publish | undefined {
    const { reader } = this;
    const classAt = methodEnd + FRAME_HEADER_BYTES;
    const bodyBytes = end - headerEnd - FRAME_OVERHEAD_BYTES;
    const isSizeRight = uint32At(chunk, classAt + 4) === 0 && uint32At(chunk, classAt + 8) === bodyBytes;
    if (uint16At(chunk, classAt) !== BASIC_CLASS_ID || !isSizeRight) return undefined;
    const propertiesAt = classAt + CONTENT_HEADER_BYTES;
    const bodyOffset = headerEnd - 1 - propertiesAt;
    try {
      const method = this.methodAt(chunk, start + FRAME_HEADER_BYTES, methodEnd - 1);
      const summary = summarizeProperties(reader.reset(chunk, propertiesAt, headerEnd - 1));
      const bytes = Buffer.allocUnsafe(bodyOffset + bodyBytes);
      copyBytes(chunk, propertiesAt, headerEnd - 1, bytes, 0);
      copyBytes(chunk, headerEnd + FRAME_HEADER_BYTES, end - 1, bytes, bodyOffset);
      return publishOf(method, summary, bytes, bodyOffset, bodyBytes);
    } catch {
      // The general path finds the same fault, and reports it.
      return undefined;
    } finally {
      reader.buffer = NO_BYTES;
    }
  }

  private methodAt(chunk: Buffer, start: number, end: number): MethodOf<'basic.publish'> {
    const length = end - start;
    if (this.method && length === this.methodLength && this.isRepeat(chunk, start)) return this.method;
    const method = readMethod(this.reader.reset(chunk, start, end)) as MethodOf<'basic.publish'>;
    if (this.methodBytes.length < length) this.methodBytes = new Uint8Array(length);
    for (let index = 0; index < length; index++) this.methodBytes[index] = chunk[start + index] as number;
    this.methodLength = length;
    this.method = method;
    return method;
  }

  /** Compares from the end, where routing keys tend to differ. */
  private isRepeat(chunk: Buffer, start: number): boolean {
    const { methodBytes } = this;
    for (let index = this.methodLength - 1; index >= METHOD_ID_BYTES; index--) {
      if (methodBytes[index] !== chunk[start + index]) return false;
    }
    return true;
  }
}

/** Returns where the frame at `start` ends, or 0 unless it is whole, well ended and as described. */
function endOfFrame(chunk: Buffer, start: number, type: number, channel: number, minPayloadBytes: number): number {
  if (start + FRAME_HEADER_BYTES > chunk.length) return 0;
  if (chunk[start] !== type || uint16At(chunk, start + 1) !== channel) return 0;
  const payloadBytes = uint32At(chunk, start + 3);
  const end = start + payloadBytes + FRAME_OVERHEAD_BYTES;
  return payloadBytes >= minPayloadBytes && end <= chunk.length && chunk[end - 1] === FRAME_END ? end : 0;
}
