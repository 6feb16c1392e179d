import type { Selector } from '../../core/queue/consumers.ts';
import type { Queue } from '../../core/queue/queue.ts';
import type { ConsumerOutput, Flushable } from '../../core/session/adapter.ts';
import type { CreditedSubscription, CreditLink } from '../../core/session/credited-subscription.ts';
import { arrayOf } from '../../message/amqp10/encoder.ts';
import { encodeMessage } from '../../message/amqp10/outgoing.ts';
import { amqp } from '../../message/amqp10/value.ts';
import type { Message } from '../../message/message.ts';
import type { Filters } from './filters.ts';
import { SenderSettles } from './frames.ts';
import type { Attach } from './link.ts';
import { type Deliverer, SendingLink } from './sending-link.ts';
import type { Source } from './termini.ts';

export interface ConsumerHost extends Deliverer {
  /** By consumer tag, which is the handle. */
  readonly consumers: Map<string, ConsumerLink>;
}

/** A link on which a client receives from a queue. */
export class ConsumerLink extends SendingLink implements CreditLink, ConsumerOutput, Flushable {
  readonly selector: Selector | undefined;
  private readonly queue: Queue;
  private readonly ownQueue: Queue | undefined;
  private readonly subscription: CreditedSubscription;
  /** The tags of messages that were sent settled, and that this link acknowledges in the client's place. */
  private readonly sentTags: number[] | undefined;

  constructor(
    attach: Attach,
    protected override readonly host: ConsumerHost,
    source: Source,
    filters: Filters,
  ) {
    super(attach, host);
    const priority = attach.property('rabbitmq:priority');
    this.queue = source.queue;
    this.ownQueue = source.ownQueue;
    this.attachedBytes += filters.keptBytes;
    // As in RabbitMQ, any other queue ignores its filters.
    const given = new Map(this.isStream ? filters.arguments : []);
    if (priority?.type === 'int') given.set('x-priority', { type: 'I', value: priority.value });
    this.selector = filters.selector;
    // A stream has no consumers that do not acknowledge, and a message that proves too large must stay in its queue.
    const needsAcks = this.isStream || attach.maxMessageBytes < Infinity;
    this.sentTags = this.isSettled && needsAcks ? [] : undefined;
    const consumerTag = String(this.handle);
    const noAck = this.isSettled && !needsAcks;
    host.consumers.set(consumerTag, this);
    try {
      const request = { queue: this.queue.name, consumerTag, noAck, exclusive: false, arguments: given };
      this.subscription = host.channel.consuming.consumeOnCredit(request, this);
    } catch (thrown) {
      host.consumers.delete(consumerTag);
      throw thrown;
    }
    const senderSettles = this.isSettled ? SenderSettles.always : SenderSettles.never;
    const capabilities = this.isStream ? arrayOf('symbol', [amqp.symbol('AMQP_FILTEX_PROP_V1_0')]) : null;
    host.send(attach.answer({ senderSettles, source: source.answer(filters.effective), target: null, capabilities }));
  }

  get hasWindow(): boolean {
    return this.host.windows.hasRoom;
  }

  get isQueueDeleted(): boolean {
    return this.queue.deleted;
  }

  protected override get available(): number {
    return this.subscription.available;
  }

  private get isStream(): boolean {
    return this.queue.type.name === 'stream';
  }

  deliver(tag: number, message: Message, redelivered: boolean): void {
    const isSent = this.send(tag, encodeMessage(message, redelivered));
    if (isSent && this.sentTags?.push(tag) === 1) this.host.connection.output.beforeFlush(this);
  }

  onWindow(): void {
    if (this.credit > 0) this.subscription.resume();
  }

  flush(): void {
    this.acknowledgeSent();
  }

  /** Acknowledging may cause further deliveries, whose tags this loop also reaches. */
  acknowledgeSent(): void {
    const { sentTags } = this;
    if (!sentTags) return;
    for (const tag of sentTags) this.host.channel.settleRange(tag, tag, 'ack');
    sentTags.length = 0;
  }

  close(): void {
    this.credit = 0;
    this.acknowledgeSent();
    this.subscription.close();
    this.host.consumers.delete(this.subscription.tag);
    if (this.ownQueue) this.host.session.declaring.deleteOwnQueue(this.ownQueue);
  }

  protected override onCredit(drains: boolean): void {
    this.subscription.onCredit(drains);
  }
}
