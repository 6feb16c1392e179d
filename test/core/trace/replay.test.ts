import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { STARVED_MEMORY } from '../../support/manual-broker.ts';
import { operatedStage, PASSWORD } from '../../support/operated.ts';
import { MEMORY_SETTINGS, numbered, scratchFolder } from '../../support/stage.ts';

const diedIn = (queue: string, exchange = '', key = queue) => ({
  persistent: true,
  headers: { 'x-death': [{ queue, exchange, 'routing-keys': [key] }] },
});

describe.each(['classic', 'quorum'])('while a replay of a %s queue waits for the disk', (type) => {
  const COUNT = 40;

  /** The replay has passed over the first messages, which are in memory, and cannot read the others. */
  async function start({ queueArguments = {}, options = {} } = {}) {
    const memory = { ...STARVED_MEMORY, totalBytes: 2 ** 24, totalEntries: 1000, windowBytes: 3200 };
    const broker = await operatedStage({ settings: { memory }, ...options });
    const client = await broker.client();
    await client.assertQueue('jobs');
    await client.assertQueue('dead', { arguments: { 'x-queue-type': type, ...queueArguments } });
    await client.send('dead', numbered(COUNT), diedIn('later'));
    await broker.addUser('ann', {}, ['management']);
    await broker.engine.idle();
    broker.engine.reads.shut();
    const { readCount } = broker.engine;
    const replaying = broker.api('POST', '/queues/%2F/dead/replay', {}, `ann:${PASSWORD}`).catch(String);
    while (broker.engine.readCount === readCount) await nextTurn();
    await broker.engine.idle();
    const finish = () => {
      broker.engine.reads.open();
      return replaying;
    };
    return { broker, client, finish };
  }

  test('what it has passed over is counted, and shown as ready', async () => {
    const { broker, client, finish } = await start();

    expect(await broker.api('GET', '/queues/%2F/dead')).toMatchObject({ messages: COUNT, messages_ready: COUNT });
    const { items } = await broker.api('GET', '/queues/%2F/dead/messages?count=2');

    expect(items.map(({ state }) => state)).toEqual(['ready', 'ready']);
    expect(await finish()).toEqual({ replayed: 0, skipped: COUNT });
    expect(await client.drainTexts('dead')).toEqual(numbered(COUNT));
  });

  test('a delete counts every message, and ends the replay', async () => {
    const { client, finish } = await start();

    expect(await client.deleteQueue('dead')).toEqual({ messageCount: COUNT });
    expect(await finish()).toMatchObject({ replayed: 0 });
  });

  test('a get takes the oldest message', async () => {
    const { client, finish } = await start();

    expect((await client.take('dead')).content.toString()).toBe('0');
    await finish();
  });

  test('what it has passed over expires on time', async () => {
    const deadLettering = { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'jobs' };
    const { broker, client, finish } = await start({ queueArguments: { 'x-message-ttl': 1000, ...deadLettering } });

    await broker.advance(1000);

    expect(await client.depth('jobs')).toBeGreaterThan(0);
    await finish();
    await client.depth('dead');
    expect(await client.drainTexts('jobs')).toEqual(numbered(COUNT));
  });

  test('a length limit pushes out the oldest', async () => {
    const { client, finish } = await start({ queueArguments: { 'x-max-length': COUNT } });

    await client.send('dead', String(COUNT));

    expect(await client.depth('dead')).toBe(COUNT);
    await finish();
    expect(await client.drainTexts('dead')).toEqual(numbered(COUNT, 1));
  });

  test('a second replay finds what the first has passed over', async () => {
    const { broker, client, finish } = await start();
    await client.assertQueue('later');

    const second = broker.api('POST', '/queues/%2F/dead/replay');
    await broker.api('GET', '/overview');
    const first = await finish();

    expect(first.replayed + (await second).replayed).toBe(COUNT);
    expect((await client.drainTexts('later')).sort()).toEqual(numbered(COUNT).sort());
  });

  test('a stop keeps every message in its place', async () => {
    const { broker, finish } = await start({ options: { dataDir: scratchFolder() } });

    await Promise.all([broker.restart(), finish()]);

    expect(await (await broker.client()).drainTexts('dead')).toEqual(numbered(COUNT));
  });
});

