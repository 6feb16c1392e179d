import { describe, expect, test } from 'vitest';
import { operatedStage } from '../../support/operated.ts';
import { durableStage, MEMORY_SETTINGS, numbered, stage, textOf } from '../../support/stage.ts';
import { asStream, inGroup, partitionOf, readerOf } from './readers.ts';

const partitionsOf = (messages: Parameters<typeof partitionOf>[0][]) => [...new Set(messages.map(partitionOf))].sort();

describe.each(MEMORY_SETTINGS)('with $memory', ({ options }) => {
  async function streamOf(count: number, more: object = {}) {
    const broker = await durableStage(options);
    const client = await broker.client();
    await client.assertQueue('events', asStream(more));
    await client.send('events', numbered(count));
    return { broker, client, member: (group = 'billing') => readerOf(broker, inGroup(group)) };
  }

  test.each(['restart', 'crash'] as const)('a group resumes at its first gap after a %s', async (stop) => {
    const { broker, member } = await streamOf(5);
    const first = await member();
    const messages = await first.news();
    for (const index of [0, 1, 3]) first.ack(messages[index]);
    await first.sync();

    await broker[stop]();

    expect(await (await member()).texts()).toEqual(['2', '3', '4']);
    expect(await (await member('audit')).texts(), 'another group').toEqual(numbered(5));
  });

  test('a new group whose offset is beyond the end waits for it, also through a restart', async () => {
    const { broker } = await streamOf(0);
    const early = { 'x-stream-group': 'billing', 'x-stream-offset': 5 };
    await (await readerOf(broker, early)).sync();
    await broker.restart();
    const member = await readerOf(broker, early);

    await (await broker.client()).send('events', numbered(7));

    expect(await member.texts()).toEqual(['5', '6']);
  });

  test('a member that filters differently from the others is refused', async () => {
    const { broker } = await streamOf(0, { 'x-partitions': 2 });
    const join = (more: object) => readerOf(broker, { ...inGroup('billing'), ...more });
    await join({ 'x-stream-filter': ['eu', 'uk'] });
    await join({ 'x-stream-filter': ['uk', 'eu', 'uk'] });

    for (const other of [
      {},
      { 'x-stream-filter': 'eu' },
      { 'x-stream-filter': ['eu', 'uk'], 'x-stream-match-unfiltered': true },
    ]) {
      await expect(join(other)).rejects.toThrow(/406.*another x-stream-filter/);
    }
  });

  test('a new group starts at the next message unless it says otherwise, and misses nothing from then on', async () => {
    const { broker, client } = await streamOf(2);
    await (await readerOf(broker, { 'x-stream-group': 'billing' })).disconnect();
    await client.send('events', 'while away');

    await broker.crash();

    expect(await (await readerOf(broker, inGroup('billing'))).texts()).toEqual(['while away']);
  });

  test('a requeued message comes again with all that followed it, and a rejected one is passed', async () => {
    const { member } = await streamOf(4);
    const reader = await member();
    const [zero, one, ...rest] = await reader.news();
    reader.reject(zero, false);
    reader.reject(one, true);
    for (const message of rest) reader.ack(message);

    const again = await reader.news();
    expect(again.map((message) => [textOf(message), message.fields.redelivered])).toEqual(
      ['1', '2', '3'].map((text) => [text, true]),
    );
    await reader.disconnect();
    expect(await (await member()).texts()).toEqual(['1', '2', '3']);
  });

  test('members share the partitions, and those beyond their number stand by', async () => {
    const { client, member } = await streamOf(0, { 'x-partitions': 2 });
    const [a, b, c] = [await member(), await member(), await member()];
    await client.send('events', numbered(4));

    expect([await a.texts(), await b.texts(), await c.texts()]).toEqual([['0', '2'], ['1', '3'], []]);

    await a.disconnect();
    expect([await b.texts(), await c.texts()]).toEqual([[], ['0', '2']]);
  });

  test('a partition moves only once its unacked messages are settled', async () => {
    const { client, member } = await streamOf(4, { 'x-partitions': 4 });
    const old = await member();
    const held = await old.news();
    const young = await member();
    await client.send('events', numbered(4, 4));
    expect(partitionsOf(await old.news())).toEqual([0, 1]);
    expect(await young.texts()).toEqual([]);

    old.ack(held.find((message) => partitionOf(message) === 2) as never);
    await old.sync();
    expect(await young.texts()).toEqual(['6']);

    old.reject(held.find((message) => partitionOf(message) === 3) as never, true);
    await old.sync();
    expect(await young.texts()).toEqual(['3', '7']);
  });

  test('a member that cancels can still settle what it has', async () => {
    const { client, member } = await streamOf(1);
    const [leaving, staying] = [await member(), await member()];
    const [held] = await leaving.news();
    await leaving.cancel(leaving.consumerTag);
    await client.send('events', '1');
    expect(await staying.texts()).toEqual([]);

    leaving.ack(held);
    await leaving.sync();

    expect(await staying.texts()).toEqual(['1']);
  });

  test("what a member's filter passes over counts as done", async () => {
    const { broker, client, member } = await streamOf(3);
    const picky = await readerOf(broker, { ...inGroup('billing'), 'x-stream-filter': 'red' });
    await client.send('events', 'red', { headers: { 'x-stream-filter-value': 'red' } });
    expect(await picky.texts()).toEqual(['red']);

    await broker.restart();

    expect(await (await member()).texts()).toEqual(['red']);
  });
});

