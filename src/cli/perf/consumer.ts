import { EMPTY_TABLE } from '../../message/field.ts';
import type { Reader } from '../../message/reader.ts';
import { CHANNEL, type ClientConnection, type Listener } from '../../protocols/amqp091/client/connection.ts';
import { FrameWriter } from '../../protocols/amqp091/codec/frame-writer.ts';
import { PREFETCH, type Traffic } from './workloads.ts';

/** A consumer tag is one letter, which identifies its queue without any decoding. */
const FIRST_TAG = 'a'.charCodeAt(0);
const tagOf = (queueIndex: number): string => String.fromCharCode(FIRST_TAG + queueIndex);

const ACK_FRAME = encodeAck();
/** The offset of the delivery tag's low half, which is followed by the flags and the frame end. */
const ACK_TAG_OFFSET = ACK_FRAME.length - 6;

/** Consumes from some queues, and checks that each yields the messages 0, 1, 2 and so on, at their full size. */
export class Consumer implements Listener {
  /** The total over all queues. */
  received = 0;
  acked = 0;
  private readonly nextNumbers: Uint32Array;
  private queueIndex = 0;
  private missingBytes = 0;

  constructor(
    private readonly connection: ClientConnection,
    private readonly queues: string[],
    private readonly traffic: Traffic,
    readonly afterRead: () => void,
  ) {
    this.nextNumbers = new Uint32Array(queues.length);
    connection.listener = this;
  }

  async subscribe(): Promise<void> {
    const { connection } = this;
    const noAck = !this.traffic.acked;
    if (!noAck) {
      await connection.call(
        { name: 'basic.qos', prefetchSize: 0, prefetchCount: PREFETCH, global: false },
        'basic.qos-ok',
      );
    }
    const settings = { noAck, noLocal: false, exclusive: false, nowait: false, arguments: EMPTY_TABLE };
    for (const [index, queue] of this.queues.entries()) {
      await connection.call(
        { name: 'basic.consume', queue, consumerTag: tagOf(index), ...settings },
        'basic.consume-ok',
      );
    }
  }

  /** Cancels first: at a bare close, RabbitMQ's quorum queues can drop the last acks and requeue their messages. */
  async close(): Promise<void> {
    for (const index of this.queues.keys()) {
      await this.connection.call({ name: 'basic.cancel', consumerTag: tagOf(index), nowait: false }, 'basic.cancel-ok');
    }
    await this.connection.close();
  }

  /** Sends one ack frame for each message, all in one write. */
  ackUpTo(total: number): void {
    if (total <= this.acked) return;
    const frames = Buffer.allocUnsafe((total - this.acked) * ACK_FRAME.length).fill(ACK_FRAME);
    for (let at = ACK_TAG_OFFSET; at < frames.length; at += ACK_FRAME.length) frames.writeUInt32BE(++this.acked, at);
    this.connection.write(frames);
  }

  onDeliver(payload: Reader): void {
    payload.skip(1);
    this.queueIndex = payload.octet() - FIRST_TAG;
  }

  onHeader(payload: Reader): void {
    const { bodyBytes } = this.traffic;
    payload.skip(4);
    this.missingBytes = payload.longlong();
    if (this.missingBytes !== bodyBytes) throw new Error(`a body has ${this.missingBytes} bytes, not ${bodyBytes}`);
  }

  onBody(payload: Reader): void {
    const isFirstPiece = this.missingBytes === this.traffic.bodyBytes;
    this.missingBytes -= payload.remaining;
    if (isFirstPiece) this.checkOrder(payload.long());
    if (this.missingBytes === 0) this.received++;
  }

  private checkOrder(number: number): void {
    const expected = this.nextNumbers[this.queueIndex];
    if (number !== expected) {
      const queue = this.queues[this.queueIndex];
      throw new Error(`lost, repeated or out of order: expected message ${expected} from ${queue}, got ${number}`);
    }
    this.nextNumbers[this.queueIndex] = number + 1;
  }
}

function encodeAck(): Buffer {
  const frames = new FrameWriter(4096);
  frames.method(CHANNEL, { name: 'basic.ack', deliveryTag: 0, multiple: false });
  return Buffer.concat(frames.take());
}
