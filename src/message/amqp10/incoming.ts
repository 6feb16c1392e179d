// Turns an AMQP 1.0 message into the form that queues hold.
import { MAX_PROPERTIES_BYTES, type Submission } from '../admission.ts';
import { copyBytes, copyFromView } from '../bytes.ts';
import { syntaxError } from '../errors.ts';
import { type Field, field } from '../field.ts';
import type { Properties } from '../generated/properties.ts';
import { writeProperties } from '../properties.ts';
import { fitsShortString, textOfBytes } from '../text.ts';
import { Writer } from '../writer.ts';
import { headerOf } from './annotations.ts';
import { ENCODED_BODY_TYPE, isText, replyToOf, shortTextOf, tableOfPairs, urnOf } from './convert.ts';
import { Decoder } from './decoder.ts';
import { checkSize, Property, type Range, readBody, Sections } from './sections.ts';
import { lookUp, textOf, type Value } from './value.ts';

const MAX_KEPT_BYTES = 4096;
const scratch = new Writer();

/** A message that has been checked and decoded. It refers to the bytes that it came in. */
export class IncomingMessage extends Sections {
  private readonly data: Range[];
  private readonly bytes: Buffer;
  private readonly end: number;

  constructor(decoder: Decoder) {
    super(decoder);
    this.data = readBody(decoder);
    this.bytes = decoder.buffer;
    this.end = decoder.end;
  }

  submission(exchange: string, routingKey: string, skipsConfirm = false): Submission {
    const properties = propertiesOfSections(this, this.data.length > 0);
    const body = this.data.length > 0 ? this.data : [{ start: this.bodyStart, end: this.end }];
    let bodyBytes = 0;
    for (const { start, end } of body) bodyBytes += end - start;
    checkSize(this.end - this.keptStart - bodyBytes);

    scratch.clear(MAX_KEPT_BYTES);
    writeProperties(scratch, properties);
    const bodyOffset = scratch.length;
    if (bodyOffset > MAX_PROPERTIES_BYTES)
      throw syntaxError(`as AMQP 0-9-1, the properties take ${bodyOffset} bytes, and may take ${MAX_PROPERTIES_BYTES}`);
    const bytes = Buffer.allocUnsafe(bodyOffset + bodyBytes);
    copyFromView(scratch.view, 0, bodyOffset, bytes, 0);
    let filled = bodyOffset;
    for (const { start, end } of body) {
      copyBytes(this.bytes, start, end, bytes, filled);
      filled += end - start;
    }

    const userId = this.properties.binary(Property['user-id']);
    const summary = {
      persistent: properties.deliveryMode === 2,
      priority: properties.priority,
      expiration: properties.expiration,
      // It is checked even if AMQP 0-9-1 cannot show it.
      userId: userId && textOfBytes(userId),
      hasCopyKeys: lookUp(this.annotations, 'x-cc') !== undefined,
      wantsDirectReply: false,
    };
    const sections = this.keptAround(body);
    return { exchange, routingKey, summary, bytes, bodyOffset, bodyBytes, sections, skipsConfirm };
  }

  private keptAround(body: readonly Range[]): string {
    const first = body[0] as Range;
    if (first.end === this.end) return this.bytes.toString('latin1', this.keptStart, first.start);
    scratch.clear(MAX_KEPT_BYTES);
    let keptStart = this.keptStart;
    for (const { start, end } of body) {
      scratch.raw(this.bytes, keptStart, start);
      keptStart = end;
    }
    scratch.raw(this.bytes, keptStart, this.end);
    return scratch.take().toString('latin1');
  }
}

export function parseMessage(bytes: Buffer, start = 0, end = bytes.length): IncomingMessage {
  return new IncomingMessage(new Decoder(bytes, start, end));
}

function propertiesOfSections(sections: Sections, isData: boolean): Properties {
  const { header, annotations, properties } = sections;
  const headers = headersOfSections(sections);
  const isDurable = header.boolean(0) ?? octetOf(lookUp(annotations, 'x-basic-delivery-mode')) === 2;
  const userId = properties.binary(Property['user-id']);
  const userName = userId && textOfBytes(userId);
  const replyTo = shortTextOf(properties.at(Property['reply-to']));
  const time = properties.at(Property['creation-time']);
  return {
    contentType: shortTextOf(properties.at(Property['content-type'])),
    contentEncoding: shortTextOf(properties.at(Property['content-encoding'])),
    headers: headers && headers.size > 0 ? new Map([...headers].sort(byName)) : undefined,
    deliveryMode: isDurable ? 2 : undefined,
    priority: octetOf(header.at(1)) ?? octetOf(lookUp(annotations, 'x-basic-priority')),
    correlationId: textOfId(properties.at(Property['correlation-id'])),
    replyTo: replyTo && replyToOf(replyTo),
    expiration: header.number(2)?.toString() ?? shortTextOf(lookUp(annotations, 'x-basic-expiration')),
    messageId: textOfId(properties.at(Property['message-id'])),
    timestamp: time?.type === 'timestamp' ? time.value / 1000n : undefined,
    type: isData ? shortTextOf(lookUp(annotations, 'x-basic-type')) : ENCODED_BODY_TYPE,
    userId: userName !== undefined && isText(userName) && fitsShortString(userName) ? userName : undefined,
    appId: shortTextOf(properties.at(Property['group-id'])),
  };
}

/** The 0-9-1 headers of a message as it arrives. Most messages have none, and get undefined. */
export function headersOfSections(sections: Sections): Map<string, Field> | undefined {
  const { annotations, properties, applicationProperties } = sections;
  const messageId = headerOfId(properties.at(Property['message-id']));
  const correlationId = headerOfId(properties.at(Property['correlation-id']));
  if (annotations.length + applicationProperties.length === 0 && !messageId && !correlationId) return undefined;
  const headers = tableOfPairs(applicationProperties);
  // Only the annotation may route the message.
  if (lookUp(annotations, 'x-cc') !== undefined) headers.delete('BCC');
  if (messageId) headers.set('x-message-id', messageId);
  if (correlationId) headers.set('x-correlation-id', correlationId);
  for (const annotation of annotations) {
    const header = headerOf(annotation);
    if (header) headers.set(...header);
  }
  return headers;
}

function textOfId(id: Value): string | undefined {
  if (id?.type === 'uuid') return urnOf(id.value);
  return id?.type === 'ulong' ? id.value.toString() : shortTextOf(id);
}

/** An id that does not fit in a 0-9-1 property becomes a header. */
function headerOfId(id: Value): Field | undefined {
  if (id?.type === 'binary') return { type: 'x', value: id.value };
  const text = textOf(id);
  return text === undefined || fitsShortString(text) ? undefined : field.string(text);
}

function octetOf(value: Value | undefined): number | undefined {
  const number = value?.value;
  return typeof number === 'number' && number === (number & 0xff) ? number : undefined;
}

const byName = ([a]: [string, Field], [b]: [string, Field]): number => (a < b ? -1 : 1);
