// Nothing is delivered to a consumer that is no longer there.
import { once } from 'node:events';
import { expect, onTestFinished, test, vi } from 'vitest';
import { WireClient } from '../../../compat/wire-client.ts';
import { DIRECT_REPLY_TO } from '../../../src/message/properties.ts';
import { stage } from '../../support/stage.ts';

async function opened(url: string) {
  const client = await WireClient.open(url);
  onTestFinished(() => void client.socket.destroy());
  await client.call(1, 'channel.open');
  return client;
}

test.each([
  ['closed its channel', (client: WireClient) => client.call(1, 'channel.close')],
  ['cancelled', (client: WireClient) => client.call(1, 'basic.cancel', { consumerTag: 'replies' })],
])('a direct reply that is committed after its requester has %s is dropped', async (_how, leave) => {
  const { url } = await stage();
  const [requester, responder] = [await opened(url), await opened(url)];
  await requester.call(1, 'queue.declare', { queue: 'requests' });
  await requester.call(1, 'basic.consume', { queue: DIRECT_REPLY_TO, consumerTag: 'replies', noAck: true });
  await responder.call(1, 'basic.consume', { queue: 'requests', noAck: true });
  requester.publish(1, { routingKey: 'requests' }, 'question', { replyTo: DIRECT_REPLY_TO });
  const { properties } = await responder.expect(1, 'basic.deliver');
  await responder.call(1, 'tx.select');
  responder.publish(1, { routingKey: properties.replyTo }, 'answer');
  await responder.call(1, 'basic.qos');

  await leave(requester);
  await responder.call(1, 'tx.commit');

  await requester.call(2, 'channel.open');
  expect(requester.inbox).toEqual([]);
});

test('a no-ack consumer whose socket is dead takes no more than one write of messages with it', async () => {
  const broker = await stage();
  const consumer = await opened(broker.url);
  await consumer.call(1, 'queue.declare', { queue: 'work' });
  for (let count = 0; count < 2000; count++) consumer.publish(1, { routingKey: 'work' }, Buffer.alloc(4096));
  await consumer.call(1, 'basic.qos');

  // The broker is in this process, so it finds the command and the reset together.
  consumer.send(1, 'basic.consume', { queue: 'work', noAck: true });
  await once(consumer.socket.resetAndDestroy(), 'close');
  await vi.waitFor(() => expect(broker.core.clients.sessions.size).toBe(0));

  const { messageCount } = await (await broker.client()).checkQueue('work');
  expect(messageCount).toBeLessThan(2000);
  expect(messageCount).toBeGreaterThanOrEqual(2000 - 64);
});
