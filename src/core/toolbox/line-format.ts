// One message as a line of an export. docs/message-files.md describes the fields.
import { isUtf8 } from 'node:buffer';
import * as v from 'valibot';
import { type Submission, summarizeAllowingTextCopyKeys } from '../../message/admission.ts';
import { withSectionsThatFit } from '../../message/amqp10/imported.ts';
import { type Content, contentOf } from '../../message/content.ts';
import { PROPERTIES, type Properties } from '../../message/generated/properties.ts';
import { textFromJson, textToJson } from '../../message/json-values.ts';
import { bodyOf, propertiesOf } from '../../message/message.ts';
import type { MqttFacts } from '../../message/mqtt-facts.ts';
import { encodeProperties, PROPERTY_NAMES, readProperties } from '../../message/properties.ts';
import { Reader } from '../../message/reader.ts';
import { checkShortString } from '../../message/text.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { checked, parseJsonExactly } from '../definitions/json.ts';
import { isObject } from '../definitions/shapes.ts';
import { mqttFromJson, mqttSchema, mqttToJson } from './mqtt-json.ts';
import { unknownName } from './suggestion.ts';
import { bytesFromJson, integerFromJson, integerToJson, tableFromTypedJson, tableToTypedJson } from './typed-json.ts';

/** JSON takes six characters for each of these, so a body that has one is written in Base64. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it looks for
const CONTROL_CHARACTER = /[\x00-\x08\x0b\x0c\x0e-\x1f]/;

const text = v.pipe(v.string(), v.transform(textFromJson));
const FIELDS = {
  vhost: v.optional(v.string()),
  queue: v.optional(text),
  exchange: v.optional(text, ''),
  routing_key: v.optional(text),
  dead_letter: v.optional(v.boolean(), false),
  properties: v.optional(v.unknown()),
  raw_properties: v.optional(v.string()),
  amqp10_sections: v.optional(v.string()),
  mqtt: v.optional(mqttSchema),
  payload: v.string(),
  payload_encoding: v.optional(v.picklist(['string', 'base64']), 'string'),
};
const lineSchema = v.object(FIELDS);
/** An export has the last ones for its reader, and an import ignores them. */
const KNOWN_FIELDS = [...Object.keys(FIELDS), 'arrived_at', 'delivery_count', 'due_at', 'offset', 'partition'];

export interface LineContent extends Content {
  readonly exchange: string;
  readonly routingKey: string;
  readonly hasDied?: boolean;
  readonly mqtt?: MqttFacts | undefined;
}

/** Where the message was. */
export interface LinePlace {
  readonly vhost: string;
  readonly queue?: string | undefined;
  readonly arrived_at?: number | undefined;
  readonly delivery_count?: number | undefined;
  readonly due_at?: number | undefined;
  readonly offset?: number | undefined;
  readonly partition?: number | undefined;
}

export interface ParsedLine {
  readonly vhost: string | undefined;
  readonly queue: string;
  readonly hasDied: boolean;
  readonly submission: Submission;
}

/** The line has no line break at its end. */
export function lineOf(message: LineContent, place: LinePlace): string {
  const encoded = message.bytes.subarray(0, message.bodyOffset);
  const properties = propertiesToJson(propertiesOf(message));
  const body = bodyOf(message);
  const bodyText = isUtf8(body) ? body.toString() : undefined;
  const isText = bodyText !== undefined && !CONTROL_CHARACTER.test(bodyText);
  return JSON.stringify({
    ...place,
    queue: place.queue === undefined ? undefined : textToJson(place.queue),
    exchange: textToJson(message.exchange),
    routing_key: textToJson(message.routingKey),
    dead_letter: message.hasDied || undefined,
    properties,
    // JSON cannot say everything that the bytes can, such as a header that is there twice.
    raw_properties: encodeJson(properties).equals(encoded) ? undefined : encoded.toString('base64'),
    amqp10_sections: sectionsToJson(message),
    mqtt: message.mqtt && mqttToJson(message.mqtt),
    payload_encoding: isText ? 'string' : 'base64',
    payload: isText ? bodyText : body.toString('base64'),
  });
}

