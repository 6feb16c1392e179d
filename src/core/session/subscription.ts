import { EMPTY_TABLE, type FieldTable, integerOf } from '../../message/field.ts';
import type { Message } from '../../message/message.ts';
import { Count } from '../../runtime/counter.ts';
import type { Task } from '../../runtime/scheduler.ts';
import type { EntryBudget } from '../../storage/journal/entry-budget.ts';
import type { Entry } from '../../storage/queues/entry.ts';
import type { Consumer } from '../queue/consumers.ts';
import type { Queue } from '../queue/queue.ts';
import type { MessageObserver } from '../vhost/message-observer.ts';
import type { ConsumerOutput, Waiter } from './adapter.ts';
import { emitConsumer } from './client-events.ts';
import type { ChannelContext } from './context.ts';
import type { Deliveries, Recipient } from './deliveries.ts';
import { traceDelivery } from './firehose.ts';
import { SharedPrefetch } from './shared-prefetch.ts';

export interface SubscriptionHost {
  readonly channel: ChannelContext;
  readonly deliveries: Deliveries;
  readonly sharedPrefetch: SharedPrefetch;
  readonly isHeld: boolean;
  /** The consumers that are not cancelled, by tag. */
  readonly subscriptions: Map<string, Subscription>;
  onCancelledByBroker(subscription: Subscription): void;
}

export interface ConsumerOptions {
  readonly tag: string;
  readonly noAck: boolean;
  readonly exclusive: boolean;
  readonly priority: number;
  readonly prefetch: number;
  readonly ordinal: number;
  readonly arguments: FieldTable;
  /** What the arguments take of the session's `ArgumentBudget`. */
  readonly argumentBytes: number;
}

/** A consumer on a channel. It has room while its own prefetch, the channel's prefetch, its output and the broker all do. */
export class Subscription implements Consumer, Recipient, Waiter, Task {
  readonly tag: string;
  readonly noAck: boolean;
  readonly exclusive: boolean;
  readonly priority: number;
  readonly prefetch: number;
  readonly ordinal: number;
  readonly ackTimeoutMs: number | undefined;
  unacked = 0;
  state: Consumer['state'] = 'blocked';
  /** How many more deliveries its own prefetch allows. */
  private credit: number;
  private readonly sharedPrefetch: SharedPrefetch;
  private readonly budget: EntryBudget;
  private readonly output: ConsumerOutput;
  private readonly observer: MessageObserver | undefined;
  private hasWarned = false;

  constructor(
    readonly queue: Queue,
    public options: ConsumerOptions,
    readonly host: SubscriptionHost,
  ) {
    this.tag = options.tag;
    this.noAck = options.noAck;
    this.exclusive = options.exclusive;
    this.priority = options.priority;
    this.ordinal = options.ordinal;
    this.ackTimeoutMs = integerOf(options.arguments.get('x-consumer-timeout'));
    this.prefetch = this.credit = options.prefetch;
    this.sharedPrefetch = queue.type.hasGlobalPrefetch ? host.sharedPrefetch : new SharedPrefetch();
    this.budget = host.channel.session.vhost.budget.entries;
    this.output = host.channel.output.outputFor(this.tag);
    this.observer = host.channel.session.vhost.observer;
  }

  get isOnlyConsumer(): boolean {
    return this.queue.consumerCount === 1 && this.host.sharedPrefetch.limit === Infinity;
  }

  get isLink(): boolean | undefined {
    return this.output.isLink;
  }

  get hasCredit(): boolean {
    return this.credit > 0;
  }

  tryReserve(): boolean {
    const { session } = this.host.channel;
    if (this.host.isHeld || !this.sharedPrefetch.tryReserve(this, this.queue) || !this.hasCredit) return false;
    // Messages that wait for a retry stay in memory, just as unacknowledged ones do.
    const held = this.noAck ? 0 : this.unacked + this.queue.delayedCount;
    if (!this.budget.allowsDelivery(held) && !this.queue.isHeadRequeued) return this.waitForBudget();
    return session.isDelivering && session.output.tryReserve(this);
  }

  deliver(message: Message, redelivered: boolean, entry: Entry | undefined): void {
    const { deliveries, channel } = this.host;
    if (entry) {
      if (this.unacked++ === 0) this.budget.takers++;
      this.credit--;
      this.sharedPrefetch.unacked++;
    }
    deliveries.count(this.queue, entry ? Count.deliver : Count.deliver_no_ack, redelivered);
    const tag = entry ? deliveries.add(this.queue, entry, this) : deliveries.nextTag();
    this.observer?.onDelivered(this.queue, message, entry, 'consumer');
    if (channel.session.vhost.profile.tracing) traceDelivery(channel, this.queue.name, message, redelivered);
    this.output.deliver(tag, message, redelivered);
  }

  onSettled(): void {
    if (--this.unacked === 0) this.budget.takers--;
    this.sharedPrefetch.unacked--;
    // As in RabbitMQ, the credit goes to whichever consumer has this tag now, even if it is a later one.
    const current = this.state === 'removed' ? this.host.subscriptions.get(this.tag) : this;
    if (current?.queue !== this.queue) return;
    current.credit++;
    if (!this.sharedPrefetch.joinIfOthersWait(current, this.queue)) this.queue.unblock(current);
  }

  wake(): void {
    this.queue.unblock(this);
    this.queue.advance();
  }

  resume(): void {
    if (this.state !== 'removed') this.wake();
  }

  onQueueDeleted(): void {
    this.end();
    this.host.onCancelledByBroker(this);
  }

  /** Its deliveries stay unacknowledged. The caller advances the queue afterwards. */
  cancel(): void {
    this.end();
    this.queue.removeConsumer(this);
  }

  /** Cancels the consumer from the broker's side, and tells the client. */
  evict(): void {
    if (this.state === 'removed') return;
    this.cancel();
    this.host.onCancelledByBroker(this);
  }

  private waitForBudget(): false {
    const { logger, info, vhost, access } = this.host.channel.session;
    this.budget.waiting.add(this);
    if (this.hasWarned) return false;
    this.hasWarned = true;
    const who = { peer: info.peer.name, user: access.user.name, vhost: vhost.name, queue: this.queue.name };
    logger.warn(
      { ...who, consumer: this.tag, unacked: this.unacked, delayed: this.queue.delayedCount },
      'Too many messages are unacknowledged, so this consumer must acknowledge before it gets more. Give it a prefetch',
    );
    return false;
  }

  protected end(): void {
    emitConsumer(this.host.channel, this.queue, this.options, 'deleted');
    // Unacknowledged deliveries keep their consumer in memory, but need not keep its arguments.
    this.host.channel.session.consumerArguments.release(this.options.argumentBytes);
    this.options = { ...this.options, arguments: EMPTY_TABLE, argumentBytes: 0 };
    this.budget.waiting.delete(this);
    this.sharedPrefetch.forget(this, this.queue);
    this.host.channel.session.output.forget(this);
  }
}

/** A queue's consumers, whatever their protocol. Only a channel adds consumers to a queue. */
export function subscriptionsOf(queue: Queue): Subscription[] {
  return [...queue.subscribers] as Subscription[];
}
