import { crc32 } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { STARVED_MEMORY } from '../../support/manual-broker.ts';
import { operatedStage } from '../../support/operated.ts';
import { durableStage, MEMORY_SETTINGS, numbered, stage, textOf } from '../../support/stage.ts';
import { asStream, FROM_FIRST, keyed, offsetOf, partitionOf, readerOf } from './readers.ts';

const HOUR_MS = 3_600_000;
const STARVED = { settings: { memory: STARVED_MEMORY } };
const atSecond = (timeMs: number) => ({ 'x-stream-offset': { '!': 'timestamp', value: Math.floor(timeMs / 1000) } });

async function withStream<Stage extends Awaited<ReturnType<typeof stage>>>(staged: Promise<Stage>, more: object = {}) {
  const broker = await staged;
  const client = await broker.client();
  await client.assertQueue('events', asStream(more));
  const replay = async (given: object = FROM_FIRST) => (await readerOf(broker, given)).texts();
  return { broker, client, replay };
}

describe.each(MEMORY_SETTINGS)('with $memory', ({ options }) => {
  test('small, large and transient messages keep their offsets through a crash', async () => {
    const { broker, client } = await withStream(durableStage(options));
    const bodies = ['a', 'large'.repeat(50_000), '', 'b'];
    for (const body of bodies) await client.send('events', body, {});

    await broker.crash();
    await (await broker.client()).send('events', 'c');

    const messages = await (await readerOf(broker)).news();
    expect(messages.map(textOf)).toEqual([...bodies, 'c']);
    expect(messages.map(offsetOf)).toEqual([0, 1, 2, 3, 4]);
  });

  test('a timestamp or an age starts at the first message since then, also after a restart', async () => {
    const { broker, client, replay } = await withStream(durableStage(options));
    const startMs = broker.clock.nowMs();
    for (const hour of numbered(5)) {
      await client.send('events', [`${hour}a`, `${hour}b`]);
      await broker.advance(HOUR_MS);
    }
    await broker.restart();

    expect(await replay(atSecond(startMs + 3 * HOUR_MS))).toEqual(['3a', '3b', '4a', '4b']);
    expect(await replay({ 'x-stream-offset': '90m' })).toEqual(['4a', '4b']);
    expect(await replay(atSecond(0))).toHaveLength(10);
    expect(await replay(atSecond(startMs + 9 * HOUR_MS))).toEqual([]);
  });
});

test('a reader sees nothing until it is synced, and an offset that a crash took is given anew', async () => {
  const { broker, client, replay } = await withStream(durableStage());
  const reader = await readerOf(broker);
  broker.engine.writes.shut();
  client.sendToQueue('events', Buffer.from('unsynced'));
  await client.checkExchange('amq.direct');
  expect(await reader.texts()).toEqual([]);

  await broker.crash();
  await (await broker.client()).send('events', 'synced');

  expect(await replay({ 'x-stream-offset': 0 })).toEqual(['synced']);
});

test.each([
  ['offset', () => ({ 'x-stream-offset': 150 })],
  ['time', (startMs: number) => atSecond(startMs + 150_000)],
])('a seek by %s takes a few reads, however many segments lie before', async (_, place) => {
  const { broker, client } = await withStream(stage(STARVED));
  const startMs = Math.ceil(broker.clock.nowMs() / 1000) * 1000;
  await broker.advance(startMs - broker.clock.nowMs());
  for (const body of numbered(200)) {
    await client.send('events', body);
    await broker.advance(1000);
  }
  const readsBefore = broker.engine.readCount;

  expect(await (await readerOf(broker, place(startMs), 1)).texts()).toEqual(['150']);
  expect(broker.engine.readCount - readsBefore).toBeLessThan(6);
});

test('old messages go by themselves, and offsets count on', async () => {
  const { broker, client, replay } = await withStream(durableStage(), { 'x-max-age': '2h' });
  await client.send('events', 'large'.repeat(50_000));
  await broker.advance(HOUR_MS);
  await client.send('events', 'young');

  await broker.advance(HOUR_MS + 1);
  expect(await replay()).toEqual(['young']);
  await broker.restart();
  await broker.advance(HOUR_MS + 1000);
  expect(await replay()).toEqual([]);
  expect(await broker.recordCount('messages', 'bodies'), 'only its state').toBe(1);

  await (await broker.client()).send('events', 'new');
  expect((await (await readerOf(broker)).news()).map(offsetOf)).toEqual([2]);
});

