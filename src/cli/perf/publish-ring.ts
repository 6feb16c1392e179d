import { randomFillSync, randomUUID } from 'node:crypto';
import { contentOf } from '../../message/content.ts';
import { field, tableOf } from '../../message/field.ts';
import type { Properties } from '../../message/generated/properties.ts';
import { encodeProperties } from '../../message/properties.ts';
import { CHANNEL } from '../../protocols/amqp091/client/connection.ts';
import { FRAME_OVERHEAD_BYTES } from '../../protocols/amqp091/codec/frame-parser.ts';
import { FrameWriter } from '../../protocols/amqp091/codec/frame-writer.ts';
import type { Route } from './route.ts';
import type { Traffic } from './workloads.ts';

export const APP_ID = 'leveret-perf';

/** No body repeats within this many bytes, which is 16 times as far as Snappy or LZ4 look back. */
const MIN_RING_BYTES = 1024 * 1024;

/**
 * Publish frames that are encoded once with random bodies, and then reused. A body starts with its message's number.
 * The ring holds at least a window, so a slot is renumbered only after the broker has read it.
 */
export class PublishRing {
  private readonly bytes: Buffer;
  private readonly view: DataView;
  private readonly slots: number;
  private readonly slotBytes: number;
  private readonly numberOffset: number;

  constructor({ exchange, routingKeys }: Route, traffic: Traffic, frameMax: number) {
    const { bodyBytes, window } = traffic;
    const frames = new FrameWriter(frameMax);
    const content = contentOf(encodeProperties(propertiesOf(traffic)), Buffer.alloc(bodyBytes));
    const templates = routingKeys.map((routingKey) => {
      frames.method(CHANNEL, { name: 'basic.publish', exchange, routingKey, mandatory: false, immediate: false });
      frames.content(CHANNEL, content);
      return Buffer.concat(frames.take());
    });

    this.slotBytes = (templates[0] as Buffer).length;
    const rounds = Math.ceil(Math.max(window, MIN_RING_BYTES / this.slotBytes) / templates.length);
    this.slots = rounds * templates.length;
    this.bytes = Buffer.alloc(this.slots * this.slotBytes, Buffer.concat(templates));
    this.view = new DataView(this.bytes.buffer, this.bytes.byteOffset, this.bytes.length);

    const pieceBytes = frameMax - FRAME_OVERHEAD_BYTES;
    const bodyFramesBytes = bodyBytes + Math.ceil(bodyBytes / pieceBytes) * FRAME_OVERHEAD_BYTES;
    this.numberOffset = this.slotBytes - bodyFramesBytes + FRAME_OVERHEAD_BYTES - 1;
    this.randomizeBodies(bodyBytes, pieceBytes);
  }

  /** Returns how many messages from number `first` on are contiguous in the buffer. */
  contiguousFrom(first: number): number {
    return this.slots - (first % this.slots);
  }

  take(first: number, count: number): Buffer {
    const { view, slotBytes, numberOffset } = this;
    const start = (first % this.slots) * slotBytes;
    for (let index = 0; index < count; index++) view.setUint32(start + index * slotBytes + numberOffset, first + index);
    return this.bytes.subarray(start, start + count * slotBytes);
  }

  private randomizeBodies(bodyBytes: number, pieceBytes: number): void {
    const noise = randomFillSync(Buffer.allocUnsafe(this.slots * bodyBytes));
    for (let slot = 0; slot < this.slots; slot++) {
      const end = (slot + 1) * bodyBytes;
      let target = slot * this.slotBytes + this.numberOffset;
      for (let start = slot * bodyBytes; start < end; start += pieceBytes) {
        target += noise.copy(this.bytes, target, start, Math.min(end, start + pieceBytes)) + FRAME_OVERHEAD_BYTES;
      }
    }
  }
}

function propertiesOf({ withProperties, durable }: Traffic): Properties {
  const deliveryMode = durable ? 2 : 1;
  if (!withProperties) return { deliveryMode };
  return {
    deliveryMode,
    contentType: 'application/octet-stream',
    messageId: randomUUID(),
    correlationId: randomUUID(),
    timestamp: BigInt(Math.floor(Date.now() / 1000)),
    appId: APP_ID,
    headers: tableOf({ tenant: field.string('acme'), attempt: field.long(1), trace: field.string(randomUUID()) }),
  };
}
