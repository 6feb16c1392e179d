import type { Consumer } from '../../queue/consumers.ts';
import type { Queue } from '../../queue/queue.ts';

/** The prefetch limit that all of a channel's consumers share. */
export class SharedPrefetch {
  limit = Infinity;
  unacked = 0;
  /** Those who were refused, by queue. Both are in order of refusal, so none starves. */
  private readonly waiting = new Map<Queue, Set<Consumer>>();

  /** After a no, the consumer is put back in its queue's line when there is room. */
  admits(consumer: Consumer, queue: Queue): boolean {
    if (this.unacked < this.limit) return true;
    this.waiting.set(queue, (this.waiting.get(queue) ?? new Set()).add(consumer));
    return false;
  }

  holdsBack(consumer: Consumer, queue: Queue): boolean {
    return this.waiting.size > 0 && this.waiting.get(queue)?.has(consumer) === true;
  }

  forget(consumer: Consumer, queue: Queue): void {
    const consumers = this.waiting.get(queue);
    if (consumers?.delete(consumer) && consumers.size === 0) this.waiting.delete(queue);
  }

  wakeWaiting(): void {
    if (this.waiting.size === 0) return;
    for (const [queue, consumers] of this.waiting) {
      if (this.unacked >= this.limit) return;
      this.waiting.delete(queue);
      for (const consumer of consumers) queue.rejoin(consumer);
      queue.advance();
    }
  }
}
