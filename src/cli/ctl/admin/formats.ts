// The output formats of rabbitmqadmin 1. Scripts cut them up, so values are spelt as Python spells them.
import { isObject } from '../../../core/definitions/shapes.ts';
import { exactJsonOf, parseExactJson } from '../../../message/exact-json.ts';
import { InvalidInput } from '../../../runtime/invalid-input.ts';
import type { Json } from '../api-client.ts';
import { printable } from '../output.ts';
import type { AdminCall } from './command.ts';
import type { AdminOptions } from './options.ts';

type Layout = (columns: string[], rows: string[][], hasHeader: boolean) => string[];

const FIRST_COLUMNS = ['vhost', 'name', 'type', 'source', 'destination', 'destination_type', 'routing_key'];
/** The objects that are shown whole in one cell. Any other becomes a column for each of its fields. */
const JSON_COLUMNS = ['definition', 'value'];
const RULE = ['', '-'.repeat(80), ''];

const widthOf = (text: string): number => [...text].length;
const widest = (texts: string[]): number => texts.reduce((most, text) => Math.max(most, widthOf(text)), 0);

const LAYOUTS: Record<string, Layout> = {
  table(columns, rows) {
    const widths = columns.map((column, index) => widest([column, ...rows.map((row) => row[index] ?? '')]));
    const bar = `+${widths.map((width) => '-'.repeat(width + 2)).join('+')}+`;
    const line = (cells: string[], leftShare: number): string => {
      const padded = cells.map((cell, index) => {
        const room = (widths[index] ?? 0) - widthOf(cell);
        const left = Math.floor(room * leftShare);
        return ' '.repeat(left) + cell + ' '.repeat(room - left);
      });
      return `| ${padded.join(' | ')} |`;
    };
    return [bar, line(columns, 0.5), bar, ...rows.map((row) => line(row, 0)), bar];
  },
  tsv: (columns, rows, hasHeader) => (hasHeader ? [columns, ...rows] : rows).map((cells) => cells.join('\t')),
  long(columns, rows) {
    const labels = columns.map((column) => column.padStart(widest(columns)));
    return [...RULE, ...rows.flatMap((row) => [...labels.map((label, index) => `${label}: ${row[index]}`), ...RULE])];
  },
  kvp: (columns, rows) => rows.map((row) => columns.map((column, index) => `${column}="${row[index]}"`).join(' ')),
  bash: (columns, rows) =>
    columns.includes('name') ? [rows.map((row) => row[columns.indexOf('name')]).join(' ')] : [],
};
const FORMATS = [...Object.keys(LAYOUTS), 'raw_json', 'pretty_json'];

/** Call it before any request, because a `get` may take its messages for good. */
export function checkFormat({ format = 'table', depth = '1' }: AdminOptions): void {
  if (!FORMATS.includes(format)) throw new InvalidInput(`the format must be one of ${FORMATS.join(', ')}`);
  if (!/^\d+$/.test(depth)) throw new InvalidInput('the depth must be a whole number');
}

/** Prints a JSON array. Without `asked` columns, it shows every field down to the chosen depth. */
export function printList({ options, announce }: AdminCall, json: string, asked: string[]): void {
  const isBare = options.non_interactive === 'true';
  const { format = isBare ? 'tsv' : 'table', depth = '1' } = options;
  const items = parseExactJson(json) as Json[];
  const layout = LAYOUTS[format];
  if (!layout) {
    console.log(format === 'raw_json' ? json : spacedJson(items, ''));
  } else if (items.length > 0) {
    const cells = items.map((item) => new Map(cellsOf(item, '', asked.length > 0 ? Infinity : Number(depth))));
    const columns = asked.length > 0 ? asked : inOrder(new Set(cells.flatMap((row) => [...row.keys()])));
    const rows = cells.map((row) => columns.map((column) => printable(row.get(column) ?? '')));
    for (const line of layout(columns.map(printable), rows, !isBare && options.quiet !== 'true')) console.log(line);
  } else if (!isBare) {
    announce('No items');
  }
}

function inOrder(columns: Set<string>): string[] {
  const others = [...columns].filter((column) => !FIRST_COLUMNS.includes(column));
  return [...FIRST_COLUMNS.filter((column) => columns.has(column)), ...others.sort()];
}

function cellsOf(item: Json, prefix: string, depth: number): [string, string][] {
  return Object.entries(item).flatMap(([key, value]): [string, string][] => {
    if (!isObject(value) || JSON_COLUMNS.includes(prefix + key)) return [[prefix + key, cellOf(value)]];
    return depth > 1 ? cellsOf(value, `${prefix}${key}.`, depth - 1) : [];
  });
}

function cellOf(value: unknown): string {
  if (typeof value === 'boolean') return value ? 'True' : 'False';
  if (Array.isArray(value) && value.every((item) => typeof item === 'string')) return value.join(' ');
  return typeof value === 'object' && value !== null ? spacedJson(value) : String(value ?? '');
}

/** On one line, or with an `indent` on many lines and with sorted keys. */
function spacedJson(value: unknown, indent?: string): string {
  if (typeof value !== 'object' || value === null) return exactJsonOf(value);
  const inner = indent === undefined ? undefined : `${indent}  `;
  const keys = indent === undefined ? Object.keys(value) : Object.keys(value).sort();
  const [open, close] = Array.isArray(value) ? '[]' : '{}';
  const parts = Array.isArray(value)
    ? value.map((item) => spacedJson(item, inner))
    : keys.map((key) => `${JSON.stringify(key)}: ${spacedJson((value as Json)[key], inner)}`);
  if (inner === undefined || parts.length === 0) return `${open}${parts.join(', ')}${close}`;
  return `${open}\n${inner}${parts.join(`,\n${inner}`)}\n${indent}${close}`;
}
