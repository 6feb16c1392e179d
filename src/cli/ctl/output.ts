// The output formats of RabbitMQ's tools.
import { exactJsonOf } from '../../message/exact-json.ts';
import type { Json } from './api-client.ts';

interface Table {
  readonly columns: string[];
  readonly rows: Json[];
}

/** Lines of text, and the value that `--formatter json` prints instead. */
export interface Report {
  readonly lines: string[];
  readonly json?: unknown;
}

export type Output = Table | Report;

export interface OutputStyle {
  readonly formatter: string | undefined;
  readonly headers: boolean;
}

export const textReport = (...lines: string[]): Report => ({ lines });

const ESCAPES: Record<string, string> = { '\t': '\\t', '\n': '\\n', '\r': '\\r' };

/** Escapes control characters, so that a name cannot forge a row or send commands to a terminal. */
export function printable(text: string): string {
  const octal = (character: string): string => `\\${character.charCodeAt(0).toString(8).padStart(3, '0')}`;
  return text.replace(/\p{Cc}/gu, (character) => ESCAPES[character] ?? octal(character));
}

export function linesOf(output: Output, { formatter, headers }: OutputStyle): string[] {
  const json = formatter === 'json';
  if ('lines' in output) return json ? [exactJsonOf(output.json ?? { result: 'ok' })] : output.lines.map(printable);
  const { columns, rows } = output;
  if (json) {
    const objects = rows.map((row) =>
      exactJsonOf(Object.fromEntries(columns.map((column) => [column, jsonCell(column, row[column])]))),
    );
    return ['[', ...objects.map((object, index) => (index === 0 ? object : `,${object}`)), ']'];
  }
  const body = rows.map((row) => columns.map((column) => printable(cell(column, row[column]))));
  const lines = headers && rows.length > 0 ? [columns, ...body] : body;
  return lines.map((cells) => (formatter === 'csv' ? cells.map(csvCell).join(',') : cells.join('\t')));
}

const csvCell = (text: string): string => `"${text.replaceAll('"', '""')}"`;

const isFieldTable = (column: string): boolean => column === 'arguments' || column === 'client_properties';

function cell(column: string, value: unknown): string {
  if (isFieldTable(column)) return erlangTermOf(value);
  if (column === 'effective_policy_definition') return erlangProplistOf(value as Json);
  if (Array.isArray(value)) return `[${value.join(', ')}]`;
  return typeof value === 'object' && value !== null ? exactJsonOf(value) : String(value ?? '');
}

function erlangTermOf(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(erlangTermOf).join(',')}]`;
  if (typeof value !== 'object' || value === null) return exactJsonOf(value);
  return `[${Object.entries(value)
    .map(([name, inner]) => `{${exactJsonOf(name)},${erlangTermOf(inner)}}`)
    .join(',')}]`;
}

/** RabbitMQ prints this one column with Erlang's binaries in it. */
function erlangProplistOf(definition: Json): string {
  const binary = (value: unknown): string => (typeof value === 'string' ? `<<${exactJsonOf(value)}>>` : String(value));
  const pairs = Object.entries(definition).map(([name, value]) => `{${binary(name)}, ${binary(value)}}`);
  return `[${pairs.join(', ')}]`;
}

function jsonCell(column: string, value: unknown): unknown {
  if (column === 'definition') return exactJsonOf(value);
  return isFieldTable(column)
    ? Object.entries(value as Json).map(([name, inner]) => [name, typeOf(inner), inner])
    : (value ?? '');
}

function typeOf(value: unknown): string {
  if (typeof value === 'bigint') return 'long';
  if (typeof value === 'number') return Number.isInteger(value) ? 'long' : 'double';
  if (typeof value === 'object') return Array.isArray(value) ? 'array' : 'table';
  return typeof value === 'boolean' ? 'bool' : 'longstr';
}
