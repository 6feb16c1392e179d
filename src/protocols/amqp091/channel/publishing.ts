import { Outcome } from '../../../core/queue/sink.ts';
import type { Exchange } from '../../../core/vhost/exchange.ts';
import { admit, checkBodySize } from '../../../message/admission.ts';
import { notImplemented, preconditionFailed } from '../../../message/errors.ts';
import { type Message, propertiesOf, withProperties } from '../../../message/message.ts';
import { Count } from '../../../runtime/counter.ts';
import { ReplyCode } from '../codec/generated/protocol.ts';
import type { Publish } from './assembler.ts';
import { Confirms } from './confirms.ts';
import type { Port } from './port.ts';
import type { Routed, Transaction } from './transaction.ts';

/** A channel's publishes: checked, routed, enqueued, and returned or confirmed. */
export class Publishing {
  private confirms: Confirms | undefined = undefined;

  constructor(
    private readonly port: Port,
    private readonly replies: { readonly replyAddress: string | undefined },
  ) {}

  get isConfirming(): boolean {
    return this.confirms !== undefined;
  }

  get unconfirmedCount(): number {
    return this.confirms?.pendingCount ?? 0;
  }

  startConfirming(): void {
    this.confirms ??= new Confirms(this.port);
  }

  flushConfirms(): void {
    this.confirms?.flush();
  }

  publish(publish: Publish, transaction: Transaction | undefined): void {
    const { vhost, settings, access } = this.port.client;
    const { summary, bodyBytes, mandatory } = publish;
    this.port.client.hasPublished = true;
    if (publish.immediate) throw notImplemented('immediate=true');
    checkBodySize(bodyBytes, settings.maxBodyBytes);
    const exchange = vhost.exchangeForPublishing(publish.exchange, access);
    const replyTo = summary.wantsDirectReply ? this.replyAddress() : undefined;
    const nowMs = vhost.clock.nowMs();
    const admitted = admit(publish, nowMs);
    if (access.user.topicGrants.size > 0) this.checkTopics(exchange, admitted);
    if (summary.userId !== undefined) this.checkUserId(summary.userId);
    const message = replyTo ? withProperties(admitted, { ...propertiesOf(admitted), replyTo }) : admitted;
    const routed = { message, mandatory, sinks: vhost.dispatcher.route(exchange, message) };
    this.port.counter.add(Count.publish);
    this.port.counter.add(Count.publish_out, routed.sinks.length);
    exchange.counter.add(Count.publish_in);
    exchange.counter.add(Count.publish_out, routed.sinks.length);
    if (transaction) {
      transaction.addPublish(routed);
      return;
    }
    const outcome = this.isToBeNacked(message) ? Outcome.refused : this.enqueue(routed, nowMs);
    this.confirms?.record(outcome);
  }

  enqueue({ message, mandatory, sinks }: Routed, nowMs = this.port.client.vhost.clock.nowMs()): Outcome {
    const { vhost, access } = this.port.client;
    vhost.tap.trace?.published(message, access.user.name);
    if (sinks.length === 0) {
      this.port.counter.add(mandatory ? Count.return_unroutable : Count.drop_unroutable);
      vhost.tap.trace?.unroutable(message, mandatory);
    }
    if (mandatory && sinks.length === 0) {
      const { exchange, routingKey } = message;
      const reply = { replyCode: ReplyCode.NO_ROUTE, replyText: 'NO_ROUTE' };
      this.flushConfirms();
      this.port.send({ name: 'basic.return', ...reply, exchange, routingKey }, message);
    }
    return vhost.dispatcher.enqueue(message, sinks, nowMs, this);
  }

  close(): void {
    this.confirms?.close();
  }

  private isToBeNacked(message: Message): boolean {
    const { confirmFaults, vhost } = this.port.client;
    if (!this.confirms || !confirmFaults?.nacksLeft) return false;
    confirmFaults.nacksLeft--;
    vhost.tap.trace?.refused(undefined, message);
    return true;
  }

  private checkTopics({ name, definition }: Exchange, { routingKey, copyKeys }: Message): void {
    if (definition.type !== 'topic') return;
    const keys = [routingKey, ...(copyKeys?.cc ?? []), ...(copyKeys?.bcc ?? [])];
    for (const key of keys) this.port.client.access.checkTopic('write', name, key);
  }

  private checkUserId(userId: string): void {
    const { user } = this.port.client.access;
    if (userId === user.name || user.hasTag('impersonator')) return;
    throw preconditionFailed(`user_id property set to '${userId}' but authenticated user was '${user.name}'`);
  }

  private replyAddress(): string {
    if (!this.replies.replyAddress) throw preconditionFailed('fast reply consumer does not exist');
    return this.replies.replyAddress;
  }
}
