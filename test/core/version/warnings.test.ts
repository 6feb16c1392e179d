import { expect, test } from 'vitest';
import { deadLettersTo, kit } from '../../support/kit.ts';
import { PASSWORD, userWith } from '../../support/operated.ts';
import { clientFor } from '../../support/stage.ts';
import { quorum } from './support.ts';

const causesOf = (broker) =>
  broker.warnings().map(({ topic, queue, exchange, policy }) => [topic, queue ?? exchange ?? policy]);

async function returnOften(client, queue: string, times: number, how: 'nack' | 'reject') {
  await client.send(queue, 'job');
  for (let round = 0; round < times; round++) {
    const job = await client.take(queue);
    if (how === 'nack') client.nack(job);
    else client.reject(job, true);
  }
  await client.depth(queue);
}

test('a suite on 3.13 is warned of what RabbitMQ 4 changes', async () => {
  const definitions = { policies: [{ name: 'ha', pattern: '^ha', definition: { 'ha-mode': 'all' } }] };
  const { broker, client } = await kit({ rabbitmqVersion: '3.13', definitions });
  client.publish('amq.fanout', '', Buffer.alloc(16 * 1024 * 1024 + 1));
  for (const [queue, times] of Object.entries({ patient: 20, endless: 21 })) {
    await client.assertQueue(queue, quorum());
    await returnOften(client, queue, times, 'reject');
  }
  await client.assertQueue('retries', deadLettersTo('nowhere'));
  await client.send('retries', 'job', { headers: { 'x-death': [{ count: 1, queue: 'retries', reason: 'rejected' }] } });
  client.reject(await client.take('retries'), false);
  await client.depth('retries');

  expect(causesOf(broker)).toEqual([
    ['mirroring', 'ha'],
    ['largeMessage', 'amq.fanout'],
    ['deliveryLimit', 'endless'],
    ['deathCount', 'retries'],
  ]);
});

test('a suite on 4.2 is warned of what 4.3 changes, and only where it does', async () => {
  const { broker, client } = await kit({ definitions: userWith('ann', { configure: '', write: '', read: '' }) });
  for (const how of ['nack', 'reject'] as const) {
    await client.assertQueue(how, quorum({ 'x-delivery-limit': 1, 'x-consumer-timeout': 5000 }));
    await returnOften(client, how, 2, how);
  }
  await client.assertQueue('classic', { arguments: { 'x-consumer-timeout': 5000 } });
  await (await clientFor(`amqp://ann:${PASSWORD}@127.0.0.1:${broker.port}`)).checkQueue('reject');

  expect(causesOf(broker)).toEqual([
    ['nackLimit', 'nack'],
    ['consumerTimeout', 'classic'],
    ['passiveDeclare', 'reject'],
  ]);
});
