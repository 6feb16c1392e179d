// Turns a message that a queue holds into AMQP 1.0.
import { isDeepStrictEqual } from 'node:util';
import { BrokerError } from '../errors.ts';
import { EMPTY_TABLE, stringOf } from '../field.ts';
import type { Properties } from '../generated/properties.ts';
import { bodyOf, bodySize, hasPriority, headersOf, type Message, propertiesOf } from '../message.ts';
import { encodeText } from '../text.ts';
import { Writer } from '../writer.ts';
import { annotationOf, headerOf, ttlOf } from './annotations.ts';
import { composite, DESCRIPTORS, described, type TypeName } from './composite.ts';
import { addressOfQueue, ENCODED_BODY_TYPE, idOfText, quoted, valueOfField } from './convert.ts';
import { Decoder } from './decoder.ts';
import { writeUint, writeValue } from './encoder.ts';
import { headersOfSections } from './incoming.ts';
import { dataSize, enters, Property, readBody, Sections } from './sections.ts';
import { amqp, Code, type Pair, textOf, type Value } from './value.ts';

const X_PREFIX = Buffer.from('x-');
const TIME_HEADER = Buffer.from('timestamp_in_ms');
const [EXCHANGE, ROUTING_KEY] = [amqp.symbol('x-exchange'), amqp.symbol('x-routing-key')];
/** For the header and the usual annotations. */
const EXPECTED_BYTES = 160;
const HAS_HEADERS = 0x20;

/** Returns the encoded message in parts. Those of the body are not copied. */
export function encodeMessage(message: Message, redelivered: boolean): Buffer[] {
  const writer = new Writer(EXPECTED_BYTES + (message.sections?.length ?? 2 * message.bodyOffset));
  writeHeader(writer, message, redelivered);
  return message.sections === undefined ? convert(writer, message) : restore(writer, message, message.sections);
}

function writeHeader(writer: Writer, message: Message, redelivered: boolean): void {
  const { deliveryCount = 0 } = message;
  writeDescriptor(writer, 'header');
  writer.octet(Code.list);
  const mark = writer.beginSized();
  writer.long(5);
  writeValue(writer, amqp.boolean(message.persistent));
  writeValue(writer, hasPriority(message) ? amqp.ubyte(message.priority) : null);
  writeValue(writer, ttlOf(message.ttlMs));
  writeValue(writer, amqp.boolean(!redelivered && deliveryCount === 0 && !message.hasDied));
  writeUint(writer, deliveryCount);
  writer.endSized(mark);
}

/** The message's exchange and routing key take the place of any that the annotations name. */
function writeAnnotations(writer: Writer, annotations: readonly Pair[], message: Message): void {
  const others = annotations.length > 0 ? annotations.filter(isNoAddress) : annotations;
  writeDescriptor(writer, 'message-annotations');
  writer.octet(Code.map);
  const mark = writer.beginSized();
  writer.long(2 * (others.length + 2));
  for (const [key, value] of others) writePair(writer, key, value);
  writePair(writer, EXCHANGE, amqp.string(message.exchange));
  writePair(writer, ROUTING_KEY, amqp.string(message.routingKey));
  writer.endSized(mark);
}

const isNoAddress = ([key]: Pair): boolean => textOf(key) !== 'x-exchange' && textOf(key) !== 'x-routing-key';

function writePair(writer: Writer, key: Value, value: Value): void {
  writeValue(writer, key);
  writeValue(writer, value);
}

function writeDescriptor(writer: Writer, name: TypeName): void {
  writer.short(Code.ulong8);
  writer.octet(DESCRIPTORS[name]);
}

/** Puts a message's body back among its own sections. */
function restore(writer: Writer, message: Message, sections: string): Buffer[] {
  const kept = Buffer.from(sections, 'latin1');
  const decoder = new Decoder(kept);
  const isPlain = !enters(decoder, 'message-annotations') && !mayHaveAnnotatingHeaders(message);
  const decoded = isPlain ? undefined : new Sections(decoder.reset(kept, 0, kept.length));
  writeAnnotations(writer, decoded ? currentAnnotations(decoded, message) : [], message);
  if (isPlain && enters(decoder, 'properties')) decoder.skipValue();
  if (isPlain && enters(decoder, 'application-properties')) decoder.skipValue();

  const parts: Buffer[] = [];
  let written = decoded?.bareStart ?? 0;
  let bodyAt = message.bodyOffset;
  while (enters(decoder, 'data')) {
    const size = dataSize(decoder);
    writer.raw(kept, written, decoder.offset);
    parts.push(writer.take(), message.bytes.subarray(bodyAt, bodyAt + size));
    written = decoder.offset;
    bodyAt += size;
  }
  writer.raw(kept, written);
  if (parts.length === 0) return [writer.take(), bodyOf(message)];
  if (writer.length > 0) parts.push(writer.take());
  return parts;
}

