// A message's headers in the API's typed form, which tells all of AMQP's types apart.
import { formatTime, nameText } from '../components/format.ts';
import {
  BASE64_PREFIX,
  base64Of,
  bytesOf,
  bytesOfHex,
  hexOf,
  jsonOfTyped,
  type TypedValue,
  utf8Of,
} from '../components/values.ts';

/** The last second of the year 9999. */
const MAX_DATE_SECONDS = 253_402_300_799;

/** Returns a value that the user has entered, in the typed form. */
export function fieldOfTyped(value: TypedValue): unknown {
  if (value.type === 'bytes') return { bytes: base64Of(bytesOfHex(value.text)) };
  return value.type === 'timestamp' ? { timestamp: jsonOfTyped(value) } : withTaggedTables(jsonOfTyped(value));
}

function withTaggedTables(json: unknown): unknown {
  if (Array.isArray(json)) return json.map(withTaggedTables);
  if (typeof json !== 'object' || json === null) return json;
  return { table: Object.fromEntries(Object.entries(json).map(([name, member]) => [name, withTaggedTables(member)])) };
}

interface Shown {
  readonly type: string;
  readonly text: string;
  /** The value within a list or a table, where no type stands beside it. It is `text` unless given. */
  readonly literal?: string;
}

export function shownOf(field: unknown): Shown {
  if (typeof field === 'string') return shownString(field);
  if (typeof field === 'boolean') return { type: 'boolean', text: String(field) };
  if (field === null) return { type: 'void', text: 'null' };
  if (Array.isArray(field)) return { type: 'list', text: `[${field.map(literalOf).join(', ')}]` };
  const [[type, value] = ['', '']] = Object.entries(Object(field));
  switch (type) {
    case 'table': {
      const members = Object.entries(Object(value)).map(([name, member]) => `${literalOf(name)}: ${literalOf(member)}`);
      return { type, text: `{${members.join(', ')}}` };
    }
    case 'bytes':
      return shownBytes(type, bytesOf(String(value)));
    case 'decimal':
      return { type, text: decimalText(Object(value)) };
    case 'timestamp': {
      const date = Number(value) <= MAX_DATE_SECONDS ? `, ${formatTime(1000 * Number(value))}` : '';
      return { type: type + date, text: String(value), literal: `timestamp(${value})` };
    }
    default:
      return { type, text: String(value) };
  }
}

function literalOf(field: unknown): string {
  const { text, literal = text } = shownOf(field);
  return literal;
}

function shownString(json: string): Shown {
  const bytes = json.startsWith(BASE64_PREFIX) && bytesOf(json.slice(BASE64_PREFIX.length));
  const text = bytes ? utf8Of(bytes) : json;
  if (text === undefined) return shownBytes('text that is not UTF-8', bytes as Uint8Array);
  const isPlainLines = text.includes('\n') && !/[^\P{Cc}\t\n\r]/u.test(text);
  return { type: 'text', text: isPlainLines ? text : nameText(text), literal: JSON.stringify(text) };
}

const shownBytes = (type: string, bytes: Uint8Array): Shown => ({
  type,
  text: hexOf(bytes),
  literal: `<${hexOf(bytes)}>`,
});

function decimalText({ digits, scale }: { digits: number; scale: number }): string {
  const text = String(digits).padStart(scale + 1, '0');
  return scale === 0 ? text : `${text.slice(0, -scale)}.${text.slice(-scale)}`;
}