test('a purge during a replay leaves the queue empty, after a restart too', async () => {
  const broker = await operatedStage({ dataDir: scratchFolder() });
  const client = await broker.client();
  await client.assertQueue('jobs');
  await client.assertQueue('dead');
  await client.send('dead', 'first', diedIn('jobs'));
  await client.send('dead', numbered(20_000));

  const firstReplayed = client.receive('jobs', 1);
  await client.depth('jobs');
  const replaying = broker.api('POST', '/queues/%2F/dead/replay');
  await firstReplayed;
  const { messageCount } = await client.purgeQueue('dead');

  expect((await replaying).skipped).toBeLessThan(20_000);
  expect([messageCount, await client.depth('dead')]).toEqual([20_000, 0]);
  await broker.restart();
  expect(await (await broker.client()).depth('dead')).toBe(0);
});

describe.each(MEMORY_SETTINGS)('with $memory', ({ options }) => {
  async function start() {
    const broker = await operatedStage(options);
    return {
      client: await broker.client(),
      replay: (body = {}) => broker.api('POST', '/queues/%2F/dead/replay', body),
    };
  }

  test.each([
    ['drop-head', { 'x-max-length': 3 }],
    ['drop-head by bytes', { 'x-max-length-bytes': 3 }],
    ['drop-head, quorum', { 'x-max-length': 3, 'x-queue-type': 'quorum' }],
    ['reject-publish by bytes', { 'x-max-length-bytes': 3, 'x-overflow': 'reject-publish' }],
    ['reject-publish, quorum', { 'x-max-length': 3, 'x-overflow': 'reject-publish', 'x-queue-type': 'quorum' }],
  ])('a replay fills a queue only up to its limit (%s), and the rest keep their place', async (_, limit) => {
    const { client, replay } = await start();
    await client.assertQueue('jobs', { arguments: limit });
    await client.assertQueue('dead');
    await client.send('jobs', ['a', 'b']);
    await client.send('dead', numbered(5), diedIn('jobs'));

    expect(await replay()).toEqual({ replayed: 1, skipped: 4 });
    expect(await client.drainTexts('jobs')).toEqual(['a', 'b', '0']);
    expect(await client.drainTexts('dead')).toEqual(numbered(4, 1));
  });

  test('a message that died in the queue where it is stays there', async () => {
    const { client, replay } = await start();
    await client.assertQueue('dead');
    await client.send('dead', ['a', 'b'], diedIn('dead'));

    expect(await replay()).toEqual({ replayed: 0, skipped: 2 });
    expect(await client.drainTexts('dead')).toEqual(['a', 'b']);
  });

  test('an urgent message that dies again at once is replayed once, and so are the others', async () => {
    const { client, replay } = await start();
    await client.assertQueue('jobs');
    await client.assertQueue('fatal', { messageTtl: 0, deadLetterExchange: '', deadLetterRoutingKey: 'dead' });
    await client.assertQueue('dead', { maxPriority: 5 });
    await client.send('dead', ['a', 'b'], diedIn('jobs'));
    await client.send('fatal', 'urgent', { priority: 5 });

    expect(await replay()).toEqual({ replayed: 3, skipped: 0 });
    expect(await client.drainTexts('jobs')).toEqual(['a', 'b']);
  });

  test('in a quorum queue, returned and urgent messages still overtake what was passed over', async () => {
    const { client, replay } = await start();
    await client.assertQueue('dead', { arguments: { 'x-queue-type': 'quorum' } });
    await client.send('dead', ['held', 'a', 'b']);
    const held = await client.take('dead');

    await replay();
    await client.send('dead', 'urgent', { priority: 9 });
    client.nack(held);

    expect(await client.drainTexts('dead')).toEqual(['held', 'urgent', 'a', 'b']);
  });

  test('replays take messages from among those that were passed over, and the others keep their order', async () => {
    const { client, replay } = await start();
    await client.assertQueue('dead');
    for (const text of numbered(12)) await client.send('dead', text, diedIn(`q${Number(text) % 4}`));

    for (const queue of ['q3', 'q1', 'q2']) {
      await client.assertQueue(queue);
      expect(await replay()).toMatchObject({ replayed: 3 });
    }

    expect(await client.drainTexts('q1')).toEqual(['1', '5', '9']);
    expect(await client.drainTexts('dead')).toEqual(['0', '4', '8']);
  });
});
