import type { Entry } from '../../storage/queues/entry.ts';

/** Smaller steps back are the clock's ordinary corrections, and delay nothing noticeably. */
const MIN_SETBACK_MS = 1000;

/**
 * Tells when a queue's messages expire. They do so only at its head, so after the wall clock is set back by an hour,
 * the older messages would hold up all new ones for that hour. Their deadlines are therefore set back too.
 */
export class Deadlines {
  private lastArrivalMs = -Infinity;
  private readonly setbacks: { readonly beforeSeq: number; readonly ms: number }[] = [];

  /** For each entry that has a deadline, as it arrives. */
  noteArrival(seq: number, nowMs: number): void {
    const ms = this.lastArrivalMs - nowMs;
    if (ms >= MIN_SETBACK_MS) this.setbacks.push({ beforeSeq: seq, ms });
    this.lastArrivalMs = nowMs;
  }

  /** Infinity for an entry that never expires. */
  of({ seq, expiresAtMs = Infinity }: Entry): number {
    let deadlineMs = expiresAtMs;
    for (const { beforeSeq, ms } of this.setbacks) if (seq < beforeSeq) deadlineMs -= ms;
    return deadlineMs;
  }
}
