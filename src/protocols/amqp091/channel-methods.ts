import type { Pending } from '../../core/queue/delivery-loop.ts';
import type { ChannelOutput, ConsumerOutput } from '../../core/session/adapter.ts';
import type { Channel } from '../../core/session/channel.ts';
import type { GetResult } from '../../core/session/consuming.ts';
import type { Session } from '../../core/session/session.ts';
import type { Content } from '../../message/content.ts';
import { type BrokerError, notImplemented } from '../../message/errors.ts';
import type { Message } from '../../message/message.ts';
import type { Command, Publish } from './assembler.ts';
import { type Method, ReplyCode } from './codec/generated/protocol.ts';
import { commandInvalid } from './codec/protocol-error.ts';
import { TopologyMethods } from './topology-methods.ts';

/** These do not wait for earlier dead letters, so that the messages of many rejects can be read together. */
const REJECTIONS = new Set(['basic.nack', 'basic.reject']);

/** What a channel's methods use to reach their client. */
export interface ChannelWire {
  readonly number: number;
  /** Whether the client has said that it understands a `basic.cancel` from the broker. */
  readonly wantsCancelNotice: boolean;
  send(method: Method, content?: Content): void;
  outputFor(consumerTag: string): ConsumerOutput;
  fail(error: BrokerError): void;
}

/** Translates between AMQP's methods and one channel of the core, in both directions. It holds no rules. */
export class ChannelMethods implements ChannelOutput {
  readonly channel: Channel;
  private readonly topology: TopologyMethods;

  constructor(
    session: Session,
    private readonly wire: ChannelWire,
    channelsElsewhere = 0,
  ) {
    this.channel = session.openChannel(wire.number, this, channelsElsewhere);
    this.topology = new TopologyMethods(session.declaring, this.channel, (method) => wire.send(method));
  }

  /** `hasWaited` is true for a command that was put off, so that it does not wait for later dead letters too. */
  execute(command: Command, hasWaited = false): Pending {
    if (command.name === 'basic.publish') return this.publish(command, hasWaited);
    if (command.name === 'basic.ack') return void this.ack(command.deliveryTag, command.multiple);
    const deaths = hasWaited || REJECTIONS.has(command.name) ? undefined : this.pendingDeaths();
    if (deaths) return this.executeAfter(deaths, command);
    this.channel.flush();
    return this.executeWaiting(command);
  }

  publish(command: Publish, hasWaited = false): Pending {
    const { channel } = this;
    const deaths = hasWaited ? undefined : this.pendingDeaths();
    if (deaths) return this.executeAfter(deaths, command);
    if (command.immediate) this.refuseImmediate();
    if (channel.publish(command, command.mandatory) !== 'later') return undefined;
    return this.executeAfter(channel.session.flow.untilResumed(), command);
  }

  ack(deliveryTag: number, multiple: boolean): void {
    this.channel.settle(deliveryTag, multiple, 'ack');
  }

  get hearsOfCancels(): boolean {
    return this.wire.wantsCancelNotice;
  }

  outputFor(consumerTag: string): ConsumerOutput {
    return this.wire.outputFor(consumerTag);
  }

  returnMessage(message: Message): void {
    const { exchange, routingKey } = message;
    const reply = { replyCode: ReplyCode.NO_ROUTE, replyText: 'NO_ROUTE' };
    this.wire.send({ name: 'basic.return', ...reply, exchange, routingKey }, message);
  }

  confirm(firstTag: number, deliveryTag: number, isAccepted: boolean): void {
    if (isAccepted) this.wire.send({ name: 'basic.ack', deliveryTag, multiple: deliveryTag > firstTag });
    else this.wire.send({ name: 'basic.nack', deliveryTag, multiple: true, requeue: true });
  }

  onConsumerCancelled(consumerTag: string): void {
    if (this.wire.wantsCancelNotice) this.wire.send({ name: 'basic.cancel', consumerTag, nowait: true });
  }

