import type { Selector } from '../queue/consumers.ts';
import type { Queue } from '../queue/queue.ts';
import { type ConsumerOptions, Subscription, type SubscriptionHost } from './subscription.ts';

/** The adapter's side of a consumer whose client grants credit outright. It may not reach back into the core. */
export interface CreditLink {
  /** The adapter lowers this with each delivery. Settling a delivery does not raise it. */
  readonly credit: number;
  /** While this is false the consumer gets nothing. Call `wake` when it may have become true. */
  readonly hasWindow: boolean;
  readonly selector: Selector | undefined;
  /** Answers `drain`: the credit is used up, or the queue has nothing more for this consumer. */
  onDrained(): void;
}

/** A consumer that has credit in place of a prefetch, as in AMQP 1.0. */
export class CreditedSubscription extends Subscription {
  override readonly ackTimeoutMs: number | undefined;
  readonly selector: Selector | undefined;

  constructor(
    queue: Queue,
    options: ConsumerOptions,
    host: SubscriptionHost,
    private readonly link: CreditLink,
  ) {
    super(queue, options, host);
    // RabbitMQ times these consumers out only where the queue keeps the time, and not the channel.
    this.ackTimeoutMs = host.channel.session.vhost.version.onlyQuorumConsumersTimeOut ? undefined : Infinity;
    this.selector = link.selector;
  }

  override get hasCredit(): boolean {
    return this.link.credit > 0 && this.link.hasWindow;
  }

  get available(): number {
    return this.queue.availableTo(this);
  }

  /** Call it when the link's credit has been set. A drain that is still under way is given up. */
  onCredit(drains: boolean): void {
    const { queue } = this;
    if (drains) queue.advanceListeners = (queue.advanceListeners ?? new Set()).add(this);
    else queue.advanceListeners?.delete(this);
    this.resume();
  }

  onAdvanced(): void {
    if (this.link.credit > 0 && this.available > 0) return;
    this.queue.advanceListeners?.delete(this);
    this.link.onDrained();
  }

  /** Cancels the consumer, and returns its deliveries to the queue. */
  close(): void {
    const { deliveries, subscriptions } = this.host;
    deliveries.flush();
    subscriptions.delete(this.tag);
    if (this.state !== 'removed') this.cancel();
    if (this.unacked > 0) deliveries.abandon(this);
    this.queue.advance();
  }

  protected override end(): void {
    this.queue.advanceListeners?.delete(this);
    super.end();
  }
}
