// Turns a message that a queue holds into AMQP 1.0.
import { isDeepStrictEqual } from 'node:util';
import { BrokerError } from '../errors.ts';
import { EMPTY_TABLE, type FieldTable, stringOf } from '../field.ts';
import type { Properties } from '../generated/properties.ts';
import { bodyOf, bodySize, hasPriority, headersOf, type Message, propertiesOf } from '../message.ts';
import { encodeText } from '../text.ts';
import { Writer } from '../writer.ts';
import { annotationOf, headerOf, ttlOf } from './annotations.ts';
import { composite, DESCRIPTORS, described } from './composite.ts';
import { addressOfQueue, ENCODED_BODY_TYPE, idOfText, quoted, valueOfField } from './convert.ts';
import { Decoder } from './decoder.ts';
import { writeUint, writeValue } from './encoder.ts';
import { headersOfSections } from './incoming.ts';
import { dataSize, enters, Property, readBody, Sections } from './sections.ts';
import { amqp, Code, type Pair, textOf, type Value } from './value.ts';

const X_PREFIX = Buffer.from('x-');
const TIME_HEADER = Buffer.from('timestamp_in_ms');
const [EXCHANGE, ROUTING_KEY] = [amqp.symbol('x-exchange'), amqp.symbol('x-routing-key')];
const HAS_HEADERS = 0x20;
/** Up to this length, a loop is faster than calling into the runtime. */
const LOOP_CHARACTERS = 64;
/** Text in a message's sections that could be the name of a header which is also an annotation. */
const ANNOTATING_NAME = /x-|CC|timestamp_in_ms/;

/** Many messages share each of its buffers. It is never recycled, because a part may wait for a client's window. */
const shared = new Writer(16 * 1024);
const addressWriter = new Writer();
const keptWriter = new Writer();
const keptDecoder = new Decoder();

/** Returns the encoded message in parts. Those of the body are not copied. */
export function encodeMessage(message: Message, redelivered: boolean): Buffer[] {
  // An import's damaged sections leave a message half written.
  if (shared.length > 0) shared.take();
  writeHeader(shared, message, redelivered);
  return message.sections === undefined ? convert(shared, message) : restore(shared, message, message.sections);
}

function writeHeader(writer: Writer, message: Message, redelivered: boolean): void {
  const { deliveryCount = 0 } = message;
  writeDescriptor(writer, DESCRIPTORS.header);
  writer.octet(Code.list);
  const mark = writer.beginSized();
  writer.long(5);
  writer.octet(message.persistent ? Code.true : Code.false);
  if (hasPriority(message)) writer.short((Code.ubyte << 8) | message.priority);
  else writer.octet(Code.null);
  writeValue(writer, ttlOf(message.ttlMs));
  writer.octet(!redelivered && deliveryCount === 0 && !message.hasDied ? Code.true : Code.false);
  writeUint(writer, deliveryCount);
  writer.endSized(mark);
}

/** The message's exchange and routing key take the place of any that the annotations name. */
function writeAnnotations(writer: Writer, annotations: readonly Pair[], message: Message): void {
  const others = annotations.length > 0 ? annotations.filter(isNoAddress) : annotations;
  writeDescriptor(writer, DESCRIPTORS['message-annotations']);
  writer.octet(Code.map);
  const mark = writer.beginSized();
  writer.long(2 * (others.length + 2));
  for (const [key, value] of others) writePair(writer, key, value);
  writer.raw(addressOf(message));
  writer.endSized(mark);
}

let latestAddress: { exchange: string; routingKey: string; encoded: Buffer } | undefined;

/** The annotations for a message's exchange and routing key, which are often those of the message before. */
function addressOf({ exchange, routingKey }: Message): Buffer {
  if (latestAddress?.exchange === exchange && latestAddress.routingKey === routingKey) return latestAddress.encoded;
  addressWriter.clear(Infinity);
  writePair(addressWriter, EXCHANGE, amqp.string(exchange));
  writePair(addressWriter, ROUTING_KEY, amqp.string(routingKey));
  latestAddress = { exchange, routingKey, encoded: addressWriter.take() };
  return latestAddress.encoded;
}

const isNoAddress = ([key]: Pair): boolean => textOf(key) !== 'x-exchange' && textOf(key) !== 'x-routing-key';

function writePair(writer: Writer, key: Value, value: Value): void {
  writeValue(writer, key);
  writeValue(writer, value);
}

