import { type Clock, steadyMsOf, type Timer } from '../../runtime/clock.ts';
import { Sequence } from '../../runtime/one-at-a-time.ts';

interface Entry {
  readonly deadlineMs: number;
  readonly run: () => void;
  real?: Timer | undefined;
}

/** A clock that a test can advance. Between advances it follows another clock, or stands still if it has none. */
export class DrivenClock implements Clock {
  private readonly timers = new Set<Entry>();
  private readonly advances = new Sequence();

  constructor(
    private aheadMs: number,
    private readonly followed?: Clock,
  ) {}

  get pendingTimers(): number {
    return this.timers.size;
  }

  nowMs(): number {
    return this.aheadMs + (this.followed?.nowMs() ?? 0);
  }

  steadyMs(): number {
    return this.aheadMs + (this.followed ? steadyMsOf(this.followed) : 0);
  }

  at(deadlineMs: number, run: () => void): Timer {
    const timer = { deadlineMs, run };
    this.timers.add(timer);
    this.arm(timer);
    return { cancel: () => this.remove(timer) };
  }

  /** Runs each timer that falls due at its own time, and awaits `settle` in between for the work that it starts. */
  advance(ms: number, settle: () => Promise<unknown>): Promise<void> {
    return this.advances.run(() => this.run(ms, settle));
  }

  private async run(ms: number, settle: () => Promise<unknown>): Promise<void> {
    const targetMs = this.aheadMs + ms;
    for (;;) {
      await settle();
      const first = this.earliest();
      const untilDueMs = first ? Math.max(0, first.deadlineMs - this.nowMs()) : Infinity;
      if (!first || this.aheadMs + untilDueMs > targetMs) break;
      this.aheadMs += untilDueMs;
      this.fire(first);
    }
    this.aheadMs = targetMs;
    for (const timer of this.timers) this.arm(timer);
  }

  private earliest(): Entry | undefined {
    let first: Entry | undefined;
    for (const timer of this.timers) if (!first || timer.deadlineMs < first.deadlineMs) first = timer;
    return first;
  }

  private arm(timer: Entry): void {
    timer.real?.cancel();
    timer.real = this.followed?.at(timer.deadlineMs - this.aheadMs, () => this.fire(timer));
  }

  private fire(timer: Entry): void {
    this.remove(timer);
    timer.run();
  }

  private remove(timer: Entry): void {
    timer.real?.cancel();
    this.timers.delete(timer);
  }
}
