// Puts a job's report into words, and judges it.

import { type Action, type JobReport, SKIP_REASONS, type SkipReason } from '../../core/toolbox/report.ts';
import { numberOf } from '../../runtime/count-words.ts';
import { tableOf } from '../table.ts';
import type { Outcome } from './outcome.ts';
import { messagesOf } from './words.ts';

const MAX_NAMED_TARGETS = 10;

/** A job as the HTTP API shows it. */
export interface JobView extends JobReport {
  readonly id: string;
  readonly user: string;
  readonly action: Action;
  readonly queue: string | null;
  readonly exchange: string | null;
  readonly to: string | null;
  readonly where: string[];
  /** How many were given. */
  readonly ids: number | null;
  readonly by?: string;
  readonly limit?: number;
  readonly dry_run: boolean;
  readonly started_at: number;
}

const PAST: Record<Action, string> = {
  count: 'Counted',
  move: 'Moved',
  copy: 'Copied',
  delete: 'Deleted',
  replay: 'Replayed',
};

const verbOf = ({ action, dry_run }: JobView): string => (dry_run ? `Would ${action}` : PAST[action]);

export function progressLine(job: JobView): string {
  const { id, examined, total, done, waiting_for: cause } = job;
  const reach = `${numberOf(examined)}${total === null ? '' : ` of ${numberOf(total)}`}`;
  const waiting = cause ? `, waiting for ${cause}` : '';
  return `Job ${id}: examined ${reach}, ${verbOf(job).toLowerCase()} ${numberOf(done)}${waiting}`;
}

/** A plain number, or a table for a count by a field. */
export function countLines({ by, done, groups, ungrouped }: JobView): string[] {
  if (!groups?.length) return [String(done)];
  const rows = [
    ...groups.map(({ value, count }) => ({ value: value === '' ? '""' : (value ?? '(none)'), count })),
    ...(ungrouped > 0 ? [{ value: '(other values)', count: ungrouped }] : []),
  ];
  return tableOf({ COUNT: ({ count }) => String(count), [String(by)]: ({ value }) => value }, rows);
}

export function doneLines(job: JobView): string[] {
  const { queue, exchange, targets, done, examined } = job;
  const to = job.to ?? (targets.length === 1 ? targets[0]?.queue : undefined);
  const source = queue === null ? `exchange '${exchange}'` : `queue '${queue}'`;
  const way = `from ${source}${to === undefined ? '' : ` to queue '${to}'`}`;
  const named = to === undefined ? targets.toSorted((a, b) => b.count - a.count) : [];
  const unnamed = named.splice(MAX_NAMED_TARGETS).length;
  return [
    `${verbOf(job)} ${messagesOf(done)} ${way}, of ${numberOf(examined)} examined.`,
    ...named.map(({ queue, count }) => `  ${numberOf(count)} to queue '${queue}'`),
    ...(unnamed > 0 ? [`  The rest to ${numberOf(unnamed)} more. --json names them all.`] : []),
  ];
}

/** Why less was done than was asked for. */
export function shortcomingLines(job: JobView): string[] {
  const { state, reason, action, skipped, examined } = job;
  return [
    ...skipLines(skipped, action === 'count' ? 'left out' : `not ${PAST[action].toLowerCase()}`),
    ...missingIdLines(wasReadWhole(job) ? (job.ids ?? undefined) : undefined, examined),
    ...(state === 'stopped' ? [`The job ${job.dry_run ? 'would stop' : 'stopped'} before its end: ${reason}.`] : []),
    ...(state === 'cancelled' ? ['The job was cancelled before its end.'] : []),
  ];
}

export function skipLines(skipped: JobReport['skipped'], fate: string): string[] {
  return Object.entries(skipped)
    .filter(([, count]) => count > 0)
    .map(([reason, count]) => `Messages ${fate} because ${SKIP_REASONS[reason as SkipReason]}: ${numberOf(count)}.`);
}

export function missingIdLines(given: number | undefined, found: number): string[] {
  if (given === undefined || found >= given) return [];
  return [`Ids that were not found: ${numberOf(given - found)} of ${numberOf(given)}.`];
}

const wasReadWhole = ({ state, done, limit }: JobView): boolean => state === 'done' && done !== limit;

export function outcomeOf(job: JobView): Outcome {
  // What a consumer took meanwhile is no longer there to be handled, unless it was asked for by its id.
  const skipped = job.ids === null ? { ...job.skipped, taken: 0 } : job.skipped;
  return shortcomingLines({ ...job, skipped }).length > 0 ? 'incomplete' : 'done';
}
