import type { Duplex } from 'node:stream';
import Denque from 'denque';
import { type Content, contentOf } from '../../../message/content.ts';
import { EMPTY_TABLE, type FieldTable } from '../../../message/field.ts';
import type { Properties } from '../../../message/generated/properties.ts';
import { encodeProperties } from '../../../message/properties.ts';
import type { Reader } from '../../../message/reader.ts';
import { checkPropertiesSize, consumerCancelled, Nacked } from '../../shared/client-errors.ts';
import { CONTENT_HEADER_BYTES } from '../codec/frame-writer.ts';
import type { Method, MethodOf } from '../codec/generated/protocol.ts';
import { ClientConnection, type Listener } from './connection.ts';
import { type Announcement, ContentReader } from './content-reader.ts';
import { logIn } from './login.ts';
import type { AmqpUri } from './uri.ts';

export interface Outgoing {
  readonly exchange: string;
  readonly routingKey: string;
  readonly properties: Properties;
  readonly body: Uint8Array;
}

export type Incoming<Name extends Announcement['name']> = MethodOf<Name> & Content;

export interface ConsumeOptions {
  readonly prefetch: number;
  readonly arguments?: FieldTable;
  onMessage(message: Incoming<'basic.deliver'>): void;
}

interface Unconfirmed {
  readonly tag: number;
  readonly outgoing: Outgoing;
  readonly content: Content;
  routed: boolean;
  resolve(routed: boolean): void;
  reject(error: Error): void;
}

const CONSUMER_TAG = 'leveret';

/** A small AMQP client with one channel, for the commands `publish` and `consume`. */
export class Client implements Listener {
  readonly connection: ClientConnection;
  /** Resolves when the client has ended, with the cause unless it was closed on purpose. */
  readonly ended: Promise<Error | undefined>;
  private end = (_cause?: Error): void => {};
  private readonly unconfirmed = new Denque<Unconfirmed>();
  private published = 0;
  private onMessage: ConsumeOptions['onMessage'] | undefined;
  private readonly contents = new ContentReader((method, content) => {
    if (method.name === 'basic.deliver') this.onMessage?.({ ...method, ...content });
    else if (method.name === 'basic.return') this.noteReturn({ ...method, ...content });
  });

  private constructor(socket: Duplex, whereTo: string) {
    this.ended = new Promise((resolve) => {
      this.end = resolve;
    });
    this.connection = new ClientConnection(socket, whereTo, (error) => {
      for (const { reject } of this.unconfirmed.splice(0, this.unconfirmed.length) ?? []) reject(error);
      this.end(error);
    });
    this.connection.listener = this;
  }

  static async over(socket: Duplex, uri: AmqpUri): Promise<Client> {
    const client = new Client(socket, uri.shown);
    await logIn(client.connection, uri);
    return client.open();
  }

  /** Resolves on the broker's confirm, with whether any queue got the message. The body is copied at once. */
  publish(outgoing: Outgoing): Promise<boolean> {
    return new Promise((resolve, reject) => {
      const { exchange, routingKey } = outgoing;
      const content = contentOf(encodeProperties(outgoing.properties), outgoing.body);
      if (this.connection.failure) throw this.connection.failure;
      // An oversized frame would make the broker close the connection, and so fail every other publish on it.
      checkPropertiesSize(content, this.connection.frameMax - CONTENT_HEADER_BYTES);
      this.connection.send({ name: 'basic.publish', exchange, routingKey, mandatory: true, immediate: false }, content);
      this.unconfirmed.push({ tag: ++this.published, outgoing, content, routed: true, resolve, reject });
    });
  }

  /** A client has at most one consumer, and ends if the broker cancels it. */
  async consume(queue: string, options: ConsumeOptions): Promise<void> {
    const { connection } = this;
    this.onMessage = options.onMessage;
    await connection.call(
      { name: 'basic.qos', prefetchSize: 0, prefetchCount: options.prefetch, global: false },
      'basic.qos-ok',
    );
    const flags = { noLocal: false, noAck: false, exclusive: false, nowait: false };
    const given = options.arguments ?? EMPTY_TABLE;
    await connection.call(
      { name: 'basic.consume', queue, consumerTag: CONSUMER_TAG, ...flags, arguments: given },
      'basic.consume-ok',
    );
  }

  /** Unacknowledged deliveries stay unacknowledged. */
  async cancel(): Promise<void> {
    this.onMessage = undefined;
    await this.connection.call({ name: 'basic.cancel', consumerTag: CONSUMER_TAG, nowait: false }, 'basic.cancel-ok');
  }

  settle(deliveryTag: number, verdict: 'ack' | 'reject' | 'requeue', multiple = false): void {
    if (verdict === 'ack') this.connection.send({ name: 'basic.ack', deliveryTag, multiple });
    else this.connection.send({ name: 'basic.nack', deliveryTag, multiple, requeue: verdict === 'requeue' });
  }

  /** Resolves when all that was sent is stored. Unacknowledged deliveries are requeued. */
  async close(): Promise<void> {
    this.onMessage = undefined;
    if (!this.connection.failure) await this.connection.close();
    this.end();
  }

  onMethod(method: Method): boolean {
    if (method.name === 'basic.cancel') throw consumerCancelled();
    if (method.name === 'basic.ack' || method.name === 'basic.nack') {
      this.confirm(method);
    } else if (method.name === 'basic.deliver' || method.name === 'basic.return') {
      this.contents.announce(method);
    } else {
      return false;
    }
    return true;
  }

  onHeader(payload: Reader): void {
    this.contents.onHeader(payload);
  }

  onBody(payload: Reader): void {
    this.contents.onBody(payload);
  }

  private async open(): Promise<Client> {
    await this.connection.call({ name: 'channel.open' }, 'channel.open-ok');
    await this.connection.call({ name: 'confirm.select', nowait: false }, 'confirm.select-ok');
    return this;
  }

  /** A return does not say which publish it is for. Among identical publishes, the oldest is taken. */
  private noteReturn({ exchange, routingKey, bytes }: Incoming<'basic.return'>): void {
    const alike = this.unconfirmed
      .toArray()
      .filter(({ routed, outgoing }) => routed && outgoing.exchange === exchange && outgoing.routingKey === routingKey);
    const returned = alike.find(({ content }) => content.bytes.equals(bytes)) ?? alike[0];
    if (returned) returned.routed = false;
  }

  private confirm({ name, deliveryTag, multiple }: MethodOf<'basic.ack' | 'basic.nack'>): void {
    const { unconfirmed } = this;
    for (let index = 0; index < unconfirmed.length; ) {
      const { tag, routed, resolve, reject } = unconfirmed.peekAt(index) as Unconfirmed;
      if (tag > deliveryTag) return;
      if (!multiple && tag < deliveryTag) {
        index++;
        continue;
      }
      unconfirmed.removeOne(index);
      if (name === 'basic.ack') resolve(routed);
      else reject(new Nacked());
    }
  }
}
