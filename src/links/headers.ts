import { contentOf } from '../message/content.ts';
import { type Field, type FieldTable, field } from '../message/field.ts';
import type { Properties } from '../message/generated/properties.ts';
import { bodyOf } from '../message/message.ts';
import { encodeProperties } from '../message/properties.ts';
import type { LinkMessage } from './ends/end.ts';

export function withLinkProperties(message: LinkMessage, properties: Properties): LinkMessage {
  const { exchange, routingKey, mqtt } = message;
  return { exchange, routingKey, mqtt, ...contentOf(encodeProperties(properties), bodyOf(message)) };
}

/**
 * Puts a table at the front of an array in the headers, as for `x-shovelled`. As in RabbitMQ, a value of another type
 * under that name is kept in `x-invalid-headers`.
 */
export function withHop(given: FieldTable | undefined, name: string, hop: FieldTable): Map<string, Field> {
  const headers = new Map(given);
  const before = headers.get(name);
  if (before && before.type !== 'A') {
    const invalid = headers.get('x-invalid-headers');
    const kept = new Map(invalid?.type === 'F' ? invalid.value : []);
    const earlier = kept.get(name);
    kept.set(name, field.array([before, ...(earlier?.type === 'A' ? earlier.value : [])]));
    headers.set('x-invalid-headers', field.table(kept));
  }
  return headers.set(name, field.array([field.table(hop), ...(before?.type === 'A' ? before.value : [])]));
}
