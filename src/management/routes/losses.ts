// What a vhost has lost lately, and what became of one message.
import * as v from 'valibot';
import { DEFAULT_EXCHANGE_ALIAS } from '../../auth/access.ts';
import { describeLoss } from '../../core/losses/describe.ts';
import type { LossGroup } from '../../core/losses/loss.ts';
import { MAX_LOSS_BYTES, MAX_LOSSES } from '../../core/losses/loss-groups.ts';
import type { LossReason } from '../../core/losses/loss-reason.ts';
import { DEFAULT_MAX_SEARCHED, type Found, type Whereabouts } from '../../core/why/search.ts';
import { isAnythingKnown, sentencesOf } from '../../core/why/sentences.ts';
import { allowed } from '../../core/why/viewer.ts';
import { type GroupedLoss, latestLosses } from '../../core/why/visible-losses.ts';
import { why } from '../../core/why/why.ts';
import { exactJsonOf } from '../../message/exact-json.ts';
import type { ApiRequest, Route } from '../api-request.ts';
import { badRequest } from '../errors.ts';
import { withColumns } from '../listing.ts';
import { holderView } from '../views/holders.ts';
import { count, routingKey as shortText, upTo } from './fields.ts';
import { type Input, strictRoute } from './strict.ts';
import { eventView, textOrNull } from './trace.ts';

const MAX_LISTED = 1000;

const listing = {
  queue: v.optional(v.string()),
  exchange: v.optional(v.string()),
  limit: v.optional(upTo(MAX_LISTED), 100),
};
const asking = {
  id: v.pipe(shortText, v.nonEmpty('must not be empty')),
  queue: v.optional(v.string()),
  max_searched: v.optional(count, DEFAULT_MAX_SEARCHED),
};

function lossView({ group, loss }: GroupedLoss): object {
  return {
    at: loss.atMs,
    first_at: loss.firstAtMs,
    count: loss.count,
    reason: group.reason,
    cause: loss.cause,
    queue: group.place === 'queue' ? group.name : null,
    exchange: loss.exchange ?? null,
    routing_key: textOrNull(loss.routingKey),
    message_id: textOrNull(loss.messageId),
    correlation_id: textOrNull(loss.correlationId),
    text: describeLoss(group, loss),
  };
}

function whereaboutsView(where: Whereabouts): object {
  if (where.state === 'unacked') return { state: where.state, queue: where.queue, held_by: holderView(where.holder) };
  if (where.state === 'delayed') return { state: where.state, exchange: where.exchange, due_at: where.dueMs };
  return where;
}

function foundView({ where, messageId, correlationId, redelivered, expiresAtMs, deaths }: Found): object {
  return {
    ...whereaboutsView(where),
    message_id: textOrNull(messageId),
    correlation_id: textOrNull(correlationId),
    redelivered,
    expires_at: expiresAtMs ?? null,
    deaths: deaths.map(({ queue, reason, count, firstAtMs }) => ({
      queue,
      reason,
      count,
      first_at: firstAtMs ?? null,
    })),
  };
}

/** From when on none of these groups' losses is missing. */
function completeSince(groups: readonly LossGroup[], sinceMs: number, evictedUpToMs = sinceMs): number {
  return groups.reduce((latest, group) => Math.max(latest, group.evictedUpToMs ?? 0), evictedUpToMs);
}

async function listLosses(request: ApiRequest, { queue, exchange, limit }: Input<typeof listing>): Promise<object> {
  if (queue !== undefined && exchange !== undefined) throw badRequest('give a queue or an exchange, and not both');
  const reader = request.reader();
  const record = request.vhost().tap.losses;
  const [place, name] =
    queue === undefined ? ['exchange', exchange === DEFAULT_EXCHANGE_ALIAS ? '' : exchange] : ['queue', queue];
  const isWanted = (group: LossGroup): boolean => name === undefined || (group.place === place && group.name === name);
  const groups = await allowed(record.groups.filter(isWanted), (group) => reader.allowsGroup(group));
  const counts: Partial<Record<LossReason, number>> = {};
  for (const group of groups) counts[group.reason] = (counts[group.reason] ?? 0) + group.count;
  return {
    since: record.sinceMs,
    complete_since: completeSince(groups, record.sinceMs, record.evictedUpToMs),
    limits: { losses: MAX_LOSSES, bytes: MAX_LOSS_BYTES },
    counts,
    losses: (await latestLosses(groups, reader, limit)).map(lossView),
  };
}

async function askWhy(request: ApiRequest, { id, queue, max_searched }: Input<typeof asking>): Promise<Response> {
  if (queue !== undefined) request.access().check('read', 'queue', queue);
  const { socket } = request.hono.env.incoming;
  const question = { id, queue, maxSearched: max_searched, isWaiting: () => !socket.destroyed };
  const findings = await why(request.vhost(), () => request.reader(), question);
  const { search, losses, unidentified, events, recordSinceMs, shortened, evictedUpToMs } = findings;
  const answer = {
    known: isAnythingKnown(findings),
    sentences: sentencesOf(findings),
    found: search.found.map(foundView),
    losses: losses.map(lossView),
    unidentified_losses: unidentified.map(lossView),
    events: events.map(eventView),
    search: { searched: search.searched, stopped_by: search.stoppedBy ?? null, unfinished: search.unfinishedQueues },
    record: { since: recordSinceMs, complete_since: completeSince(shortened, recordSinceMs, evictedUpToMs) },
  };
  return request.jsonResponse(exactJsonOf(withColumns(request, answer)));
}

export const lossRoutes: Route[] = [
  strictRoute(['GET', '/losses/:vhost', 'management'], listing, listLosses),
  strictRoute(['GET', '/why/:vhost', 'management'], asking, askWhy),
];
