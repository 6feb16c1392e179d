import type { Message } from '../../../message/message.ts';
import type { FrameWriter } from './frame-writer.ts';

/** In a deliver frame, this byte is followed by the consumer tag, the delivery tag and the redelivered flag. */
const CONSUMER_TAG_LENGTH_AT = 11;

/**
 * Writes one consumer's `basic.deliver` frames. While the exchange and the routing key stay the same, it copies the
 * frame that it last encoded, and changes only the delivery tag and the redelivered flag.
 */
export class DeliverEncoder {
  private exchange: string | undefined = undefined;
  private routingKey = '';
  /** Kept only from the second delivery in a row, so that a consumer of many keys pays nothing for it. */
  private frame: Uint8Array | undefined = undefined;

  constructor(
    private readonly channel: number,
    private readonly consumerTag: string,
  ) {}

  write(frames: FrameWriter, deliveryTag: number, message: Message, redelivered: boolean): void {
    const { channel, consumerTag, frame } = this;
    const { exchange, routingKey } = message;
    const isRepeat = exchange === this.exchange && routingKey === this.routingKey;
    if (isRepeat && frame) {
      const tagAt = CONSUMER_TAG_LENGTH_AT + 1 + (frame[CONSUMER_TAG_LENGTH_AT] as number);
      frames.repeatWithTag(frame, tagAt, deliveryTag, redelivered);
    } else {
      const before = frames.length;
      frames.method(channel, { name: 'basic.deliver', consumerTag, deliveryTag, redelivered, exchange, routingKey });
      this.frame = isRepeat ? frames.copyOfLast(frames.length - before) : undefined;
      this.exchange = exchange;
      this.routingKey = routingKey;
    }
    frames.content(channel, message);
  }
}
