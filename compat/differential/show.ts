// Formats methods and messages as one line of text. Only fields with their zero value are left out.
import type { Field, FieldTable } from '../../src/message/field.ts';
import type { Properties } from '../../src/message/generated/properties.ts';
import type { Method } from '../../src/protocols/amqp091/codec/generated/protocol.ts';

export interface Shown {
  method: Method;
  properties?: Properties | undefined;
  body?: Buffer | string | undefined;
}

export function show({ method: { name, ...fields }, properties = {}, body }: Shown): string {
  const words: string[] = [name];
  for (const [key, value] of Object.entries(fields)) {
    if (value instanceof Map ? value.size > 0 : value) words.push(showEntry(key, value));
  }
  if (body !== undefined) words.push(showEntry('body', body.toString()));
  for (const [key, value] of Object.entries(properties)) if (value !== undefined) words.push(showEntry(key, value));
  return words.join(' ');
}

function showEntry(key: string, value: unknown): string {
  if (value === true) return key;
  if (value instanceof Map) return `${key}=${showTable(value)}`;
  return `${key}=${typeof value === 'string' ? JSON.stringify(value) : value}`;
}

function showTable(table: FieldTable): string {
  return `{${[...table].map(([name, value]) => `${name}: ${showTyped(value)}`).join(', ')}}`;
}

/** A number carries the letter of its wire type, as in `l:1`. */
function showTyped(field: Field): string {
  switch (field.type) {
    case 'S':
    case 't':
      return JSON.stringify(field.value);
    case 'A':
      return `[${field.value.map(showTyped).join(', ')}]`;
    case 'F':
      return showTable(field.value);
    case 'V':
      return 'void';
    case 'x':
      return `x:${field.value.toString('hex')}`;
    case 'D':
      return `D:${field.value.digits}e-${field.value.scale}`;
    default:
      return `${field.type}:${field.value}`;
  }
}
