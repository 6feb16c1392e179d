import type { TraceEvent, TraceKind, TraceRecord } from './event.ts';

export interface TraceFilter {
  /** Found in any case, in an event's kind, exchange, key, queue, ids or preview. */
  readonly text?: string | undefined;
  readonly queue?: string | undefined;
  readonly troubled?: boolean | undefined;
}

const IS_TROUBLE: Record<TraceKind, boolean> = {
  published: false,
  alternate: false,
  routed: false,
  delayed: false,
  delivered: false,
  acked: false,
  moved: false,
  copied: false,
  replayed: false,
  unroutable: true,
  refused: true,
  requeued: true,
  rejected: true,
  expired: true,
  overflowed: true,
  'delivery-limit': true,
  'dead-lettered': true,
  'dropped-in-cycle': true,
  lost: true,
  purged: true,
};

/** Keeps whole histories: all events of each message that meets every condition, each in any of its events. */
export function filterHistories(records: TraceRecord[], { text, queue, troubled }: TraceFilter): TraceRecord[] {
  const wanted = text?.toLowerCase();
  let kept = records;
  if (troubled) kept = historiesWith(kept, ({ kind }) => IS_TROUBLE[kind]);
  if (queue !== undefined) kept = historiesWith(kept, (event) => event.queue === queue);
  if (wanted) kept = historiesWith(kept, (event) => mentions(event, wanted));
  return kept;
}

export function historiesWith(records: TraceRecord[], isWanted: (event: TraceEvent) => boolean): TraceRecord[] {
  const messages = new Set(records.filter(({ event }) => isWanted(event)).map(({ event }) => event.message));
  return records.filter(({ event }) => messages.has(event.message));
}

function mentions(event: TraceEvent, lowerCase: string): boolean {
  const { kind, exchange, routingKey, queue, messageId, correlationId, preview } = event;
  const fields = [kind, exchange, routingKey, queue, messageId, correlationId, preview];
  return fields.some((field) => field?.toLowerCase().includes(lowerCase));
}
