// Converts between MQTT's messages and the stored form, which is AMQP 0-9-1's, as RabbitMQ does.
import { MAX_TTL_MS, type Submission, summarizeAllowingTextCopyKeys } from '../../message/admission.ts';
import { ENCODED_BODY_TYPE, quoted, unquoted } from '../../message/amqp10/convert.ts';
import { copyBytes, NO_BYTES, uint16At } from '../../message/bytes.ts';
import { type Field, field, stringOf } from '../../message/field.ts';
import type { Properties } from '../../message/generated/properties.ts';
import { type Message, propertiesOf } from '../../message/message.ts';
import type { MqttFacts } from '../../message/mqtt-facts.ts';
import { encodeForwarded, type ForwardedProperties, fitsBinary, isValidString } from '../../message/mqtt-properties.ts';
import { encodeProperties, FLAG, type PropertySummary } from '../../message/properties.ts';
import type { Reader } from '../../message/reader.ts';
import { fitsShortString, textOfBytes } from '../../message/text.ts';
import type { Client } from './client.ts';
import type { MessageProperties } from './codec/message-properties.ts';
import type { Qos } from './codec/primitives.ts';
import type { Topics } from './topics.ts';

const REPLY_TO_TOPIC = 'x-reply-to-topic';
const CORRELATION_ID = 'x-correlation-id';
const CLIENT_ID = 'x-opt-mqtt-client-id';

/** All of a message but its address and its payload. */
export interface Envelope {
  readonly encoded: Buffer;
  readonly summary: PropertySummary;
  readonly mqtt: MqttFacts | undefined;
}

export function envelopeOf(properties: Properties, mqtt: MqttFacts | undefined): Envelope {
  const encoded = encodeProperties(properties);
  return { encoded, summary: summarizeAllowingTextCopyKeys({ bytes: encoded, bodyOffset: encoded.length }), mqtt };
}

const BARE_ENVELOPES = [1, 2].map((deliveryMode) => envelopeOf({ deliveryMode }, undefined));

/** For a message with no properties that is not retained. */
export const bareEnvelope = (qos: Qos): Envelope => BARE_ENVELOPES[qos] as Envelope;

/** The payload is what the reader has left, and is copied. */
export function submissionIn(
  exchange: string,
  routingKey: string,
  { encoded, summary, mqtt }: Envelope,
  { buffer, offset, end }: Reader,
  skipsConfirm: boolean,
): Submission {
  const bodyOffset = encoded.length;
  const bytes = Buffer.allocUnsafe(bodyOffset + end - offset);
  copyBytes(encoded, 0, bodyOffset, bytes, 0);
  copyBytes(buffer, offset, end, bytes, bodyOffset);
  return { exchange, routingKey, summary, bytes, bodyOffset, bodyBytes: end - offset, mqtt, skipsConfirm };
}

export function ttlMsOf(given: MessageProperties | undefined): number | undefined {
  return given?.expirySeconds === undefined ? undefined : Math.min(1000 * given.expirySeconds, MAX_TTL_MS);
}

export function factsOf(retain: boolean, given: MessageProperties | undefined): MqttFacts {
  return { retain, properties: given ? encodeForwarded(given) : NO_BYTES, delayedWill: undefined };
}

/** What AMQP cannot hold is left out. As in RabbitMQ, a message that expires gets a timestamp. */
export function amqpPropertiesOf(
  { id, settings, topics, session }: Client,
  qos: Qos,
  given: MessageProperties | undefined,
): Properties {
  const ttlMs = ttlMsOf(given);
  const { contentType, responseTopic, correlationData, userProperties = [] } = given ?? {};
  const isShortId = correlationData !== undefined && isValidString(correlationData) && fitsShortString(correlationData);
  const texts = new Map<string, string>();
  if (settings.addsClientIdHeader) texts.set(CLIENT_ID, id);
  if (responseTopic !== undefined) texts.set(REPLY_TO_TOPIC, topics.keyOf(responseTopic));
  if (correlationData !== undefined && !isShortId) texts.set(CORRELATION_ID, correlationData);
  for (const [name, value] of userProperties) if (!texts.has(name) && fitsShortString(name)) texts.set(name, value);
  const headers = [...texts]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([name, text]) => [name, field.string(text)] as const);
  return {
    contentType: contentType !== undefined && /^\p{ASCII}{0,255}$/u.test(contentType) ? contentType : undefined,
    headers: headers.length > 0 ? new Map(headers) : undefined,
    deliveryMode: qos + 1,
    correlationId: isShortId ? correlationData : undefined,
    expiration: ttlMs?.toString(),
    timestamp: ttlMs === undefined ? undefined : BigInt(Math.floor(session.vhost.clock.nowMs() / 1000)),
  };
}

