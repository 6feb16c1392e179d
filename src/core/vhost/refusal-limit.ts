import type { Death } from '../../message/deaths.ts';
import type { Message } from '../../message/message.ts';
import type { Logger } from '../../runtime/logger.ts';

/** How many copies of one message the queues may make by refusing it again, beyond one more for each such queue. */
const MAX_REPEATS = 10_000;

/** What the copies of one message have met. */
interface Refusals {
  /** Each queue that has refused one, with the keys by which its dead letter went on. */
  readonly places: Set<string>;
  repeatsLeft: number;
  hasWarned: boolean;
}

/**
 * Bounds the dead letters of `reject-publish-dlx` within one operation. Any other death can wait for its turn, because its
 * message is stored in a queue, but a refused dead letter is stored nowhere. Cycles are judged path by path, so n full
 * queues that dead-letter to each other would make n! copies in one step.
 *
 * Only repeats are dropped, so whatever lies behind a queue still gets a copy.
 */
export class RefusalLimit {
  private byMessage: WeakMap<Message, Refusals> | undefined = undefined;

  constructor(
    private readonly logger: Logger,
    private readonly copiesOf: (death: Death) => number,
  ) {}

  /**
   * Returns false if this copy must be dropped. A repeat counts once for each queue that its dead letter reaches, or the
   * step would grow with the limit times their number.
   */
  tryPass(death: Death): boolean {
    const { message, queue, route } = death;
    const refusals = this.ensureRefusalsOf(message);
    const place = JSON.stringify([queue, route.routingKey ?? [message.routingKey, message.copyKeys !== undefined]]);
    if (!refusals.places.has(place)) {
      refusals.places.add(place);
      refusals.repeatsLeft++;
      return true;
    }
    if (refusals.repeatsLeft > 0) {
      refusals.repeatsLeft -= Math.max(1, this.copiesOf(death));
      return true;
    }
    if (!refusals.hasWarned)
      this.logger.warn({ queue, limit: MAX_REPEATS }, 'Refused dead letters multiply; further copies are dropped');
    refusals.hasWarned = true;
    return false;
  }

  /** A dead letter shares the count of the message that it was made from. */
  noteCopy(message: Message, deadLetter: Message): void {
    const refusals = this.byMessage?.get(message);
    if (refusals) this.byMessage?.set(deadLetter, refusals);
  }

  /** Call it when the operation ends. */
  reset(): void {
    this.byMessage = undefined;
  }

  private ensureRefusalsOf(message: Message): Refusals {
    this.byMessage ??= new WeakMap();
    const refusals = this.byMessage.get(message) ?? { places: new Set(), repeatsLeft: MAX_REPEATS, hasWarned: false };
    this.byMessage.set(message, refusals);
    return refusals;
  }
}
