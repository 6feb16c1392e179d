// A job as the API shows it, and the words for what it has done.
import { type Action, type JobReport, SKIP_REASONS, type SkipReason } from '../../core/toolbox/report.ts';
import { path, request } from '../api/http.ts';
import { type Task, useTask } from '../api/task.ts';
import { useScope } from '../app/scope.ts';
import { counted, formatCount, listOfFew, nameText } from '../components/format.ts';
import { textOfJson } from '../components/values.ts';

/** The broker answers sooner if the job ends sooner. */
export const WAIT_MS = 500;

export interface Job extends JobReport {
  readonly id: string;
  readonly user: string;
  readonly action: Action;
  readonly queue: string | null;
  readonly to: string | null;
  readonly where: string[];
  /** How many were selected. */
  readonly ids: number | null;
  readonly limit?: number;
  readonly rate?: number;
  readonly dry_run: boolean;
  readonly started_at: number;
  readonly ended_at: number | null;
}

export const VERBS: Record<Action, [present: string, past: string]> = {
  count: ['Count', 'Counted'],
  move: ['Move', 'Moved'],
  copy: ['Copy', 'Copied'],
  delete: ['Delete', 'Deleted'],
  replay: ['Replay', 'Replayed'],
};

/** Runs a count or a dry run, and cancels it when nobody waits for it any more. A new `turn` runs it again. */
export function useReadOnlyJob(asked: object | undefined, turn = 0): Task<Job> {
  const jobs = path`jobs/${useScope().vhost}`;
  return useTask<Job>(asked && JSON.stringify([asked, turn]), async (signal, report) => {
    let job = await request<Job>('POST', jobs, { ...asked, wait: WAIT_MS });
    while (job.state === 'running') {
      report(job);
      job = await (signal.aborted
        ? request<Job>('DELETE', `${jobs}/${job.id}`)
        : request<Job>('GET', `${jobs}/${job.id}?wait=${WAIT_MS}`));
    }
    return job;
  });
}

export function doneText({ action, done, targets, dry_run: isDryRun }: Job): string {
  const [present, past] = VERBS[action];
  const named = targets.map(({ queue, count }) => ({ name: nameText(textOfJson(queue)), count }));
  const [only, ...others] = named;
  const shares = named.map(({ name, count }) => `${formatCount(count)} to ${name}`);
  const where = others.length > 0 ? `: ${listOfFew(shares)}` : only ? ` to ${only.name}` : '';
  return `${isDryRun ? `It would ${present.toLowerCase()}` : past} ${counted(done, 'message')}${where}.`;
}

export function stayedTexts({ skipped }: Job): string[] {
  return Object.entries(skipped).map(
    ([reason, count]) => `${formatCount(count)} left alone: ${SKIP_REASONS[reason as SkipReason]}.`,
  );
}
