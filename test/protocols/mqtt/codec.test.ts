import { deepStrictEqual } from 'node:assert';
import fc from 'fast-check';
import mqttPacket from 'mqtt-packet';
import { expect, test } from 'vitest';
import { encodeForwarded } from '../../../src/message/mqtt-properties.ts';
import { Reader } from '../../../src/message/reader.ts';
import { encodeText } from '../../../src/message/text.ts';
import { Writer } from '../../../src/message/writer.ts';
import { readMessageProperties } from '../../../src/protocols/mqtt/codec/message-properties.ts';
import { readVarInt } from '../../../src/protocols/mqtt/codec/primitives.ts';
import { publishBytes, readPublish, writePuback, writePublishHead } from '../../../src/protocols/mqtt/codec/publish.ts';
import { Topics } from '../../../src/protocols/mqtt/topics.ts';

const SEEDED = { seed: 1, numRuns: 300 };
const text = fc.string({ unit: 'binary', minLength: 1 }).filter((value) => !value.includes('\0'));
const bytes = (maxLength: number) => fc.uint8Array({ maxLength, size: 'max' }).map((array) => Buffer.from(array));
const version = fc.constantFrom(3, 4, 5);
const packetId = fc.integer({ min: 1, max: 0xffff });
const properties = fc.record(
  {
    payloadFormatIndicator: fc.boolean(),
    contentType: text,
    responseTopic: text,
    correlationData: bytes(300),
    userProperties: fc.dictionary(text, text, { minKeys: 1, maxKeys: 3 }),
    messageExpiryInterval: fc.nat(0xffff_ffff),
    topicAlias: packetId,
  },
  { requiredKeys: [] },
);
const publish = fc.record({
  cmd: fc.constant('publish'),
  topic: text,
  payload: fc.oneof(
    bytes(200),
    fc.integer({ min: 16_300, max: 16_400 }).map((size) => Buffer.alloc(size)),
  ),
  qos: fc.constantFrom(0, 1),
  dup: fc.boolean(),
  retain: fc.boolean(),
  messageId: packetId,
  properties,
});

function parse(packet: Buffer, protocolVersion: number) {
  const parsed = [];
  mqttPacket
    .parser({ protocolVersion })
    .on('packet', (one) => parsed.push(one))
    .parse(packet);
  return parsed;
}

test('a PUBLISH that is read and written again is the same to mqtt-packet', () => {
  const ids = fc.uniqueArray(fc.integer({ min: 1, max: 268_435_455 }), { maxLength: 3 });
  const property = fc.property(publish, version, ids, (given, protocolVersion, subscriptionIds) => {
    const sent = mqttPacket.generate(given, { protocolVersion });
    const reader = new Reader(sent, 1);
    expect(readVarInt(reader)).toBe(reader.remaining);
    const { topic, properties: read, ...head } = readPublish(sent[0], reader, protocolVersion);
    const outgoing = {
      ...head,
      topic: encodeText(topic),
      dup: given.dup,
      payloadBytes: reader.remaining,
      forwarded: encodeForwarded(read ?? { userProperties: [] }),
      expirySeconds: read?.expirySeconds,
      topicAlias: read?.topicAlias ?? 0,
      subscriptionIds,
    };
    const writer = new Writer();
    writePublishHead(writer, outgoing, protocolVersion);
    writer.raw(sent, reader.offset);

    const withIds = {
      ...given.properties,
      ...(subscriptionIds.length > 0 && { subscriptionIdentifier: subscriptionIds }),
    };
    const expected = mqttPacket.generate({ ...given, properties: withIds }, { protocolVersion });
    expect(publishBytes(outgoing, protocolVersion)).toBe(writer.length);
    // Vitest compares buffers a byte at a time, which takes a thousand times as long.
    deepStrictEqual(parse(writer.take(), protocolVersion), parse(expected, protocolVersion));
  });
  fc.assert(property, SEEDED);
});

test('mqtt-packet reads a PUBACK as it was meant', () => {
  const property = fc.property(
    packetId,
    fc.constantFrom(0, 0x10, 0x83, 0x87),
    version,
    (messageId, reason, protocolVersion) => {
      const writer = new Writer();
      writePuback(writer, messageId, reason, protocolVersion);
      const [{ cmd, messageId: id, reasonCode }] = parse(writer.take(), protocolVersion);
      expect([cmd, id, reasonCode]).toEqual(['puback', messageId, protocolVersion === 5 ? reason : undefined]);
    },
  );
  fc.assert(property, SEEDED);
});

test('user properties keep their order, with repeated, numeric and empty ones', () => {
  const userProperties = [
    ['b', ''],
    ['2', 'x'],
    ['b', 'y'],
    ['1', 'z'],
  ];
  const encoded = encodeForwarded({ userProperties });

  expect(readMessageProperties(new Reader(Buffer.of(encoded.length, ...encoded)))).toEqual({ userProperties });
});

test("with Sparkplug, the dot in a topic's first level stays a dot", () => {
  const topics = new Topics(true);

  expect(topics.keyOf('spBv1.0/group/a.b')).toBe('spBv1___0.group.a.b');
  expect(topics.topicOf('spBv1___0.group.a')).toBe('spBv1.0/group/a');
  expect(new Topics(false).keyOf('spBv1.0/group')).toBe('spBv1.0.group');
});
