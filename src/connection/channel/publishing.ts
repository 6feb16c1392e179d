import { notImplemented, preconditionFailed } from '../../codec/errors.ts';
import { ReplyCode } from '../../codec/generated/protocol.ts';
import { admit } from '../../message/admission.ts';
import { propertiesOf, withProperties } from '../../message/message.ts';
import type { Outcome } from '../../queue/sink.ts';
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

  startConfirming(): void {
    this.confirms ??= new Confirms(this.port);
  }

  flushConfirms(): void {
    this.confirms?.flush();
  }

  publish(publish: Publish, transaction: Transaction | undefined): void {
    const { vhost, settings, username } = this.port.client;
    const { summary, bodyBytes, mandatory } = publish;
    this.port.client.hasPublished = true;
    if (publish.immediate) throw notImplemented('immediate=true');
    if (bodyBytes > settings.maxBodyBytes) {
      throw preconditionFailed(`message size ${bodyBytes} is larger than configured max size ${settings.maxBodyBytes}`);
    }
    const exchange = vhost.exchangeForPublishing(publish.exchange);
    const replyTo = summary.wantsDirectReply ? this.replyAddress() : undefined;
    const nowMs = vhost.clock.nowMs();
    const admitted = admit(publish, nowMs);
    if (summary.userId !== undefined && summary.userId !== username) {
      throw preconditionFailed(`user_id property set to '${summary.userId}' but authenticated user was '${username}'`);
    }
    const message = replyTo ? withProperties(admitted, { ...propertiesOf(admitted), replyTo }) : admitted;
    const routed = { message, mandatory, sinks: vhost.dispatcher.route(exchange, message) };
    if (transaction) {
      transaction.addPublish(routed);
      return;
    }
    const outcome = this.enqueue(routed, nowMs);
    this.confirms?.record(outcome);
  }

  enqueue({ message, mandatory, sinks }: Routed, nowMs = this.port.client.vhost.clock.nowMs()): Outcome {
    if (mandatory && sinks.length === 0) {
      const { exchange, routingKey } = message;
      const reply = { replyCode: ReplyCode.NO_ROUTE, replyText: 'NO_ROUTE' };
      this.flushConfirms();
      this.port.send({ name: 'basic.return', ...reply, exchange, routingKey }, message);
    }
    return this.port.client.vhost.dispatcher.enqueue(message, sinks, nowMs, this);
  }

  close(): void {
    this.confirms?.close();
  }

  private replyAddress(): string {
    if (!this.replies.replyAddress) throw preconditionFailed('fast reply consumer does not exist');
    return this.replies.replyAddress;
  }
}
