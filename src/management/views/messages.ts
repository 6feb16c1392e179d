// A message's properties and body, as JSON has them. These values are for `exactJsonOf`, since some are bigints.
import { isUtf8 } from 'node:buffer';
import type { Content } from '../../message/content.ts';
import { PROPERTIES, type Properties } from '../../message/generated/properties.ts';
import { bodyOf, propertiesOf } from '../../message/message.ts';
import { exactPropertiesOf, mapScalars, type PlainTable, propertiesFrom } from '../../message/plain.ts';
import { decodeText, encodeText, isWellFormed } from '../../message/text.ts';

/** How RabbitMQ's API shows bytes that JSON cannot carry as text. */
const BASE64_PREFIX = 'Not UTF-8, base64 is: ';

const snakeCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
const textOfBytes = (bytes: Buffer): string => decodeText(bytes, 0, bytes.length);

/** Text that starts with the prefix is encoded too, so that no two values look alike. */
export function textToJson(text: string): string {
  if (isWellFormed(text) && !text.startsWith(BASE64_PREFIX)) return text;
  return BASE64_PREFIX + encodeText(text).toString('base64');
}

/** Undoes `textToJson`. */
export function textFromJson(text: string): string {
  if (!text.startsWith(BASE64_PREFIX)) return text;
  const decoded = textOfBytes(Buffer.from(text.slice(BASE64_PREFIX.length), 'base64'));
  return textToJson(decoded) === text ? decoded : text;
}

function scalarToJson(scalar: unknown): unknown {
  if (Buffer.isBuffer(scalar)) return textToJson(textOfBytes(scalar));
  return typeof scalar === 'string' ? textToJson(scalar) : scalar;
}

const scalarFromJson = (scalar: unknown): unknown => (typeof scalar === 'string' ? textFromJson(scalar) : scalar);

/** Unknown properties are ignored, as in RabbitMQ. */
export function propertiesFromJson(json: PlainTable): Properties {
  const entries = PROPERTIES.map(({ name, type }) => {
    const value = mapScalars(json[snakeCase(name)], scalarFromJson);
    const isDigits = typeof value === 'string' && /^\d{1,20}$/.test(value);
    if (isDigits && type === 'octet') return [name, Number(value)];
    if (isDigits && type === 'timestamp') return [name, BigInt(value)];
    return [name, type === 'table' && Array.isArray(value) ? {} : value];
  });
  return propertiesFrom(Object.fromEntries(entries));
}

export interface ViewOptions {
  readonly encoding: 'auto' | 'base64';
  readonly truncate?: number | null | undefined;
}

export function messageView(message: Content & { exchange: string; routingKey: string }, options: ViewOptions) {
  const body = bodyOf(message);
  const shown = body.subarray(0, options.truncate ?? body.length);
  const encoding = options.encoding === 'auto' && isUtf8(shown) ? 'string' : 'base64';
  const properties = Object.entries(exactPropertiesOf(propertiesOf(message)));
  return {
    exchange: message.exchange,
    routing_key: textToJson(message.routingKey),
    properties: Object.fromEntries(
      properties.map(([name, value]) => [snakeCase(name), mapScalars(value, scalarToJson)]),
    ),
    payload: shown.toString(encoding === 'string' ? 'utf8' : 'base64'),
    payload_bytes: body.length,
    payload_encoding: encoding,
  };
}