test('a stream keeps to its size, and a reader that is left behind goes on at the oldest message', async () => {
  const { broker, client, replay } = await withStream(stage(STARVED), { 'x-max-length-bytes': 3500 });
  const bodies = numbered(20).map((number) => number.padEnd(1000));
  const slow = await readerOf(broker, FROM_FIRST, 1);
  for (const body of bodies) await client.send('events', body);
  await broker.advance(0);

  expect(await replay()).toEqual(bodies.slice(17));
  slow.ack((await slow.news())[0]);
  expect((await slow.news()).map(offsetOf)).toEqual([17]);
});

test('a policy sets retention on a stream that is in use', async () => {
  const { broker, client, replay } = await withStream(operatedStage());
  await client.send('events', 'old');
  await broker.advance(2 * HOUR_MS);
  await client.send('events', 'new');

  await broker.api('PUT', '/policies/%2F/short', {
    pattern: '',
    'apply-to': 'streams',
    definition: { 'max-age': '1h' },
  });
  await broker.advance(0);

  expect(await replay()).toEqual(['new']);
});

test('a deleted stream leaves no record', async () => {
  const { broker, client } = await withStream(stage(), { 'x-partitions': 3 });
  await client.send('events', ['a', 'large'.repeat(50_000)]);
  await readerOf(broker, { ...FROM_FIRST, 'x-stream-group': 'billing' });

  await client.deleteQueue('events');

  expect(await broker.recordCount('messages', 'bodies')).toBe(0);
  expect(broker.store.budget.heldBytes).toBe(0);
});

test('a key goes to the partition that its CRC-32 names, and other messages go round', async () => {
  const { broker, client } = await withStream(stage(), { 'x-partitions': 4 });
  const keys = ['alice', 'bob', 'carol', 'žofie', 'alice'];
  for (const key of keys) await client.send('events', key, keyed(key));
  await client.send('events', numbered(8));

  const messages = await (await readerOf(broker)).news();
  const homeOf = (text: string) => partitionOf(messages.find((message) => textOf(message) === text) as never);
  expect(homeOf('alice'), 'the example of the manual').toBe(3);
  expect(keys.map(homeOf)).toEqual(keys.map((key) => crc32(key) % 4));
  expect(numbered(8).map(homeOf)).toEqual([0, 1, 2, 3, 0, 1, 2, 3]);
  for (const partition of [0, 1, 2, 3]) {
    const offsets = messages.filter((message) => partitionOf(message) === partition).map(offsetOf);
    expect(offsets).toEqual([...offsets.keys()]);
  }
});

test.each([
  [asStream({ 'x-partitions': 0 }), '0 is below the minimum of 1'],
  [asStream({ 'x-partitions': 257 }), '257 is above the maximum of 256'],
  [asStream({ 'x-partitions': 'four' }), 'expected integer'],
  [{ arguments: { 'x-partitions': 4 } }, 'of queue type rabbit_classic_queue'],
])('declaring with %j is refused', async (options, cause) => {
  const declaring = (await (await stage()).client()).assertQueue('events', options);
  await expect(declaring).rejects.toMatchObject({ code: 406, message: expect.stringContaining(cause) });
});

test('the number of partitions cannot change', async () => {
  const { client } = await withStream(stage(), { 'x-partitions': 4 });
  await expect(client.assertQueue('events', asStream({ 'x-partitions': 5 }))).rejects.toThrow(
    "inequivalent arg 'x-partitions'",
  );
});

test('large messages of one commit go a few at a time, not all together', async () => {
  const { broker, client, replay } = await withStream(stage(), { 'x-max-length-bytes': 5_000_000 });
  const bodies = numbered(171).map((number) => number.padEnd(30_000));
  const wire = await broker.wire();
  await wire.call(1, 'tx.select');
  for (const body of bodies.slice(0, -1)) wire.publish(1, { routingKey: 'events' }, body);
  await wire.call(1, 'tx.commit');
  await client.send('events', bodies.slice(-1));
  await broker.advance(0);

  expect(await client.depth('events')).toBe(163);
  expect(Number((await replay())[0])).toBe(8);
});
