// Jobs that count, move, copy, delete or replay messages. One goes on after its request has been answered.
import * as v from 'valibot';
import { hasRank } from '../../auth/ranks.ts';
import { ACTIONS } from '../../core/toolbox/report.ts';
import { prepareJob } from '../../core/toolbox/request.ts';
import { textToJson } from '../../message/json-values.ts';
import type { ApiRequest, Route } from '../api-request.ts';
import { auditHere } from '../audit.ts';
import { badRequest, notFound } from '../errors.ts';
import { type JobEntry, reportOf } from '../job-registry.ts';
import { count, routingKey as name, upTo } from './fields.ts';
import { type Input, strictRoute } from './strict.ts';
import { readingOf, selecting, selectionRequestOf } from './toolbox-input.ts';

const MAX_WAIT_MS = 30_000;

const waiting = { wait: v.optional(upTo(MAX_WAIT_MS), 0) };
const starting = {
  action: v.picklist(ACTIONS),
  queue: v.optional(name),
  exchange: v.optional(name),
  to: v.optional(name),
  ...selecting,
  by: v.optional(v.pipe(v.string(), v.maxLength(4096))),
  all: v.optional(v.boolean()),
  limit: v.optional(v.pipe(count, v.minValue(1, 'must be at least 1'))),
  rate: v.optional(v.pipe(v.number(), v.minValue(0.001, 'must be at least 0.001'))),
  dry_run: v.optional(v.boolean(), false),
  ...waiting,
};

async function start(request: ApiRequest, input: Input<typeof starting>): Promise<object> {
  const { action, queue, exchange, to, where = [], ids, by, all, limit, rate, dry_run: isDryRun, wait } = input;
  request.answersBeforeStoring = true;
  if ((queue === undefined) === (exchange === undefined)) throw badRequest('give either queue or exchange');
  const reading = readingOf(request, queue === undefined ? { exchange: exchange ?? '' } : { queue });
  const jobRequest = { ...selectionRequestOf(reading, input), action, to, by, all, limit, rate, isDryRun };
  const begin = await prepareJob(request.broker, reading, jobRequest);
  const names = Object.entries({ queue, exchange, to }).map(([key, text]) => [
    key,
    text === undefined ? null : textToJson(text),
  ]);
  const asked = {
    action,
    ...Object.fromEntries(names),
    where,
    ids: ids?.length ?? null,
    by,
    limit,
    rate,
    dry_run: isDryRun,
  };
  const isReadOnly = action === 'count' || isDryRun;
  const facts = { user: request.user.name, storedUser: request.user.stored, asked, isReadOnly };
  const entry = request.context.jobs.start(reading.vhost, facts, begin);
  if (!isReadOnly) auditJob(request, entry);
  return viewAfterWait(request, entry, wait);
}

/** The first line is there even if the broker is killed before the job ends. */
function auditJob(request: ApiRequest, entry: JobEntry): void {
  const { id, asked, job } = entry;
  auditHere(request, 'job started', { id, ...asked });
  void job?.ended.then(() => {
    const { state, reason, matched, done, skipped } = reportOf(entry);
    auditHere(request, 'job ended', { id, ...asked, state, reason, matched, done, skipped });
  });
}

/** A job's filter and counts tell of the messages, so only its user and administrators see it. */
function visibleJobs(request: ApiRequest): JobEntry[] {
  const { user, context } = request;
  const isOwn = (job: JobEntry): boolean => job.user === user.name && job.storedUser === user.stored;
  return context.jobs.in(request.vhost()).filter((job) => isOwn(job) || hasRank(user, 'administrator'));
}

function jobOf(request: ApiRequest): JobEntry {
  const entry = visibleJobs(request).find(({ id }) => id === request.param('job'));
  if (!entry)
    throw notFound('there is no such job. A job ends with a restart, or when its vhost moves to another node');
  return entry;
}

async function viewAfterWait(request: ApiRequest, entry: JobEntry, waitMs: number): Promise<object> {
  const { monotonic } = request.broker.clocks;
  const { job } = entry;
  if (!job || waitMs === 0) return viewOf(entry);
  await new Promise<void>((resolve) => {
    const timer = monotonic.at(monotonic.nowMs() + waitMs, resolve);
    void job.ended.then(resolve).then(() => timer.cancel());
  });
  return viewOf(entry);
}

function viewOf(entry: JobEntry) {
  const { id, vhost, user, asked, startedAtMs, endedAtMs } = entry;
  const report = reportOf(entry);
  const targets = report.targets.map(({ queue, count }) => ({ queue: textToJson(queue), count }));
  return { id, vhost, user, ...asked, started_at: startedAtMs, ended_at: endedAtMs ?? null, ...report, targets };
}

async function cancel(request: ApiRequest): Promise<object> {
  const entry = jobOf(request);
  const { job } = entry;
  request.answersBeforeStoring = true;
  job?.cancel();
  await job?.ended;
  return viewOf(entry);
}

export const jobRoutes: Route[] = [
  strictRoute(['POST', '/jobs/:vhost', 'management'], starting, start),
  strictRoute(['GET', '/jobs/:vhost', 'management'], {}, (request) =>
    visibleJobs(request)
      .sort((a, b) => b.startedAtMs - a.startedAtMs)
      .map((entry) => ({ ...viewOf(entry), groups: null })),
  ),
  strictRoute(['GET', '/jobs/:vhost/:job', 'management'], waiting, (request, { wait }) =>
    viewAfterWait(request, jobOf(request), wait),
  ),
  strictRoute(['DELETE', '/jobs/:vhost/:job', 'management'], {}, cancel),
];
