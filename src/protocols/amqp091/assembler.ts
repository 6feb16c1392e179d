import type { Settings } from '../../core/broker/settings.ts';
import type { Submission } from '../../message/admission.ts';
import { copyBytes } from '../../message/bytes.ts';
import { frameError, resourceError } from '../../message/errors.ts';
import { type PropertySummary, summarizeProperties } from '../../message/properties.ts';
import type { Reader } from '../../message/reader.ts';
import { readMethod } from './codec/frame-parser.ts';
import { BASIC_CLASS_ID } from './codec/frame-writer.ts';
import { FrameType, METHOD_IDS, type Method, type MethodOf } from './codec/generated/protocol.ts';
import { errorInMethod, type ProtocolError, unexpectedFrame } from './codec/protocol-error.ts';

/** A publish with its content. */
export type Publish = Submission & MethodOf<'basic.publish'>;

export type Command = Exclude<Method, { name: 'basic.publish' }> | Publish;

type Draft = { -readonly [Key in keyof Publish]: Publish[Key] };

/** A body up to this size is allocated at once. A larger one grows as it arrives, so a false size costs no memory. */
const TRUSTED_BYTES = 128 * 1024;
const GROWTH = 8;
export const LARGE_BODY_BYTES = 64 * 1024;

export function publishOf(
  { name, exchange, routingKey, mandatory, immediate }: MethodOf<'basic.publish'>,
  summary: PropertySummary,
  bytes: Buffer,
  bodyOffset: number,
  bodyBytes: number,
): Publish {
  return { name, exchange, routingKey, mandatory, immediate, summary, bytes, bodyOffset, bodyBytes };
}

/** Joins one channel's frames into commands. A message gets memory of its own, so it pins no socket buffer. */
export class Assembler {
  /** The message whose body is still arriving, if that takes more than a read or two. */
  largeMessage: Publish | undefined = undefined;
  private method: MethodOf<'basic.publish'> | undefined = undefined;
  private draft: Draft | undefined = undefined;
  private receivedBytes = 0;

  private readonly maxBodyBytes: number;
  private readonly maxMethodBytes: number;

  constructor({ maxBodyBytes, maxMethodBytes }: Settings) {
    this.maxBodyBytes = maxBodyBytes;
    this.maxMethodBytes = maxMethodBytes;
  }

  get isAmidMessage(): boolean {
    return this.method !== undefined;
  }

  /** The memory that an unfinished message takes. */
  get unfinishedBytes(): number {
    return this.draft ? this.draft.bytes.length : 0;
  }

  /** Returns the command that this frame completes, if any. */
  push(type: number, payload: Reader): Command | undefined {
    if (!this.method) return this.takeMethod(type, payload);
    try {
      if (this.draft) this.takeBody(this.draft, type, payload);
      else this.takeHeader(this.method, type, payload);
    } catch (error) {
      throw errorInMethod(error, METHOD_IDS['basic.publish']);
    }
    const { draft } = this;
    if (this.receivedBytes < (draft as Draft).bodyBytes) return undefined;
    this.method = this.draft = this.largeMessage = undefined;
    return draft;
  }

  private takeMethod(type: number, payload: Reader): Command | undefined {
    if (type !== FrameType.method) throw unexpectedFrame('expected method frame, got non method frame instead');
    if (payload.remaining > this.maxMethodBytes) {
      const detail = `a method of ${payload.remaining} bytes is larger than the limit of ${this.maxMethodBytes}`;
      throw errorInMethod(resourceError(detail), payload.long());
    }
    const method = readMethod(payload);
    if (method.name !== 'basic.publish') return method;
    this.method = method;
    return undefined;
  }

  private takeHeader(method: MethodOf<'basic.publish'>, type: number, payload: Reader): void {
    if (type !== FrameType.header) throw noHeader('non content header frame');
    const classId = payload.short();
    if (classId !== BASIC_CLASS_ID) throw noHeader(`one for class ${classId}`);
    payload.skip(2);
    const bodyBytes = payload.longlong();
    const start = payload.offset;
    const summary = summarizeProperties(payload);

    const bodyOffset = payload.end - start;
    // A body that is over the limit is dropped. The properties are kept, so that the refusal can name the message.
    const fits = bodyBytes <= this.maxBodyBytes;
    const bytes = Buffer.allocUnsafe(bodyOffset + (fits && bodyBytes <= TRUSTED_BYTES ? bodyBytes : 0));
    copyBytes(payload.buffer, start, payload.end, bytes, 0);
    this.draft = publishOf(method, summary, bytes, bodyOffset, bodyBytes);
    if (bodyBytes > LARGE_BODY_BYTES && fits) this.largeMessage = this.draft;
    this.receivedBytes = 0;
  }

  private takeBody(draft: Draft, type: number, payload: Reader): void {
    if (type !== FrameType.body) throw unexpectedFrame('expected content body, got non content body frame instead');
    const offset = draft.bodyOffset + this.receivedBytes;
    this.receivedBytes += payload.remaining;
    if (this.receivedBytes > draft.bodyBytes) {
      throw frameError(`the body is longer than the ${draft.bodyBytes} bytes that its header announced`);
    }
    if (draft.bodyBytes > this.maxBodyBytes) return;
    if (offset + payload.remaining > draft.bytes.length) {
      const grown = Buffer.allocUnsafe(draft.bodyOffset + roomFor(this.receivedBytes, draft.bodyBytes));
      copyBytes(draft.bytes, 0, offset, grown, 0);
      draft.bytes = grown;
    }
    copyBytes(payload.buffer, payload.offset, payload.end, draft.bytes, offset);
  }
}

/** The body's size, divided by a power of `GROWTH`. The buffers before the last are thus small. */
function roomFor(receivedBytes: number, bodyBytes: number): number {
  let bytes = bodyBytes;
  while (bytes > GROWTH * receivedBytes) bytes = Math.ceil(bytes / GROWTH);
  return bytes;
}

function noHeader(got: string): ProtocolError {
  return unexpectedFrame(`expected content header for class ${BASIC_CLASS_ID}, got ${got} instead`);
}
