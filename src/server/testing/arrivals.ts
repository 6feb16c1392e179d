import type { Queue } from '../../core/queue/queue.ts';
import { WorkQueue } from '../../core/queue/work-queue.ts';
import { fingerprintOf } from '../../core/trace/trace.ts';
import type { VirtualHost } from '../../core/vhost/vhost.ts';
import type { Message } from '../../message/message.ts';
import { clearTimeout, setTimeout } from '../../runtime/real-time.ts';
import { messageOf } from '../embedded/messaging.ts';
import type { Message as PublicMessage } from '../embedded/types.ts';

const MAX_KEPT = { messages: 10_000, bytes: 64 * 1024 * 1024 };

interface Arrival {
  readonly vhost: string;
  readonly message: Message;
  /** The queue itself, since a later one of the same name has not received the message. */
  queue: Queue;
}

export interface Wanted {
  readonly vhost: string;
  readonly queue: string;
  match(message: PublicMessage): boolean | PromiseLike<boolean>;
}

interface Waiter extends Wanted {
  /** The arrivals that `match` has not seen yet, oldest first. */
  readonly candidates: Set<Arrival>;
  isMatching: boolean;
  resolve(message: PublicMessage): void;
  reject(error: unknown): void;
}

const isIn = (arrival: Arrival, vhost: string, queue: string): boolean =>
  arrival.vhost === vhost && arrival.queue.name === queue;

/** Serves `waitForMessage`: it remembers the latest messages that reached queues, until a wait returns them. */
export class Arrivals {
  private readonly unclaimed = new Set<Arrival>();
  private readonly waiters = new Set<Waiter>();
  private bytes = 0;

  constructor(private readonly findVhost: (name: string) => VirtualHost | undefined) {}

  add(vhost: string, queueName: string, message: Message): void {
    const queue = this.findVhost(vhost)?.queues.get(queueName);
    if (!queue) return;
    const arrival = { vhost, queue, message };
    this.unclaimed.add(arrival);
    this.bytes += message.bytes.length;
    for (const waiter of this.waiters) if (isIn(arrival, waiter.vhost, waiter.queue)) this.offer(waiter, arrival);
    for (const oldest of this.unclaimed) {
      if (this.unclaimed.size <= MAX_KEPT.messages && this.bytes <= MAX_KEPT.bytes) break;
      this.forget(oldest);
    }
  }

  /** Resolves with undefined if the time runs out. */
  async next(wanted: Wanted, timeoutMs: number): Promise<PublicMessage | undefined> {
    let timeout: NodeJS.Timeout | undefined;
    try {
      return await new Promise((resolve, reject) => {
        const waiter = { ...wanted, candidates: new Set<Arrival>(), isMatching: false, resolve, reject };
        this.waiters.add(waiter);
        timeout = setTimeout(() => this.waiters.delete(waiter) && resolve(undefined), timeoutMs);
        for (const arrival of this.unclaimedIn(wanted.vhost, wanted.queue)) this.offer(waiter, arrival);
      });
    } finally {
      clearTimeout(timeout);
    }
  }

  unclaimedIn(vhost: string, queue: string): Arrival[] {
    return [...this.unclaimed].filter((arrival) => isIn(arrival, vhost, queue) && this.stillCounts(arrival));
  }

  /** After a restart, keeps only the arrivals that their queues have read back from the store. */
  async keepRecovered(): Promise<void> {
    const earlier = new Map<Queue, Arrival[]>();
    for (const arrival of this.unclaimed) {
      const queue = this.findVhost(arrival.vhost)?.queues.get(arrival.queue.name);
      if (queue === arrival.queue) continue;
      if (!queue || arrival.queue.deleted) this.forget(arrival);
      else if (queue instanceof WorkQueue) append(earlier, queue, arrival);
      // A stream keeps every message, whatever its delivery mode.
      else arrival.queue = queue;
    }
    for (const [queue, arrivals] of earlier) {
      const byContent = new Map<number, Arrival[]>();
      for (const arrival of arrivals) append(byContent, fingerprintOf(arrival.message), arrival);
      for await (const { message } of queue.browse(0)) {
        const recovered = byContent.get(fingerprintOf(message))?.pop();
        if (recovered) recovered.queue = queue;
      }
      for (const arrival of arrivals) if (arrival.queue !== queue) this.forget(arrival);
    }
  }

  /** Forgets all arrivals, and fails the waits. */
  clear(cause: string): void {
    for (const { queue, reject } of this.waiters)
      reject(new Error(`${cause} while waiting for a message in queue '${queue}'.`));
    this.waiters.clear();
    this.unclaimed.clear();
    this.bytes = 0;
  }

  /** An arrival stops counting once its message is purged or deleted undelivered, or its queue is replaced. */
  private stillCounts(arrival: Arrival): boolean {
    const { queue, message } = arrival;
    const vhost = this.findVhost(arrival.vhost);
    if (!vhost || !this.unclaimed.has(arrival) || vhost.tap.trace?.wasPurgedUndelivered(queue.name, message))
      return false;
    const present = vhost.queues.get(queue.name);
    // An auto-delete queue is deleted with its consumer, but the messages that this consumer took did arrive.
    return present ? present === queue : queue.deleted && queue instanceof WorkQueue;
  }

  private offer(waiter: Waiter, arrival: Arrival): void {
    waiter.candidates.add(arrival);
    if (waiter.isMatching) return;
    waiter.isMatching = true;
    this.matchCandidates(waiter).catch((error) => this.waiters.delete(waiter) && waiter.reject(error));
  }

  private async matchCandidates(waiter: Waiter): Promise<void> {
    // A test's own `match` must not run in the middle of a queue's step.
    await Promise.resolve();
    for (const arrival of waiter.candidates) {
      waiter.candidates.delete(arrival);
      if (!this.stillCounts(arrival)) continue;
      const message = messageOf(arrival.message);
      const isMatch = await waiter.match(message);
      if (!this.waiters.has(waiter)) return;
      // Another wait may have claimed it while `match` ran.
      if (!isMatch || !this.unclaimed.has(arrival)) continue;
      this.forget(arrival);
      this.waiters.delete(waiter);
      return waiter.resolve(message);
    }
    waiter.isMatching = false;
  }

  private forget(arrival: Arrival): void {
    if (this.unclaimed.delete(arrival)) this.bytes -= arrival.message.bytes.length;
  }
}

function append<Key, Item>(groups: Map<Key, Item[]>, key: Key, item: Item): void {
  const group = groups.get(key);
  if (group) group.push(item);
  else groups.set(key, [item]);
}
