import type { Duplex } from 'node:stream';
import type { QueueStatus } from '../../core/session/declaring.ts';
import type { Content } from '../../message/content.ts';
import { BrokerError, type ErrorKind } from '../../message/errors.ts';
import { EMPTY_TABLE, type FieldTable, field, stringOf, tableOf } from '../../message/field.ts';
import type { Reader } from '../../message/reader.ts';
import { ClientConnection, type Listener, Refusal, SIDE_CHANNEL } from '../../protocols/amqp091/client/connection.ts';
import { type Announcement, ContentReader } from '../../protocols/amqp091/client/content-reader.ts';
import { dialerFor } from '../../protocols/amqp091/client/dial-uri.ts';
import { logIn } from '../../protocols/amqp091/client/login.ts';
import type { AmqpUri } from '../../protocols/amqp091/client/uri.ts';
import type { Method, MethodName, MethodOf } from '../../protocols/amqp091/codec/generated/protocol.ts';
import { type Clock, systemClocks } from '../../runtime/clock.ts';
import { Sequence } from '../../runtime/one-at-a-time.ts';
import { FORWARDED_PROPERTY } from '../../runtime/origin.ts';
import { clearTimeout, setTimeout } from '../../runtime/real-time.ts';
import type { Scheduler, Task } from '../../runtime/scheduler.ts';
import type { BindingDefinition, ExchangeDefinition, QueueDefinition } from '../../storage/catalog/definitions.ts';
import {
  CANCELLED,
  type End,
  type EndConsumer,
  type EndPublisher,
  type LinkMessage,
  undefinedIfMissing,
} from './end.ts';
import { Unconfirmed } from './unconfirmed.ts';

export const HEARTBEAT_SECONDS = 10;
/** What RabbitMQ 3.13 allows by default. */
export const MAX_BODY_BYTES = 128 * 1024 * 1024;
const MAX_FRAME_BYTES = 4 * 1024 * 1024;
const CONNECTION_TIMEOUT_MS = 20_000;
const REPLY_TIMEOUT_MS = 60_000;
const CLOSE_TIMEOUT_MS = 2000;
/** In the scheduler's units. */
const FRAME_UNITS = 1;
const REFUSALS: Record<number, ErrorKind> = { 403: 'ACCESS_REFUSED', 404: 'NOT_FOUND', 405: 'RESOURCE_LOCKED' };
const LOOK_UP = { passive: true, durable: false, autoDelete: false, nowait: false, arguments: EMPTY_TABLE };

export interface RemoteOptions {
  /** The name under which the other broker lists the connection. */
  readonly name: string;
  readonly clock?: Clock;
  /** Within a broker, reading takes turns with its other work. */
  readonly scheduler?: Scheduler;
  readonly maxBodyBytes?: number;
  /** Keeps a Leveret from accepting a user who is limited to loopback or to private networks. */
  readonly isForwarded?: boolean;
  /** Gives up connecting. */
  readonly signal?: AbortSignal;
}

interface Fetched {
  readonly message: LinkMessage;
  readonly tag: number;
  readonly redelivered: boolean;
  /** How many messages are still ready. */
  readonly messageCount: number;
}

/** Brings a new link as far as an open vhost, and resolves with the broker's properties. */
type Handshake = (link: ClientConnection) => Promise<FieldTable>;

/** An end in another broker: one connection, with a channel for messages and one for the topology. */
export class RemoteEnd implements End, Listener, Task {
  readonly countsReturns = true;
  readonly uri: string;
  readonly vhost: string;
  readonly ended: Promise<Error | undefined>;
  serverProperties = EMPTY_TABLE;
  publisher: EndPublisher | undefined = undefined;
  private resolveEnded = (_cause: Error | undefined): void => {};
  private readonly link: ClientConnection;
  private readonly contents: ContentReader;
  private readonly unconfirmed = new Unconfirmed();
  private readonly requests = new Sequence();
  private readonly scheduler: Scheduler | undefined;
  private isSideChannelOpen = false;
  private consumer: EndConsumer | undefined = undefined;
  private consumerTag = '';
  private getting: { resolve(fetched: Fetched | undefined): void; reject(error: Error): void } | undefined = undefined;
  private isPaused = false;
  private isYielding = false;
  private closing: Promise<void> | undefined = undefined;

