// What the routes that search, export and run jobs have in common: a source, and which of its messages are meant.
import * as v from 'valibot';
import { DEFAULT_EXCHANGE_ALIAS } from '../../auth/access.ts';
import { startNamed } from '../../core/stream/start.ts';
import { Stream } from '../../core/stream/stream.ts';
import type { Reading, SelectionRequest } from '../../core/toolbox/request.ts';
import { readableQueue } from '../../core/toolbox/rights.ts';
import { type Cursor, delayedSource, queueSource } from '../../core/toolbox/source.ts';
import type { ApiRequest } from '../api-request.ts';
import { badRequest, unavailable } from '../errors.ts';
import { count } from './fields.ts';
import type { Input } from './strict.ts';

export const selecting = {
  where: v.optional(v.array(v.string())),
  ids: v.optional(v.array(count)),
  offset: v.optional(v.union([count, v.string()])),
  timestamp: v.optional(count),
  partition: v.optional(count),
};

export const cursor = v.pipe(
  v.string(),
  v.regex(/^\d{1,15}(\.\d{1,15}){3}$/, "must be an earlier answer's `next`"),
  v.transform((text) => text.split('.').map(Number) as unknown as Cursor),
);

export const cursorText = (next: Cursor | undefined): string | null => next?.join('.') ?? null;

export type SourceName = { readonly queue: string } | { readonly exchange: string };

export function readingOf(request: ApiRequest, name: SourceName): Reading {
  const vhost = request.vhost();
  const authorize = () => request.access();
  if (!vhost.isOpen) throw unavailable(`vhost '${vhost.name}' is down`);
  if ('queue' in name)
    return { vhost, authorize, source: queueSource(vhost, readableQueue(vhost, name.queue, authorize())) };
  const exchange = name.exchange === DEFAULT_EXCHANGE_ALIAS ? '' : name.exchange;
  authorize().check('read', 'exchange', exchange);
  const source = delayedSource(vhost, exchange, (message) => request.reader().allowsInExchange(exchange, message));
  return { vhost, authorize, source };
}

/** In a stream, `offset` is a message's own number. Elsewhere it is how many messages to pass over. */
export function selectionRequestOf({ vhost, source }: Reading, input: Input<typeof selecting>): SelectionRequest {
  const { where, ids, offset, timestamp, partition } = input;
  if (offset !== undefined && timestamp !== undefined) throw badRequest('give either offset or timestamp');
  const common = { where, ids, partition };
  if (timestamp !== undefined) return { ...common, start: { timeMs: 1000 * timestamp } };
  if (typeof offset === 'string') return { ...common, start: startNamed(offset, vhost.clock.nowMs()) };
  return source.queue instanceof Stream ? { ...common, start: offset } : { ...common, skip: offset };
}
