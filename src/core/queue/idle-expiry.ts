import { DeadlineTimer } from '../../runtime/clock.ts';
import { inBackground } from '../../runtime/error-boundary.ts';
import type { DeliveryLoop, QueueParts } from './delivery-loop.ts';

/**
 * The timer for `x-expires`. Messages that are due expire before their queue does, so that they are dead-lettered even
 * if the clock has jumped past both deadlines, or their expiry has had to wait for its turn.
 */
export class IdleExpiry {
  private readonly timer: DeadlineTimer;
  private dueMs = Infinity;
  private delayMs = 0;
  /** The messages before this one were there when the queue was last used. */
  private endSeqAtUse = 0;

  constructor(
    private readonly parts: Pick<QueueParts, 'clock' | 'log' | 'ready' | 'settings'>,
    loop: DeliveryLoop,
    private readonly remove: () => void,
  ) {
    this.timer = new DeadlineTimer(parts.clock, () => {
      const removed = loop.whenUpToDate(() => this.removeIfStillDue(), parts.settings.deadLetterRoute !== undefined);
      inBackground(parts.log.storage.logger, removed);
    });
  }

  fireIn(delayMs: number): void {
    this.delayMs = delayMs;
    this.endSeqAtUse = this.parts.ready.endSeq;
    this.dueMs = this.parts.clock.nowMs() + delayMs;
    this.timer.fireBy(this.dueMs);
  }

  cancel(): void {
    this.dueMs = Infinity;
    this.timer.cancel();
  }

  /** While the queue's messages were read, it may have been used, or the clock set back. */
  private removeIfStillDue(): undefined {
    const dueMs = Math.max(this.dueMs, this.findEarlierArrivalMs() + this.delayMs);
    if (dueMs > this.parts.clock.nowMs()) this.timer.fireBy(dueMs);
    else this.remove();
  }

  /**
   * When the head arrived, if it waits to be dead-lettered and was there at the last use. That time is after the use only
   * if the clock was set back in between, as it can be before a restart. The message must not go with its queue then.
   */
  private findEarlierArrivalMs(): number {
    const { ready, settings } = this.parts;
    const head = settings.deadLetterRoute && ready.count > 0 ? ready.headOrLoad() : undefined;
    return head?.message && head.seq < this.endSeqAtUse ? head.message.arrivedAtMs : -Infinity;
  }
}
