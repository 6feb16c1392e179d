import type { CopyKeys, Message } from '../../message/message.ts';
import { mqttBytesOf, readMqttFacts, writeMqttFacts } from '../../message/mqtt-facts.ts';
import type { Reader } from '../../message/reader.ts';
import type { Writer } from '../../message/writer.ts';
import { readList, writeList } from './record.ts';

const PERSISTENT = 1;
const HAS_DIED = 2;
const HAS_TTL = 4;
const HAS_COPY_KEYS = 8;
const HAS_MQTT_FACTS = 128;

/** Estimates how many bytes `writeMessage` writes. */
export function encodedSize(message: Message): number {
  return 28 + message.exchange.length + message.routingKey.length + message.bytes.length + mqttBytesOf(message);
}

export function writeMessage(writer: Writer, message: Message): void {
  const { ttlMs, copyKeys, mqtt } = message;
  writer.octet(
    (message.persistent ? PERSISTENT : 0) |
      (message.hasDied ? HAS_DIED : 0) |
      (ttlMs === undefined ? 0 : HAS_TTL) |
      (copyKeys ? HAS_COPY_KEYS : 0) |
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
  };
}

function readCopyKeys(reader: Reader): CopyKeys {
  const readKeys = (): string[] => readList(reader, () => reader.longstr());
  return { cc: readKeys(), bcc: readKeys() };
}