/** The encoded properties that a subscriber of version 5 gets. */
export function forwardedOf(message: Message, topics: Topics, exchange: string): Buffer {
  if (message.mqtt) return message.mqtt.properties;
  if (message.sections !== undefined) return encodeForwarded(mqttPropertiesOf(fromAmqp10(message, exchange), topics));
  const hasAny = (uint16At(message.bytes, 0) & (FLAG.contentType | FLAG.headers | FLAG.correlationId)) !== 0;
  return hasAny ? encodeForwarded(mqttPropertiesOf(propertiesOf(message), topics)) : NO_BYTES;
}

/** What is left of an MQTT publisher's expiry interval. As in RabbitMQ, that of another protocol is not shown. */
export function expirySecondsOf({ mqtt, ttlMs, arrivedAtMs }: Message, nowMs: number): number | undefined {
  if (!mqtt || ttlMs === undefined) return undefined;
  return Math.max(0, Math.floor((ttlMs - Math.max(0, Math.floor(nowMs - arrivedAtMs))) / 1000));
}

/** An AMQP 1.0 message can name a response topic, have binary correlation data, or have a body that is still encoded. */
function fromAmqp10(message: Message, exchange: string): Properties {
  const { replyTo, type, contentType, ...properties } = propertiesOf(message);
  const headers = new Map(properties.headers);
  const prefix = `/exchanges/${quoted(exchange)}/`;
  const replyKey = replyTo?.startsWith(prefix) ? unquoted(replyTo.slice(prefix.length)) : undefined;
  const correlation = headers.get(CORRELATION_ID);
  if (replyKey !== undefined) headers.set(REPLY_TO_TOPIC, field.string(replyKey));
  if (correlation?.type === 'x') headers.set(CORRELATION_ID, field.string(textOfBytes(correlation.value)));
  return {
    ...properties,
    headers,
    contentType: type === ENCODED_BODY_TYPE ? 'message/vnd.rabbitmq.amqp' : contentType,
  };
}

const ifValid = (text: string | undefined): string | undefined =>
  text !== undefined && isValidString(text) && fitsBinary(text) ? text : undefined;

function mqttPropertiesOf({ contentType, correlationId, headers }: Properties, topics: Topics): ForwardedProperties {
  const others = new Map(headers);
  const take = (name: string): string | undefined => {
    const text = stringOf(others.get(name));
    if (text !== undefined) others.delete(name);
    return text;
  };
  const replyKey = take(REPLY_TO_TOPIC);
  const correlationData = correlationId ?? take(CORRELATION_ID);
  return {
    contentType: ifValid(contentType),
    responseTopic: ifValid(replyKey && topics.topicOf(replyKey)),
    correlationData: correlationData !== undefined && fitsBinary(correlationData) ? correlationData : undefined,
    userProperties: [...others].flatMap(([name, value]): [string, string][] => {
      const text = ifValid(textOf(value));
      return text !== undefined && isValidString(name) ? [[name, text]] : [];
    }),
  };
}

function textOf(header: Field): string | undefined {
  switch (header.type) {
    case 'A':
    case 'F':
    case 'x':
    case 'D':
      return undefined;
    case 'V':
      return '';
    case 'f':
    case 'd':
      // Erlang's spelling, whose exponent has at least two digits.
      return header.value.toExponential(20).replace(/(?<=e[+-])\d$/, '0$&');
    default:
      return String(header.value);
  }
}
