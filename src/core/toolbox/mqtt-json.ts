// The field `mqtt` of an exported message. docs/message-files.md describes it.
import * as v from 'valibot';
import { MAX_TTL_MS } from '../../message/admission.ts';
import { textFromJson, textToJson } from '../../message/json-values.ts';
import type { MqttFacts } from '../../message/mqtt-facts.ts';
import {
  decodeForwarded,
  encodeForwarded,
  fitsBinary,
  isValidString,
  MAX_MQTT_PROPERTIES_BYTES,
  MAX_STRING_BYTES,
} from '../../message/mqtt-properties.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';

const TOO_LONG = `must take at most ${MAX_STRING_BYTES} bytes`;
const NOT_A_PAIR = 'must be a list of a name and a value';
const NOT_A_TTL = `must be a whole number from 0 to ${MAX_TTL_MS}`;

const binary = v.pipe(v.string(), v.transform(textFromJson), v.check(fitsBinary, TOO_LONG));
const text = v.pipe(
  v.string(),
  v.check(isValidString, 'must be Unicode without a null'),
  v.check(fitsBinary, TOO_LONG),
);
const ttlMs = v.pipe(v.number(), v.integer(NOT_A_TTL), v.minValue(0, NOT_A_TTL), v.maxValue(MAX_TTL_MS, NOT_A_TTL));

export const mqttSchema = v.object({
  retain: v.optional(v.boolean(), false),
  payload_format: v.optional(v.picklist([0, 1])),
  content_type: v.optional(text),
  response_topic: v.optional(text),
  correlation_data: v.optional(binary),
  user_properties: v.optional(v.array(v.strictTuple([text, text], NOT_A_PAIR))),
  delayed_will: v.optional(v.boolean(), false),
  will_ttl_ms: v.optional(ttlMs),
});

export function mqttToJson({ retain, properties, delayedWill }: MqttFacts): object {
  const { payloadFormat, contentType, responseTopic, correlationData, userProperties } = decodeForwarded(properties);
  return {
    retain,
    payload_format: payloadFormat,
    content_type: contentType,
    response_topic: responseTopic,
    correlation_data: correlationData && textToJson(correlationData),
    user_properties: userProperties.length > 0 ? userProperties : undefined,
    delayed_will: delayedWill && true,
    will_ttl_ms: delayedWill?.ttlMs,
  };
}

export function mqttFromJson(given: v.InferOutput<typeof mqttSchema>): MqttFacts {
  const properties = encodeForwarded({
    payloadFormat: given.payload_format,
    contentType: given.content_type,
    responseTopic: given.response_topic,
    correlationData: given.correlation_data,
    userProperties: given.user_properties ?? [],
  });
  if (properties.length > MAX_MQTT_PROPERTIES_BYTES)
    throw new InvalidInput(`mqtt takes ${properties.length} bytes, and the limit is ${MAX_MQTT_PROPERTIES_BYTES}`);
  return {
    retain: given.retain,
    properties,
    delayedWill: given.delayed_will ? { ttlMs: given.will_ttl_ms } : undefined,
  };
}
