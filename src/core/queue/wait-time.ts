import type { Clock } from '../../runtime/clock.ts';

/** Adds up the time in which a queue had ready messages and no consumer with room for one. */
export class WaitTime {
  private isWaiting = false;
  private sinceMs = 0;
  private endedMs = 0;

  constructor(private readonly clock: Clock) {}

  get totalMs(): number {
    return this.endedMs + (this.isWaiting ? Math.max(0, this.clock.nowMs() - this.sinceMs) : 0);
  }

  /** Reads the clock only when the state changes. */
  note(isWaiting: boolean): void {
    if (isWaiting === this.isWaiting) return;
    this.endedMs = this.totalMs;
    this.sinceMs = this.clock.nowMs();
    this.isWaiting = isWaiting;
  }
}
