// As observed on RabbitMQ. These are not recorded scenarios, because they hold only while the messages are in memory.
import { expect, test } from 'vitest';
import { WireClient } from '../../../compat/wire-client.ts';
import { deadLettersTo, kit } from '../../support/kit.ts';
import { textOf } from '../../support/stage.ts';

test('the room that a rejection makes is used before its dead letter comes back', async () => {
  const { client, texts } = await kit();
  const deliveries = [];
  await client.assertQueue('q', { maxLength: 2, ...deadLettersTo('q') });
  await client.prefetch(1, true);
  await client.consume('q', (message) => deliveries.push(message));
  await client.send('q', ['1', '2', '3']);

  client.reject(deliveries[0], false);

  expect(await texts('q')).toEqual(['2', '3', '1']);
  expect(deliveries.map(textOf)).toEqual(['1', '2']);
});

test('what a commit requeues into a full queue is dropped before its dead letters arrive', async () => {
  const { broker, client } = await kit();
  const wire = await WireClient.open(broker.url);
  await client.assertQueue('q', { maxLength: 0, deadLetterExchange: '' });
  await wire.call(1, 'channel.open');
  await wire.call(1, 'tx.select');
  await wire.call(1, 'basic.consume', { queue: 'q' });
  await client.send('q', ['requeued', 'rejected']);

  wire.send(1, 'basic.reject', { deliveryTag: 1, requeue: true });
  wire.send(1, 'basic.reject', { deliveryTag: 2 });
  wire.send(1, 'tx.commit');

  await expect.poll(() => broker.peek('q')).toMatchObject([{ text: 'rejected', state: 'unacked' }]);
});

test('what a commit requeues into a full queue dies before what it rejects afterwards', async () => {
  const { broker, client, texts } = await kit();
  const wire = await WireClient.open(broker.url);
  await client.assertQueue('dead');
  await client.assertQueue('q', { maxLength: 0, ...deadLettersTo('dead') });
  await wire.call(1, 'channel.open');
  await wire.call(1, 'tx.select');
  await wire.call(1, 'basic.consume', { queue: 'q' });
  await client.send('q', ['requeued', 'rejected']);

  wire.send(1, 'basic.reject', { deliveryTag: 1, requeue: true });
  wire.send(1, 'basic.reject', { deliveryTag: 2 });
  wire.send(1, 'tx.commit');

  await expect.poll(() => texts('dead')).toEqual(['requeued', 'rejected']);
});
