import { BrokerError, notAllowed, notImplemented, preconditionFailed } from '../../message/errors.ts';
import { type FieldTable, integerOf } from '../../message/field.ts';
import type { Message } from '../../message/message.ts';
import { DIRECT_REPLY_TO } from '../../message/properties.ts';
import { Count } from '../../runtime/counter.ts';
import { checkConsumerArguments } from '../queue/arguments.ts';
import type { Pending } from '../queue/delivery-loop.ts';
import type { Queue } from '../queue/queue.ts';
import { isPermitted } from '../version/deprecations.ts';
import { generatedName } from '../vhost/names.ts';
import { emitConsumer } from './client-events.ts';
import type { ChannelContext } from './context.ts';
import { CreditedSubscription, type CreditLink } from './credited-subscription.ts';
import type { Deliveries } from './deliveries.ts';
import { traceDelivery } from './firehose.ts';
import { SharedPrefetch } from './shared-prefetch.ts';
import { type ConsumerOptions, Subscription, type SubscriptionHost } from './subscription.ts';

export interface ConsumeRequest {
  readonly queue: string;
  /** An empty tag asks for a generated one. */
  readonly consumerTag: string;
  readonly noAck: boolean;
  readonly exclusive: boolean;
  readonly arguments: FieldTable;
}

export interface GetResult {
  readonly message: Message;
  readonly deliveryTag: number;
  readonly redelivered: boolean;
  /** How many messages are still ready. */
  readonly messageCount: number;
}

/** A channel's consumers, its prefetch limits, and its gets. */
export class Consuming implements SubscriptionHost {
  readonly sharedPrefetch = new SharedPrefetch();
  readonly subscriptions = new Map<string, Subscription>();
  /** The limit for each consumer that is made from now on, or 0 for none. */
  prefetch: number;
  /** While this is true, the channel's consumers get nothing. */
  isHeld = false;
  private subscriptionsMade = 0;
  private replyConsumer: { tag: string; address: string } | undefined = undefined;

  constructor(
    readonly channel: ChannelContext,
    readonly deliveries: Deliveries,
  ) {
    this.prefetch = channel.session.limits.defaultPrefetch;
    deliveries.afterSettling = () => this.sharedPrefetch.wakeWaiting();
  }

  /** Where direct replies to this channel are to be sent. */
  get replyAddress(): string | undefined {
    return this.replyConsumer?.address;
  }

  /** A shared limit counts the deliveries of all the channel's consumers together. It may deliver at once. */
  setPrefetch(count: number, wantsShared: boolean): void {
    const { vhost, info } = this.channel.session;
    if (wantsShared && count > 0) vhost.advisor?.warn('globalPrefetch', { peer: info.peer.name });
    const isShared = wantsShared && isPermitted(vhost.version, 'global_qos');
    if (!isShared) this.prefetch = count;
    this.sharedPrefetch.limit = (isShared && count) || Infinity;
    this.sharedPrefetch.wakeWaiting();
  }

  /** Releasing the consumers may deliver at once. */
  setHeld(isHeld: boolean): void {
    const isReleased = this.isHeld && !isHeld;
    this.isHeld = isHeld;
    if (isReleased) for (const subscription of this.subscriptions.values()) subscription.wake();
  }

  consume(request: ConsumeRequest, reply?: (consumerTag: string) => void): void {
    const tag = request.consumerTag || generatedName('amq.ctag-');
    if (this.subscriptions.has(tag)) throw notAllowed(`attempt to reuse consumer tag '${tag}'`);
    if (request.queue === DIRECT_REPLY_TO) {
      this.consumeReplies(tag, request);
      reply?.(tag);
      return;
    }
    const { queue, argumentBytes } = this.check(request, this.prefetch);
    const options = this.optionsOf(request, tag, this.prefetch || queue.type.defaultPrefetch, argumentBytes);
    this.start(new Subscription(queue, options, this), reply);
  }

  /** Makes a consumer that gets nothing until it is granted credit. */
  consumeOnCredit(request: ConsumeRequest, link: CreditLink): CreditedSubscription {
    const { queue, argumentBytes } = this.check(request, Infinity);
    const options = this.optionsOf(request, request.consumerTag, 0, argumentBytes);
    const subscription = new CreditedSubscription(queue, options, this, link);
    this.start(subscription);
    return subscription;
  }

  cancel(consumerTag: string, reply?: () => void): void {
    if (consumerTag === this.replyConsumer?.tag) this.cancelReplies();
    const subscription = this.subscriptions.get(consumerTag);
    this.subscriptions.delete(consumerTag);
    subscription?.cancel();
    reply?.();
    subscription?.queue.advance();
  }

