// In RabbitMQ 4.3 only a quorum queue has a consumer timeout, and it cancels the consumer instead of closing the channel.
import { once } from 'node:events';
import { expect, test } from 'vitest';
import { stage, textOf } from '../../support/stage.ts';
import { as, countsOf, quorum } from './support.ts';

const HALF_AN_HOUR_MS = 30 * 60_000;

async function withJobs(declaration = quorum({ 'x-consumer-timeout': 5000 })) {
  const broker = await stage(as('4.3'));
  const [client, other] = [await broker.client(), await broker.client()];
  await client.assertQueue('jobs', declaration);
  await client.send('jobs', 'first');
  const received = [];
  const consume = () => client.consume('jobs', (job) => received.push(job)).then(() => client.depth('jobs'));
  return { broker, client, other, received, consume };
}

test('the consumer is cancelled, and its delivery returns without counting as a failure', async () => {
  const { broker, client, other, received, consume } = await withJobs();
  await consume();
  await broker.advance(4999);
  expect(await client.checkQueue('jobs')).toMatchObject({ messageCount: 0, consumerCount: 1 });
  await broker.advance(1);
  expect(await client.checkQueue('jobs')).toMatchObject({ messageCount: 1, consumerCount: 0 });
  expect(received.map((job) => job && textOf(job))).toEqual(['first', null]);

  client.ack(received[0]);
  await client.depth('jobs');
  expect(countsOf(await other.drain('jobs'))).toEqual(['first 1/0']);
});

test('a later delivery can still be acked, and a tag that was never given is still an error', async () => {
  const { broker, client, other, received, consume } = await withJobs();
  await consume();
  await broker.advance(3000);
  await client.send('jobs', 'second');
  await broker.advance(2000);
  await client.depth('jobs');

  client.ack(received[1], true);
  await client.depth('jobs');
  await broker.advance(HALF_AN_HOUR_MS);
  expect(await other.drainTexts('jobs')).toEqual(['first']);
  client.ack({ fields: { deliveryTag: 3 } });
  expect(String(await once(client, 'error'))).toContain('unknown delivery tag 3');
});

test('a later delivery that is not acked returns too', async () => {
  const { broker, client, other, consume } = await withJobs();
  await consume();
  await broker.advance(3000);
  await client.send('jobs', 'second');
  await broker.advance(5000);
  expect(await client.depth('jobs')).toBe(2);
  expect(await other.drainTexts('jobs')).toEqual(['first', 'second']);
});

test('a get that times out closes its channel', async () => {
  const { broker, client, other } = await withJobs();
  await client.take('jobs');
  const closed = once(client, 'error');
  await broker.advance(5000);
  expect(String(await closed)).toContain('timed out');
  expect(countsOf(await other.drain('jobs'))).toEqual(['first 1/0']);
});

test('so does a consumer whose client does not understand a cancel', async () => {
  const { broker } = await withJobs();
  const wire = await broker.wire({ capabilities: [] });
  await wire.call(1, 'basic.consume', { queue: 'jobs' });
  await wire.expect(1, 'basic.deliver');
  await broker.advance(5000);
  expect((await wire.expect(1, 'channel.close')).method).toMatchObject({ replyCode: 406 });
});

test.each(['classic', 'stream'])('a delivery from a %s queue never times out', async (type) => {
  const { broker, client } = await withJobs({ arguments: { 'x-queue-type': type } });
  await client.prefetch(1);
  const options = type === 'stream' ? { arguments: { 'x-stream-offset': 'first' } } : {};
  await new Promise((delivered) => client.consume('jobs', delivered, options));
  await broker.advance(3 * HALF_AN_HOUR_MS);
  await client.checkQueue('jobs');
  expect(broker.core.vhost('/').anyQueue('jobs')).toMatchObject({ consumerCount: 1, unacked: { count: 1 } });
});

test('a second timeout on a channel is on time', async () => {
  const { broker, client, consume } = await withJobs();
  await client.assertQueue('slower', quorum({ 'x-consumer-timeout': 5100 }));
  await client.send('slower', 'second');
  await client.consume('slower', () => {});
  await consume();

  await broker.advance(5099);
  expect([await client.depth('jobs'), await client.depth('slower')]).toEqual([1, 0]);
  await broker.advance(1);
  expect(await client.depth('slower')).toBe(1);
});
