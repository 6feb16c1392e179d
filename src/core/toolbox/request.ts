// Turns what a user asks for, over HTTP or in the test kit, into a selection or a running job.
import { InvalidInput } from '../../runtime/invalid-input.ts';
import type { Broker } from '../broker/broker.ts';
import type { VirtualHost } from '../vhost/vhost.ts';
import { Groups } from './groups.ts';
import { Job } from './job.ts';
import { judgeFor } from './judge.ts';
import type { Action } from './report.ts';
import { type Authorize, withRights } from './rights.ts';
import type { Selection } from './selection.ts';
import { MAX_IDS, type Source, type Span } from './source.ts';
import { Transfer } from './transfer.ts';

export interface SelectionRequest extends Span {
  readonly where?: readonly string[] | undefined;
  /** A field, for a count. */
  readonly by?: string | undefined;
}

export interface JobRequest extends SelectionRequest {
  readonly action: Action;
  readonly to?: string | undefined;
  /** A delete without a filter or ids needs it. */
  readonly all?: boolean | undefined;
  readonly limit?: number | undefined;
  readonly rate?: number | undefined;
  readonly isDryRun?: boolean | undefined;
}

/** The source, and who reads it. */
export interface Reading {
  readonly vhost: VirtualHost;
  readonly source: Source;
  readonly authorize: Authorize;
}

export async function selectionOf(reading: Reading, { where = [], by, ...span }: SelectionRequest): Promise<Selection> {
  const { ids } = span;
  // An empty list must not be taken for none, which selects everything.
  if (ids && (ids.length === 0 || ids.length > MAX_IDS)) throw new InvalidInput(`give from 1 to ${MAX_IDS} ids`);
  await withRights(reading.authorize, (access) => reading.source.check(access));
  const criteria = { where, by };
  return { ...reading, span: { ...span, ids: ids && [...new Set(ids)] }, criteria, judge: await judgeFor(criteria) };
}

/** Checks all that can be checked beforehand, and resolves with a function that starts the job. */
export async function prepareJob(broker: Broker, reading: Reading, request: JobRequest): Promise<() => Job> {
  const { action, to, by, all, limit, rate, isDryRun = false, where = [], ids } = request;
  const selection = await selectionOf(reading, request);
  if (action === 'delete' && where.length === 0 && !ids && !all)
    throw new InvalidInput("a delete needs a filter or ids. To delete every message, say 'all'");
  if (action !== 'count' && by !== undefined) throw new InvalidInput('only a count groups by a field');
  if (action === 'count' && to !== undefined) throw new InvalidInput('a count takes no target');
  const { vhost, source, authorize } = reading;
  if (action !== 'count' && !source.queue) throw new InvalidInput('delayed messages can only be read');
  const plan = action === 'count' ? undefined : { action, to, isDryRun, skipsFullQueues: false };
  const transfer = plan && source.queue && new Transfer(vhost, source.queue, plan);
  const groups = by === undefined ? undefined : new Groups();
  await withRights(authorize, (access) => transfer?.check(access));
  const host = {
    clock: broker.clocks.monotonic,
    logger: broker.logger,
    checkPublishing: () => broker.checkPublishing(),
  };
  return () => new Job({ selection, transfer, groups, limit, rate, waitsForHeld: true }, host);
}
