// Turns what the source delivered back into what its publisher sent.
import { createHash } from 'node:crypto';
import { type Content, contentOf } from '../message/content.ts';
import { type FieldTable, integerOf, stringOf } from '../message/field.ts';
import { tableFingerprint } from '../message/fingerprint.ts';
import { bodyOf, propertiesOf } from '../message/message.ts';
import { encodeProperties, FLAG } from '../message/properties.ts';
import { Reader } from '../message/reader.ts';
import { skipField } from '../message/table.ts';
import { encodeText } from '../message/text.ts';
import { Writer } from '../message/writer.ts';
import type { LinkMessage } from './ends/end.ts';

const RETURNS_HEADER = 'x-delivery-count';
export const COUNT_HEADERS = [RETURNS_HEADER, 'x-acquired-count'];
export const OFFSET_HEADER = 'x-stream-offset';
const FINGERPRINT_BYTES = 12;

/** Only a quorum queue adds the header. It is searched for, because a message's headers may be impossible to decode. */
export function hasCountedReturns({ bytes, bodyOffset }: LinkMessage): boolean {
  return bytes.subarray(0, bodyOffset).includes(RETURNS_HEADER);
}

export class Delivery {
  /** Without the headers that the source added for this delivery. */
  readonly message: LinkMessage;
  /** How often a quorum queue has had the message back. */
  readonly returns: number;
  /** Its place in a stream. */
  readonly offset: number;
  readonly hasId: boolean;
  readonly hasTtl: boolean;
  private readonly headers: FieldTable;

  constructor(
    delivered: LinkMessage,
    readonly tag: number,
    readonly redelivered: boolean,
    queueType: string,
  ) {
    const { headers = new Map(), messageId, expiration } = propertiesOf(delivered);
    // On a first delivery, and in a classic queue, a count is the publisher's own header.
    const counts = queueType === 'quorum' && redelivered ? COUNT_HEADERS : [];
    const added = (queueType === 'stream' ? [OFFSET_HEADER] : counts).filter((name) => headers.has(name));
    this.headers = headers;
    this.hasId = Boolean(messageId);
    this.hasTtl = expiration !== undefined;
    this.returns = Math.max(0, ...counts.map((name) => integerOf(headers.get(name)) ?? 0));
    this.offset = integerOf(headers.get(OFFSET_HEADER)) ?? 0;
    this.message = added.length === 0 ? delivered : { ...delivered, ...withoutHeaders(delivered, added) };
  }

  /** The same on every delivery of a message, although RabbitMQ encodes the headers anew when it adds a count. */
  fingerprint(): string {
    const { exchange, routingKey } = this.message;
    const headers = new Map([...this.headers].filter(([name]) => !COUNT_HEADERS.includes(name)));
    return createHash('sha256')
      .update(encodeText(JSON.stringify([exchange, routingKey, tableFingerprint(headers)])))
      .update(encodeProperties({ ...propertiesOf(this.message), headers: undefined }))
      .update(bodyOf(this.message))
      .digest()
      .toString('base64url', 0, FINGERPRINT_BYTES);
  }

  /** Whether the source dead-lettered it. These headers come with the `x-death` that a broker writes. */
  get hasDied(): boolean {
    return this.headers.has('x-death') && stringOf(this.headers.get('x-first-death-queue')) !== undefined;
  }
}

/** Cuts headers out of the bytes. Decoding and encoding the properties would not give every other byte back. */
function withoutHeaders(content: Content, names: string[]): Content {
  const { bytes, bodyOffset } = content;
  const [reader, writer] = [new Reader(bytes, 0, bodyOffset), new Writer(bodyOffset)];
  const flags = reader.short();
  for (const flag of [FLAG.contentType, FLAG.contentEncoding]) if (flags & flag) reader.skip(reader.octet());
  writer.raw(bytes, 0, reader.offset);
  const [outerEnd, table] = [reader.enter(), writer.beginSized()];
  while (reader.remaining > 0) {
    const [start, name] = [reader.offset, reader.shortstr()];
    skipField(reader);
    if (!names.includes(name)) writer.raw(bytes, start, reader.offset);
  }
  reader.leave(outerEnd);
  writer.endSized(table);
  writer.raw(bytes, reader.offset, bodyOffset);
  return contentOf(writer.take(), bodyOf(content));
}