test.each([
  [asStream(), { 'x-stream-group': '' }, 'a name must have from 1 to 255 bytes'],
  [asStream(), { 'x-stream-group': 'é'.repeat(128) }, 'a name must have from 1 to 255 bytes'],
  [asStream(), { 'x-stream-group': 7 }, 'expected string'],
  [asStream(), { 'x-stream-offset': 'soon' }, "'soon' is none of first, last, next"],
  [{}, { 'x-stream-group': 'billing' }, 'of queue type rabbit_classic_queue'],
])('a queue with %j refuses a consumer with %j', async (options, given, cause) => {
  const broker = await stage();
  await (await broker.client()).assertQueue('events', options);
  await expect(readerOf(broker, given)).rejects.toMatchObject({ code: 406, message: expect.stringContaining(cause) });
});

test('offsets that an import left unused do not count as missed', async () => {
  const broker = await operatedStage();
  await (await broker.client()).assertQueue('events', asStream());
  for (const offset of [0, 5]) await broker.api('POST', `/import/%2F?queue=events&offset=${offset}`, { payload: 'a' });
  await broker.api('PUT', '/queues/%2F/events/groups/billing', { offset: 'first' });

  expect(await (await readerOf(broker, inGroup('billing'))).news()).toHaveLength(2);
  expect(await broker.api('GET', '/queues/%2F/events/groups')).toMatchObject([{ missed: 0 }]);
});

test('a group that retention overtakes is logged and shown, with the count, until it is reset', async () => {
  const broker = await operatedStage();
  const client = await broker.client();
  const groups = '/queues/%2F/events/groups';
  const warnings = () => broker.logs.filter(({ level }) => level === 'warn');
  await client.assertQueue('events', asStream({ 'x-max-length-bytes': 3500 }));
  await broker.api('PUT', `${groups}/billing`, { offset: 'first' });
  for (const text of numbered(20)) await client.send('events', text.padEnd(1000));
  await broker.advance(60_000);
  expect(warnings()).toMatchObject([
    { group: 'billing', missed: 1 },
    { group: 'billing', missed: 17 },
  ]);

  expect(await (await readerOf(broker, inGroup('billing'))).news()).toHaveLength(3);
  expect(await broker.api('GET', groups)).toMatchObject([{ missed: 17, partitions: [{ missed: 17 }] }]);

  await broker.api('PUT', `${groups}/billing`, { offset: 'next' });
  expect(await broker.api('GET', groups)).toMatchObject([{ missed: 0 }]);
});
