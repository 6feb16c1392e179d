// Starts a job on the broker and follows it to its end. Also `jobs` and `cancel`.

import type { Action } from '../../core/toolbox/report.ts';
import { exactJsonOf } from '../../message/exact-json.ts';
import { numberOf } from '../../runtime/count-words.ts';
import { errorText } from '../../runtime/startup-error.ts';
import { path } from '../ctl/api-client.ts';
import { type Columns, tableOf } from '../table.ts';
import { type Flags, selectionOf } from './flags.ts';
import { watchForInterruption } from './interruption.ts';
import type { Outcome } from './outcome.ts';
import { connect, isUncertain } from './remote.ts';
import { countLines, doneLines, type JobView, outcomeOf, progressLine, shortcomingLines } from './summary.ts';
import { durationOf, progressFor, say, warn } from './words.ts';

/** How long one request waits for the job's end. Ctrl-C does not wait for it. */
const WAIT_MS = 1000;

export async function runJob(action: Action, name: string, flags: Flags): Promise<Outcome> {
  const { to, by, all, limit, rate, dryRun, delayed } = flags;
  if (action === 'delete' && !flags.where && !flags.id && !all)
    throw new Error('a delete needs --where or --id. To delete every message, give --all');
  const { remote, vhost } = await connect(flags);
  const asked = { action, [delayed ? 'exchange' : 'queue']: name, to, by, all, limit, rate, dry_run: dryRun };
  const progress = progressFor(flags);
  let job: JobView | undefined;
  const interruption = watchForInterruption(() => unknownLines(action, flags, job, 'the command was ended'));
  try {
    job = await remote.call<JobView>('POST', path`/jobs/${vhost}`, { ...asked, ...selectionOf(flags) });
    const route = path`/jobs/${vhost}/${job.id}`;
    // The cancel ends the wait below. If it fails, the loop tries again and reports the failure.
    interruption.addEventListener('abort', () => void remote.call('DELETE', route).catch(() => {}));
    while (job.state === 'running') {
      progress(progressLine(job));
      job = await (interruption.aborted
        ? remote.call<JobView>('DELETE', route)
        : remote.call<JobView>('GET', `${route}?wait=${WAIT_MS}`));
    }
  } catch (error) {
    if (action === 'count' || dryRun || (!job && !isUncertain(error))) throw error;
    warn(...unknownLines(action, flags, job, errorText(error)));
    return 'unknown';
  }
  report(job, flags);
  return interruption.aborted && job.state === 'cancelled' ? 'interrupted' : outcomeOf(job);
}

/** A count's output is only its result, so that a script can read it. */
function report(job: JobView, { json }: Flags): void {
  const shortcomings = shortcomingLines(job);
  if (json) console.log(exactJsonOf(job));
  else if (job.action === 'count') say(...countLines(job));
  else say(...doneLines(job), ...shortcomings);
  if ((json || job.action === 'count') && shortcomings.length > 0) warn(...shortcomings);
}

function unknownLines(action: Action, { limit }: Flags, last: JobView | undefined, cause: string): string[] {
  const again = limit === undefined ? 'takes the rest' : 'counts its --limit from 0';
  return [
    `leveret: the outcome of the ${action} is unknown: ${cause}.`,
    ...(last ? [`The last report was: ${progressLine(last)}.`] : []),
    "The job may still be running: look with 'leveret messages jobs'. If it is not there, it has ended.",
    action === 'copy'
      ? 'Look at the target before you copy again, because a second copy starts from the beginning.'
      : `No message is lost or doubled, and the same command again ${again}.`,
  ];
}

const COLUMNS: Columns<JobView> = {
  ID: ({ id }) => id,
  STATE: ({ state }) => state,
  STARTED: ({ started_at }) => `${durationOf(Date.now() - started_at)} ago`,
  USER: ({ user }) => user,
  JOB: ({ action, queue, exchange, to, dry_run }) =>
    `${action} ${queue ?? exchange}${to === null ? '' : ` to ${to}`}${dry_run ? ' (dry run)' : ''}`,
  EXAMINED: ({ examined, total }) => `${numberOf(examined)}${total === null ? '' : ` of ${numberOf(total)}`}`,
  DONE: ({ done }) => numberOf(done),
  WHERE: ({ where }) => where.join(' and '),
  NOTE: ({ reason, waiting_for: cause }) => reason ?? (cause ? `waiting for ${cause}` : undefined),
};

export async function listJobs(flags: Flags): Promise<Outcome> {
  const { remote, vhost } = await connect(flags);
  const jobs = await remote.call<JobView[]>('GET', path`/jobs/${vhost}`);
  if (jobs.length === 0) warn(`There are no jobs in vhost '${vhost}'.`);
  else if (flags.json) console.log(jobs.map(exactJsonOf).join('\n'));
  else say(...tableOf(COLUMNS, jobs));
  return 'done';
}

export async function cancelJob(id: string, flags: Flags): Promise<Outcome> {
  const { remote, vhost } = await connect(flags);
  try {
    const job = await remote.call<JobView>('DELETE', path`/jobs/${vhost}/${id}`);
    report(job, flags);
    if (job.state !== 'cancelled') warn('The job had already ended.');
    return job.state === 'cancelled' ? 'done' : 'incomplete';
  } catch (error) {
    if (!isUncertain(error)) throw error;
    warn(`leveret: it is unknown whether the job was cancelled: ${errorText(error)}. Run this again.`);
    return 'unknown';
  }
}
