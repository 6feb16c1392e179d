// The headers that a stream reads and adds.

import { crc32 } from 'node:zlib';
import type { Content } from '../../message/content.ts';
import { type FieldTable, field, integerOf, showField, stringOf, stringsOf } from '../../message/field.ts';
import { headersOf, type Message, withHeader } from '../../message/message.ts';
import { FLAG } from '../../message/properties.ts';
import { Reader } from '../../message/reader.ts';
import { encodeText } from '../../message/text.ts';
import { Writer } from '../../message/writer.ts';

const OFFSET_HEADER = 'x-stream-offset';
const PARTITION_HEADER = 'x-stream-partition';

const OWN_PREFIX = Buffer.from('x-stream-');
const LONG = field.long(0).type.charCodeAt(0);
const ADDED_BYTES = 64;

/**
 * Returns the CRC-32 of `x-partition-key` modulo the count, or undefined without a key. A key that is neither a string
 * nor bytes is hashed as its text.
 */
export function partitionOf(message: Message, count: number): number | undefined {
  const key = headersOf(message).get('x-partition-key');
  return key && crc32(key.type === 'x' ? key.value : encodeText(showField(key))) % count;
}

/** The partition that a delivery names, if its stream has partitions. */
export function deliveredPartitionOf(message: Content): number | undefined {
  return integerOf(headersOf(message).get(PARTITION_HEADER));
}

export interface Filter {
  /** The same for any two filters that take the same messages. */
  readonly identity: string;
  takes(message: Message): boolean;
}

/** Returns undefined for a consumer without a filter. */
export function filterOf(given: FieldTable): Filter | undefined {
  const filter = given.get('x-stream-filter');
  const wanted = new Set(filter?.type === 'S' ? [filter.value] : stringsOf(filter));
  const matchesUnfiltered = given.get('x-stream-match-unfiltered')?.value === true;
  if (wanted.size === 0) return undefined;
  return {
    identity: JSON.stringify([matchesUnfiltered, ...[...wanted].sort()]),
    takes(message) {
      const value = stringOf(headersOf(message).get('x-stream-filter-value'));
      return value === undefined ? matchesUnfiltered : wanted.has(value);
    },
  };
}

/**
 * Adds the offset and partition headers and, as RabbitMQ does, a delivery mode of 1 if there was none. Splicing them
 * into the bytes is several times faster than decoding the properties.
 */
export function withStreamHeaders(stored: Message, offset: number, partition: number | undefined): Message {
  const message = withoutStreamHeaders(stored);
  const { bytes, bodyOffset } = message;
  const reader = new Reader(bytes, 0, bodyOffset);
  const flags = reader.short();
  if (flags & FLAG.contentType) reader.skip(reader.octet());
  if (flags & FLAG.contentEncoding) reader.skip(reader.octet());

  const writer = new Writer(bytes.length + ADDED_BYTES);
  writer.short(flags | FLAG.headers | FLAG.deliveryMode);
  writer.raw(bytes, 2, reader.offset);
  const table = writer.beginSized();
  if (flags & FLAG.headers) writer.raw(bytes, reader.skip(reader.long()), reader.offset);
  writeLong(writer, OFFSET_HEADER, offset);
  if (partition !== undefined) writeLong(writer, PARTITION_HEADER, partition);
  writer.endSized(table);
  if (!(flags & FLAG.deliveryMode)) writer.octet(1);
  const newBodyOffset = writer.length + bodyOffset - reader.offset;
  writer.raw(bytes, reader.offset, bytes.length);
  return { ...message, bytes: writer.take(), bodyOffset: newBodyOffset };
}

/** A message that was read from one stream and published to another already has these headers. */
function withoutStreamHeaders(message: Message): Message {
  const { bytes, bodyOffset } = message;
  if (bodyOffset < OFFSET_HEADER.length || !bytes.subarray(0, bodyOffset).includes(OWN_PREFIX)) return message;
  const headers = headersOf(message);
  return [OFFSET_HEADER, PARTITION_HEADER].reduce(
    (rest, name) => (headers.has(name) ? withHeader(rest, name, undefined) : rest),
    message,
  );
}

function writeLong(writer: Writer, name: string, value: number): void {
  writer.shortstr(name);
  writer.octet(LONG);
  writer.longlong(value);
}
