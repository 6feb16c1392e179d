// Leveret's own routes for finding messages: browse and replay.

import * as v from 'valibot';
import { Job } from '../../core/toolbox/job.ts';
import type { SkipReason } from '../../core/toolbox/report.ts';
import { selectionOf } from '../../core/toolbox/request.ts';
import { Transfer } from '../../core/toolbox/transfer.ts';
import type { ReadAccess } from '../../core/why/read-access.ts';
import { exactJsonOf } from '../../message/exact-json.ts';
import type { Message } from '../../message/message.ts';
import type { ApiRequest, Route } from '../api-request.ts';
import { notFound, unavailable } from '../errors.ts';
import { withColumns } from '../listing.ts';
import { browsedViewer } from '../views/browsed.ts';
import { messageView } from '../views/messages.ts';
import { sum } from '../views/statistics.ts';
import { count, upTo } from './fields.ts';
import { type Input, strictRoute } from './strict.ts';
import { checkMayRead, exchangeOf, queueOf } from './subjects.ts';
import { readingOf } from './toolbox-input.ts';

const MAX_PAGE = { messages: 500, bytes: 32 * 1024 * 1024 };
const MAX_OFFSET = 100_000;
/** Why a ready message is not replayed. */
const REPLAY_REASONS: SkipReason[] = ['no_death', 'same_queue', 'queue_gone', 'refused', 'full'];

const browsing = {
  offset: v.optional(upTo(MAX_OFFSET), 0),
  count: v.optional(upTo(MAX_PAGE.messages), 50),
  truncate: v.optional(count),
  encoding: v.optional(v.picklist(['auto', 'base64']), 'auto'),
};
const replaying = { id: v.optional(count) };

type Browsing = Input<typeof browsing>;

async function pageOf<Item extends { message: Message }>(
  items: AsyncIterable<Item>,
  options: Browsing,
  viewOf: (item: Item) => { payload: string },
): Promise<object[]> {
  const views: object[] = [];
  let bytes = 0;
  for await (const item of items) {
    if (views.length >= options.count || bytes >= MAX_PAGE.bytes) break;
    const view = viewOf(item);
    views.push(view);
    bytes += view.payload.length + item.message.bodyOffset;
  }
  return views;
}

async function queued(request: ApiRequest, options: Browsing): Promise<Response> {
  const queue = queueOf(request);
  checkMayRead(request, queue);
  const total = queue.messageCount - queue.deadLetters.count;
  const items = await pageOf(queue.browse(options.offset), options, browsedViewer(request.vhost(), queue, options));
  checkMayRead(request, queue);
  return request.jsonResponse(exactJsonOf(withColumns(request, { total, items })));
}

async function delayed(request: ApiRequest, options: Browsing): Promise<Response> {
  const { name, delays } = exchangeOf(request);
  const authorize = (): ReadAccess => {
    const reader = request.reader();
    reader.access.check('read', 'exchange', name);
    return reader;
  };
  const before = authorize();
  // The offset counts only what the user may see, or pages would overlap.
  async function* visible(): AsyncGenerator<{ dueMs: number; message: Message }> {
    let [toSkip, toRead] = [options.offset, MAX_OFFSET + MAX_PAGE.messages];
    for await (const item of delays?.browse(0) ?? []) {
      if (toRead-- === 0) return;
      if (before.allowsInExchange(name, item.message) && toSkip-- <= 0) yield item;
    }
  }
  const messages: Message[] = [];
  const page = await pageOf(visible(), options, ({ dueMs, message }) => {
    messages.push(message);
    return { due_at: dueMs, arrived_at: message.arrivedAtMs, ...messageView(message, options) };
  });
  const after = authorize();
  const items = page.filter((_, index) => after.allowsInExchange(name, messages[index] as Message));
  return request.jsonResponse(exactJsonOf(withColumns(request, { items })));
}

/** This route answers when the replay has ended, so it waits for no consumer or alarm, and skips full queues. */
async function replayDeadLetters(request: ApiRequest, { id }: Input<typeof replaying>): Promise<object> {
  const reading = readingOf(request, { queue: queueOf(request).name });
  const plan = { action: 'replay', to: undefined, isDryRun: false, skipsFullQueues: true } as const;
  const transfer = new Transfer(reading.vhost, queueOf(request), plan);
  transfer.check(reading.authorize());
  const selection = await selectionOf(reading, { ids: id === undefined ? undefined : [id] });
  const { clocks, logger } = request.broker;
  const host = { clock: clocks.monotonic, logger, checkPublishing: () => undefined };
  const job = new Job({ selection, transfer, waitsForHeld: false }, host);
  await job.ended;
  const { done, skipped } = job.progress;
  const outcome = { replayed: done, skipped: sum(REPLAY_REASONS, (reason) => skipped[reason] ?? 0) };
  [request.auditDetails, request.isPartlyDone] = [outcome, done > 0];
  if (!reading.vhost.isOpen) throw unavailable(`vhost '${reading.vhost.name}' stopped after ${done} were replayed`);
  if (job.error && !reading.source.queue?.deleted) throw job.error;
  if (id !== undefined && done + outcome.skipped === 0) throw notFound(`no message with the id ${id} is ready`);
  return outcome;
}

export const messageRoutes: Route[] = [
  strictRoute(['GET', '/exchanges/:vhost/:exchange/delayed', 'management'], browsing, delayed),
  strictRoute(['GET', '/queues/:vhost/:queue/messages', 'management'], browsing, queued),
  strictRoute(['POST', '/queues/:vhost/:queue/replay', 'management'], replaying, replayDeadLetters),
];
