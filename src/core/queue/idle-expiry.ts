import { type Clock, DeadlineTimer } from '../../runtime/clock.ts';
import { inBackground } from '../../runtime/error-boundary.ts';
import type { Logger } from '../../runtime/logger.ts';
import type { Pending } from './delivery-loop.ts';

/**
 * The timer for `x-expires`. Messages that are due expire before their queue does, so that they are dead-lettered even
 * if the clock has jumped past both deadlines, or their expiry has had to wait for its turn.
 */
export class IdleExpiry {
  private readonly timer: DeadlineTimer;
  private isDue = false;

  constructor(clock: Clock, logger: Logger, queue: { whenUpToDate(act: () => Pending): Pending }, remove: () => void) {
    const removeIfStillDue = (): undefined => {
      if (this.isDue) remove();
    };
    this.timer = new DeadlineTimer(clock, () => {
      this.isDue = true;
      inBackground(logger, queue.whenUpToDate(removeIfStillDue));
    });
  }

  fireIn(delayMs: number): void {
    this.timer.fireIn(delayMs);
  }

  cancel(): void {
    this.isDue = false;
    this.timer.cancel();
  }
}
