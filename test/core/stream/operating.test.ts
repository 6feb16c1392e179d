// Tests streams without a consumer, through the embedded broker and the HTTP API.
import { expect, test } from 'vitest';
import { apiStage } from '../../management/api.ts';
import { kit } from '../../support/kit.ts';
import { clientFor, numbered } from '../../support/stage.ts';
import { asStream, inGroup, readerOf } from './readers.ts';

const GROUPS = '/queues/%2F/events/groups';

async function embedded() {
  const { broker, client } = await kit();
  await client.assertQueue('events', asStream({ 'x-partitions': 2 }));
  await client.assertQueue('jobs');
  await client.send('events', numbered(6));
  return broker;
}

test('an embedded broker fetches by partition and offset', async () => {
  const { streams } = await embedded();
  expect(await streams.fetch('events', 1, { partition: 1 })).toMatchObject([
    { offset: 1, text: '3' },
    { offset: 2, text: '5' },
  ]);
  expect(await streams.fetch('events', 0, { count: 1 })).toMatchObject([{ text: '0' }]);
  expect(await streams.fetch('events', 3)).toEqual([]);
});

test('an offset committed without a socket is where a consumer resumes, after a restart too', async () => {
  const broker = await embedded();
  await broker.streams.commit('events', 'billing', 2, { partition: 1 });
  await broker.restart();

  expect(await broker.streams.committed('events', 'billing', { partition: 1 })).toBe(2);
  expect(await broker.streams.committed('events', 'nobody')).toBeUndefined();
  const client = await clientFor(broker.url);
  await client.prefetch(10);
  const texts = await new Promise<string[]>((resolve) => {
    const seen: string[] = [];
    const note = (message) => seen.push(String(message.content)) === 4 && resolve(seen);
    client.consume('events', note, { arguments: inGroup('billing') });
  });
  expect(texts.sort()).toEqual(['0', '2', '4', '5']);
});

test('an embedded broker says what is wrong with a call', async () => {
  const { streams } = await embedded();
  await expect(streams.fetch('jobs', 0)).rejects.toThrow('is not a stream');
  await expect(streams.fetch('nothing', 0)).rejects.toThrow("no queue 'nothing'");
  await expect(streams.fetch('events', -1)).rejects.toThrow('whole number');
  await expect(streams.fetch('events', 0, { partition: 2 })).rejects.toThrow('they go from 0 to 1');
  await expect(streams.commit('events', '', 0)).rejects.toThrow('must not be empty');
});

test('a stream has at most 1,000 groups', async () => {
  const { streams } = await embedded();
  await Promise.all(numbered(1000).map((name) => streams.commit('events', name, 0)));
  await expect(streams.commit('events', 'one more', 0)).rejects.toThrow('has 1000 groups, which is the limit');
});

async function withMember() {
  const api = await apiStage();
  const client = await api.client();
  await client.assertQueue('events', asStream());
  await client.send('events', ['a', 'b']);
  await api.advance(60_000);
  await client.send('events', 'c');
  const member = await readerOf(api, inGroup('billing'));
  return { api, member, held: await member.news() };
}

test('the API shows partitions, and how far each group is behind', async () => {
  const { api, member, held } = await withMember();
  member.ack(held[0]);
  await member.sync();

  expect(await api.get('/queues/%2F/events/partitions')).toMatchObject([{ first_offset: 0, next_offset: 3 }]);
  expect(await api.get(GROUPS)).toEqual([
    {
      name: 'billing',
      members: 1,
      lag: 2,
      missed: 0,
      partitions: [{ partition: 0, offset: 1, lag: 2, missed: 0, consumer_tag: member.consumerTag }],
    },
  ]);
});

test('a running group is reset to an offset or a time, and answers from before do not move it', async () => {
  const { api, member, held } = await withMember();
  await api.put(`${GROUPS}/billing`, { offset: 1 });
  expect(await member.texts()).toEqual(['b', 'c']);
  for (const message of held) member.ack(message);
  await member.sync();
  expect(await api.get(GROUPS)).toMatchObject([{ lag: 2 }]);

  await api.put(`${GROUPS}/billing`, { timestamp: Math.floor(api.clock.nowMs() / 1000) - 1 });
  expect(await member.texts()).toEqual(['c']);
  await api.put(`${GROUPS}/billing`, { offset: 99 });
  expect(await api.get(GROUPS)).toMatchObject([{ lag: 0, partitions: [{ offset: 3 }] }]);
});

test('a group is deleted only when it has no members', async () => {
  const { api, member } = await withMember();
  expect(await api.statusOf(`DELETE /api${GROUPS}/billing`)).toBe(400);
  await member.disconnect();
  expect(await api.statusOf(`DELETE /api${GROUPS}/billing`)).toBe(204);
  expect(await api.get(GROUPS)).toEqual([]);
});

test.each([
  [{}, 'either offset or timestamp'],
  [{ offset: 1, timestamp: 1 }, 'either offset or timestamp'],
  [{ offset: 'soon' }, "'soon' is none of"],
  [{ offset: 0, partition: 1 }, 'has no partition 1'],
])('a reset with %j is refused', async (body, cause) => {
  const { api } = await withMember();
  expect(await api.ask(`PUT /api${GROUPS}/billing`, { body })).toMatchObject({
    status: 400,
    json: { reason: expect.stringContaining(cause) },
  });
});
