import { expect, test } from 'vitest';
import { Delivery } from '../../../src/links/delivery.ts';
import { contentOf } from '../../../src/message/content.ts';
import { type Field, field, tableOf } from '../../../src/message/field.ts';
import { encodeProperties } from '../../../src/message/properties.ts';

function messageWith(headers: Record<string, Field> | undefined, body = 'body') {
  const properties = { contentType: 'text/plain', headers: headers && tableOf(headers), messageId: 'id' };
  return { exchange: 'orders', routingKey: 'new', ...contentOf(encodeProperties(properties), Buffer.from(body)) };
}

const [z, a] = [field.string('z'), field.long(1)];

test.each([
  ['stream', 'x-stream-offset', false, true],
  ['quorum', 'x-delivery-count', true, true],
  ['quorum', 'x-acquired-count', true, true],
  ['quorum', 'x-delivery-count', false, false],
  ['classic', 'x-delivery-count', true, false],
  ['classic', 'x-stream-offset', false, false],
])('in a %s queue, %s with redelivered %s is cut out: %s', (type, header, redelivered, isCut) => {
  const delivered = messageWith({ z, [header]: field.long(3), a });

  expect(new Delivery(delivered, 1, redelivered, type).message).toEqual(isCut ? messageWith({ z, a }) : delivered);
});

test('a fingerprint ignores what a redelivery changes, and nothing else', () => {
  const of = (message: ReturnType<typeof messageWith>) => new Delivery(message, 1, true, 'quorum').fingerprint();
  const count = { 'x-delivery-count': field.long(1) };

  expect(of(messageWith({ a, ...count, z }))).toBe(of(messageWith({ z, a })));
  expect(of(messageWith(count))).toBe(of(messageWith(undefined)));
  const others = [
    messageWith({ a }),
    messageWith({ z }),
    messageWith({ a }, 'other'),
    { ...messageWith({ a }), routingKey: '' },
  ];
  expect(new Set(others.map(of)).size).toBe(others.length);
});
