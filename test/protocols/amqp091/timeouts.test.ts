import { once } from 'node:events';
import { expect, test } from 'vitest';
import { operatedStage } from '../../support/operated.ts';
import { stage, textOf } from '../../support/stage.ts';

test.each([
  ['30 minutes', {}, 30 * 60_000],
  ["the queue's x-consumer-timeout", { 'x-consumer-timeout': 5000 }, 5000],
])('a delivery left unacked for %s closes its channel, and goes back', async (_, queueArguments, timeoutMs) => {
  const broker = await stage();
  const [slow, next] = [await broker.client(), await broker.client()];
  await slow.assertQueue('jobs', { arguments: queueArguments });
  await slow.send('jobs', ['answered', 'forgotten']);
  const answered = await slow.take('jobs');
  await broker.advance(1000);
  await slow.take('jobs');
  slow.ack(answered);
  await slow.depth('jobs');
  await broker.advance(timeoutMs - 1);
  expect(await slow.depth('jobs')).toBe(0);

  const [[error]] = await Promise.all([once(slow, 'error'), broker.advance(1)]);

  expect(error.message).toContain(`acknowledgement on channel 1 timed out. Timeout value used: ${timeoutMs} ms`);
  expect(await next.drainTexts('jobs')).toEqual(['forgotten']);
});

test('a consumer that misses its heartbeats loses its messages to the next, in their order', async () => {
  const broker = await stage();
  const [silent, next] = [await broker.wire({ tune: { heartbeat: 10 } }), await broker.client()];
  await next.assertQueue('jobs');
  await next.send('jobs', ['1', '2', '3']);
  await silent.call(1, 'basic.qos', { prefetchCount: 2 });
  await silent.call(1, 'basic.consume', { queue: 'jobs' });

  await broker.advance(25_000);

  await silent.until(() => silent.closed);
  expect(silent.heartbeats).toBeGreaterThanOrEqual(3);
  expect((await next.drain('jobs')).map((message) => [textOf(message), message.fields.redelivered])).toEqual([
    ['1', true],
    ['2', true],
    ['3', false],
  ]);
  expect(broker.logs).toContainEqual(expect.objectContaining({ level: 'warn', cause: 'missed heartbeats' }));
});

test('no timer outlives the broker', async () => {
  const broker = await stage();
  const client = await broker.client();
  await client.assertQueue('jobs', { expires: 1000, messageTtl: 1000 });
  await client.send('jobs', ['unacked', 'ready']);
  await client.take('jobs');
  await broker.wire({ tune: { heartbeat: 10 } });

  await broker.close();

  expect(broker.clock.pendingTimers).toBe(0);
});

test.each(['consumer', 'get'])("a policy's consumer-timeout holds for what a %s has already", async (taker) => {
  const broker = await operatedStage();
  const client = await broker.client();
  await client.assertQueue('jobs');
  await client.send('jobs', 'held');
  await (taker === 'get' ? client.take('jobs') : client.consume('jobs', () => {}, { consumerTag: 'hung' }));
  await broker.advance(5000);
  await broker.api('PUT', '/policies/%2F/hurry', { pattern: '', definition: { 'consumer-timeout': 10_000 } });
  await broker.advance(4999);
  expect(await client.depth('jobs')).toBe(0);

  await broker.advance(1);

  expect(await (await broker.client()).depth('jobs')).toBe(1);
  const consumer = taker === 'get' ? undefined : 'hung';
  expect(broker.logs).toContainEqual(
    expect.objectContaining({ level: 'warn', queue: 'jobs', consumer, user: 'guest' }),
  );
});

test("a consumer's own x-consumer-timeout goes before its queue's", async () => {
  const broker = await stage();
  const client = await broker.client();
  await client.assertQueue('jobs', { arguments: { 'x-consumer-timeout': 1000 } });
  await client.send('jobs', 'held');
  await client.consume('jobs', () => {}, { arguments: { 'x-consumer-timeout': 5000 } });
  await broker.advance(4999);
  expect(await client.depth('jobs')).toBe(0);

  await broker.advance(1);

  expect(await (await broker.client()).depth('jobs')).toBe(1);
});
