import type { Reader } from './reader.ts';
import type { Writer } from './writer.ts';

const RETAIN = 1;
const IS_DELAYED_WILL = 2;
const HAS_WILL_TTL = 4;

/** What an MQTT publisher said that AMQP's properties cannot hold. Only MQTT subscribers get to see it. */
export interface MqttFacts {
  readonly retain: boolean;
  /** Version 5's properties that are passed on unchanged, as the publisher encoded them. */
  readonly properties: Buffer;
  /** Only for a will that waits for its delay, which ends when it is dead-lettered. Its own TTL starts then. */
  readonly delayedWill: { readonly ttlMs: number | undefined } | undefined;
}

export function mqttBytesOf({ mqtt }: { readonly mqtt?: MqttFacts | undefined }): number {
  return mqtt ? mqtt.properties.length : 0;
}

/** The facts of the same message as an ordinary one, which is not retained when it is dead-lettered. */
export function withoutWillDelay(facts: MqttFacts | undefined): MqttFacts | undefined {
  return facts?.delayedWill ? { ...facts, delayedWill: undefined } : facts;
}

export function writeMqttFacts(writer: Writer, { retain, properties, delayedWill }: MqttFacts): void {
  const ttlMs = delayedWill?.ttlMs;
  writer.octet((retain ? RETAIN : 0) | (delayedWill ? IS_DELAYED_WILL : 0) | (ttlMs === undefined ? 0 : HAS_WILL_TTL));
  if (ttlMs !== undefined) writer.longlong(ttlMs);
  writer.bytes(properties);
}

export function readMqttFacts(reader: Reader): MqttFacts {
  const flags = reader.octet();
  const ttlMs = flags & HAS_WILL_TTL ? reader.longlong() : undefined;
  const delayedWill = flags & IS_DELAYED_WILL ? { ttlMs } : undefined;
  return { retain: (flags & RETAIN) !== 0, properties: reader.bytes(), delayedWill };
}
