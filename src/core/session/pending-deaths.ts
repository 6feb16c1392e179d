import type { Pending } from '../queue/delivery-loop.ts';
import type { Sink } from '../queue/sink.ts';

/** A client's dead-letterings that wait for their turn or for a read. The client's later requests wait for them. */
export class PendingDeaths {
  /** True if a stop has left any of them undone. */
  wereAbandoned = false;
  /** The number of queues that have any. It is a field, because every command reads it. */
  count = 0;
  private readonly latest = new Map<Sink, Promise<void>>();

  /** Call it after a reject, a requeue or a refusal. */
  note(queue: Sink): void {
    const caughtUp = queue.whenCaughtUp?.()?.then((wereDone) => {
      this.wereAbandoned ||= !wereDone;
      if (this.latest.get(queue) === caughtUp) this.latest.delete(queue);
      this.count = this.latest.size;
    });
    if (caughtUp) this.count = this.latest.set(queue, caughtUp).size;
  }

  whenDone(): Pending {
    return this.count === 0 ? undefined : Promise.all(this.latest.values()).then(() => {});
  }
}
