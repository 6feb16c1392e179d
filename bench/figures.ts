// Helpers that parse flags, and summarise and print measurements.
import { InvalidArgumentError } from 'commander';
import { failed, type Outcome, passed } from '../compat/report.ts';

export function parsePositive(text: string): number {
  if (Number.isFinite(Number(text)) && Number(text) > 0) return Number(text);
  throw new InvalidArgumentError('Give a number above 0.');
}

export function parseCount(text: string): number {
  if (Number.isInteger(parsePositive(text))) return Number(text);
  throw new InvalidArgumentError('Give a whole number.');
}

/** For an even count, returns the lower of the middle two values. */
export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[(values.length - 1) >> 1] as number;
}

export const peak = (values: number[]): number => values.reduce((most, value) => Math.max(most, value));

export function verdict(figure: string, met: boolean, goal: string): Outcome {
  return met ? passed(`${figure} (goal: ${goal})`) : failed(figure, `goal: ${goal}`);
}

/** Returns a Markdown table, padded to read well in a terminal too. The first row is the heading. */
export function table(rows: string[][]): string {
  const [heading = [], ...body] = rows;
  const widths = heading.map((_, column) => peak(rows.map((row) => row[column]?.length ?? 0)));
  const line = (row: string[]): string =>
    `| ${widths.map((width, column) => (row[column] ?? '')[column ? 'padStart' : 'padEnd'](width)).join(' | ')} |`;
  const rule = widths.map((width, column) => '-'.repeat(width - 1) + (column ? ':' : '-'));
  return [heading, rule, ...body].map(line).join('\n');
}
