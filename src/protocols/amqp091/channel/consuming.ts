import { checkConsumerArguments } from '../../../core/queue/arguments.ts';
import type { Queue } from '../../../core/queue/queue.ts';
import { generatedName } from '../../../core/vhost/names.ts';
import { notAllowed, notImplemented, preconditionFailed } from '../../../message/errors.ts';
import { integerOf } from '../../../message/field.ts';
import { DIRECT_REPLY_TO } from '../../../message/properties.ts';
import { Count } from '../../../runtime/counter.ts';
import type { MethodOf } from '../codec/generated/protocol.ts';
import type { Deliveries } from './deliveries.ts';
import type { Pending, Port } from './port.ts';
import { SharedPrefetch } from './shared-prefetch.ts';
import { Subscription, type SubscriptionHost, sendDelivery } from './subscription.ts';

/** A channel's consumers, its prefetch limits, and `basic.get`. */
export class Consuming implements SubscriptionHost {
  readonly sharedPrefetch = new SharedPrefetch();
  readonly subscriptions = new Map<string, Subscription>();
  /** For consumers yet to be made; 0 for no limit. */
  prefetch = 0;
  private subscriptionsMade = 0;
  private replyConsumer: { tag: string; address: string } | undefined = undefined;

  constructor(
    readonly port: Port,
    readonly deliveries: Deliveries,
  ) {
    deliveries.afterSettling = () => this.sharedPrefetch.wakeWaiting();
  }

  /** Where direct replies to this channel are to be sent. */
  get replyAddress(): string | undefined {
    return this.replyConsumer?.address;
  }

  setPrefetch({ prefetchSize, prefetchCount, global }: MethodOf<'basic.qos'>): void {
    if (prefetchSize !== 0) throw notImplemented(`prefetch_size!=0 (${prefetchSize})`);
    if (global && prefetchCount > 0)
      this.port.client.vhost.advisor?.warn('globalPrefetch', { peer: this.port.client.peer.name });
    if (!global) this.prefetch = prefetchCount;
    this.sharedPrefetch.limit = (global && prefetchCount) || Infinity;
    this.port.send({ name: 'basic.qos-ok' });
    this.sharedPrefetch.wakeWaiting();
  }

  consume(method: MethodOf<'basic.consume'>): void {
    const { client } = this.port;
    const tag = method.consumerTag || generatedName('amq.ctag-');
    if (this.subscriptions.has(tag)) throw notAllowed(`attempt to reuse consumer tag '${tag}'`);
    if (method.queue === DIRECT_REPLY_TO) {
      this.consumeReplies(tag, method);
      return;
    }
    const limit = client.settings.maxConsumersPerChannel;
    if (this.subscriptions.size >= limit) throw notAllowed(`reached maximum (${limit}) of consumers per channel`);
    const queue = client.vhost.queueForReading(method.queue, client);
    checkConsumerArguments(method.arguments, queue.subject, queue.type);
    queue.checkConsumer({ ...method, prefetch: this.prefetch });
    if (this.sharedPrefetch.limit !== Infinity && !queue.type.hasGlobalPrefetch) {
      throw notImplemented(`${queue.subject} does not support global qos`);
    }

    const { noAck, exclusive } = method;
    const priority = integerOf(method.arguments.get('x-priority')) ?? 0;
    const prefetch = this.prefetch || queue.type.defaultPrefetch;
    const ordinal = this.subscriptionsMade++;
    const terms = { tag, noAck, exclusive, priority, prefetch, ordinal, arguments: method.arguments };
    const subscription = new Subscription(queue, terms, this);
    this.subscriptions.set(tag, subscription);
    if (!method.nowait) this.port.send({ name: 'basic.consume-ok', consumerTag: tag });
    queue.addConsumer(subscription, method.arguments);
  }

  cancel({ consumerTag, nowait }: MethodOf<'basic.cancel'>): void {
    if (consumerTag === this.replyConsumer?.tag) this.cancelReplies();
    const subscription = this.subscriptions.get(consumerTag);
    this.subscriptions.delete(consumerTag);
    subscription?.cancel();
    if (!nowait) this.port.send({ name: 'basic.cancel-ok', consumerTag });
    subscription?.queue.advance();
  }

  get(name: string, noAck: boolean): Pending {
    const { port } = this;
    const { outbox, vhost } = port.client;
    if (outbox.flooded) return outbox.nextProgress().then(() => (port.isOpen ? this.get(name, noAck) : undefined));
    const queue = vhost.queueForReading(name, port.client);
    return queue.get({
      noAck,
      isWaiting: () => port.isOpen,
      onEmpty: () => {
        this.deliveries.count(queue, Count.get_empty);
        port.send({ name: 'basic.get-empty' });
      },
      deliver: (message, redelivered, entry) => {
        this.deliveries.count(queue, entry ? Count.get : Count.get_no_ack, redelivered);
        const deliveryTag = entry ? this.deliveries.add(queue, entry, undefined) : this.deliveries.nextTag();
        const { exchange, routingKey } = message;
        const messageCount = queue.readyCount;
        port.send({ name: 'basic.get-ok', deliveryTag, redelivered, exchange, routingKey, messageCount }, message);
      },
    });
  }

  /** Closes the channel if a consumer may no longer read its queue. */
  recheck(): void {
    try {
      for (const { queue } of this.subscriptions.values()) this.port.client.access.check('read', 'queue', queue.name);
    } catch (error) {
      this.port.fail(error as Error);
    }
  }

  onQueueDeleted({ tag }: Subscription): void {
    this.subscriptions.delete(tag);
    if (this.port.client.wantsCancelNotice) this.port.send({ name: 'basic.cancel', consumerTag: tag, nowait: true });
  }

  /** Returns the queues that are to advance, once the channel's deliveries are back in them. */
  close(): Queue[] {
    this.cancelReplies();
    const subscriptions = [...this.subscriptions.values()];
    this.subscriptions.clear();
    for (const subscription of subscriptions) subscription.cancel();
    return subscriptions.map(({ queue }) => queue);
  }

  private consumeReplies(tag: string, { noAck, nowait }: MethodOf<'basic.consume'>): void {
    const { port } = this;
    if (!noAck) throw preconditionFailed('reply consumer cannot acknowledge');
    if (this.replyConsumer) throw preconditionFailed('reply consumer already set');
    const address = port.client.vhost.replies.open((message) => {
      // There is no queue to wait in, so a requester that does not read loses its replies.
      if (!port.client.outbox.flooded) sendDelivery(port, tag, this.deliveries.nextTag(), message, false);
    });
    this.replyConsumer = { tag, address };
    if (!nowait) port.send({ name: 'basic.consume-ok', consumerTag: tag });
  }

  private cancelReplies(): void {
    if (this.replyConsumer) this.port.client.vhost.replies.close(this.replyConsumer.address);
    this.replyConsumer = undefined;
  }
}
