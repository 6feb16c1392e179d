import type { Duplex } from 'node:stream';
import type { Content } from '../../message/content.ts';
import type { Message } from '../../message/message.ts';
import { type OutboxHost, SocketOutbox } from '../shared/outbox.ts';
import type { DeliverEncoder } from './codec/deliver-encoder.ts';
import { FrameWriter } from './codec/frame-writer.ts';
import type { Method } from './codec/generated/protocol.ts';

/** Everything that goes out on one AMQP 0-9-1 connection. */
export class Outbox extends SocketOutbox<FrameWriter> {
  constructor(socket: Duplex, frameMax: number, host: OutboxHost) {
    super(socket, new FrameWriter(frameMax), host);
  }

  set frameMax(bytes: number) {
    this.frames.frameMax = bytes;
  }

  send(channel: number, method: Method, content?: Content): void {
    this.frames.method(channel, method);
    if (content) this.frames.content(channel, content);
    this.schedule();
  }

  deliver(encoder: DeliverEncoder, deliveryTag: number, message: Message, redelivered: boolean): void {
    encoder.write(this.frames, deliveryTag, message, redelivered);
    this.schedule();
  }

  heartbeat(): void {
    this.frames.heartbeat();
    this.flush();
  }
}
