import type { Repeat, TraceRecord } from './event.ts';

export const MAX_EVENTS = 10_000;
/** Old events are evicted this many at a time, since finding the first entry of a `Map` that has many deletions is slow. */
const EVICTED_AT_ONCE = 1000;
/** How often a message that goes round may repeat a step before the repeats fold into one event. */
const MAX_UNFOLDED = 3;

/** The latest events, in order. A message that goes round in a loop takes only a few places. */
export class EventLog {
  private readonly bySeq = new Map<number, TraceRecord>();
  private lastEvictedSeq = 0;

  get records(): TraceRecord[] {
    return [...this.bySeq.values()].slice(-MAX_EVENTS);
  }

  /** The number of the latest event that had to make room, or 0. */
  get evictedUpTo(): number {
    return [...this.bySeq.keys()].at(-MAX_EVENTS - 1) ?? this.lastEvictedSeq;
  }

  /** `repeats` is given for a message that goes round. */
  add(record: TraceRecord, repeats: Map<string, Repeat> | undefined): void {
    this.bySeq.set(record.event.seq, repeats ? this.fold(record, repeats) : record);
    if (this.bySeq.size < MAX_EVENTS + EVICTED_AT_ONCE) return;
    for (const seq of this.bySeq.keys()) {
      if (this.bySeq.size === MAX_EVENTS) break;
      this.bySeq.delete(seq);
      this.lastEvictedSeq = seq;
    }
  }

  clear(): void {
    this.bySeq.clear();
  }

  /** A folded event takes the place of the one before it, but at the end, so that a follower sees the count grow. */
  private fold(record: TraceRecord, repeats: Map<string, Repeat>): TraceRecord {
    const { event } = record;
    const step = `${event.kind} ${event.queue ?? ''}`;
    const { times = 0, lastSeq = 0 } = repeats.get(step) ?? {};
    repeats.set(step, { times: times + 1, lastSeq: event.seq });
    const earlier = times > MAX_UNFOLDED ? this.bySeq.get(lastSeq)?.event : undefined;
    if (!earlier) return record;
    this.bySeq.delete(lastSeq);
    const count = earlier.count + 1;
    return { ...record, event: { ...event, count, firstAt: earlier.firstAt, text: `${event.text} (${count} times)` } };
  }
}
