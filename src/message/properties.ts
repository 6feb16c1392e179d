import { frameError } from './errors.ts';
import { PROPERTIES, type Properties } from './generated/properties.ts';
import type { Reader } from './reader.ts';
import { readTable, skipField, writeTable } from './table.ts';
import { equalsAscii } from './text.ts';
import { Writer } from './writer.ts';

/** As JSON spells them, in the order of `PROPERTIES`. */
export const PROPERTY_NAMES = PROPERTIES.map(({ name }) => snakeCase(name));

export function snakeCase(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
}

export function readProperties(reader: Reader): Properties {
  const flags = reader.short();
  const properties: Properties = {};
  for (const { name, type, flag } of PROPERTIES) {
    if ((flags & flag) === 0) continue;
    if (type === 'table') properties[name] = readTable(reader);
    else if (type === 'octet') properties[name] = reader.octet();
    else if (type === 'timestamp') properties[name] = reader.timestamp();
    else properties[name] = reader.shortstr();
  }
  return properties;
}

/** Each property is named, because looking them up by the names in `PROPERTIES` takes several times as long. */
export function writeProperties(writer: Writer, properties: Properties): void {
  const { headers, deliveryMode, priority, timestamp } = properties;
  const flagsAt = writer.length;
  writer.short(0);
  let flags = writeText(writer, properties.contentType, FLAG.contentType);
  flags |= writeText(writer, properties.contentEncoding, FLAG.contentEncoding);
  if (headers) writeTable(writer, headers);
  if (deliveryMode !== undefined) writer.octet(deliveryMode);
  if (priority !== undefined) writer.octet(priority);
  flags |= writeText(writer, properties.correlationId, FLAG.correlationId);
  flags |= writeText(writer, properties.replyTo, FLAG.replyTo);
  flags |= writeText(writer, properties.expiration, FLAG.expiration);
  flags |= writeText(writer, properties.messageId, FLAG.messageId);
  if (timestamp !== undefined) writer.timestamp(timestamp);
  flags |= writeText(writer, properties.type, FLAG.type);
  flags |= writeText(writer, properties.userId, FLAG.userId);
  flags |= writeText(writer, properties.appId, FLAG.appId);
  flags |= writeText(writer, properties.clusterId, FLAG.clusterId);
  if (headers) flags |= FLAG.headers;
  if (deliveryMode !== undefined) flags |= FLAG.deliveryMode;
  if (priority !== undefined) flags |= FLAG.priority;
  if (timestamp !== undefined) flags |= FLAG.timestamp;
  writer.setShortAfter(flagsAt, flags);
}

/** Returns the flag if there is text, or else 0. */
function writeText(writer: Writer, text: string | undefined, flag: number): number {
  if (text === undefined) return 0;
  writer.shortstr(text);
  return flag;
}

export function encodeProperties(properties: Properties): Buffer {
  const writer = new Writer();
  writeProperties(writer, properties);
  return writer.take();
}

export const FLAG = Object.fromEntries(PROPERTIES.map(({ name, flag }) => [name, flag])) as Record<
  keyof Properties,
  number
>;

/** The reply-to address that asks for direct reply-to. */
export const DIRECT_REPLY_TO = 'amq.rabbitmq.reply-to';

/** The few properties that the broker acts on at every publish. */
export interface PropertySummary {
  persistent: boolean;
  priority: number | undefined;
  expiration: string | undefined;
  userId: string | undefined;
  /** Whether there is a `CC` or `BCC` header. */
  hasCopyKeys: boolean;
  wantsDirectReply: boolean;
}

/** Checks that the properties are well formed, and picks out the summary without decoding the rest. */
export function summarizeProperties(reader: Reader): PropertySummary {
  const flags = reader.short();
  if (flags & FLAG.contentType) skipShortstr(reader);
  if (flags & FLAG.contentEncoding) skipShortstr(reader);
  const hasCopyKeys = (flags & FLAG.headers) !== 0 && scanForCopyKeys(reader);
  const persistent = (flags & FLAG.deliveryMode) !== 0 && reader.octet() === 2;
  const priority = flags & FLAG.priority ? reader.octet() : undefined;
  if (flags & FLAG.correlationId) skipShortstr(reader);
  const wantsDirectReply =
    (flags & FLAG.replyTo) !== 0 && equalsAscii(DIRECT_REPLY_TO, reader.buffer, skipShortstr(reader), reader.offset);
  const expiration = flags & FLAG.expiration ? reader.shortstr() : undefined;
  if (flags & FLAG.messageId) skipShortstr(reader);
  if (flags & FLAG.timestamp) reader.skip(8);
  if (flags & FLAG.type) skipShortstr(reader);
  const userId = flags & FLAG.userId ? reader.shortstr() : undefined;
  if (flags & FLAG.appId) skipShortstr(reader);
  if (flags & FLAG.clusterId) skipShortstr(reader);
  if (reader.remaining > 0) throw frameError(`${reader.remaining} stray bytes after the message's properties`);
  return { persistent, priority, expiration, userId, hasCopyKeys, wantsDirectReply };
}

function skipShortstr(reader: Reader): number {
  return reader.skip(reader.octet());
}

function scanForCopyKeys(reader: Reader): boolean {
  const outerEnd = reader.enter();
  let found = false;
  while (reader.remaining > 0) {
    const start = skipShortstr(reader);
    found ||=
      equalsAscii('CC', reader.buffer, start, reader.offset) || equalsAscii('BCC', reader.buffer, start, reader.offset);
    skipField(reader);
  }
  reader.leave(outerEnd);
  return found;
}
