import { addTo, removeFrom } from '../../runtime/multimap.ts';
import type { Consumer } from '../queue/consumers.ts';
import type { Queue } from '../queue/queue.ts';

type SharingConsumer = Consumer & { readonly hasCredit: boolean };

/** The prefetch limit that all of a channel's consumers share. */
export class SharedPrefetch {
  limit = Infinity;
  unacked = 0;
  /** The consumers that found no room, by queue. Both are in order of arrival, so none starves. */
  private readonly waiting = new Map<Queue, Set<SharingConsumer>>();

  /** Returns whether there is room. If there is none, the consumer rejoins its queue when there is. */
  tryReserve(consumer: SharingConsumer, queue: Queue): boolean {
    if (this.unacked < this.limit) return true;
    addTo(this.waiting, queue, consumer);
    return false;
  }

  /** Puts a consumer that has credit again ahead of those that wait for its queue. Returns false if none waits. */
  joinIfOthersWait(consumer: SharingConsumer, queue: Queue): boolean {
    const others = this.waiting.size > 0 ? this.waiting.get(queue) : undefined;
    if (others && !others.has(consumer)) this.waiting.set(queue, new Set([consumer, ...others]));
    return others !== undefined;
  }

  forget(consumer: SharingConsumer, queue: Queue): void {
    removeFrom(this.waiting, queue, consumer);
  }

  wakeWaiting(): void {
    if (this.waiting.size === 0) return;
    for (const [queue, consumers] of this.waiting) {
      if (this.unacked >= this.limit) return;
      this.waiting.delete(queue);
      // A consumer without credit of its own rejoins later, when it gets some.
      for (const consumer of consumers) if (consumer.hasCredit) queue.unblock(consumer);
      queue.advance();
    }
  }
}
