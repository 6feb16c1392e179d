import type { Queue } from '../../core/queue/queue.ts';
import { Stream } from '../../core/stream/stream.ts';
import { fingerprintOf } from '../../core/trace/trace.ts';
import type { VirtualHost } from '../../core/vhost/vhost.ts';
import type { MessageWait } from '../../management/dev-controls.ts';
import type { Message } from '../../message/message.ts';
import { noArrivalReport } from './timeout-report.ts';
import { Unclaimed } from './unclaimed.ts';

interface Arrival {
  readonly message: Message;
  /** The queue itself, since a later one of the same name has not received the message. */
  queue: Queue;
  /** How many messages a stream had taken in its life, this one included. */
  readonly streamLength: number;
}

const lengthOf = (queue: Queue): number =>
  queue instanceof Stream ? queue.log.partitions.reduce((sum, { next }) => sum + next, 0) : 0;

/** Serves `waitForMessage` in one vhost: it remembers the latest messages that reached queues. */
export class Arrivals {
  readonly unclaimed = new Unclaimed<Arrival>();

  constructor(private readonly current: { readonly vhost: VirtualHost }) {}

  add(queueName: string, message: Message): void {
    const queue = this.current.vhost.queues.get(queueName);
    if (queue) this.unclaimed.add(queueName, { queue, message, streamLength: lengthOf(queue) });
  }

  async next(queue: string, wait: MessageWait): Promise<Message> {
    const { message } = await this.unclaimed.next({
      ...wait,
      name: queue,
      subject: `a message in queue '${queue}'`,
      concerns: (arrival) => this.stillCounts(arrival),
      report: (timeoutMs, unmatched) => noArrivalReport(this.current.vhost, queue, timeoutMs, unmatched),
    });
    return message;
  }

  /** After a restart, keeps only the arrivals that their queues have read back from the store. */
  async keepRecovered(): Promise<void> {
    const { unclaimed } = this;
    const earlier = new Map<Queue, Arrival[]>();
    for (const arrival of unclaimed.all) {
      const queue = this.current.vhost.queues.get(arrival.queue.name);
      if (queue === arrival.queue) continue;
      if (!queue || arrival.queue.deleted || arrival.streamLength > lengthOf(queue)) unclaimed.delete(arrival);
      // A stream keeps every message that was stored, whatever its delivery mode.
      else if (queue instanceof Stream) arrival.queue = queue;
      else append(earlier, queue, arrival);
    }
    for (const [queue, arrivals] of earlier) {
      const byContent = new Map<number, Arrival[]>();
      for (const arrival of arrivals) append(byContent, fingerprintOf(arrival.message), arrival);
      for await (const { message } of queue.browse(0)) {
        const recovered = byContent.get(fingerprintOf(message))?.pop();
        if (recovered) recovered.queue = queue;
      }
      for (const arrival of arrivals) if (arrival.queue !== queue) unclaimed.delete(arrival);
    }
    unclaimed.offerAgain();
  }

  /** An arrival stops counting once its message is purged or deleted undelivered, or its queue is replaced. */
  private stillCounts({ queue, message }: Arrival): boolean {
    const { tap, queues } = this.current.vhost;
    if (tap.trace?.wasPurgedUndelivered(queue.name, message)) return false;
    const present = queues.get(queue.name);
    // An auto-delete queue is deleted with its consumer, but the messages that this consumer took did arrive.
    return present ? present === queue : queue.deleted && !(queue instanceof Stream);
  }
}

function append<Key, Item>(groups: Map<Key, Item[]>, key: Key, item: Item): void {
  const group = groups.get(key);
  if (group) group.push(item);
  else groups.set(key, [item]);
}
