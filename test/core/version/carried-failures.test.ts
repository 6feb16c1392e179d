// In RabbitMQ 4.3 a dead letter takes its failed deliveries along to the next queue.
import { expect, test } from 'vitest';
import { operatedStage } from '../../support/operated.ts';
import { as, countsOf, quorum } from './support.ts';

async function withDeadLetterQueue() {
  const broker = await operatedStage(as('4.3'));
  const client = await broker.client();
  await client.assertQueue('jobs', quorum({ 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'dead' }));
  await client.assertQueue('dead', quorum());
  await client.send('jobs', 'job');
  return { broker, client };
}

test('looking at a dead letter that arrived over the limit keeps it', async () => {
  const { broker, client } = await withDeadLetterQueue();
  for (let failures = 0; failures < 21; failures++) client.reject(await client.take('jobs'), true);
  expect(await client.depth('dead')).toBe(1);

  await broker.api('POST', '/queues/%2F/dead/get', { count: 1, ackmode: 'ack_requeue_true', encoding: 'auto' });

  expect(countsOf(await client.drain('dead'))).toEqual(['job 1/21']);
});

test('a no-ack consumer that is already waiting sees the failures', async () => {
  const { client } = await withDeadLetterQueue();
  const received = [];
  await client.consume('dead', (message) => received.push(message), { noAck: true });

  client.reject(await client.take('jobs'), false);

  await client.depth('dead');
  expect(countsOf(received)).toEqual(['job 0/1']);
});
