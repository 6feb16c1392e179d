// Arguments and headers as they are typed: `name = value`, one to a line. A value is JSON if it can be, or else text.
import { exactJsonOf, parseExactJson } from '../../message/exact-json.ts';
import type { Table } from '../api/types.ts';

export function parsePairs(text: string): Table {
  const lines = text.split('\n').filter((line) => line.trim() !== '');
  return Object.fromEntries(
    lines.map((line) => {
      const [, name, value] = /^([^=]+)=(.*)$/.exec(line) ?? [];
      if (name === undefined || value === undefined) throw new Error(`Write “${line.trim()}” as name = value.`);
      return [name.trim(), parseValue(value.trim())];
    }),
  );
}

export function formatPairs(table: Table): string {
  const isPlain = (value: unknown) => typeof value === 'string' && /^\S+$/.test(value) && parseValue(value) === value;
  return Object.entries(table)
    .map(([name, value]) => `${name} = ${isPlain(value) ? value : exactJsonOf(value)}`)
    .join('\n');
}

function parseValue(text: string): unknown {
  try {
    const value = parseExactJson(text);
    // Text such as 550e8400 would parse as a number too large for a double.
    return value === Infinity || value === -Infinity ? text : value;
  } catch {
    return text;
  }
}
