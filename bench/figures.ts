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

/** What docs/reliability.md states under any load. `growth` is its "about ten times", for ten times the work. */
export const STATED_LIMITS = { peakMiB: 400, stallMs: 100, growth: 15 };
/** One long queue or stream must take much less than the limit for any load. */
export const BACKLOG_PEAK_MIB = 200;
export const SMALL_HEAP = '--max-old-space-size=256';

export function withinLimit(figure: string, value: number, limit: number): Outcome {
  return value <= limit ? passed(figure) : failed(figure, `the limit is ${Number(limit.toFixed(1))}`);
}

export function withinMemoryLimit(subject: string, peakMiB: number, limit = STATED_LIMITS.peakMiB): Outcome {
  return withinLimit(`${subject} peaks at ${Math.round(peakMiB)} MiB`, peakMiB, limit);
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
