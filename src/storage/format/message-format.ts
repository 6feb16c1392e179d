import { contentSize } from '../../message/content.ts';
import type { CopyKeys, Message } from '../../message/message.ts';
import { mqttBytesOf, readMqttFacts, writeMqttFacts } from '../../message/mqtt-facts.ts';
import type { Reader } from '../../message/reader.ts';
import type { Writer } from '../../message/writer.ts';
import { readList, writeList } from './record.ts';

const PERSISTENT = 1;
const HAS_DIED = 2;
const HAS_TTL = 4;
const HAS_COPY_KEYS = 8;
const HAS_SECTIONS = 16;
const HAS_MQTT_FACTS = 128;

/** Estimates how many bytes `writeMessage` writes. */
export function encodedSize(message: Message): number {
  return 28 + message.exchange.length + message.routingKey.length + contentSize(message) + mqttBytesOf(message);
}

export function writeMessage(writer: Writer, message: Message): void {
  const { ttlMs, copyKeys, mqtt, sections } = message;
  writer.octet(
    (message.persistent ? PERSISTENT : 0) |
      (message.hasDied ? HAS_DIED : 0) |
      (ttlMs === undefined ? 0 : HAS_TTL) |
      (copyKeys ? HAS_COPY_KEYS : 0) |
      (sections === undefined ? 0 : HAS_SECTIONS) |
      (mqtt ? HAS_MQTT_FACTS : 0),
  );
  writer.shortstr(message.exchange);
  writer.shortstr(message.routingKey);
  if (copyKeys) {
    for (const keys of [copyKeys.cc, copyKeys.bcc]) writeList(writer, keys, (key) => writer.longstr(key));
  }
  writer.octet(message.priority);
  if (ttlMs !== undefined) writer.longlong(ttlMs);
  writer.longlong(message.arrivedAtMs);
  if (mqtt) writeMqttFacts(writer, mqtt);
  writer.bytes(message.bytes);
  writer.long(message.bodyOffset);
  if (sections === undefined) return;
  writer.long(sections.length);
  const at = writer.reserve(sections.length);
  writer.buffer.write(sections, at, 'latin1');
}

/** The message's bytes are a view into the record, so they keep the whole record in memory. */
export function readMessage(reader: Reader): Message {
  const flags = reader.octet();
  return {
    exchange: reader.shortstr(),
    routingKey: reader.shortstr(),
    copyKeys: flags & HAS_COPY_KEYS ? readCopyKeys(reader) : undefined,
    persistent: (flags & PERSISTENT) !== 0,
    priority: reader.octet(),
    ttlMs: flags & HAS_TTL ? reader.longlong() : undefined,
    arrivedAtMs: reader.longlong(),
    hasDied: (flags & HAS_DIED) !== 0,
    mqtt: flags & HAS_MQTT_FACTS ? readMqttFacts(reader) : undefined,
    bytes: reader.buffer.subarray(reader.skip(reader.long()), reader.offset),
    bodyOffset: reader.long(),
    sections:
      flags & HAS_SECTIONS ? reader.buffer.toString('latin1', reader.skip(reader.long()), reader.offset) : undefined,
  };
}

function readCopyKeys(reader: Reader): CopyKeys {
  const readKeys = (): string[] => readList(reader, () => reader.longstr());
  return { cc: readKeys(), bcc: readKeys() };
}