  private constructor(socket: Duplex, { shown, vhost }: AmqpUri, options: RemoteOptions) {
    const { clock = systemClocks.monotonic, maxBodyBytes = MAX_BODY_BYTES } = options;
    this.uri = shown;
    this.vhost = vhost;
    this.scheduler = options.scheduler;
    this.ended = new Promise((resolve) => {
      this.resolveEnded = resolve;
    });
    this.contents = new ContentReader((method, content) => this.onMessage(method, content), maxBodyBytes);
    const supervision = { clock, replyTimeoutMs: REPLY_TIMEOUT_MS, maxFrameBytes: MAX_FRAME_BYTES };
    this.link = new ClientConnection(
      socket,
      shown,
      (error) => this.onEnded(this.closing ? undefined : error),
      supervision,
    );
    this.link.listener = this;
  }

  static async dial(uri: AmqpUri, options: RemoteOptions): Promise<RemoteEnd> {
    const dial = await dialerFor(uri);
    const properties = tableOf({
      connection_name: field.string(options.name),
      ...(options.isForwarded && { [FORWARDED_PROPERTY]: field.boolean(true) }),
    });
    const login = { ...uri, heartbeatSeconds: uri.heartbeatSeconds ?? HEARTBEAT_SECONDS, properties };
    options.signal?.throwIfAborted();
    return RemoteEnd.over(dial(), uri, options, (link) => logIn(link, login));
  }

  static async over(socket: Duplex, uri: AmqpUri, options: RemoteOptions, handshake: Handshake): Promise<RemoteEnd> {
    const { clock = systemClocks.monotonic, signal } = options;
    const end = new RemoteEnd(socket, uri, options);
    const { link } = end;
    const timeoutMs = uri.connectionTimeoutMs || CONNECTION_TIMEOUT_MS;
    const timer = clock.at(clock.nowMs() + timeoutMs, () =>
      link.fail(new Error(`${uri.shown} did not open a connection within ${timeoutMs / 1000} s`)),
    );
    const giveUp = (): void => link.fail(new Error('the link is stopped'));
    signal?.addEventListener('abort', giveUp);
    try {
      end.serverProperties = await handshake(link);
      await link.call({ name: 'channel.open' }, 'channel.open-ok');
      await link.call({ name: 'confirm.select', nowait: false }, 'confirm.select-ok');
      return end;
    } catch (error) {
      link.fail(error as Error);
      throw error;
    } finally {
      timer.cancel();
      signal?.removeEventListener('abort', giveUp);
    }
  }

  get clusterName(): string {
    const { serverProperties: properties } = this;
    return stringOf(properties.get('federation_name') ?? properties.get('cluster_name')) ?? '';
  }

  get mayHavePartitions(): boolean {
    return !stringOf(this.serverProperties.get('platform'))?.startsWith('Erlang');
  }

  get hasRoom(): boolean {
    return this.link.hasRoom && !this.link.failure;
  }

  get blockedFor(): string | undefined {
    return this.link.blockedFor;
  }

  findQueue(queue: string): Promise<QueueStatus | undefined> {
    const method = { name: 'queue.declare', queue, exclusive: false, ...LOOK_UP } as const;
    return this.request(method, 'queue.declare-ok').catch(undefinedIfMissing);
  }

  async hasExchange(exchange: string): Promise<boolean> {
    const method = { name: 'exchange.declare', exchange, type: 'direct', internal: false, ...LOOK_UP } as const;
    return (await this.request(method, 'exchange.declare-ok').catch(undefinedIfMissing)) !== undefined;
  }

