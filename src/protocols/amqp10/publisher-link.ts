import type { Queue } from '../../core/queue/queue.ts';
import type { Submission } from '../../message/admission.ts';
import { type Decoder, decodingUnits } from '../../message/amqp10/decoder.ts';
import { IncomingMessage } from '../../message/amqp10/incoming.ts';
import { Property } from '../../message/amqp10/sections.ts';
import { amqp, lookUp, mapOf } from '../../message/amqp10/value.ts';
import { type Address, checkedKey, parseTarget } from './addresses.ts';
import { AmqpError, linkError, refusalOf } from './errors.ts';
import type { Attach, LinkHost } from './link.ts';
import { ReceivingLink } from './receiving-link.ts';
import { checkMayPublish, type Target } from './termini.ts';
import type { DeliveryStart } from './transfer.ts';

/** RabbitMQ's 170 would keep a busy sender waiting for more, and the journal's batches small. */
const CREDITS = { first: 170, later: 4096 };

/** A link on which a client publishes: to one exchange or queue, or to the address that each message names. */
export class PublisherLink extends ReceivingLink {
  /** Undefined for the anonymous target. */
  private readonly address: Address | undefined;
  private readonly ownQueue: Queue | undefined;
  /** As in RabbitMQ, the link is detached with its queue only once it has sent to it. */
  private watched: Queue | undefined = undefined;

  constructor(attach: Attach, host: LinkHost, target: Target) {
    super(attach, host, CREDITS, { target: target.answer });
    this.address = target.address;
    this.ownQueue = target.ownQueue;
  }

  onQueueDeleted(): void {
    this.host.failSoon(this, linkError('resource-deleted'));
  }

  override close(): void {
    super.close();
    this.watched?.deletionListeners?.delete(this);
    if (this.ownQueue) this.host.session.declaring.deleteOwnQueue(this.ownQueue);
  }

  protected onMessage(payload: Decoder, first: DeliveryStart, isSettled: boolean): boolean {
    const { channel, outcomes, connection } = this.host;
    const { deliveryId } = first;
    if (deliveryId === undefined) throw linkError('decode-error', 'transfer has no delivery-id');
    const message = new IncomingMessage(payload);
    connection.broker.store.scheduler.spend(decodingUnits(message.bodyStart - message.keptStart));
    let address: Address;
    try {
      address = this.addressOf(message);
    } catch (thrown) {
      this.refuse(refusalOf(thrown), first, isSettled ? undefined : deliveryId);
      return true;
    }
    const key = address.routingKey ?? checkedKey(message.properties.text(Property.subject) ?? '');
    const submission = message.submission(address.exchange, key, isSettled);
    let result: ReturnType<typeof channel.publish>;
    try {
      result = channel.publish(submission, !isSettled);
    } catch (thrown) {
      this.refuse(this.refusalOfPublish(thrown, submission), first, isSettled ? undefined : deliveryId);
      return true;
    }
    if (result === 'later') return false;
    if (!isSettled) outcomes.expect(this, deliveryId, result === 'routed');
    if (address.queue !== undefined && !this.watched && address === this.address) this.watch(address.queue);
    return true;
  }

  private addressOf({ properties, annotations }: IncomingMessage): Address {
    const copies = lookUp(annotations, 'x-cc');
    if (copies !== undefined && (copies?.type !== 'list' || copies.value.some((key) => key?.type !== 'string')))
      throw new Undeliverable('invalid-field', "bad value for 'x-cc' message-annotation: it must be a list of strings");
    if (this.address) return this.address;
    const to = properties.text(Property.to);
    if (to === undefined)
      throw new Undeliverable('precondition-failed', "anonymous terminus requires 'to' address to be set");
    const address = parseTarget(to);
    if (!address) throw new Undeliverable('precondition-failed', `bad 'to' address string: ${to}`);
    return address;
  }

  private refusalOfPublish(thrown: unknown, { exchange, summary }: Submission): AmqpError {
    const { session } = this.host;
    const { scope, condition, detail } = refusalOf(thrown);
    if (condition === 'not-found') return new Undeliverable(condition, detail);
    // This tells an internal exchange from a missing permission.
    if (scope === 'session') checkMayPublish(session, exchange);
    const isForeign = summary.userId !== undefined && detail.startsWith('user_id');
    return isForeign ? linkError('unauthorized-access', detail) : refusalOf(thrown);
  }

  /** An anonymous sender's unsettled message is rejected, and its link goes on. Any other error ends the link. */
  private refuse(error: AmqpError, first: DeliveryStart, unsettledId: number | undefined): void {
    if (!(error instanceof Undeliverable)) throw error;
    const isAnonymous = !this.address;
    if (unsettledId !== undefined) this.host.outcomes.refuse(unsettledId, isAnonymous ? error.encoded : undefined);
    if (!isAnonymous) throw error;
    if (unsettledId === undefined)
      throw new AmqpError(
        'link',
        error.condition,
        error.detail,
        mapOf('symbol', { 'delivery-tag': amqp.binary(first.tag) }),
      );
  }

  private watch(name: string): void {
    const queue = this.host.session.vhost.queues.get(name);
    if (queue) queue.deletionListeners = (queue.deletionListeners ?? new Set()).add(this);
    this.watched = queue;
  }
}

/** An error in where a message is to go. */
class Undeliverable extends AmqpError {
  constructor(condition: string, description: string) {
    super('link', condition, description);
  }
}
