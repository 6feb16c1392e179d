// RabbitMQ stores a stream's messages as AMQP 1.0, and the conversion loses some details (see allowances.ts).
import { type Field, type FieldTable, field } from '../../src/message/field.ts';
import type { Properties } from '../../src/message/generated/properties.ts';

/** Removes what that conversion changes from a stream delivery's properties. Other deliveries are left as they are. */
export function withoutStreamLosses(properties: Properties = {}): Properties {
  const { headers, expiration } = properties;
  if (!headers?.has('x-stream-offset')) return properties;
  const kept = [...headers].filter(([name, { type }]) => name.startsWith('x-') || (type !== 'A' && type !== 'F'));
  return {
    ...properties,
    headers: new Map(kept.map(([name, value]) => [name, bytesAsString(value)])),
    expiration: hasDiedWithExpiration(headers) ? undefined : expiration,
    clusterId: undefined,
  };
}

const bytesAsString = (value: Field): Field => (value.type === 'x' ? field.string(value.value.toString()) : value);

function hasDiedWithExpiration(headers: FieldTable): boolean {
  const deaths = headers.get('x-death');
  return (
    deaths?.type === 'A' && deaths.value.some((death) => death.type === 'F' && death.value.has('original-expiration'))
  );
}
