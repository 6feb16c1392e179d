// Groups the trace's events into a history for each message.
import type { TraceEvent } from '../api/types.ts';
import type { Tone } from '../components/page.tsx';

export interface MessageHistory {
  readonly first: TraceEvent;
  readonly events: TraceEvent[];
}

const TONES: Record<string, Tone> = {
  alternate: 'busy',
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

/** Whether the message enters an exchange at this event, from where its route can be explained. */
export function startsHop({ kind, headers }: TraceEvent): boolean {
  return headers !== undefined && ['published', 'dead-lettered', 'refused'].includes(kind);
}

/** How often the message has taken the step of this event, with the repeats that the broker has folded. */
export function timesOf({ events }: MessageHistory, { kind, queue }: TraceEvent): number {
  return events
    .filter((event) => event.kind === kind && event.queue === queue)
    .reduce((sum, { count }) => sum + count, 0);
}