/** For an import that no person reads. The properties go as bytes, which is cheaper than JSON for both sides. */
export function rawLineOf(message: LineContent): string {
  return JSON.stringify({
    exchange: textToJson(message.exchange),
    routing_key: textToJson(message.routingKey),
    dead_letter: message.hasDied || undefined,
    raw_properties: message.bytes.toString('base64', 0, message.bodyOffset),
    amqp10_sections: sectionsToJson(message),
    payload_encoding: 'base64',
    payload: bodyOf(message).toString('base64'),
  });
}

/** `queue` takes the place of the one that the line names. */
export function parseLine(line: string, queue: string | undefined): ParsedLine {
  const json = parseJsonExactly(line);
  if (!isObject(json)) throw new InvalidInput('it must be a JSON object');
  checkNames(json, KNOWN_FIELDS, 'field');
  const { mqtt = {} } = json;
  if (!isObject(mqtt)) throw new InvalidInput('mqtt must be an object');
  checkNames(mqtt, Object.keys(mqttSchema.entries), 'MQTT field');
  const given = checked(lineSchema, json);
  const target = queue ?? given.queue;
  if (target === undefined) throw new InvalidInput('it names no queue, so one must be given for the import');
  const encoded = encodedPropertiesOf(given.properties, given.raw_properties);
  const body =
    given.payload_encoding === 'base64' ? bytesFromJson(given.payload, 'payload') : Buffer.from(given.payload);
  const plain = {
    exchange: checkShortString(given.exchange, 'exchange'),
    routingKey: checkShortString(given.routing_key ?? target, 'routing_key'),
    summary: summarizeAllowingTextCopyKeys({ bytes: encoded, bodyOffset: encoded.length }),
    bodyBytes: body.length,
    mqtt: given.mqtt && mqttFromJson(given.mqtt),
    ...contentOf(encoded, body),
  };
  const sections =
    given.amqp10_sections === undefined ? undefined : bytesFromJson(given.amqp10_sections, 'amqp10_sections');
  const submission = sections ? withSectionsThatFit(plain, sections.toString('latin1')) : plain;
  return { vhost: given.vhost, queue: checkShortString(target, 'queue'), hasDied: given.dead_letter, submission };
}

/** The raw bytes count only while they say the same as `properties`, which someone may have edited. */
function encodedPropertiesOf(json: unknown, raw: string | undefined): Buffer {
  if (raw === undefined) return encodeJson(json ?? {});
  const rawBytes = bytesFromJson(raw, 'raw_properties');
  if (json === undefined) return rawBytes;
  const encoded = encodeJson(json);
  return encoded.equals(encodeJson(propertiesToJson(readProperties(new Reader(rawBytes))))) ? rawBytes : encoded;
}

function sectionsToJson({ sections }: Content): string | undefined {
  return sections === undefined ? undefined : Buffer.from(sections, 'latin1').toString('base64');
}

function propertiesToJson(properties: Properties): object {
  const json: Record<string, unknown> = {};
  for (const [index, { name }] of PROPERTIES.entries()) {
    const [key, value] = [PROPERTY_NAMES[index] as string, properties[name]];
    if (typeof value === 'string') json[key] = textToJson(value);
    else if (typeof value === 'number') json[key] = value;
    else if (typeof value === 'bigint') json[key] = integerToJson(value);
    else if (value) json[key] = tableToTypedJson(value);
  }
  return json;
}

function encodeJson(json: unknown): Buffer {
  if (!isObject(json)) throw new InvalidInput('properties must be an object');
  checkNames(json, PROPERTY_NAMES, 'property');
  const properties: Properties = {};
  for (const [index, { name, type }] of PROPERTIES.entries()) {
    const key = PROPERTY_NAMES[index] as string;
    const [value, place] = [json[key], `properties.${key}`];
    if (value === undefined || value === null) continue;
    if (type === 'table') properties[name] = tableFromTypedJson(value, place);
    else if (type === 'timestamp') properties[name] = integerFromJson(value, 'T', place);
    else if (type === 'octet') properties[name] = Number(integerFromJson(value, 'B', place));
    else if (typeof value === 'string') properties[name] = checkShortString(textFromJson(value), place);
    else throw new InvalidInput(`${place} must be a string`);
  }
  return encodeProperties(properties);
}

function checkNames(json: object, known: readonly string[], kind: string): void {
  const unknown = Object.keys(json).find((name) => !known.includes(name));
  if (unknown !== undefined) throw new InvalidInput(unknownName(kind, unknown, known));
}