function mayHaveAnnotatingHeaders({ bytes, bodyOffset }: Message): boolean {
  if (((bytes[0] as number) & HAS_HEADERS) === 0) return false;
  const properties = bytes.subarray(0, bodyOffset);
  return properties.includes(X_PREFIX) || properties.includes(TIME_HEADER);
}

/** The broker changes only headers, as for a dead letter. Each such change is made to the annotations here. */
function currentAnnotations(sections: Sections, message: Message): Pair[] {
  const [before, now] = [headersOfSections(sections) ?? EMPTY_TABLE, headersOf(message)];
  const isChanged = (name: string): boolean => !before.has(name) || !isDeepStrictEqual(before.get(name), now.get(name));
  const annotations = sections.annotations.filter((annotation) => {
    const [name] = headerOf(annotation) ?? [];
    return name === undefined || !isChanged(name);
  });
  for (const [name, header] of now) {
    const annotation = annotationOf(name, header, message);
    if (annotation && isChanged(name)) annotations.push(annotation);
  }
  return annotations;
}

/** For a message that came by another protocol. */
function convert(writer: Writer, message: Message): Buffer[] {
  const { properties, fields } = convertedOf(message);
  const { type, headers = EMPTY_TABLE } = properties;
  const annotations: Pair[] = type === undefined ? [] : [[amqp.symbol('x-basic-type'), amqp.string(type)]];
  for (const [name, header] of headers) {
    const annotation = annotationOf(name, header, message);
    if (annotation) annotations.push(annotation);
  }
  writeAnnotations(writer, annotations, message);
  if (fields.some(Boolean)) writeValue(writer, composite('properties', fields));
  const pairs = applicationPropertiesOf(properties);
  if (pairs.length > 0) writeValue(writer, described('application-properties', amqp.map(pairs)));
  if (type !== ENCODED_BODY_TYPE || !isEncodedBody(message)) {
    writeDescriptor(writer, 'data');
    writer.octet(Code.binary);
    writer.long(bodySize(message));
  }
  return [writer.take(), bodyOf(message)];
}

/** The properties and application properties that a receiver would get. */
export function bareSectionsOf(message: Message): { properties: readonly Value[]; pairs: readonly Pair[] } {
  if (message.sections === undefined) {
    const { properties, fields } = convertedOf(message);
    return { properties: fields, pairs: applicationPropertiesOf(properties) };
  }
  const { properties, applicationProperties } = new Sections(new Decoder(Buffer.from(message.sections, 'latin1')));
  return { properties: properties.values, pairs: applicationProperties };
}

/** Returns the fields of the properties section, and the 0-9-1 properties that the other sections are made from. */
function convertedOf(message: Message): { properties: Properties; fields: Value[] } {
  const properties = propertiesOf(message);
  const fields = propertyFieldsOf(properties);
  if (!message.mqtt) return { properties, fields };
  // MQTT's response topic and correlation data are stored as headers, and have fields of their own here.
  const headers = new Map(properties.headers);
  const replyKey = stringOf(headers.get('x-reply-to-topic'));
  const exchange = stringOf(headers.get('x-first-death-exchange')) ?? message.exchange;
  const correlation = properties.correlationId ?? stringOf(headers.get('x-correlation-id'));
  headers.delete('x-reply-to-topic');
  if (properties.correlationId === undefined) headers.delete('x-correlation-id');
  if (replyKey !== undefined)
    fields[Property['reply-to']] = amqp.string(`/exchanges/${quoted(exchange)}/${quoted(replyKey)}`);
  if (correlation !== undefined && idOfText(correlation)?.type !== 'uuid')
    fields[Property['correlation-id']] = amqp.binary(encodeText(correlation));
  return { properties: { ...properties, headers }, fields };
}

function propertyFieldsOf(properties: Properties): Value[] {
  const { userId, replyTo, timestamp } = properties;
  return [
    idOfText(properties.messageId),
    userId === undefined ? null : amqp.binary(encodeText(userId)),
    null,
    null,
    replyTo === undefined ? null : amqp.string(addressOfQueue(replyTo)),
    idOfText(properties.correlationId),
    amqp.symbol(properties.contentType),
    amqp.symbol(properties.contentEncoding),
    null,
    timestamp === undefined ? null : valueOfField({ type: 'T', value: timestamp }),
    amqp.string(properties.appId),
  ];
}

/** An application property cannot be a list or a map. */
function applicationPropertiesOf({ headers = EMPTY_TABLE }: Properties): Pair[] {
  const pairs: Pair[] = [];
  for (const [name, header] of headers) {
    if (!name.startsWith('x-') && header.type !== 'A' && header.type !== 'F')
      pairs.push([amqp.string(name), valueOfField(header)]);
  }
  return pairs;
}

/** Any client can claim that its body is encoded. */
function isEncodedBody({ bytes, bodyOffset }: Message): boolean {
  try {
    readBody(new Decoder(bytes, bodyOffset));
    return true;
  } catch (error) {
    if (error instanceof BrokerError) return false;
    throw error;
  }
}
