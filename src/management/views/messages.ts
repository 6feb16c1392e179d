// A message's properties and body, as JSON has them. These values are for `exactJsonOf`, since some are bigints.
import { isUtf8 } from 'node:buffer';
import type { Content } from '../../message/content.ts';
import { PROPERTIES, type Properties } from '../../message/generated/properties.ts';
import { textToJson, valueFromJson, valueToJson } from '../../message/json-values.ts';
import { bodyOf, propertiesOf } from '../../message/message.ts';
import { exactPropertiesOf, type PlainTable, propertiesFrom } from '../../message/plain.ts';
import { snakeCase } from '../../message/properties.ts';

/** Unknown properties are ignored, as in RabbitMQ. */
export function propertiesFromJson(json: PlainTable): Properties {
  const entries = PROPERTIES.map(({ name, type }) => {
    const value = valueFromJson(json[snakeCase(name)]);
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
    properties: Object.fromEntries(properties.map(([name, value]) => [snakeCase(name), valueToJson(value)])),
    payload: shown.toString(encoding === 'string' ? 'utf8' : 'base64'),
    payload_bytes: body.length,
    payload_encoding: encoding,
  };
}
