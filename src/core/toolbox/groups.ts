import { textToJson } from '../../message/json-values.ts';
import { textOf } from './filter.ts';
import type { JobReport } from './report.ts';

const MAX_GROUPS = 10_000;
const MAX_REPORTED_GROUPS = 1000;
const MAX_VALUE_CHARS = 256;

/** No two messages have the same age, so ages are grouped by the first of these limits that they are below. */
const AGES: [belowMs: number, name: string][] = [
  [60_000, 'under a minute'],
  [3_600_000, 'a minute to an hour'],
  [86_400_000, 'an hour to a day'],
  [Infinity, 'over a day'],
];

/** Counts messages by the value of a field. */
export class Groups {
  private uncounted = 0;
  private readonly counts = new Map<string | null, number>();

  get report(): Pick<JobReport, 'groups' | 'ungrouped'> {
    const groups = [...this.counts].map(([value, count]) => ({ value, count })).sort((a, b) => b.count - a.count);
    const smallest = groups.splice(MAX_REPORTED_GROUPS);
    return { groups, ungrouped: smallest.reduce((sum, { count }) => sum + count, this.uncounted) };
  }

  add(value: string | null): void {
    const count = this.counts.get(value);
    if (count !== undefined) this.counts.set(value, count + 1);
    else if (this.counts.size >= MAX_GROUPS) this.uncounted++;
    // A slice of a string keeps the whole of it in memory.
    else this.counts.set(structuredClone(value), 1);
  }
}

/** The name of the group for a field's value. */
export function groupOf(value: unknown, isAge: boolean): string | null {
  if (value === undefined) return null;
  if (isAge) return AGES.find(([belowMs]) => Number(value) < belowMs)?.[1] ?? null;
  const scalarOf = (item: unknown): string => textOf(item) ?? (Array.isArray(item) ? '[…]' : '{…}');
  const text = Array.isArray(value) ? `[${value.slice(0, MAX_VALUE_CHARS).map(scalarOf).join(', ')}]` : scalarOf(value);
  return textToJson(text.length > MAX_VALUE_CHARS ? `${text.slice(0, MAX_VALUE_CHARS)}…` : text);
}