function writeDescriptor(writer: Writer, descriptor: number): void {
  writer.short(Code.ulong8);
  writer.octet(descriptor);
}

/** Puts a message's body back among its own sections. */
function restore(writer: Writer, message: Message, sections: string): Buffer[] {
  const decoder = decoderOf(sections);
  const kept = decoder.buffer;
  const added = enters(decoder, DESCRIPTORS['message-annotations']) ? undefined : addedAnnotations(message, sections);
  const decoded = added ? undefined : new Sections(decoder.reset(kept, 0, sections.length));
  writeAnnotations(writer, added ?? currentAnnotations(decoded as Sections, message), message);
  if (added && enters(decoder, DESCRIPTORS.properties)) decoder.skipValue();
  if (added && enters(decoder, DESCRIPTORS['application-properties'])) decoder.skipValue();

  const parts: Buffer[] = [];
  let written = decoded?.bareStart ?? 0;
  let bodyAt = message.bodyOffset;
  while (enters(decoder, DESCRIPTORS.data)) {
    const size = dataSize(decoder);
    writer.raw(kept, written, decoder.offset);
    parts.push(writer.take(), message.bytes.subarray(bodyAt, bodyAt + size));
    written = decoder.offset;
    bodyAt += size;
  }
  writer.raw(kept, written, sections.length);
  if (parts.length === 0) return [writer.take(), bodyOf(message)];
  if (writer.length > 0) parts.push(writer.take());
  return parts;
}

/** The decoder is valid until the next call. */
function decoderOf(sections: string): Decoder {
  const { length } = sections;
  keptWriter.clear(Infinity);
  keptWriter.reserve(length);
  const { buffer } = keptWriter;
  if (length > LOOP_CHARACTERS) buffer.write(sections, 'latin1');
  else for (let at = 0; at < length; at++) buffer[at] = sections.charCodeAt(at);
  return keptDecoder.reset(buffer, 0, length);
}

/**
 * For a message that came without annotations: those that the broker has given it, as for a stream's offset.
 * Returns undefined if a header may be the sender's own, which only its decoded sections can tell.
 */
function addedAnnotations(message: Message, sections: string): readonly Pair[] | undefined {
  if (!mayHaveAnnotatingHeaders(message)) return [];
  if (ANNOTATING_NAME.test(sections)) return undefined;
  const headers = headersOf(message);
  return headers.has('x-message-id') || headers.has('x-correlation-id') ? undefined : annotationsOf(headers, message);
}

function annotationsOf(headers: FieldTable, message: Message): Pair[] {
  const annotations: Pair[] = [];
  for (const [name, header] of headers) {
    const annotation = annotationOf(name, header, message);
    if (annotation) annotations.push(annotation);
  }
  return annotations;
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
  const changed = annotationsOf(new Map([...now].filter(([name]) => isChanged(name))), message);
  // An annotation that has no header must also make way, or the map would have its key twice.
  const changedKeys = new Set(changed.map(([key]) => textOf(key)));
  const unchanged = sections.annotations.filter((annotation) => {
    const [name] = headerOf(annotation) ?? [];
    return name === undefined ? !changedKeys.has(textOf(annotation[0])) : !isChanged(name);
  });
  return [...unchanged, ...changed];
}

/** For a message that came by another protocol. */
function convert(writer: Writer, message: Message): Buffer[] {
  const { properties, fields } = convertedOf(message);
  const { type, headers = EMPTY_TABLE } = properties;
  const annotations = annotationsOf(headers, message);
  if (type !== undefined) annotations.unshift([amqp.symbol('x-basic-type'), amqp.string(type)]);
  writeAnnotations(writer, annotations, message);
  if (fields.some(Boolean)) writeValue(writer, composite('properties', fields));
  const pairs = applicationPropertiesOf(properties);
  if (pairs.length > 0) writeValue(writer, described('application-properties', amqp.map(pairs)));
  if (type !== ENCODED_BODY_TYPE || !isEncodedBody(message)) {
    writeDescriptor(writer, DESCRIPTORS.data);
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
  const { properties, applicationProperties } = new Sections(decoderOf(message.sections));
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
  if (properties.correlationId === undefined) headers.delete('x-correlation-id');
  // A message that was sent straight to a queue, as by a shovel, no longer names the exchange of its topics.
  if (replyKey !== undefined && exchange !== '') {
    headers.delete('x-reply-to-topic');
    fields[Property['reply-to']] = amqp.string(`/exchanges/${quoted(exchange)}/${quoted(replyKey)}`);
  }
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
