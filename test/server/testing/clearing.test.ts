import { once } from 'node:events';
import { afterAll, afterEach, describe, expect, test } from 'vitest';
import { WireClient } from '../../../compat/wire-client.ts';
import { startTestBroker } from '../../../src/server/testing/index.ts';
import { deadLettersTo, kit } from '../../support/kit.ts';
import { clientFor, numbered, textOf } from '../../support/stage.ts';

const BRIEFLY = { timeoutMs: 20 };
const HOUR_MS = 3_600_000;

describe.each(['classic', 'quorum'])('in a %s queue', (type) => {
  test.each([
    ['ack', (client, job) => client.ack(job)],
    ['multiple ack', (client, job) => client.ack(job, true)],
    ['requeue', (client, job) => client.nack(job)],
    ['reject', (client, job) => client.reject(job, false)],
    ['recover', (client) => client.recover()],
  ])('a late %s of a cleared delivery has no effect, and the consumer goes on', async (_, answer) => {
    const { broker, client, texts } = await kit();
    await client.assertQueue('dead');
    await client.assertQueue('jobs', { ...deadLettersTo('dead'), arguments: { 'x-queue-type': type } });
    await client.prefetch(1);
    const got = [];
    await client.consume('jobs', (job) => got.push(job));
    await client.send('jobs', ['held', 'ready']);

    await broker.clearMessages();
    await broker.clock.advance(HOUR_MS);
    await answer(client, got[0]);
    await client.send('jobs', ['next', 'beyond the prefetch']);

    expect([await texts('jobs'), await texts('dead')]).toEqual([['next', 'beyond the prefetch'], []]);
    expect(got.map(textOf)).toEqual(['held', 'next']);
    await expect(broker.waitForSettlement('jobs', BRIEFLY)).rejects.toThrow('No delivery');
  });
});

test('a cleared delivery does not come back with a closed channel or a restart, and a wrong tag is still refused', async () => {
  const { broker, client, texts } = await kit();
  await client.assertQueue('jobs');
  await client.send('jobs', numbered(3000));
  await client.take('jobs');

  await broker.clearMessages();

  client.ack({ fields: { deliveryTag: 2 } } as never);
  expect((await once(client, 'error'))[0].message).toContain('unknown delivery tag 2');
  expect(await texts('jobs')).toEqual([]);
  await broker.restart();
  expect(await texts('jobs')).toEqual([]);
});

test('consumers that share a prefetch go on after a clearing', async () => {
  const { broker, client } = await kit();
  await client.prefetch(1, true);
  const got = [];
  for (const queue of ['first', 'second']) {
    await client.assertQueue(queue);
    await client.consume(queue, (job) => got.push(textOf(job)));
    await client.send(queue, 'old');
  }

  await broker.clearMessages();

  await client.send('second', 'new');
  await client.checkQueue('second');
  expect(got).toEqual(['old', 'new']);
});

test('delayed messages and waiting dead letters never arrive, and later ones do', async () => {
  const { broker, client, texts } = await kit();
  const retrying = {
    'x-queue-type': 'quorum',
    'x-dead-letter-strategy': 'at-least-once',
    'x-overflow': 'reject-publish',
  };
  await client.assertQueue('source', { ...deadLettersTo('target'), arguments: retrying });
  await client.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  const sendBoth = async (body) => {
    await broker.publish('later', '', `delayed ${body}`, { headers: { 'x-delay': HOUR_MS } });
    await client.send('source', `dead ${body}`);
    client.reject(await client.take('source'), false);
  };
  await sendBoth('before');

  await broker.clearMessages();

  await sendBoth('after');
  await client.assertQueue('target');
  await client.bindQueue('target', 'later', '');
  await broker.clock.advance(HOUR_MS);
  expect(await texts('target')).toEqual(['dead after', 'delayed after']);
});

test('a stream is emptied, and its readers get only what comes next', async () => {
  const { broker, client, texts } = await kit();
  await client.assertQueue('log', { arguments: { 'x-queue-type': 'stream' } });
  await client.prefetch(1);
  const got = [];
  await client.consume('log', (event) => got.push(event), { arguments: { 'x-stream-group': 'audit' } });
  await client.send('log', numbered(5));

  await broker.clearMessages();

  expect(await texts('log')).toEqual([]);
  client.nack(got[0]);
  await client.send('log', 'next');
  expect(await broker.streams.fetch('log', 0)).toMatchObject([{ text: 'next', offset: 5 }]);
  await broker.restart();
  expect([got.map(textOf), await texts('log')]).toEqual([['0', 'next'], ['next']]);
});

test('what a transaction has not committed is cleared too', async () => {
  const { broker, client, texts } = await kit();
  await client.assertQueue('jobs');
  await client.send('jobs', 'held');
  const wire = await WireClient.open(broker.url);
  await wire.call(1, 'channel.open');
  await wire.call(1, 'tx.select');
  await wire.call(1, 'basic.get', { queue: 'jobs' });
  wire.send(1, 'basic.reject', { deliveryTag: 1, requeue: true });
  wire.publish(1, { routingKey: 'jobs' }, 'uncommitted');

  await broker.clearMessages();

  await wire.call(1, 'tx.commit');
  expect(await texts('jobs')).toEqual([]);
  await wire.close();
});

test('the waits, the captures and the trace forget, and go on', async () => {
  const { broker, client } = await kit();
  await client.assertQueue('jobs');
  await client.consume('jobs', (job) => client.ack(job));
  const capture = broker.capture('');
  await client.send('jobs', 'old');
  await broker.waitForIdle();

  await broker.clearMessages();

  expect([capture.messages(), broker.trace()]).toEqual([[], []]);
  await client.send('jobs', 'new');
  const seen = [
    broker.waitForMessage('jobs'),
    capture.waitForMessage(),
    (await broker.waitForSettlement('jobs')).message,
  ];
  expect(await Promise.all(seen)).toMatchObject([{ text: 'new' }, { text: 'new' }, { text: 'new' }]);
});

test('only the vhost that is named is cleared, and a stopped one is refused', async () => {
  const { broker, client, texts } = await kit({ vhosts: ['w1'] });
  for (const each of [client, await clientFor(`${broker.url}/w1`)]) {
    await each.assertQueue('jobs');
    await each.send('jobs', 'x');
  }

  await broker.clearMessages({ vhost: 'w1' });

  expect([await broker.peek('jobs', { vhost: 'w1' }), await texts('jobs')]).toEqual([[], ['x']]);
  expect((await broker.waitForMessage('jobs')).text).toBe('x');
  await broker.stop({ vhost: 'w1' });
  await expect(broker.clearMessages()).rejects.toThrow("vhost 'w1' is down");
});

describe('passed straight to a hook', async () => {
  const broker = await startTestBroker({ definitions: { queues: [{ name: 'jobs' }] } });
  afterEach(broker.clearMessages as never);
  afterEach(broker.faults.clear as never);
  afterAll(broker.close);

  test.each(['first', 'second'])('it clears after the %s test', async (body) => {
    await broker.publish('', 'jobs', body);
    expect(await broker.peek('jobs')).toMatchObject([{ text: body }]);
  });
});

test('a clearing soon gives up on a worker that publishes for ever', async () => {
  const { broker, client } = await kit({ definitions: { queues: [{ name: 'jobs' }] } });
  let rounds = 0;
  await client.consume('jobs', (job) => {
    rounds++;
    client.sendToQueue('jobs', job.content, { persistent: true });
    client.ack(job);
  });
  await client.send('jobs', 'again');

  await broker.clearMessages();

  expect(rounds).toBeLessThan(1000);
  await client.disconnect();
});
