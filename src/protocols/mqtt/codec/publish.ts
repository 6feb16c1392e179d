// PUBLISH and PUBACK, which are on a message's way and so do not go through `mqtt-packet`. A test compares the two.

import { PropertyId } from '../../../message/mqtt-properties.ts';
import type { Reader } from '../../../message/reader.ts';
import { decodeName } from '../../../message/text.ts';
import type { Writer } from '../../../message/writer.ts';
import { type MessageProperties, readMessageProperties } from './message-properties.ts';
import { PacketType, type Qos, type Version, varIntBytes, writeVarInt } from './primitives.ts';
import { malformed, Reason } from './reasons.ts';

const RETAIN = 1;
const DUP = 8;

/** A PUBLISH from a client, up to its payload. */
export interface IncomingPublish {
  readonly topic: string;
  readonly qos: Qos | 2;
  readonly retain: boolean;
  /** 0 with QoS 0. */
  readonly packetId: number;
  readonly properties: MessageProperties | undefined;
}

const qosOf = (firstByte: number): number => (firstByte >> 1) & 3;

/** Leaves the reader at the payload. */
export function readPublish(firstByte: number, reader: Reader, version: Version): IncomingPublish {
  const qos = qosOf(firstByte);
  if (qos === 3) throw malformed('a PUBLISH has QoS 3');
  const topic = decodeName(reader.buffer, reader.skip(reader.short()), reader.offset);
  const packetId = qos > 0 ? reader.short() : 0;
  if (qos > 0 && packetId === 0) throw malformed('a PUBLISH has the packet id 0');
  const properties = version === 5 ? readMessageProperties(reader) : undefined;
  return { topic, qos: qos as Qos | 2, retain: (firstByte & RETAIN) !== 0, packetId, properties };
}

/** A PUBLISH for a subscriber, up to its payload. The fields from `forwarded` on are only for version 5. */
export interface OutgoingPublish {
  topic: Buffer;
  /** 0 means QoS 0. */
  packetId: number;
  dup: boolean;
  retain: boolean;
  payloadBytes: number;
  /** From `encodeForwarded`. */
  forwarded: Buffer;
  expirySeconds: number | undefined;
  /** 0 means none. */
  topicAlias: number;
  subscriptionIds: readonly number[];
}

function propertiesLength({ forwarded, expirySeconds, topicAlias, subscriptionIds }: OutgoingPublish): number {
  let length = forwarded.length + (expirySeconds === undefined ? 0 : 5) + (topicAlias === 0 ? 0 : 3);
  for (const id of subscriptionIds) length += 1 + varIntBytes(id);
  return length;
}

function remainingLength(publish: OutgoingPublish, version: Version): number {
  const length = 2 + publish.topic.length + (publish.packetId === 0 ? 0 : 2) + publish.payloadBytes;
  if (version < 5) return length;
  const properties = propertiesLength(publish);
  return length + varIntBytes(properties) + properties;
}

export function publishBytes(publish: OutgoingPublish, version: Version): number {
  const length = remainingLength(publish, version);
  return 1 + varIntBytes(length) + length;
}

/** The payload is to follow. */
export function writePublishHead(writer: Writer, publish: OutgoingPublish, version: Version): void {
  const { topic, packetId, expirySeconds, topicAlias } = publish;
  writer.octet(
    (PacketType.publish << 4) | (publish.dup ? DUP : 0) | (packetId === 0 ? 0 : 2) | (publish.retain ? RETAIN : 0),
  );
  writeVarInt(writer, remainingLength(publish, version));
  writer.short(topic.length);
  writer.raw(topic);
  if (packetId !== 0) writer.short(packetId);
  if (version < 5) return;
  writeVarInt(writer, propertiesLength(publish));
  writer.raw(publish.forwarded);
  if (expirySeconds !== undefined) {
    writer.octet(PropertyId.messageExpiry);
    writer.long(expirySeconds);
  }
  if (topicAlias !== 0) {
    writer.octet(PropertyId.topicAlias);
    writer.short(topicAlias);
  }
  for (const id of publish.subscriptionIds) {
    writer.octet(PropertyId.subscriptionId);
    writeVarInt(writer, id);
  }
}

/** Only version 5 has a reason, and leaves it out for a success. */
export function writePuback(writer: Writer, packetId: number, reason: Reason, version: Version): void {
  const hasReason = version === 5 && reason !== Reason.success;
  writer.octet(PacketType.puback << 4);
  writer.octet(hasReason ? 3 : 2);
  writer.short(packetId);
  if (hasReason) writer.octet(reason);
}
