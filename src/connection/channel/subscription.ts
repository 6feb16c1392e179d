import type { Message } from '../../message/message.ts';
import type { Consumer } from '../../queue/consumers.ts';
import type { Queue } from '../../queue/queue.ts';
import type { Entry } from '../../store/entry.ts';
import { type Waiter, WaitingLine } from '../waiting-line.ts';
import type { Deliveries, Recipient } from './deliveries.ts';
import type { Port } from './port.ts';

/** The prefetch limit that all of a channel's consumers share. */
export class SharedPrefetch {
  limit = Infinity;
  unacked = 0;
  readonly waiting = new WaitingLine();

  readonly hasRoom = (): boolean => this.unacked < this.limit;

  wakeWaiting(): void {
    this.waiting.wakeWhile(this.hasRoom);
  }
}

export interface SubscriptionHost {
  readonly port: Port;
  readonly deliveries: Deliveries;
  readonly sharedPrefetch: SharedPrefetch;
  onQueueDeleted(subscription: Subscription): void;
}

export interface Terms {
  readonly tag: string;
  readonly noAck: boolean;
  readonly exclusive: boolean;
  readonly priority: number;
  readonly prefetch: number;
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
  unacked = 0;
  private readonly prefetch: number;

  constructor(
    readonly queue: Queue,
    terms: Terms,
    private readonly host: SubscriptionHost,
  ) {
    this.tag = terms.tag;
    this.noAck = terms.noAck;
    this.exclusive = terms.exclusive;
    this.priority = terms.priority;
    this.prefetch = terms.prefetch;
  }

  hasRoom(): boolean {
    const { sharedPrefetch, port } = this.host;
    if (this.unacked >= this.prefetch) return false;
    if (!this.noAck && !sharedPrefetch.hasRoom()) return this.waitIn(sharedPrefetch.waiting);
    return port.client.outbox.hasRoom || this.waitIn(port.client.outbox.waiting);
  }

  deliver(message: Message, redelivered: boolean, entry: Entry | undefined): void {
    const { deliveries, sharedPrefetch, port } = this.host;
    if (entry) {
      this.unacked++;
      sharedPrefetch.unacked++;
    }
    const tag = entry ? deliveries.add(this.queue, entry, this) : deliveries.nextTag();
    sendDelivery(port, this.tag, tag, message, redelivered);
  }

  onSettled(): void {
    this.unacked--;
    this.host.sharedPrefetch.unacked--;
    this.queue.rejoin(this);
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

  private waitIn(line: WaitingLine): false {
    line.join(this);
    return false;
  }

  private stopWaiting(): void {
    this.host.sharedPrefetch.waiting.leave(this);
    this.host.port.client.outbox.waiting.leave(this);
  }
}
