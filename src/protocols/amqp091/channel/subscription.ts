import type { Consumer } from '../../../core/queue/consumers.ts';
import type { Queue } from '../../../core/queue/queue.ts';
import { type FieldTable, integerOf } from '../../../message/field.ts';
import type { Message } from '../../../message/message.ts';
import { Count } from '../../../runtime/counter.ts';
import type { Entry } from '../../../storage/queues/entry.ts';
import type { Waiter } from '../outbox.ts';
import type { Deliveries, Recipient } from './deliveries.ts';
import type { Port } from './port.ts';
import { SharedPrefetch } from './shared-prefetch.ts';

export interface SubscriptionHost {
  readonly port: Port;
  readonly deliveries: Deliveries;
  readonly sharedPrefetch: SharedPrefetch;
  /** Those that are not cancelled, by tag. */
  readonly subscriptions: ReadonlyMap<string, Subscription>;
  onQueueDeleted(subscription: Subscription): void;
}

export interface Terms {
  readonly tag: string;
  readonly noAck: boolean;
  readonly exclusive: boolean;
  readonly priority: number;
  readonly prefetch: number;
  readonly ordinal: number;
  readonly arguments: FieldTable;
}

export function sendDelivery(
  port: Port,
  consumerTag: string,
  tag: number,
  message: Message,
  redelivered: boolean,
): void {
  const { exchange, routingKey } = message;
  port.send({ name: 'basic.deliver', consumerTag, deliveryTag: tag, redelivered, exchange, routingKey }, message);
}

/** A consumer on a channel. It has room while its own prefetch, the channel's and the socket all do. */
export class Subscription implements Consumer, Recipient, Waiter {
  readonly tag: string;
  readonly noAck: boolean;
  readonly exclusive: boolean;
  readonly priority: number;
  readonly ordinal: number;
  readonly ackTimeoutMs: number | undefined;
  unacked = 0;
  standing: Consumer['standing'] = 'resting';
  /** How many more deliveries its own prefetch allows. */
  private credit: number;
  private readonly sharedPrefetch: SharedPrefetch;

  constructor(
    readonly queue: Queue,
    readonly terms: Terms,
    readonly host: SubscriptionHost,
  ) {
    this.tag = terms.tag;
    this.noAck = terms.noAck;
    this.exclusive = terms.exclusive;
    this.priority = terms.priority;
    this.ordinal = terms.ordinal;
    this.ackTimeoutMs = integerOf(terms.arguments.get('x-consumer-timeout'));
    this.credit = terms.prefetch;
    this.sharedPrefetch = queue.type.hasGlobalPrefetch ? host.sharedPrefetch : new SharedPrefetch();
  }

  get hasNoRival(): boolean {
    return this.queue.consumerCount === 1 && this.host.sharedPrefetch.limit === Infinity;
  }

  get hasCredit(): boolean {
    return this.credit > 0;
  }

  hasRoom(): boolean {
    return this.sharedPrefetch.admits(this, this.queue) && this.hasCredit && this.host.port.client.outbox.admits(this);
  }

  deliver(message: Message, redelivered: boolean, entry: Entry | undefined): void {
    const { deliveries, port } = this.host;
    if (entry) {
      this.unacked++;
      this.credit--;
      this.sharedPrefetch.unacked++;
    }
    deliveries.count(this.queue, entry ? Count.deliver : Count.deliver_no_ack, redelivered);
    const tag = entry ? deliveries.add(this.queue, entry, this) : deliveries.nextTag();
    sendDelivery(port, this.tag, tag, message, redelivered);
  }

  onSettled(): void {
    this.unacked--;
    this.sharedPrefetch.unacked--;
    // Credit goes by tag, so a consumer that has taken over a cancelled one's tag gets it.
    const heir = this.standing === 'gone' ? this.host.subscriptions.get(this.tag) : this;
    if (heir?.queue !== this.queue) return;
    heir.credit++;
    if (!this.sharedPrefetch.holdsBack(heir, this.queue)) this.queue.rejoin(heir);
  }

  wake(): void {
    this.queue.rejoin(this);
    this.queue.advance();
  }

  onQueueDeleted(): void {
    this.stopWaiting();
    this.host.onQueueDeleted(this);
  }

  /** Its deliveries stay unacknowledged. Have the queue advance afterwards. */
  cancel(): void {
    this.stopWaiting();
    this.queue.removeConsumer(this);
  }

  /** Cancels it from the broker's side. */
  evict(): void {
    this.cancel();
    this.host.onQueueDeleted(this);
  }

  private stopWaiting(): void {
    this.sharedPrefetch.forget(this, this.queue);
    this.host.port.client.outbox.forget(this);
  }
}
