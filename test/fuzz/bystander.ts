import type { Broker } from '../../src/core/broker/broker.ts';
import type { Properties } from '../../src/message/generated/properties.ts';
import type { Method } from '../../src/protocols/amqp091/codec/generated/protocol.ts';
import { Client, type Listener } from './client.ts';
import { contentFrames, methodFrame } from './frames.ts';
import { FRAME_MAX, HANDSHAKE } from './sessions.ts';

/** In the vhost that the inputs use, under a name that they do not. */
const QUEUE = 'the queue of the bystander';

/** A well-behaved client: it publishes persistent messages with confirms, and consumes them. */
export class Bystander implements Listener {
  readonly client: Client;
  private published = 0;
  private confirmed = 0;
  private received = 0;

  constructor(
    broker: Broker,
    readonly onFault: (fault: string) => void,
  ) {
    this.client = new Client(broker, FRAME_MAX, this);
    this.send(
      ...HANDSHAKE,
      methodFrame(1, 'channel.open'),
      methodFrame(1, 'confirm.select'),
      methodFrame(1, 'queue.declare', { queue: QUEUE, durable: true }),
      methodFrame(1, 'basic.consume', { queue: QUEUE, consumerTag: 'bystander' }),
    );
  }

  publish(): void {
    const properties = { deliveryMode: 2, messageId: String(++this.published) };
    this.send(
      methodFrame(1, 'basic.publish', { routingKey: QUEUE }),
      ...contentFrames(1, properties, Buffer.from('undisturbed'), FRAME_MAX),
    );
  }

  /** For when the broker has come to rest. */
  checkAndAck(): void {
    const { published, confirmed, received } = this;
    if (confirmed !== published || received !== published) {
      this.onFault(`the bystander published ${published}, had ${confirmed} confirmed and received ${received}`);
    }
    this.send(methodFrame(1, 'basic.ack', { multiple: true }));
  }

  onMethod(method: Method): void {
    if (method.name !== 'basic.ack') return;
    const isNext = method.multiple ? method.deliveryTag > this.confirmed : method.deliveryTag === this.confirmed + 1;
    if (!isNext) this.onFault(`the bystander had ${method.deliveryTag} confirmed after ${this.confirmed}`);
    this.confirmed = method.deliveryTag;
  }

  onProperties({ messageId }: Properties): void {
    if (messageId !== String(++this.received)) this.onFault(`the bystander got ${messageId} for ${this.received}`);
  }

  private send(...frames: Buffer[]): void {
    this.client.send(Buffer.concat(frames));
  }
}
