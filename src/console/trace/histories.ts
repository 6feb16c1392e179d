// Groups the trace's events into a history for each message.
import type { TraceEvent } from '../api/types.ts';
import type { Tone } from '../components/page.tsx';

export interface MessageHistory {
  readonly first: TraceEvent;
  readonly events: TraceEvent[];
}

const TONES: Record<string, Tone> = {
  delivered: 'busy',
  replayed: 'busy',
  acked: 'good',
  requeued: 'warn',
  rejected: 'warn',
  expired: 'warn',
  overflowed: 'warn',
  'delivery-limit': 'warn',
  'dead-lettered': 'warn',
  purged: 'warn',
  unroutable: 'bad',
  refused: 'bad',
  'dropped-in-cycle': 'bad',
  lost: 'bad',
};

export const toneOf = ({ kind }: TraceEvent): Tone => TONES[kind] ?? 'plain';

/** Returns the newest history first. */
export function historiesOf(events: TraceEvent[]): MessageHistory[] {
  const histories = new Map<number, MessageHistory>();
  for (const event of events) {
    const history = histories.get(event.message) ?? { first: event, events: [] };
    history.events.push(event);
    histories.set(event.message, history);
  }
  return [...histories.values()].reverse();
}

/** Returns the last event that was a warning or a failure, if any. */
export function lastProblemOf({ events }: MessageHistory): TraceEvent | undefined {
  return events.findLast((event) => toneOf(event) === 'warn' || toneOf(event) === 'bad');
}

export function mentions({ events }: MessageHistory, text: string): boolean {
  const wanted = text.toLowerCase();
  return events.some(({ kind, exchange, routing_key, queue, message_id, preview }) =>
    [kind, exchange, routing_key, queue, message_id, preview].some((field) => field?.toLowerCase().includes(wanted)),
  );
}
