// Jobs on messages that consumers hold and return. Each kind of queue and each version puts those back in its own way.
import { describe, expect, test } from 'vitest';
import { as, retrying } from '../version/support.ts';
import { toolboxStage } from './stage.ts';

const MOVE = { action: 'move', queue: 'from', to: 'to' };
const QUORUM = { 'x-queue-type': 'quorum' };

describe.each([
  ['a classic queue', '4.2', {}],
  ['a priority queue', '4.2', { 'x-max-priority': 2 }],
  ['a quorum queue', '4.2', { ...QUORUM, 'x-delivery-limit': 1_000_000 }],
  ['a quorum queue that requeues at the back', '3.13', QUORUM],
  ['a quorum queue that requeues at the back', '4.2', { ...QUORUM, 'x-delivery-limit': -1 }],
  ['a quorum queue', '4.3', QUORUM],
] as const)('in %s of RabbitMQ %s', (_, version, kind) => {
  test('a poison message is caught as it comes back, and what a hung consumer holds stays', async () => {
    const { broker, client, start, finish, search, texts } = await toolboxStage({ from: kind, to: {} }, as(version));
    await client.send('from', ['hung', 'poison']);
    await client.take('from');
    const worker = await broker.client();
    await worker.consume('from', (message) => message && worker.nack(message));
    await expect.poll(() => texts('from', { where: ['delivery_count>3'] })).toEqual(['poison']);

    const job = await start(MOVE);
    await expect.poll(() => broker.advance(100).then(() => texts('to'))).toEqual(['poison']);

    expect(await finish(job)).toMatchObject({ state: 'done', matched: 2, done: 1, skipped: { held: 1 } });
    expect(await search('from')).toMatchObject([{ payload: 'hung', held_by: { user: 'guest' } }]);
    expect(await broker.api('GET', '/queues/%2F/from')).toMatchObject({ messages: 1, messages_unacknowledged: 1 });
  });

  test('a message that is delivered and returned while a slow job waits to take it is moved', async () => {
    const { client, start, finish, texts } = await toolboxStage({ from: kind, to: {} }, as(version));
    await client.send('from', ['first', 'second', 'third']);
    const job = await start({ ...MOVE, rate: 10 });
    await expect.poll(() => texts('to')).toEqual(['first']);

    client.nack(await client.take('from'));
    client.ack(await client.take('from'));
    await client.depth('from');

    expect(await finish(job)).toMatchObject({ state: 'done', done: 2, skipped: { taken: 1 } });
    expect([await texts('to'), await texts('from')]).toEqual([['first', 'second'], []]);
  });

  test('a message that a consumer gets while a slow job waits to take it counts as held', async () => {
    const { client, start, finish, texts } = await toolboxStage({ from: kind, to: {} }, as(version));
    await client.send('from', ['first', 'second']);
    const job = await start({ ...MOVE, rate: 10 });
    await expect.poll(() => texts('to')).toEqual(['first']);

    await client.take('from');

    expect((await finish(job)).skipped).toEqual({ held: 1 });
  });

  test('a held message that a job has caught and cannot move is delivered again', async () => {
    const queues = { from: kind, to: { 'x-max-length': 0 } };
    const { broker, client, start, finish } = await toolboxStage(queues, as(version));
    await client.send('from', 'held');
    const held = await client.take('from');
    const job = await start(MOVE);
    await broker.engine.idle();

    client.nack(held);
    await client.depth('from');

    expect(await finish(job)).toMatchObject({ state: 'stopped', done: 0 });
    expect(await client.drainTexts('from')).toEqual(['held']);
  });
});

test('a message that is requeued at the back before a job has reached it is not called consumed', async () => {
  const { client, start, finish, texts } = await toolboxStage({ from: QUORUM, to: {} }, as('3.13'));
  await client.send('from', ['first', 'second', 'third']);
  const job = await start({ ...MOVE, rate: 10 });
  await expect.poll(() => texts('to')).toEqual(['first']);

  client.ack(await client.take('from'));
  client.nack(await client.take('from'));
  await client.depth('from');

  expect((await finish(job)).skipped).toEqual({ taken: 1, requeued: 1 });
});

test('a job that is cancelled does not end the claim of another', async () => {
  const { broker, client, start, finish } = await toolboxStage({ from: {}, to: {} });
  await client.send('from', 'held');
  const held = await client.take('from');
  const [first, second] = [await start(MOVE), await start(MOVE)];
  await broker.api('DELETE', `/jobs/%2F/${first.id}`);

  client.nack(held);

  expect(await client.get('from')).toBe(false);
  expect(await finish(second)).toMatchObject({ done: 1 });
});

test('a message is taken while it waits for its retry, and the others are retried in time', async () => {
  const from = retrying('all', { 'x-delayed-retry-min': 60_000 }).arguments;
  const { broker, client, start, finish, texts } = await toolboxStage({ from, to: {} }, as('4.3'));
  await client.send('from', ['poison waiting', 'other', 'poison held']);
  const [waiting, other, held] = [await client.take('from'), await client.take('from'), await client.take('from')];
  for (const message of [waiting, other]) client.nack(message);
  await client.depth('from');

  const job = await start({ ...MOVE, where: ['body~poison'] });
  await broker.engine.idle();
  client.nack(held);
  await client.depth('from');

  expect(await finish(job)).toMatchObject({ state: 'done', matched: 2, done: 2 });
  expect(await texts('to')).toEqual(['poison waiting', 'poison held']);
  expect(await broker.api('GET', '/queues/%2F/from')).toMatchObject({ messages: 1, messages_ready: 0 });
  await broker.advance(60_000);
  expect(await client.drainTexts('from')).toEqual(['other']);
});
