// Leveret's own answers to "where did my message go?".

import * as v from 'valibot';
import { propertiesFrom } from '../../codec/plain.ts';
import { bindingJson } from '../../definitions/export.ts';
import { checked } from '../../definitions/json.ts';
import { optionalTable, shortText } from '../../definitions/shapes.ts';
import { draftMessage } from '../../message/admission.ts';
import type { Message } from '../../message/message.ts';
import { MAX_PASSED_OVER } from '../../queue/scan.ts';
import { WorkQueue } from '../../queue/work-queue.ts';
import type { TraceEvent } from '../../trace/event.ts';
import { MAX_EVENTS } from '../../trace/trace.ts';
import { explain } from '../../vhost/explain.ts';
import { replay } from '../../vhost/replay.ts';
import type { Call, Route } from '../call.ts';
import { badRequest, notFound } from '../errors.ts';
import { contentView } from '../views/messages.ts';
import { count } from './fields.ts';
import { accessOf, exchangeOf, queueOf } from './subjects.ts';

const MAX_PAGE_BYTES = 32 * 1024 * 1024;

const upTo = (max: number) => v.pipe(count, v.maxValue(max, `must be at most ${max}`));
const browsing = v.object({
  offset: v.optional(upTo(MAX_PASSED_OVER), 0),
  count: v.optional(upTo(500), 50),
  truncate: v.optional(count),
  encoding: v.optional(v.picklist(['auto', 'base64']), 'auto'),
});
const following = v.object({ after: v.optional(count), limit: v.optional(upTo(MAX_EVENTS), 500) });

async function pageOf<Item extends { message: Message }>(
  call: Call,
  browse: (skip: number) => AsyncIterable<Item>,
  view: (item: Item) => object,
): Promise<object[]> {
  const options = checked(browsing, call.context.req.query());
  const views: object[] = [];
  let bytes = 0;
  for await (const item of browse(options.offset)) {
    if (views.length >= options.count || bytes >= MAX_PAGE_BYTES) break;
    const { exchange, routingKey: routing_key, arrivedAtMs: arrived_at } = item.message;
    const content = contentView(item.message, options);
    views.push({ ...view(item), exchange, routing_key, arrived_at, ...content });
    bytes += content.payload.length + item.message.bodyOffset;
  }
  return views;
}

async function queued(call: Call): Promise<object> {
  const queue = queueOf(call);
  accessOf(call).check('read', 'queue', queue.name);
  const total = queue.readyCount + queue.unacked.count;
  const items = await pageOf(
    call,
    (skip) => queue.browse(skip),
    ({ id, state, redelivered, expiresAtMs }) => ({ id, state, redelivered, expires_at: expiresAtMs ?? null }),
  );
  return { total, items };
}

async function delayed(call: Call): Promise<object> {
  const { name, delays } = exchangeOf(call);
  accessOf(call).check('read', 'exchange', name);
  return {
    items: delays
      ? await pageOf(
          call,
          (skip) => delays.browse(skip),
          ({ dueMs }) => ({ due_at: dueMs }),
        )
      : [],
  };
}

/** It needs what getting each message and publishing it to its queue would. */
async function replayDeadLetters(call: Call): Promise<object> {
  const queue = queueOf(call);
  const { id } = call.body(v.object({ id: v.optional(count) }));
  accessOf(call).check('read', 'queue', queue.name);
  accessOf(call).check('write', 'exchange', '');
  if (!(queue instanceof WorkQueue)) throw badRequest('nothing can be taken out of a stream');
  const outcome = await replay(call.vhost(), queue, id);
  if (id !== undefined && outcome.replayed + outcome.skipped === 0)
    throw notFound(`no message with the id ${id} is ready`);
  return outcome;
}

function explainRoute(call: Call): object {
  const exchange = exchangeOf(call);
  const { routing_key, headers } = call.body(
    v.object({ routing_key: v.nullish(shortText, ''), headers: optionalTable }),
  );
  const { queues, steps, misses } = explain(
    call.vhost(),
    exchange,
    draftMessage(exchange.name, routing_key, propertiesFrom({ headers })),
  );
  return {
    queues,
    steps: steps.map(({ exchange: { name, definition, alternate }, outcome, bindings }) => {
      return {
        exchange: name,
        type: definition.type,
        outcome,
        ...(outcome === 'alternate' && { alternate }),
        bindings: bindings.map(bindingJson),
      };
    }),
    misses: misses.map(({ binding, why }) => ({ ...bindingJson(binding), why })),
  };
}

/** An event shows part of a message, so it is for those who may read where it happened. */
function trace(call: Call): object {
  const { trace } = call.vhost().tap;
  const { after, limit } = checked(following, call.context.req.query());
  const access = accessOf(call);
  const mayRead = ({ queue, exchange }: TraceEvent): boolean =>
    queue === undefined ? access.allows('read', 'exchange', exchange) : access.allows('read', 'queue', queue);
  const lastSeq = trace?.lastSeq ?? 0;
  // A trace that was switched off and on counts from 1 again.
  const from = after !== undefined && after <= lastSeq ? after : 0;
  const visible = (trace?.events ?? []).filter((event) => event.seq > from && mayRead(event));
  const events = after === undefined ? visible.slice(Math.max(0, visible.length - limit)) : visible.slice(0, limit);
  return {
    enabled: trace !== undefined,
    last: after !== undefined && visible.length > limit ? (events.at(-1)?.seq ?? from) : lastSeq,
    events: events.map(({ routingKey, messageId, queue, ...rest }) => {
      return { ...rest, routing_key: routingKey, message_id: messageId ?? null, queue: queue ?? null };
    }),
  };
}

export const insightRoutes: Route[] = [
  ['POST', '/exchanges/:vhost/:exchange/explain', 'management', explainRoute],
  ['GET', '/exchanges/:vhost/:exchange/delayed', 'management', delayed],
  ['GET', '/queues/:vhost/:queue/messages', 'management', queued],
  ['POST', '/queues/:vhost/:queue/replay', 'management', replayDeadLetters],
  ['GET', '/trace/:vhost', 'management', trace],
  [
    'PUT',
    '/trace/:vhost',
    'policymaker',
    (call) => call.vhost().setTracing(call.body(v.object({ enabled: v.boolean() })).enabled),
  ],
];
