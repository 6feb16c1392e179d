import { StringDecoder } from 'node:string_decoder';
import { BrokerError, type ErrorKind } from '../../../message/errors.ts';
import { isWellFormed, MAX_SHORTSTR_BYTES } from '../../../message/text.ts';
import { type MethodOf, ReplyCode } from './generated/protocol.ts';

export type ReplyName = keyof typeof ReplyCode;

/** What an error closes. With `socket`, the peer is dropped and told nothing. */
export type ErrorScope = 'channel' | 'connection' | 'socket';

const SCOPES: Record<ErrorKind, ErrorScope> = {
  ACCESS_REFUSED: 'channel',
  NOT_FOUND: 'channel',
  RESOURCE_LOCKED: 'channel',
  PRECONDITION_FAILED: 'channel',
  CONNECTION_FORCED: 'connection',
  RESOURCE_ERROR: 'connection',
  NOT_ALLOWED: 'connection',
  NOT_IMPLEMENTED: 'connection',
  INTERNAL_ERROR: 'connection',
  FRAME_ERROR: 'connection',
  SYNTAX_ERROR: 'socket',
};

const ELLIPSIS = '...';

/** An error as AMQP 0-9-1 reports it: in a `channel.close` or a `connection.close`. */
export class ProtocolError extends Error {
  readonly code: number;
  /** The class and method id to report, or 0 for none. */
  private methodId: number | undefined;

  constructor(
    readonly scope: ErrorScope,
    readonly reply: ReplyName,
    readonly detail: string,
  ) {
    super(`${reply} - ${detail}`);
    this.code = ReplyCode[reply];
  }

  static from({ kind, detail }: BrokerError): ProtocolError {
    return new ProtocolError(SCOPES[kind], kind, detail);
  }

  /** Names the method that caused the error, unless one is named already. */
  causedBy(methodId: number): this {
    this.methodId ??= methodId;
    return this;
  }

  get closeFields(): Omit<MethodOf<'channel.close'>, 'name'> {
    const id = this.methodId ?? 0;
    return { replyCode: this.code, replyText: this.replyText, classId: id >>> 16, methodId: id & 0xffff };
  }

  /** The message as valid UTF-8, cut to fit a short string. */
  private get replyText(): string {
    const bytes = Buffer.from(this.message);
    if (bytes.length <= MAX_SHORTSTR_BYTES) return bytes.toString();
    // The decoder keeps back a character that is cut short.
    return new StringDecoder().write(bytes.subarray(0, MAX_SHORTSTR_BYTES - ELLIPSIS.length)) + ELLIPSIS;
  }
}

/** Turns a `BrokerError` into a `ProtocolError`, and returns anything else as it is. */
export function inAmqpTerms(thrown: unknown): unknown {
  return thrown instanceof BrokerError ? ProtocolError.from(thrown) : thrown;
}

/** As `inAmqpTerms`, and names the method that caused the error. */
export function errorInMethod(thrown: unknown, methodId: number): unknown {
  const error = inAmqpTerms(thrown);
  return error instanceof ProtocolError ? error.causedBy(methodId) : error;
}

const errorOf =
  (reply: ReplyName) =>
  (detail: string): ProtocolError =>
    new ProtocolError('connection', reply, detail);

export const commandInvalid = errorOf('COMMAND_INVALID');
export const channelError = errorOf('CHANNEL_ERROR');
export const unexpectedFrame = errorOf('UNEXPECTED_FRAME');

/** Checks a short string in a method. RabbitMQ names no method in this error. */
export function checkUtf8(text: string): string {
  if (!isWellFormed(text)) throw errorOf('FRAME_ERROR')('Malformed UTF-8 in shortstr').causedBy(0);
  return text;
}
