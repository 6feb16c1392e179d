import fc from 'fast-check';
import { expect, test } from 'vitest';
import { draftMessage } from '../../../../src/message/admission.ts';
import { contentOf } from '../../../../src/message/content.ts';
import { DeliverEncoder } from '../../../../src/protocols/amqp091/codec/deliver-encoder.ts';
import { FrameParser } from '../../../../src/protocols/amqp091/codec/frame-parser.ts';
import { FrameWriter } from '../../../../src/protocols/amqp091/codec/frame-writer.ts';
import * as arbitrary from '../../../support/arbitraries.ts';

const name = fc.constantFrom('', 'jobs', 'größe', 'k'.repeat(255));
const delivery = fc.record({
  exchange: fc.constantFrom('', 'events'),
  routingKey: name,
  times: fc.integer({ min: 1, max: 4 }),
  deliveryTag: fc.maxSafeNat(),
  isTaken: fc.boolean(),
});

test('a repeated deliver frame is the one that the general encoder makes', () => {
  fc.assert(
    fc.property(fc.nat(65_535), name, fc.array(delivery), (channel, consumerTag, deliveries) => {
      const [fast, general] = [new FrameWriter(4096), new FrameWriter(4096)];
      const encoder = new DeliverEncoder(channel, consumerTag);
      const expectSame = () => expect(Buffer.concat(fast.take())).toEqual(Buffer.concat(general.take()));
      for (const { exchange, routingKey, times, isTaken, ...first } of deliveries) {
        const message = draftMessage(exchange, routingKey, {});
        for (let count = 1; count <= times; count++) {
          const [deliveryTag, redelivered] = [Math.floor(first.deliveryTag / count ** 12), count % 2 === 0];
          encoder.write(fast, deliveryTag, message, redelivered);
          general.method(channel, {
            name: 'basic.deliver',
            consumerTag,
            deliveryTag,
            redelivered,
            exchange,
            routingKey,
          });
          general.content(channel, message);
          if (isTaken) expectSame();
          if (isTaken) fast.recycle();
        }
      }
      expectSame();
    }),
  );
});

test('properties and body arrive whole, in one body frame or in several', () => {
  fc.assert(
    fc.property(
      arbitrary.bytes(80),
      arbitrary.bytes(80),
      fc.integer({ min: 9, max: 120 }),
      (properties, body, frameMax) => {
        const writer = new FrameWriter(frameMax);
        const payloads: Buffer[] = [];
        writer.content(7, contentOf(properties, body));
        new FrameParser(4096, (_type, _channel, { buffer, offset, end }) =>
          payloads.push(buffer.subarray(offset, end)),
        ).push(Buffer.concat(writer.take()));

        const [header, ...pieces] = payloads;
        expect([header.readUInt32BE(8), header.subarray(12), Buffer.concat(pieces)]).toEqual([
          body.length,
          properties,
          body,
        ]);
        expect(pieces).toHaveLength(Math.ceil(body.length / (frameMax - 8)));
      },
    ),
  );
});
