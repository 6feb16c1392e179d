import { StringDecoder } from 'node:string_decoder';
import { type MethodOf, ReplyCode } from './generated/protocol.ts';

export type ReplyName = keyof typeof ReplyCode;

/** What an error ends. With `socket` the peer is dropped and told nothing. */
export type ErrorScope = 'channel' | 'connection' | 'socket';

const MAX_REPLY_BYTES = 255;
const ELLIPSIS = '...';

/** A client's mistake. The owner of a rule throws it; only the connection turns it into a close. */
export class ProtocolError extends Error {
  readonly code: number;
  /** The class and method id to report; 0 for none. Whoever knows it first sets it. */
  methodId: number | undefined;

  constructor(
    readonly scope: ErrorScope,
    readonly reply: ReplyName,
    readonly detail: string,
  ) {
    super(`${reply} - ${detail}`);
    this.code = ReplyCode[reply];
  }

  blame(methodId: number): this {
    this.methodId ??= methodId;
    return this;
  }

  /** As `channel.close` and `connection.close` carry it. */
  get closeFields(): Omit<MethodOf<'channel.close'>, 'name'> {
    const id = this.methodId ?? 0;
    return { replyCode: this.code, replyText: this.replyText, classId: id >>> 16, methodId: id & 0xffff };
  }

  /** The message as UTF-8, whatever bytes it quotes, cut to fit a short string. */
  private get replyText(): string {
    const bytes = Buffer.from(this.message);
    if (bytes.length <= MAX_REPLY_BYTES) return bytes.toString();
    // The decoder keeps back a character that is cut short.
    return new StringDecoder().write(bytes.subarray(0, MAX_REPLY_BYTES - ELLIPSIS.length)) + ELLIPSIS;
  }
}

const errorOf =
  (scope: ErrorScope, reply: ReplyName) =>
  (detail: string): ProtocolError =>
    new ProtocolError(scope, reply, detail);

export const accessRefused = errorOf('channel', 'ACCESS_REFUSED');
export const notFound = errorOf('channel', 'NOT_FOUND');
export const resourceLocked = errorOf('channel', 'RESOURCE_LOCKED');
export const preconditionFailed = errorOf('channel', 'PRECONDITION_FAILED');

export const connectionForced = errorOf('connection', 'CONNECTION_FORCED');
export const frameError = errorOf('connection', 'FRAME_ERROR');
export const commandInvalid = errorOf('connection', 'COMMAND_INVALID');
export const channelError = errorOf('connection', 'CHANNEL_ERROR');
export const unexpectedFrame = errorOf('connection', 'UNEXPECTED_FRAME');
export const resourceError = errorOf('connection', 'RESOURCE_ERROR');
export const notAllowed = errorOf('connection', 'NOT_ALLOWED');
export const notImplemented = errorOf('connection', 'NOT_IMPLEMENTED');
export const internalError = errorOf('connection', 'INTERNAL_ERROR');

/** For input that RabbitMQ answers by hanging up. */
export const unintelligible = errorOf('socket', 'SYNTAX_ERROR');
