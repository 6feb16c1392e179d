import { describe, expect, test } from 'vitest';
import { DEFAULT_MEMORY_LIMITS } from '../../../src/storage/journal/memory-limits.ts';
import { STARVED_MEMORY } from '../../support/manual-broker.ts';
import { MEMORY_SETTINGS, numbered, stage, textOf } from '../../support/stage.ts';

const SMALL_MEMORY = { ...DEFAULT_MEMORY_LIMITS, totalBytes: 200_000, windowBytes: 100_000, pageBytes: 20_000 };

describe.each(MEMORY_SETTINGS)('with $memory', ({ options }) => {
  test.each([true, false])('a backlog comes out in order (persistent: %s)', async (persistent) => {
    const client = await (await stage(options)).client();
    await client.assertQueue('jobs');
    await client.send('jobs', numbered(3000), { persistent });
    await client.prefetch(50);

    expect((await client.receive('jobs', 3000)).map(textOf)).toEqual(numbered(3000));
  });

  test('what a worker leaves unacked goes back to its place, ahead of the backlog', async () => {
    const broker = await stage(options);
    const [first, second] = [await broker.client(), await broker.client()];
    await first.assertQueue('jobs');
    await first.send('jobs', numbered(5), {});
    const taken = [await first.take('jobs'), await first.take('jobs'), await first.take('jobs')];
    await broker.engine.idle();

    first.nack(taken[2]);
    first.ack(taken[1]);
    await first.close();

    const messages = await second.drain('jobs');
    expect(messages.map(textOf)).toEqual(['0', '2', '3', '4']);
    expect(messages.map(({ fields }) => fields.redelivered)).toEqual([true, true, false, false]);
  });

  test('a rejected message is dead-lettered even if its queue goes in the same breath', async () => {
    const broker = await stage(options);
    const client = await broker.client();
    await client.assertQueue('dead');
    await client.assertQueue('jobs', { autoDelete: true, deadLetterExchange: '', deadLetterRoutingKey: 'dead' });
    await client.send('jobs', 'doomed');
    const { consumerTag } = await client.consume('jobs', () => {});
    await broker.engine.idle();

    client.nackAll(false);
    await client.cancel(consumerTag);

    expect((await client.receive('dead', 1)).map(textOf)).toEqual(['doomed']);
  });

  test('a whole backlog expires in order, with nobody looking', async () => {
    const broker = await stage(options);
    const client = await broker.client();
    await client.assertQueue('dead');
    await client.assertQueue('jobs', {
      messageTtl: 30 * 86_400_000,
      deadLetterExchange: '',
      deadLetterRoutingKey: 'dead',
    });
    for (const from of [0, 100, 200]) await client.send('jobs', numbered(100, from));

    await broker.advance(30 * 86_400_000 - 1);
    expect(await client.depth('dead')).toBe(0);
    await broker.advance(1);

    expect(await client.drainTexts('dead')).toEqual(numbered(300));
  });
});

describe('while the head is being read', () => {
  async function withHeadOnDisk(queueOptions = {}) {
    const broker = await stage({ settings: { memory: STARVED_MEMORY } });
    const [client, other] = [await broker.client(), await broker.client()];
    await client.assertQueue('jobs', queueOptions);
    for (const body of numbered(3)) await client.send('jobs', body, { persistent: true, priority: 5 });
    await broker.engine.idle();
    broker.engine.reads.shut();
    return { broker, client, other };
  }

  test('a get waits, and neither the tail nor a lower priority overtakes', async () => {
    const { broker, client, other } = await withHeadOnDisk({ maxPriority: 9 });
    const got = client.drainTexts('jobs');
    await other.send('jobs', 'low', { priority: 1 });
    await other.send('jobs', 'tail', { priority: 5 });

    broker.engine.reads.open();

    expect(await got).toEqual(['0', '1', '2', 'tail', 'low']);
  });

  test('a purge makes the late page void', async () => {
    const { broker, client, other } = await withHeadOnDisk();
    const received = client.receive('jobs', 1);
    await client.depth('jobs');
    expect(await other.purgeQueue('jobs')).toEqual({ messageCount: 3 });
    await other.send('jobs', 'after the purge');

    broker.engine.reads.open();

    expect((await received).map(textOf)).toEqual(['after the purge']);
  });

  test('drops are owed, and settled before any count', async () => {
    const { broker, client, other } = await withHeadOnDisk({ maxLength: 3 });
    await other.send('jobs', numbered(4, 3));
    const depth = client.depth('jobs');

    broker.engine.reads.open();

    expect(await depth).toBe(3);
    expect(await client.drainTexts('jobs')).toEqual(['4', '5', '6']);
  });

  test('a getter that is cut off takes nothing with it', async () => {
    const { broker, other } = await withHeadOnDisk();
    const getter = await broker.wire();
    getter.send(1, 'basic.get', { queue: 'jobs', noAck: true });
    getter.sendFrame(9, 0);
    await getter.expect(0, 'connection.close');

    broker.engine.reads.open();

    expect(await other.drainTexts('jobs')).toEqual(numbered(3));
  });
});

test('one budget bounds the memory of all queues, unacked messages included', async () => {
  const broker = await stage({ settings: { memory: SMALL_MEMORY } });
  const [publisher, hoarder] = [await broker.client(), await broker.client()];
  const bodies = numbered(500).map((body) => body.padEnd(1000));
  for (const queue of numbered(6)) await publisher.assertQueue(queue, { durable: false });
  await hoarder.consume('0', () => {});

  for (const queue of numbered(6)) await publisher.send(queue, bodies, {});
  await broker.engine.idle();
  expect(broker.store.budget.heldBytes).toBeLessThanOrEqual(SMALL_MEMORY.totalBytes);

  await hoarder.close();
  for (const queue of numbered(6)) expect((await publisher.receive(queue, 500)).map(textOf)).toEqual(bodies);
  await publisher.depth('0');
  expect(broker.store.budget).toMatchObject({ heldBytes: 0, entries: { inWindows: 0, taken: 0, segments: 0 } });
});

test('consumers that catch up with a steady publisher leave the disk behind', async () => {
  const broker = await stage({ settings: { memory: SMALL_MEMORY } });
  const [publisher, consumer] = [await broker.client(), await broker.client()];
  await publisher.assertQueue('jobs', { durable: false });
  await publisher.send('jobs', numbered(2000), {});
  await consumer.prefetch(100);
  const received = consumer.receive('jobs', 4000);

  for (let from = 2000; from < 4000; from += 10) await publisher.send('jobs', numbered(10, from), {});

  expect((await received).map(textOf)).toEqual(numbered(4000));
  await consumer.depth('jobs');
  await broker.engine.idle();
  const batches = broker.engine.batches.length;
  await publisher.send('jobs', numbered(10), {});
  await broker.engine.idle();
  expect(broker.engine.batches).toHaveLength(batches);
});
