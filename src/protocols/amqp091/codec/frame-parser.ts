import { copyBytes, NO_BYTES, uint16At, uint32At } from '../../../message/bytes.ts';
import { frameError, syntaxError } from '../../../message/errors.ts';
import { Reader } from '../../../message/reader.ts';
import { readMethodFields } from './generated/decode.ts';
import type { Method } from './generated/protocol.ts';
import { errorInMethod } from './protocol-error.ts';

export const PROTOCOL_HEADER: Buffer = Buffer.from('AMQP\x00\x00\x09\x01', 'latin1');
export const FRAME_END = 0xce;
export const FRAME_HEADER_BYTES = 7;
export const FRAME_OVERHEAD_BYTES = FRAME_HEADER_BYTES + 1;

/** `payload` is valid only during the call. */
export type FrameHandler = (type: number, channel: number, payload: Reader) => void;

/** May deal with whole frames that start at the offset. Returns where they end, or the same offset if it took none. */
export type Shortcut = (chunk: Buffer, offset: number) => number;

/** Cuts a byte stream into frames, wherever its chunks happen to end. It cannot be used again after it has thrown. */
export class FrameParser {
  private readonly payload = new Reader();
  /** The frame that spans chunks. Each of its bytes is copied here once. */
  private partial = NO_BYTES;
  private partialBytes = 0;
  /** Defined during a pause. */
  private unparsed: Buffer | undefined = undefined;

  constructor(
    public maxPayloadBytes: number,
    private readonly onFrame: FrameHandler,
    private readonly shortcut?: Shortcut,
  ) {}

  /** For the frame handler: no further frame is parsed, and the input that follows is kept. */
  pause(): void {
    this.unparsed ??= NO_BYTES;
  }

  /** Ends a pause. Returns the input that was kept, for the caller to push again or to hand on. */
  takeUnparsed(): Buffer {
    const { unparsed = NO_BYTES } = this;
    this.unparsed = undefined;
    return unparsed;
  }

  /** Ends a pause, and parses the input that was kept. */
  resume(): void {
    this.push(this.takeUnparsed(), true);
  }

  /** Unless the parser may keep the chunk, it is valid only during the call. */
  push(chunk: Buffer, mayKeep = false): void {
    let offset = this.partialBytes > 0 ? this.continuePartial(chunk) : 0;
    while (this.unparsed === undefined && chunk.length - offset >= FRAME_HEADER_BYTES) {
      let end = this.shortcut ? this.shortcut(chunk, offset) : offset;
      if (end === offset) {
        end += this.frameBytes(chunk, offset);
        if (end > chunk.length) break;
        this.emit(chunk, offset, end);
      }
      offset = end;
    }
    if (this.unparsed && mayKeep) this.unparsed = chunk.subarray(offset);
    else if (this.unparsed) this.unparsed = Buffer.concat([this.unparsed, chunk.subarray(offset)]);
    else if (offset < chunk.length) this.continuePartial(chunk, offset);
    // An idle connection should hold on to no buffer.
    if (this.partialBytes === 0) this.partial = NO_BYTES;
    this.payload.reset(NO_BYTES, 0, 0);
  }

  /** Returns the offset of the first byte that the spanning frame did not need. */
  private continuePartial(chunk: Buffer, start = 0): number {
    let offset = this.gather(chunk, start, FRAME_HEADER_BYTES);
    if (this.partialBytes < FRAME_HEADER_BYTES) return offset;
    const frameBytes = this.frameBytes(this.partial, 0);
    offset = this.gather(chunk, offset, frameBytes);
    if (this.partialBytes === frameBytes) {
      this.partialBytes = 0;
      this.emit(this.partial, 0, frameBytes);
    }
    return offset;
  }

  private gather(chunk: Buffer, start: number, wantedBytes: number): number {
    if (this.partialBytes >= wantedBytes) return start;
    if (this.partial.length < wantedBytes) {
      const grown = Buffer.allocUnsafe(wantedBytes);
      copyBytes(this.partial, 0, this.partialBytes, grown, 0);
      this.partial = grown;
    }
    const end = Math.min(chunk.length, start + wantedBytes - this.partialBytes);
    copyBytes(chunk, start, end, this.partial, this.partialBytes);
    this.partialBytes += end - start;
    return end;
  }

  private frameBytes(buffer: Buffer, start: number): number {
    const payloadBytes = uint32At(buffer, start + 3);
    if (payloadBytes > this.maxPayloadBytes) {
      throw frameError(`a frame of ${payloadBytes} bytes is larger than the limit of ${this.maxPayloadBytes}`);
    }
    return payloadBytes + FRAME_OVERHEAD_BYTES;
  }

  private emit(buffer: Buffer, start: number, end: number): void {
    if (buffer[end - 1] !== FRAME_END) throw frameError(`a frame ends with ${buffer[end - 1]}, not ${FRAME_END}`);
    const payload = this.payload.reset(buffer, start + FRAME_HEADER_BYTES, end - 1);
    this.onFrame(buffer[start] as number, uint16At(buffer, start + 1), payload);
  }
}

/** Decodes the payload of a method frame. */
export function readMethod(payload: Reader): Method {
  const id = payload.long();
  try {
    const method = readMethodFields(id, payload);
    if (!method) throw syntaxError(`unknown method ${id >>> 16}.${id & 0xffff}`);
    if (payload.remaining > 0) throw frameError(`${payload.remaining} stray bytes after ${method.name}`);
    return method;
  } catch (error) {
    throw errorInMethod(error, id);
  }
}
