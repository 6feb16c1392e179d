// The values of headers and arguments as JSON carries them. Some are bigints, so they are written with `exactJsonOf`.
import type { FieldTable } from './field.ts';
import { exactTableOf, mapScalars, type PlainTable, tableFrom } from './plain.ts';
import { encodeText, isWellFormed, textOfBytes } from './text.ts';

/** How RabbitMQ's API shows bytes that JSON cannot carry as text. */
const BASE64_PREFIX = 'Not UTF-8, base64 is: ';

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

export const valueToJson = (value: unknown): unknown => mapScalars(value, scalarToJson);
export const valueFromJson = (json: unknown): unknown => mapScalars(json, scalarFromJson);

export const tableToJson = (table: FieldTable): PlainTable => valueToJson(exactTableOf(table)) as PlainTable;
export const tableFromJson = (json: PlainTable): FieldTable => tableFrom(valueFromJson(json) as PlainTable);
