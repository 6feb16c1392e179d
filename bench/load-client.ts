import { type Fields, type Received, WireClient } from '../compat/wire-client.ts';
import type { Properties } from '../src/message/generated/properties.ts';
import type { MethodName, MethodOf } from '../src/protocols/amqp091/codec/generated/protocol.ts';

export type Delivery = Received<MethodOf<'basic.deliver'>>;

export const PERSISTENT: Properties = { deliveryMode: 2 };
const TIMEOUT_MS = 600_000;
const SENDS_PER_WRITE = 500;

/** One channel in confirm mode, for millions of messages. It keeps counts, and no inbox. */
export class LoadClient {
  published = 0;
  confirmed = 0;
  delivered = 0;
  isBlocked = false;
  onDelivery = (_delivery: Delivery): void => {};
  private readonly replies: Received['method'][] = [];
  private failure: string | undefined;

  private constructor(readonly wire: WireClient) {
    // The wire client's watchers run before this listener, so they also empty the inbox.
    wire.socket.on('data', () => this.takeInbox());
  }

  static async open(url: string): Promise<LoadClient> {
    const client = new LoadClient(await WireClient.open(url));
    await client.call('channel.open');
    await client.call('confirm.select');
    return client;
  }

  send<Name extends MethodName>(name: Name, fields: Fields<Name> = {}): void {
    this.wire.send(1, name, fields);
  }

  async call<Name extends MethodName>(name: Name, fields: Fields<Name> = {}): Promise<Received['method']> {
    this.send(name, fields);
    await this.until(() => this.replies.length > 0);
    return this.replies.shift() as Received['method'];
  }

  /** Sends a method for each item without waiting for replies, and resolves when all are carried out. */
  async sendAll<Item, Name extends MethodName>(items: Item[], name: Name, fieldsOf: (item: Item) => Fields<Name>) {
    await this.repeat(items.length, (index) => this.send(name, { ...fieldsOf(items[index] as Item), nowait: true }));
    await this.call('exchange.declare', { exchange: 'amq.fanout', type: 'fanout', durable: true });
  }

  publish(fields: Fields<'basic.publish'>, body: Buffer, properties = PERSISTENT): void {
    this.published++;
    this.wire.publish(1, fields, body, properties);
  }

  /** Takes the steps as fast as the socket accepts what they send. */
  async repeat(count: number, step: (index: number) => void): Promise<void> {
    const { socket } = this.wire;
    for (let index = 0; index < count && !this.wire.closed; ) {
      socket.cork();
      const end = Math.min(count, index + SENDS_PER_WRITE);
      while (index < end && socket.writableLength < 2 ** 20) step(index++);
      await new Promise((resolve) => {
        socket.write('', resolve);
        socket.uncork();
      });
      await new Promise(setImmediate);
    }
  }

  untilConfirmed(): Promise<void> {
    return this.until(() => this.confirmed === this.published);
  }

  async depthOf(queue: string): Promise<number> {
    return ((await this.call('queue.declare', { queue, passive: true })) as MethodOf<'queue.declare-ok'>).messageCount;
  }

  /** Rejects if the broker closes the channel or the connection first. */
  async until(condition: () => boolean, timeoutMs = TIMEOUT_MS): Promise<void> {
    await this.wire.until(() => {
      this.takeInbox();
      return condition() || this.wire.closed || this.failure !== undefined;
    }, timeoutMs);
    if (!condition()) throw new Error(this.failure ?? 'the broker closed the socket');
  }

  /** Resolves on `connection.close-ok`. */
  async close(): Promise<void> {
    this.wire.send(0, 'connection.close');
    await this.until(() => this.replies.length > 0);
    this.destroy();
  }

  destroy(): void {
    this.wire.socket.destroy();
  }

  private takeInbox(): void {
    const { inbox, socket } = this.wire;
    if (inbox.length === 0) return;
    socket.cork();
    for (const received of inbox.splice(0)) {
      const { method } = received;
      if (method.name === 'basic.deliver') {
        this.delivered++;
        this.onDelivery(received as Delivery);
      } else if (method.name === 'basic.ack') {
        this.confirmed = method.multiple ? method.deliveryTag : this.confirmed + 1;
      } else if (method.name === 'connection.blocked' || method.name === 'connection.unblocked') {
        this.isBlocked = method.name === 'connection.blocked';
      } else if (/close$|nack$/.test(method.name)) {
        this.failure = JSON.stringify(method);
      } else {
        this.replies.push(method);
      }
    }
    socket.uncork();
  }
}