  declareQueue({ name: queue, ...rest }: QueueDefinition): Promise<QueueStatus> {
    return this.request({ name: 'queue.declare', queue, ...rest, passive: false, nowait: false }, 'queue.declare-ok');
  }

  async declareExchange({ name: exchange, ...rest }: ExchangeDefinition): Promise<void> {
    const method = { name: 'exchange.declare', exchange, ...rest, passive: false, nowait: false } as const;
    await this.request(method, 'exchange.declare-ok');
  }

  async deleteQueue(queue: string): Promise<void> {
    await this.request(
      { name: 'queue.delete', queue, ifUnused: false, ifEmpty: false, nowait: false },
      'queue.delete-ok',
    );
  }

  async deleteExchange(exchange: string): Promise<void> {
    await this.request({ name: 'exchange.delete', exchange, ifUnused: false, nowait: false }, 'exchange.delete-ok');
  }

  bind(binding: BindingDefinition): Promise<void> {
    return this.changeBindings('bind', [binding]);
  }

  unbind(binding: BindingDefinition): Promise<void> {
    return this.changeBindings('unbind', [binding]);
  }

  async changeBindings(change: 'bind' | 'unbind', bindings: BindingDefinition[]): Promise<void> {
    const last = bindings.at(-1);
    const earlier = bindings.slice(0, -1).map((binding) => bindingMethod(change, binding, true));
    if (last) await this.request(bindingMethod(change, last, false), `${last.destinationKind}.${change}-ok`, earlier);
  }

  async consume(consumer: EndConsumer): Promise<void> {
    const { queue, tag: consumerTag = '', noAck, prefetch: prefetchCount, arguments: given } = consumer;
    const flags = { noLocal: false, noAck, exclusive: false, nowait: false };
    this.consumer = consumer;
    await this.link.call({ name: 'basic.qos', prefetchSize: 0, prefetchCount, global: false }, 'basic.qos-ok');
    const method = { name: 'basic.consume', queue, consumerTag, ...flags, arguments: given } as const;
    this.consumerTag = (await this.link.call(method, 'basic.consume-ok')).consumerTag;
  }

  async cancel(): Promise<void> {
    await this.link.call({ name: 'basic.cancel', consumerTag: this.consumerTag, nowait: false }, 'basic.cancel-ok');
  }

  /** Resolves with undefined if the queue is empty. The message must be acknowledged. */
  get(queue: string): Promise<Fetched | undefined> {
    const ask = (): Promise<Fetched | undefined> =>
      new Promise((resolve, reject) => {
        if (this.link.failure) throw this.link.failure;
        this.getting = { resolve, reject };
        this.link.send({ name: 'basic.get', queue, noAck: false });
      });
    return this.requests.run(ask);
  }

  setPaused(isPaused: boolean): void {
    this.isPaused = isPaused;
    this.link.setPaused((isPaused || this.isYielding) && !this.closing);
  }

  acknowledge(deliveryTag: number, multiple: boolean): void {
    this.link.sendSoon({ name: 'basic.ack', deliveryTag, multiple });
  }

  /** Resolves once the broker has dealt with what was settled. Any request on the channel of messages shows that. */
  async whenSettled(): Promise<void> {
    await this.link.call({ name: 'confirm.select', nowait: false }, 'confirm.select-ok');
  }

  publish(message: LinkMessage, mandatory: boolean): void {
    const { exchange, routingKey } = message;
    this.unconfirmed.add(message, mandatory);
    this.link.sendSoon({ name: 'basic.publish', exchange, routingKey, mandatory, immediate: false }, message);
  }

  close(): Promise<void> {
    this.closing ??= this.sayGoodbye();
    return this.closing;
  }

  // The link and the scheduler call the rest.

