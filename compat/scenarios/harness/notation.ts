// How methods and messages are written in a transcript. Fields at zero, false or empty are left out, except counts.
import { createHash } from 'node:crypto';
import type { Field, FieldTable } from '../../../src/message/field.ts';
import type { Properties } from '../../../src/message/generated/properties.ts';
import { decodeText } from '../../../src/message/text.ts';
import { METHOD_IDS, type Method } from '../../../src/protocols/amqp091/codec/generated/protocol.ts';

const METHOD_NAMES = new Map(Object.entries(METHOD_IDS).map(([name, id]) => [id, name]));
const LONGEST_SHOWN_BYTES = 64;
const SHORT_NAMES: Record<string, string> = {
  consumerCount: 'consumers',
  consumerTag: 'consumer',
  deliveryTag: 'tag',
  messageCount: 'messages',
  routingKey: 'key',
};

export function showMethod(method: Method, properties?: Properties, body?: Buffer): string {
  if (method.name === 'channel.close' || method.name === 'connection.close') {
    const { name, replyCode, classId, methodId, replyText } = method;
    const cause = METHOD_NAMES.get((classId << 16) | methodId) ?? `${classId}/${methodId}`;
    return `${name} ${replyCode} (${cause}) ${escaped(replyText)}`.trimEnd();
  }
  const { name, ...fields } = method;
  const shownFields = Object.entries(fields).filter(([key, value]) => key.endsWith('Count') || !isBlank(value));
  const shownProperties = Object.entries(properties ?? {}).filter(([, value]) => value !== undefined);
  const content = body ? [showBytes(body), ...shownProperties.map(showPair)] : [];
  return [name, ...shownFields.map(showPair), ...content].join(' ');
}

function showTable(table: FieldTable): string {
  return `{${[...table].map(([name, field]) => `${showWord(name)}: ${showField(field)}`).join(', ')}}`;
}

export function showBytes(bytes: Buffer): string {
  if (bytes.length <= LONGEST_SHOWN_BYTES) return quoted(decodeText(bytes, 0, bytes.length));
  return `<${bytes.length} bytes, sha256 ${createHash('sha256').update(bytes).digest('hex').slice(0, 8)}>`;
}

function isBlank(value: unknown): boolean {
  return !value || (value instanceof Map && value.size === 0);
}

function showPair([key, value]: [string, unknown]): string {
  const name = SHORT_NAMES[key] ?? key;
  if (value === true) return name;
  if (value instanceof Map) return `${name}=${showTable(value)}`;
  return `${name}=${Buffer.isBuffer(value) ? showBytes(value) : showWord(String(value))}`;
}

function showField(field: Field): string {
  switch (field.type) {
    case 'S':
      return quoted(field.value);
    case 't':
      return String(field.value);
    case 'V':
      return 'void';
    case 'x':
      return `x:${showBytes(field.value)}`;
    case 'D':
      return `D:${field.value.digits}e-${field.value.scale}`;
    case 'A':
      return `[${field.value.map(showField).join(', ')}]`;
    case 'F':
      return showTable(field.value);
    default:
      return `${field.type}:${field.value}`;
  }
}

function showWord(text: string): string {
  return /^[\w.*#<>/+-]+$/.test(text) ? escaped(text) : quoted(text);
}

function quoted(text: string): string {
  return `"${escaped(text)}"`;
}

/** Keeps a text on one line, and writes a long run of one character as `<200×a>`. */
function escaped(text: string): string {
  return text
    .replace(/[\p{Cc}\p{Cs}]/gu, (character) => JSON.stringify(character).slice(1, -1))
    .replace(/(.)\1{19,}/gu, (run, character: string) => `<${run.length / character.length}×${character}>`);
}
