import { messageOf } from '../embedded/messaging.ts';
import type { Message as PublicMessage } from '../embedded/types.ts';
import type { Message } from '../message/message.ts';
import { clearTimeout, setTimeout } from '../runtime/real-time.ts';

const MAX_KEPT = { messages: 10_000, bytes: 64 * 1024 * 1024 };

export interface Arrival {
  readonly vhost: string;
  readonly queue: string;
  readonly message: Message;
}

export interface Wanted {
  readonly vhost: string;
  readonly queue: string;
  match(message: PublicMessage): boolean;
}

interface Waiter extends Wanted {
  /** Those that it has turned down. */
  readonly seen: WeakSet<Arrival>;
  resolve(message: PublicMessage | undefined): void;
  reject(error: unknown): void;
}

/** The latest messages that reached queues and that no wait has returned yet, and the waits for more. */
export class Arrivals {
  private readonly unclaimed = new Set<Arrival>();
  private readonly waiters = new Set<Waiter>();
  private bytes = 0;

  add(arrival: Arrival): void {
    this.unclaimed.add(arrival);
    this.bytes += arrival.message.bytes.length;
    // Later, because a test's own `match` must not run in the middle of a queue's step.
    if (this.waiters.size > 0) void Promise.resolve().then(() => this.offer([arrival]));
    for (const oldest of this.unclaimed) {
      if (this.unclaimed.size <= MAX_KEPT.messages && this.bytes <= MAX_KEPT.bytes) break;
      this.claim(oldest);
    }
  }

  /** Nothing if the time runs out. */
  async next(wanted: Wanted, timeoutMs: number): Promise<PublicMessage | undefined> {
    let timeout: NodeJS.Timeout | undefined;
    try {
      return await new Promise((resolve, reject) => {
        const waiter = { ...wanted, seen: new WeakSet<Arrival>(), resolve, reject };
        this.waiters.add(waiter);
        timeout = setTimeout(() => this.waiters.delete(waiter) && resolve(undefined), timeoutMs);
        this.offer(this.unclaimed);
      });
    } finally {
      clearTimeout(timeout);
    }
  }

  countIn(vhost: string, queue: string): number {
    return [...this.unclaimed].filter((arrival) => arrival.vhost === vhost && arrival.queue === queue).length;
  }

  /** Forgets all, and fails the waits. */
  clear(cause: string): void {
    for (const { queue, reject } of this.waiters)
      reject(new Error(`${cause} while waiting for a message in queue '${queue}'.`));
    this.waiters.clear();
    this.unclaimed.clear();
    this.bytes = 0;
  }

  private offer(arrivals: Iterable<Arrival>): void {
    for (const arrival of arrivals) {
      for (const waiter of this.waiters) {
        const isOpen = this.unclaimed.has(arrival) && !waiter.seen.has(arrival);
        if (isOpen && waiter.vhost === arrival.vhost && waiter.queue === arrival.queue) this.ask(waiter, arrival);
      }
    }
  }

  private ask(waiter: Waiter, arrival: Arrival): void {
    const message = messageOf(arrival.message);
    waiter.seen.add(arrival);
    try {
      if (!waiter.match(message)) return;
      this.claim(arrival);
      waiter.resolve(message);
    } catch (error) {
      waiter.reject(error);
    }
    this.waiters.delete(waiter);
  }

  private claim(arrival: Arrival): void {
    this.unclaimed.delete(arrival);
    this.bytes -= arrival.message.bytes.length;
  }
}
