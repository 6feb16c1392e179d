import type { Content } from './content.ts';
import { EMPTY_TABLE, type Field, type FieldTable } from './field.ts';
import type { Properties } from './generated/properties.ts';
import type { MqttFacts } from './mqtt-facts.ts';
import { FLAG, readProperties, writeProperties } from './properties.ts';
import { Reader } from './reader.ts';
import { Writer } from './writer.ts';

/** The extra routing keys from the `CC` and `BCC` headers. */
export interface CopyKeys {
  readonly cc: readonly string[];
  readonly bcc: readonly string[];
}

/** A published message. It is immutable, so queues share it, and its properties stay as the publisher encoded them. */
export interface Message extends Content {
  readonly exchange: string;
  readonly routingKey: string;
  readonly copyKeys: CopyKeys | undefined;
  readonly persistent: boolean;
  readonly priority: number;
  readonly ttlMs: number | undefined;
  readonly arrivedAtMs: number;
  /** Whether the broker wrote the death headers. Death headers that a client sent are not trusted. */
  readonly hasDied: boolean;
  readonly mqtt?: MqttFacts | undefined;
  /** How many deliveries of a dead letter failed in earlier queues. The next queue stores it, as the entry's `failures`. */
  readonly failures?: number | undefined;
  /** Only on a delivery from a queue that counts them: how many earlier deliveries have failed. */
  readonly deliveryCount?: number | undefined;
}

/** A message, or a publish that did not become one. */
export interface Addressed extends Content {
  readonly exchange: string;
  readonly routingKey: string;
  readonly copyKeys?: CopyKeys | undefined;
}

export function bodySize(content: Content): number {
  return content.bytes.length - content.bodyOffset;
}

export function bodyOf(content: Content): Buffer {
  return content.bytes.subarray(content.bodyOffset);
}

export function propertiesOf(content: Content): Properties {
  return readProperties(new Reader(content.bytes, 0, content.bodyOffset));
}

/** A message's `priority` is 0 both if its publisher said so and if it gave none. */
export function hasPriority(content: Content): boolean {
  return (content.bytes.readUInt16BE(0) & FLAG.priority) !== 0;
}

export function headersOf(content: Content): FieldTable {
  return propertiesOf(content).headers ?? EMPTY_TABLE;
}

/**
 * For changes that may add a field. After a spread, V8 would give each such copy a hidden class of its own, which takes
 * 400 bytes and slows all code that reads the message.
 */
export function withFields(message: Message, fields: Partial<Message>): Message {
  return Object.assign({}, message, fields);
}

export function withProperties(message: Message, properties: Properties): Message {
  const writer = new Writer(message.bodyOffset + 512);
  writeProperties(writer, properties);
  const encoded = writer.take();
  const bytes = Buffer.concat([encoded, message.bytes.subarray(message.bodyOffset)]);
  return { ...message, bytes, bodyOffset: encoded.length };
}

/** Sets a header, or with `undefined` removes it. */
export function withHeader(message: Message, name: string, value: Field | undefined): Message {
  const properties = propertiesOf(message);
  const headers = new Map(properties.headers);
  if (value) headers.set(name, value);
  else headers.delete(name);
  return withProperties(message, { ...properties, headers });
}