  fail(error: BrokerError): void {
    this.wire.fail(error);
  }

  private pendingDeaths(): Pending {
    return this.channel.session.pendingDeaths.whenDone();
  }

  private async executeAfter(wait: Pending, command: Command): Promise<void> {
    await wait;
    if (this.channel.isOpen) await this.execute(command, true);
  }

  /** The methods that may have to wait for the store. */
  private executeWaiting(command: Command): Pending {
    const { topology, channel, wire } = this;
    switch (command.name) {
      case 'exchange.declare':
        return topology.declareExchange(command);
      case 'exchange.delete':
        return topology.deleteExchange(command);
      case 'exchange.bind':
      case 'exchange.unbind':
        return topology.changeExchangeBinding(command);
      case 'queue.declare':
        return topology.declareQueue(command);
      case 'queue.bind':
      case 'queue.unbind':
        return topology.changeQueueBinding(command);
      case 'queue.purge':
        return topology.purgeQueue(command);
      case 'queue.delete':
        return topology.deleteQueue(command);
      case 'basic.get':
        return channel.consuming.get(topology.queueNamed(command.queue), command.noAck, this.answerGet);
      case 'tx.commit':
        return channel.commit(() => wire.send({ name: 'tx.commit-ok' }));
      default:
        this.executeAtOnce(command);
        return undefined;
    }
  }

  private executeAtOnce(command: Command): void {
    const { channel, wire } = this;
    const { consuming } = channel;
    switch (command.name) {
      case 'basic.nack':
        channel.settle(command.deliveryTag, command.multiple, command.requeue ? 'release' : 'discard');
        break;
      case 'basic.reject':
        channel.settle(command.deliveryTag, false, command.requeue ? 'requeue' : 'reject');
        break;
      case 'basic.recover':
      case 'basic.recover-async':
        if (!command.requeue) throw notImplemented('requeue=false');
        if (command.name === 'basic.recover') wire.send({ name: 'basic.recover-ok' });
        channel.requeueAll();
        break;
      case 'basic.qos':
        if (command.prefetchSize !== 0) throw notImplemented(`prefetch_size!=0 (${command.prefetchSize})`);
        wire.send({ name: 'basic.qos-ok' });
        consuming.setPrefetch(command.prefetchCount, command.global);
        break;
      case 'basic.consume':
        consuming.consume({ ...command, queue: this.topology.queueNamed(command.queue) }, (consumerTag) => {
          if (!command.nowait) wire.send({ name: 'basic.consume-ok', consumerTag });
        });
        break;
      case 'basic.cancel':
        consuming.cancel(command.consumerTag, () => {
          if (!command.nowait) wire.send({ name: 'basic.cancel-ok', consumerTag: command.consumerTag });
        });
        break;
      case 'confirm.select':
        channel.startConfirming();
        if (!command.nowait) wire.send({ name: 'confirm.select-ok' });
        break;
      case 'tx.select':
        channel.startTransactions();
        wire.send({ name: 'tx.select-ok' });
        break;
      case 'tx.rollback':
        channel.rollback();
        wire.send({ name: 'tx.rollback-ok' });
        break;
      case 'channel.flow':
        if (!command.active) throw notImplemented('active=false');
        wire.send({ name: 'channel.flow-ok', active: true });
        break;
      case 'access.request':
        wire.send({ name: 'access.request-ok', ticket: 1 });
        break;
      default:
        throw commandInvalid('unimplemented method');
    }
  }

  private refuseImmediate(): never {
    this.channel.flush();
    throw notImplemented('immediate=true');
  }

  private readonly answerGet = (result: GetResult | undefined): void => {
    if (!result) {
      this.wire.send({ name: 'basic.get-empty' });
      return;
    }
    const { message, deliveryTag, redelivered, messageCount } = result;
    const { exchange, routingKey } = message;
    this.wire.send({ name: 'basic.get-ok', deliveryTag, redelivered, exchange, routingKey, messageCount }, message);
  };
}
