// Jobs on messages that consumers hold and return. Each kind of queue and each version puts those back in its own way.
import { describe, expect, test } from 'vitest';
import { STARVED_MEMORY } from '../../support/manual-broker.ts';
import { MEMORY_SETTINGS, numbered } from '../../support/stage.ts';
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

describe.each(MEMORY_SETTINGS)('with $memory', ({ options }) => {
  test.each([
    ['move', 'keeps their place', {}],
    ['move', 'requeues at the back', QUORUM],
    ['copy', 'requeues at the back', QUORUM],
  ])('a slow %s gets each message once that a consumer returns to a queue which %s', async (action, _, kind) => {
    const { client, start, finish, texts } = await toolboxStage({ from: kind, to: {} }, { ...options, ...as('3.13') });
    await client.send('from', numbered(6));
    const job = await start({ ...MOVE, action, rate: 10 });
    await expect.poll(() => texts('to')).toEqual(['0']);

    for (let round = 0; round < 2; round++) {
      const held = [];
      for (let count = 0; count < 4; count++) held.push(await client.take('from'));
      for (const message of held) client.nack(message);
    }
    await client.send('from', 'new');

    const { examined, done, skipped } = await finish(job);
    expect([examined, done, skipped]).toEqual([6, 6, {}]);
    expect((await texts('to')).sort()).toEqual(numbered(6));
  });
});

test("a target's waiting dead letters count towards its limit, and why finds them", async () => {
  const keeping = { 'x-overflow': 'reject-publish', 'x-dead-letter-strategy': 'at-least-once' };
  const to = { ...QUORUM, ...keeping, 'x-max-length': 41, 'x-dead-letter-exchange': 'gone' };
  const { broker, client, run } = await toolboxStage({ from: {}, to }, { settings: { memory: STARVED_MEMORY } });
  for (const messageId of numbered(40)) client.sendToQueue('to', Buffer.from('dead'), { messageId, expiration: 1 });
  await client.send('from', numbered(3));
  await broker.advance(10);
  await client.depth('to');

  expect(await run(MOVE)).toMatchObject({ state: 'stopped', done: 1, reason: expect.stringContaining('length limit') });
  for (const id of [0, 39])
    expect((await broker.api('GET', `/why/%2F?id=${id}`)).found).toMatchObject([{ state: 'dead-letter', queue: 'to' }]);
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
