import type { Entry } from '../../storage/queues/entry.ts';

/** Smaller backward steps are ordinary clock corrections, which delay nothing noticeably. */
const MIN_SETBACK_MS = 1000;

/**
 * Adjusts message deadlines when the wall clock is set back. Messages expire only at the head, so after a setback of an
 * hour the older messages would otherwise hold up all newer ones for that hour.
 */
export class Deadlines {
  private lastArrivalMs = -Infinity;
  private readonly setbacks: { readonly beforeSeq: number; readonly ms: number }[] = [];

  /** Call on the arrival of each entry that has a deadline. */
  noteArrival(seq: number, nowMs: number): void {
    const ms = this.lastArrivalMs - nowMs;
    if (ms >= MIN_SETBACK_MS) this.setbacks.push({ beforeSeq: seq, ms });
    this.lastArrivalMs = nowMs;
  }

  /** Returns the adjusted deadline, or Infinity for an entry that never expires. */
  of({ seq, expiresAtMs = Infinity }: Entry): number {
    let deadlineMs = expiresAtMs;
    for (const { beforeSeq, ms } of this.setbacks) if (seq < beforeSeq) deadlineMs -= ms;
    return deadlineMs;
  }
}
