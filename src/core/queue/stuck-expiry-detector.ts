import type { Advisor } from '../../runtime/advisor.ts';
import { type Clock, DeadlineTimer } from '../../runtime/clock.ts';
import type { QueueLog } from '../../storage/queues/queue-log.ts';

/** A check scans the whole window, so checks are rate-limited. */
const MIN_PAUSE_MS = 1000;

/** Warns of a message that is past its deadline but cannot expire, because an unexpired message is ahead of it. */
export class StuckExpiryDetector {
  private readonly timer: DeadlineTimer;
  private hasWarned = false;

  constructor(
    private readonly queue: { readonly name: string; advance(): void },
    private readonly log: QueueLog,
    private readonly clock: Clock,
    private readonly advisor: Advisor,
  ) {
    this.timer = new DeadlineTimer(clock, () => this.check());
  }

  checkAt(deadlineMs: number): void {
    if (!this.hasWarned) this.timer.fireBy(deadlineMs);
  }

  stop(): void {
    this.timer.cancel();
  }

  private check(): void {
    this.queue.advance();
    const nowMs = this.clock.nowMs();
    const deadlines = this.log.priorityLogs.flatMap((priorityLog) =>
      priorityLog.inWindow.map(({ expiresAtMs = Infinity }) => expiresAtMs),
    );
    const earliestMs = deadlines.reduce((a, b) => Math.min(a, b), Infinity);
    this.hasWarned = earliestMs <= nowMs && (deadlines[0] as number) > nowMs;
    if (this.hasWarned) this.advisor.warn('stuckBehindHead', { queue: this.queue.name });
    else this.checkAt(Math.max(earliestMs, nowMs + MIN_PAUSE_MS));
  }
}
