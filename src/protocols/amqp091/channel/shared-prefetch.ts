import type { Consumer } from '../../../core/queue/consumers.ts';
import type { Queue } from '../../../core/queue/queue.ts';

type Sharer = Consumer & { readonly hasCredit: boolean };

/** The prefetch limit that all of a channel's consumers share. */
export class SharedPrefetch {
  limit = Infinity;
  unacked = 0;
  /** Those who were refused, by queue. Both are in order of refusal, so none starves. */
  private readonly waiting = new Map<Queue, Set<Sharer>>();

  /** After a no, the consumer is put back in its queue's line when there is room. */
  admits(consumer: Sharer, queue: Queue): boolean {
    if (this.unacked < this.limit) return true;
    this.waiting.set(queue, (this.waiting.get(queue) ?? new Set()).add(consumer));
    return false;
  }

  /** Whether one whose own limit has eased must wait with others. It was refused before them, so it goes first. */
  holdsBack(consumer: Sharer, queue: Queue): boolean {
    const others = this.waiting.size > 0 ? this.waiting.get(queue) : undefined;
    if (others && !others.has(consumer)) this.waiting.set(queue, new Set([consumer, ...others]));
    return others !== undefined;
  }

  forget(consumer: Sharer, queue: Queue): void {
    const consumers = this.waiting.get(queue);
    if (consumers?.delete(consumer) && consumers.size === 0) this.waiting.delete(queue);
  }

  wakeWaiting(): void {
    if (this.waiting.size === 0) return;
    for (const [queue, consumers] of this.waiting) {
      if (this.unacked >= this.limit) return;
      this.waiting.delete(queue);
      // One that is at its own limit too joins when that eases, and so behind these.
      for (const consumer of consumers) if (consumer.hasCredit) queue.rejoin(consumer);
      queue.advance();
    }
  }
}