  onMethod(method: Method): boolean {
    const { name } = method;
    this.scheduler?.spend(FRAME_UNITS);
    if (name === 'basic.deliver' || name === 'basic.return' || name === 'basic.get-ok') this.contents.announce(method);
    else if (name === 'basic.ack') this.unconfirmed.noteAnswer('ack', method.deliveryTag, method.multiple);
    else if (name === 'basic.nack') this.unconfirmed.noteAnswer('nack', method.deliveryTag, method.multiple);
    else if (name === 'basic.get-empty') this.getting?.resolve(undefined);
    else if (name === 'basic.cancel') throw new Error(CANCELLED);
    else return false;
    return true;
  }

  onHeader(payload: Reader): void {
    this.contents.onHeader(payload);
  }

  onBody(payload: Reader): void {
    this.scheduler?.spend(FRAME_UNITS + (payload.remaining >> 11));
    this.contents.onBody(payload);
  }

  afterRead(): void {
    this.unconfirmed.report(this.publisher);
    this.isYielding ||= this.scheduler?.deferIfSpent(this) ?? false;
    this.setPaused(this.isPaused);
  }

  resume(): void {
    this.isYielding = false;
    this.setPaused(this.isPaused);
  }

  onRoom(): void {
    if (this.hasRoom) this.publisher?.onRoom();
  }

  private onMessage(method: Announcement, { bytes, bodyOffset }: Content): void {
    const message = { exchange: method.exchange, routingKey: method.routingKey, bytes, bodyOffset };
    if (method.name === 'basic.deliver') this.consumer?.onMessage(message, method.deliveryTag, method.redelivered);
    else if (method.name === 'basic.return') this.unconfirmed.noteReturn(message);
    else this.getting?.resolve({ ...method, message, tag: method.deliveryTag });
  }

  private onEnded(cause: Error | undefined): void {
    // Confirms may have come in the same read as the error.
    this.unconfirmed.report(this.publisher);
    this.getting?.reject(this.link.failure as Error);
    this.resolveEnded(cause);
  }

  /** The `earlier` methods ask for no reply, so a refusal of one of them comes in place of this method's. */
  private request<Reply extends MethodName>(
    method: Method,
    reply: Reply,
    earlier: Method[] = [],
  ): Promise<MethodOf<Reply>> {
    const { link } = this;
    return this.requests.run(async () => {
      if (!this.isSideChannelOpen) await link.call({ name: 'channel.open' }, 'channel.open-ok', SIDE_CHANNEL);
      this.isSideChannelOpen = true;
      for (const each of earlier) link.enqueue(each, undefined, SIDE_CHANNEL);
      return link.call(method, reply, SIDE_CHANNEL).catch((error) => {
        if (link.failure || !(error instanceof Refusal)) throw error;
        this.isSideChannelOpen = false;
        throw new BrokerError(REFUSALS[error.code] ?? 'PRECONDITION_FAILED', error.replyText.replace(/^\w+ - /, ''));
      });
    });
  }

  private async sayGoodbye(): Promise<void> {
    const { link } = this;
    const hangUp = (): void => link.drop(new Error('the link is closed'));
    const timeout = setTimeout(hangUp, CLOSE_TIMEOUT_MS);
    this.consumer = undefined;
    link.setPaused(false);
    try {
      // The channel's answer shows that the broker has dealt with the acknowledgements before it.
      const goodbye = { name: 'channel.close', replyCode: 200, replyText: '', classId: 0, methodId: 0 } as const;
      await link.call(goodbye, 'channel.close-ok');
      await link.close();
    } catch {
      hangUp();
    }
    clearTimeout(timeout);
    this.onEnded(undefined);
  }
}

function bindingMethod(change: 'bind' | 'unbind', binding: BindingDefinition, nowait: boolean): Method {
  const { source, destination, destinationKind, routingKey } = binding;
  const fields = { routingKey, arguments: binding.arguments, nowait };
  return destinationKind === 'queue'
    ? { name: `queue.${change}`, exchange: source, queue: destination, ...fields }
    : { name: `exchange.${change}`, source, destination, ...fields };
}
