// Leveret's own routes for finding messages: browse and replay.

import * as v from 'valibot';
import type { Guard } from '../../auth/rights.ts';
import { MAX_PASSED_OVER } from '../../core/queue/scan.ts';
import { WorkQueue } from '../../core/queue/work-queue.ts';
import { type Holder, holdersOf } from '../../core/session/holders.ts';
import { type Replayed, replay } from '../../core/vhost/replay.ts';
import { exactJsonOf } from '../../message/exact-json.ts';
import type { Message } from '../../message/message.ts';
import type { ApiRequest, Route } from '../api-request.ts';
import { badRequest, notFound, unavailable } from '../errors.ts';
import { withColumns } from '../listing.ts';
import { ReadAccess } from '../read-access.ts';
import { holderView } from '../views/holders.ts';
import { messageView } from '../views/messages.ts';
import { count, upTo } from './fields.ts';
import { type Input, strictRoute } from './strict.ts';
import { exchangeOf, queueOf } from './subjects.ts';

const MAX_PAGE = { messages: 500, bytes: 32 * 1024 * 1024 };

const browsing = {
  offset: v.optional(upTo(MAX_PASSED_OVER), 0),
  count: v.optional(upTo(MAX_PAGE.messages), 50),
  truncate: v.optional(count),
  encoding: v.optional(v.picklist(['auto', 'base64']), 'auto'),
};
const replaying = { id: v.optional(count) };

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
  let holders: Map<number, Holder> | undefined;
  const holderOf = (id: number): Holder | undefined => {
    holders ??= holdersOf(request.vhost(), queue);
    return holders.get(id);
  };
  const items = await pageOf(queue.browse(options.offset), options, (browsed) => {
    const { id, state, redelivered, deliveryCount, expiresAtMs } = browsed;
    const held_by = holderView(state === 'unacked' ? holderOf(id) : undefined);
    return { id, state, redelivered, delivery_count: deliveryCount, held_by, expires_at: expiresAtMs ?? null };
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

export const messageRoutes: Route[] = [
  strictRoute(['GET', '/exchanges/:vhost/:exchange/delayed', 'management'], browsing, delayed),
  strictRoute(['GET', '/queues/:vhost/:queue/messages', 'management'], browsing, queued),
  strictRoute(['POST', '/queues/:vhost/:queue/replay', 'management'], replaying, replayDeadLetters),
];
