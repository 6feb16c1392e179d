import * as v from 'valibot';
import type { TraceRecord } from '../../core/trace/event.ts';
import { MAX_EVENTS } from '../../core/trace/event-log.ts';
import { MAX_HEADER_BYTES, PREVIEW_BYTES, tableOfKept } from '../../core/trace/excerpts.ts';
import { filterHistories } from '../../core/trace/filter.ts';
import { exactJsonOf } from '../../message/exact-json.ts';
import { tableToJson, textToJson } from '../../message/json-values.ts';
import { mapInTurns } from '../../runtime/turns.ts';
import type { ApiRequest, Route } from '../api-request.ts';
import { withColumns } from '../listing.ts';
import { count, flag, upTo } from './fields.ts';
import { type Input, strictRoute } from './strict.ts';

const LIMITS = { events: MAX_EVENTS, preview_bytes: PREVIEW_BYTES, header_bytes: MAX_HEADER_BYTES };

const following = {
  after: v.optional(count),
  limit: v.optional(upTo(MAX_EVENTS), 500),
  text: v.optional(v.string()),
  queue: v.optional(v.string()),
  troubled: flag,
};

export const textOrNull = (text: string | undefined): string | null => (text === undefined ? null : textToJson(text));

export function eventView({ event, headers }: TraceRecord): object {
  const { routingKey, messageId, correlationId, queue, firstAt, ...rest } = event;
  return {
    ...rest,
    first_at: firstAt,
    routing_key: textToJson(routingKey),
    message_id: textOrNull(messageId),
    correlation_id: textOrNull(correlationId),
    queue: queue ?? null,
    ...(headers && { headers: tableToJson(tableOfKept(headers)), headers_complete: headers.areComplete }),
  };
}

async function trace(request: ApiRequest, { after, limit, ...filter }: Input<typeof following>): Promise<object> {
  const reader = request.reader();
  const trace = request.vhost().tap.lastTrace;
  const lastSeq = trace?.lastSeq ?? 0;
  // After a restart, the trace counts from 1 again.
  const from = after !== undefined && after <= lastSeq ? after : 0;
  // A filter looks at whole histories, so it needs the earlier events too.
  const hasFilter = Object.values(filter).some(Boolean);
  const isNew = ({ event }: TraceRecord): boolean => event.seq > from;
  const visible = (trace?.records ?? []).filter((record) => (hasFilter || isNew(record)) && reader.allowsEvent(record));
  const found = filterHistories(visible, filter).filter(isNew);
  const page = after === undefined ? found.slice(Math.max(0, found.length - limit)) : found.slice(0, limit);
  return {
    enabled: trace?.isRecording === true,
    last: after !== undefined && found.length > limit ? (page.at(-1)?.event.seq ?? from) : lastSeq,
    evicted_up_to: trace?.evictedUpTo ?? 0,
    matched: found.length,
    limits: LIMITS,
    events: await mapInTurns(request.broker.clocks.turn, page, eventView),
  };
}

export const traceRoutes: Route[] = [
  strictRoute(['GET', '/trace/:vhost', 'management'], following, async (request, input) =>
    request.jsonResponse(exactJsonOf(withColumns(request, await trace(request, input)))),
  ),
  strictRoute(['PUT', '/trace/:vhost', 'policymaker'], { enabled: v.boolean() }, (request, { enabled }) =>
    request.vhost().setTracing(enabled),
  ),
  strictRoute(['DELETE', '/trace/:vhost', 'policymaker'], {}, (request) =>
    request.vhost().tap.lastTrace?.discardEvents(),
  ),
];