  /** Replies with undefined if the queue is empty, and not at all if the channel closes first. */
  get(name: string, noAck: boolean, reply: (result: GetResult | undefined) => void): Pending {
    const { channel, deliveries } = this;
    const { session } = channel;
    if (session.output.isFlooded) {
      return session.output.nextProgress().then(() => (channel.isOpen ? this.get(name, noAck, reply) : undefined));
    }
    const queue = session.vhost.queueForReading(name, session);
    // A get cannot wait as a consumer does, because the acks that would make room are behind it on its channel.
    const { unackedCount } = deliveries;
    if (!noAck && !queue.isHeadRequeued && !session.vhost.budget.entries.allowsGet(unackedCount + queue.delayedCount)) {
      const delayed = queue.delayedCount > 0 ? `, and ${queue.delayedCount} wait for a retry in this queue` : '';
      throw preconditionFailed(
        `too many messages are unacknowledged, ${unackedCount} of them on this channel${delayed}`,
      );
    }
    return queue.get({
      noAck,
      isWaiting: () => channel.isOpen,
      onEmpty: () => {
        deliveries.count(queue, Count.get_empty);
        reply(undefined);
      },
      deliver: (message, redelivered, entry) => {
        deliveries.count(queue, entry && !deliveries.countsAsNoAck ? Count.get : Count.get_no_ack, redelivered);
        const deliveryTag = entry ? deliveries.add(queue, entry, undefined) : deliveries.nextTag();
        session.vhost.observer?.onDelivered(queue, message, entry, 'get');
        if (session.vhost.profile.tracing) traceDelivery(channel, queue.name, message, redelivered);
        reply({ message, deliveryTag, redelivered, messageCount: queue.readyCount });
      },
    });
  }

  /** Fails the channel if one of its consumers may no longer read its queue. */
  recheckPermissions(): void {
    const { access } = this.channel.session;
    try {
      for (const { queue } of this.subscriptions.values()) access.check('read', 'queue', queue.name);
    } catch (error) {
      if (!(error instanceof BrokerError)) throw error;
      this.channel.output.fail(error);
    }
  }

  onCancelledByBroker({ tag }: Subscription): void {
    this.subscriptions.delete(tag);
    this.channel.output.onConsumerCancelled(tag);
  }

  /** Returns the queues that are to advance, once the channel's deliveries are back in them. */
  close(): Queue[] {
    this.cancelReplies();
    const subscriptions = [...this.subscriptions.values()];
    this.subscriptions.clear();
    for (const subscription of subscriptions) subscription.cancel();
    return subscriptions.map(({ queue }) => queue);
  }

  /** Throws if the consumer may not join its queue. */
  private check(request: ConsumeRequest, prefetch: number): { queue: Queue; argumentBytes: number } {
    const { session } = this.channel;
    const limit = session.limits.maxConsumersPerChannel;
    if (this.subscriptions.size >= limit) throw notAllowed(`reached maximum (${limit}) of consumers per channel`);
    const queue = session.vhost.queueForReading(request.queue, session);
    const argumentBytes = session.consumerArguments.measure(request.arguments);
    checkConsumerArguments(request.arguments, queue.subject, queue.type, session.vhost.version);
    if (request.arguments.has('x-consumer-timeout') && queue.type.name !== 'quorum')
      session.vhost.advisor?.warn('consumerTimeout', { queue: queue.name });
    queue.checkConsumer({ ...request, prefetch });
    if (this.sharedPrefetch.limit !== Infinity && !queue.type.hasGlobalPrefetch) {
      throw notImplemented(`${queue.subject} does not support global qos`);
    }
    return { queue, argumentBytes };
  }

  private optionsOf(request: ConsumeRequest, tag: string, prefetch: number, argumentBytes: number): ConsumerOptions {
    const { noAck, exclusive } = request;
    const priority = integerOf(request.arguments.get('x-priority')) ?? 0;
    const ordinal = this.subscriptionsMade++;
    return { tag, noAck, exclusive, priority, prefetch, ordinal, arguments: request.arguments, argumentBytes };
  }

  private start(subscription: Subscription, reply?: (consumerTag: string) => void): void {
    const { queue, options, tag } = subscription;
    this.channel.session.consumerArguments.take(options.argumentBytes);
    this.subscriptions.set(tag, subscription);
    emitConsumer(this.channel, queue, options, 'created');
    reply?.(tag);
    queue.addConsumer(subscription, options.arguments);
  }

  private consumeReplies(tag: string, { noAck }: ConsumeRequest): void {
    const { session } = this.channel;
    if (!noAck) throw preconditionFailed('reply consumer cannot acknowledge');
    if (this.replyConsumer) throw preconditionFailed('reply consumer already set');
    const output = this.channel.output.outputFor(tag);
    const address = session.vhost.replies.open((message) => {
      // There is no queue to wait in, so a requester that does not read loses its replies.
      if (session.output.isFlooded) session.vhost.tap.requesterNotReading(message);
      else output.deliver(this.deliveries.replyTag(), message, false);
    });
    this.replyConsumer = { tag, address };
  }

  private cancelReplies(): void {
    if (this.replyConsumer) this.channel.session.vhost.replies.close(this.replyConsumer.address);
    this.replyConsumer = undefined;
  }
}
