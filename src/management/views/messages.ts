// A message's properties and body, as JSON has them.
import { isUtf8 } from 'node:buffer';
import type { Content } from '../../codec/frame-writer.ts';
import { PROPERTIES, type Properties } from '../../codec/generated/protocol.ts';
import { type PlainTable, plainPropertiesOf, propertiesFrom } from '../../codec/plain.ts';
import { bodyOf, propertiesOf } from '../../message/message.ts';

const snakeCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

/** What is not a property is ignored, as in RabbitMQ. */
export function propertiesFromJson(json: PlainTable): Properties {
  const entries = PROPERTIES.map(({ name, type }) => {
    const value = json[snakeCase(name)];
    const isNumeric = (type === 'octet' || type === 'timestamp') && typeof value === 'string' && /^\d+$/.test(value);
    return [name, isNumeric ? Number(value) : type === 'table' && Array.isArray(value) ? {} : value];
  });
  return propertiesFrom(Object.fromEntries(entries));
}

export function contentView(content: Content, options: { encoding: string; truncate?: number | null | undefined }) {
  const body = bodyOf(content);
  const shown = body.subarray(0, options.truncate ?? body.length);
  const encoding = options.encoding === 'auto' && isUtf8(body) ? 'string' : 'base64';
  const properties = Object.entries(plainPropertiesOf(propertiesOf(content)));
  return {
    properties: Object.fromEntries(properties.map(([name, value]) => [snakeCase(name), value])),
    payload: shown.toString(encoding === 'string' ? 'utf8' : 'base64'),
    payload_bytes: body.length,
    payload_encoding: encoding,
  };
}
