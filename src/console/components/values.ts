// The values of headers and arguments: their types, and how each is typed in and shown.
import { exactJsonOf, parseExactJson } from '../../message/exact-json.ts';
import { bytesOfName, characterOf } from '../api/names.ts';

export const VALUE_TYPES = ['text', 'number', 'boolean', 'bytes', 'timestamp', 'JSON'] as const;
export type ValueType = (typeof VALUE_TYPES)[number];

export interface TypedValue {
  readonly type: ValueType;
  readonly text: string;
}

/** How the API gives bytes that are not UTF-8, and text that itself starts like this. */
export const BASE64_PREFIX = 'Not UTF-8, base64 is: ';
const DECIMAL = /^-?(\d+)(?:\.(\d+))?(?:e[+-]?\d+)?$/i;
const JSON_STRING_OR_NUMBER = /"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g;

export const bytesOf = (base64: string): Uint8Array<ArrayBuffer> =>
  Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0));

export const base64Of = (bytes: Uint8Array): string =>
  btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(''));

export const hexOf = (bytes: Uint8Array): string =>
  Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join(' ');

export function utf8Of(bytes: Uint8Array): string | undefined {
  try {
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    return undefined;
  }
}

function jsonOfBytes(bytes: Uint8Array): string {
  const text = utf8Of(bytes);
  if (text !== undefined && !text.startsWith(BASE64_PREFIX)) return text;
  return BASE64_PREFIX + base64Of(bytes);
}

/** Returns a key, an id or a job's queue as the API takes it. Only a name that is not UTF-8 has lone surrogates. */
export function jsonOfText(text: string): string {
  if (/\p{Cs}/u.test(text)) return BASE64_PREFIX + base64Of(bytesOfName(text));
  return text.startsWith(BASE64_PREFIX) ? jsonOfBytes(new TextEncoder().encode(text)) : text;
}

/** Undoes `jsonOfText`, for text that the API has given. */
export function textOfJson(json: string): string {
  if (!json.startsWith(BASE64_PREFIX)) return json;
  const bytes = bytesOf(json.slice(BASE64_PREFIX.length));
  return utf8Of(bytes) ?? Array.from(bytes, characterOf).join('');
}

/** Returns the type and the text of a value that the API has given. `jsonOfTyped` undoes it. */
export function typedOf(json: unknown): TypedValue {
  if (typeof json === 'number' || typeof json === 'bigint') return { type: 'number', text: exactJsonOf(json) };
  if (typeof json === 'boolean') return { type: 'boolean', text: String(json) };
  if (typeof json !== 'string') return { type: 'JSON', text: exactJsonOf(json) };
  const base64 = json.startsWith(BASE64_PREFIX) && json.slice(BASE64_PREFIX.length);
  const isEncoded = base64 && base64.length % 4 === 0 && /^[a-z\d+/]+={0,2}$/i.test(base64);
  const bytes = isEncoded ? bytesOf(base64) : new TextEncoder().encode(json);
  const text = isEncoded ? utf8Of(bytes) : json;
  // The API gives a byte array as text if it can. Control characters show that it is not meant as such.
  const isText = text !== undefined && !/[^\P{Cc}\t\n\r]/u.test(text);
  return isText ? { type: 'text', text } : { type: 'bytes', text: hexOf(bytes) };
}

/** Throws, with advice, for text that is not of its type or that could not be sent exactly. */
export function jsonOfTyped({ type, text }: TypedValue): unknown {
  switch (type) {
    case 'text':
      return jsonOfText(text);
    case 'number':
      return numberOf(text.trim());
    case 'boolean':
      return text === 'true';
    case 'bytes':
      return jsonOfBytes(bytesOfHex(text));
    case 'timestamp':
      if (!/^\s*\d+\s*$/.test(text)) throw new Error('Write a timestamp as whole seconds since 1970.');
      return numberOf(text.trim());
    case 'JSON':
      return structureOf(text);
  }
}

export function bytesOfHex(text: string): Uint8Array {
  const digits = text.replace(/\s/g, '');
  if (/[^\da-f]/i.test(digits) || digits.length % 2) throw new Error('Write bytes in hex, such as 00 ff 41.');
  return Uint8Array.from(digits.match(/../g) ?? [], (pair) => Number.parseInt(pair, 16));
}

function numberOf(text: string): number | bigint {
  if (!DECIMAL.test(text)) throw new Error(`“${text}” is not a number. Correct it, or choose the type text.`);
  const number = Number(text);
  if (/^-?\d+$/.test(text)) {
    const integer = BigInt(text);
    if (integer >= -(2n ** 63n) && integer < 2n ** 64n) return Number.isSafeInteger(number) ? number : integer;
  } else if (Number.isFinite(number) && significantDigitsOf(String(number)) === significantDigitsOf(text)) {
    return number;
  }
  throw new Error(`No AMQP number holds ${text} exactly. Send it as text.`);
}

function significantDigitsOf(decimal: string): string {
  const [, whole = '', fraction = ''] = DECIMAL.exec(decimal) ?? [];
  return (whole + fraction).replace(/^0+|0+$/g, '');
}

function structureOf(text: string): unknown {
  let json: unknown;
  try {
    json = parseExactJson(text);
  } catch {
    throw new Error('That is not JSON. Write a list such as ["a", 2], a table such as {"a": 2}, or null.');
  }
  for (const [token] of text.matchAll(JSON_STRING_OR_NUMBER)) if (!token.startsWith('"')) numberOf(token);
  return json;
}

/** One line in which no two values look alike: `"2"` is text, `2` a number, and `<00 ff>` bytes. */
export function literalOf(json: unknown): string {
  if (Array.isArray(json)) return `[${json.map(literalOf).join(', ')}]`;
  if (typeof json === 'object' && json !== null) {
    const members = Object.entries(json).map(([name, member]) => `${literalOf(name)}: ${literalOf(member)}`);
    return `{${members.join(', ')}}`;
  }
  const { type, text } = typedOf(json);
  if (type === 'bytes') return `<${text}>`;
  return type === 'text' ? JSON.stringify(text) : text;
}
