// Leveret's own routes for finding messages: explain, browse, replay and trace.

import * as v from 'valibot';
import type { Guard } from '../../auth/rights.ts';
import { bindingJson } from '../../core/definitions/export.ts';
import { optionalTable } from '../../core/definitions/shapes.ts';
import { MAX_PASSED_OVER } from '../../core/queue/scan.ts';
import { WorkQueue } from '../../core/queue/work-queue.ts';
import { MAX_EVENTS } from '../../core/trace/trace.ts';
import { explain } from '../../core/vhost/explain.ts';
import { type Replayed, replay } from '../../core/vhost/replay.ts';
import { draftMessage } from '../../message/admission.ts';
import { exactJsonOf } from '../../message/exact-json.ts';
import { textToJson } from '../../message/json-values.ts';
import type { Message } from '../../message/message.ts';
import type { ApiRequest, Route } from '../api-request.ts';
import { badRequest, notFound, unavailable } from '../errors.ts';
import { withColumns } from '../listing.ts';
import { ReadAccess } from '../read-access.ts';
import { messageView, propertiesFromJson } from '../views/messages.ts';
import { count, routingKey } from './fields.ts';
import { type Input, strictRoute } from './strict.ts';
import { exchangeOf, queueOf } from './subjects.ts';

const MAX_PAGE = { messages: 500, bytes: 32 * 1024 * 1024 };

const upTo = (max: number) => v.pipe(count, v.maxValue(max, `must be at most ${max}`));
const browsing = {
  offset: v.optional(upTo(MAX_PASSED_OVER), 0),
  count: v.optional(upTo(MAX_PAGE.messages), 50),
  truncate: v.optional(count),
  encoding: v.optional(v.picklist(['auto', 'base64']), 'auto'),
};
const replaying = { id: v.optional(count) };
const explaining = { routing_key: v.nullish(routingKey, ''), headers: optionalTable };
const following = { after: v.optional(count), limit: v.optional(upTo(MAX_EVENTS), 500) };

type Browsing = Input<typeof browsing>;

async function pageOf<Item extends { message: Message }>(
  items: AsyncIterable<Item>,
  options: Browsing,
  view: (item: Item) => object,
): Promise<object[]> {
  const views: object[] = [];
  let bytes = 0;
  for await (const item of items) {
    if (views.length >= options.count || bytes >= MAX_PAGE.bytes) break;
    const content = messageView(item.message, options);
    views.push({ ...view(item), arrived_at: item.message.arrivedAtMs, ...content });
    bytes += content.payload.length + item.message.bodyOffset;
  }
  return views;
}

async function queued(request: ApiRequest, options: Browsing): Promise<Response> {
  const queue = queueOf(request);
  new ReadAccess(request).checkQueue(queue);
  const total = queue.readyCount + queue.unacked.count + queue.delayedCount;
  const items = await pageOf(queue.browse(options.offset), options, ({ id, state, redelivered, expiresAtMs }) => {
    return { id, state, redelivered, expires_at: expiresAtMs ?? null };
  });
  new ReadAccess(request).checkQueue(queue);
  return request.jsonResponse(exactJsonOf(withColumns(request, { total, items })));
}

async function delayed(request: ApiRequest, options: Browsing): Promise<Response> {
  const { name, delays } = exchangeOf(request);
  const authorize = (): ReadAccess => {
    const reader = new ReadAccess(request);
    reader.access.check('read', 'exchange', name);
    return reader;
  };
  const before = authorize();
  // The offset counts only what the user may see, or pages would overlap.
  async function* visible(): AsyncGenerator<{ dueMs: number; message: Message }> {
    let [toSkip, toRead] = [options.offset, MAX_PASSED_OVER + MAX_PAGE.messages];
    for await (const item of delays?.browse(0) ?? []) {
      if (toRead-- === 0) return;
      if (before.allowsInExchange(name, item.message) && toSkip-- <= 0) yield item;
    }
  }
  const messages: Message[] = [];
  const page = await pageOf(visible(), options, ({ dueMs, message }) => {
    messages.push(message);
    return { due_at: dueMs };
  });
  const after = authorize();
  const items = page.filter((_, index) => after.allowsInExchange(name, messages[index] as Message));
  return request.jsonResponse(exactJsonOf(withColumns(request, { items })));
}

/** The user needs the rights to get each message and to publish it to its queue. */
async function replayDeadLetters(request: ApiRequest, { id }: Input<typeof replaying>): Promise<object> {
  const [vhost, queue] = [request.vhost(), queueOf(request)];
  const authorize = (soFar?: Replayed): Guard => {
    if (soFar?.replayed) [request.auditDetails, request.isPartlyDone] = [soFar, true];
    const reader = new ReadAccess(request);
    reader.checkQueue(queue);
    reader.access.check('write', 'exchange', '');
    return reader.access;
  };
  authorize();
  if (!(queue instanceof WorkQueue)) throw badRequest('nothing can be taken out of a stream');
  const outcome = await replay(vhost, queue, id, { authorize, asksAnotherServer: request.user.asksAnotherServer });
  request.auditDetails = outcome;
  if (!vhost.isOpen) throw unavailable(`vhost '${vhost.name}' stopped after ${outcome.replayed} were replayed`);
  if (id !== undefined && outcome.replayed + outcome.skipped === 0)
    throw notFound(`no message with the id ${id} is ready`);
  return outcome;
}

function explainRoute(request: ApiRequest, { routing_key, headers }: Input<typeof explaining>): object {
  const exchange = exchangeOf(request);
  const { queues, steps, misses } = explain(
    request.vhost(),
    exchange,
    draftMessage(exchange.name, routing_key, propertiesFromJson({ headers })),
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

function trace(request: ApiRequest, { after, limit }: Input<typeof following>): object {
  const reader = new ReadAccess(request);
  const { trace } = request.vhost().tap;
  const lastSeq = trace?.lastSeq ?? 0;
  // A trace that was switched off and on counts from 1 again.
  const from = after !== undefined && after <= lastSeq ? after : 0;
  const visible = (trace?.records ?? [])
    .filter((record) => record.event.seq > from && reader.allowsEvent(record))
    .map(({ event }) => event);
  const events = after === undefined ? visible.slice(Math.max(0, visible.length - limit)) : visible.slice(0, limit);
  return {
    enabled: trace?.isRecording === true,
    last: after !== undefined && visible.length > limit ? (events.at(-1)?.seq ?? from) : lastSeq,
    events: events.map(({ routingKey, messageId, queue, ...rest }) => ({
      ...rest,
      routing_key: textToJson(routingKey),
      message_id: messageId === undefined ? null : textToJson(messageId),
      queue: queue ?? null,
    })),
  };
}

export const messageRoutes: Route[] = [
  strictRoute(['POST', '/exchanges/:vhost/:exchange/explain', 'management'], explaining, explainRoute),
  strictRoute(['GET', '/exchanges/:vhost/:exchange/delayed', 'management'], browsing, delayed),
  strictRoute(['GET', '/queues/:vhost/:queue/messages', 'management'], browsing, queued),
  strictRoute(['POST', '/queues/:vhost/:queue/replay', 'management'], replaying, replayDeadLetters),
  strictRoute(['GET', '/trace/:vhost', 'management'], following, trace),
  strictRoute(['PUT', '/trace/:vhost', 'policymaker'], { enabled: v.boolean() }, (request, { enabled }) =>
    request.vhost().setTracing(enabled),
  ),
];
