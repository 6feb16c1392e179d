import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Clock, Timer } from '../../src/runtime/clock.ts';

/** A clock that moves only when told. */
export class ManualClock implements Clock {
  private readonly timers = new Set<{ deadlineMs: number; run: () => void }>();

  constructor(private timeMs = Date.now()) {}

  get pendingTimers(): number {
    return this.timers.size;
  }

  nowMs(): number {
    return this.timeMs;
  }

  at(deadlineMs: number, run: () => void): Timer {
    const timer = { deadlineMs, run };
    this.timers.add(timer);
    return { cancel: () => this.timers.delete(timer) };
  }

  /** Runs the timers that fall due, each at its own time, with `settle` in between for what they set off. */
  async advance(ms: number, settle: () => Promise<unknown> = nextTurn): Promise<void> {
    const endMs = this.timeMs + ms;
    for (;;) {
      await settle();
      const [first] = [...this.timers].sort((a, b) => a.deadlineMs - b.deadlineMs);
      if (!first || first.deadlineMs > endMs) break;
      this.timers.delete(first);
      this.timeMs = Math.max(this.timeMs, first.deadlineMs);
      first.run();
    }
    this.timeMs = endMs;
  }
}
