import { expect, test } from 'vitest';
import { numbered } from '../support/stage.ts';
import { apiStage } from './api.ts';

const QUORUM = { arguments: { 'x-queue-type': 'quorum' } };
const names = ({ items }) => items.map(({ name }) => name);
const groups = ({ items }) => items.map(({ count, items, ...common }) => ({ ...common, names: names({ items }) }));

async function policyStage(queues: Record<string, object>, options = {}) {
  const api = await apiStage(options);
  const client = await api.client();
  for (const [name, declared] of Object.entries(queues)) await client.assertQueue(name, declared);
  const preview = (name: string, pattern: string, definition: object, rest = {}, level = 'policies') =>
    api.put(`/consequences/${level}/%2F/${name}`, { pattern, definition, ...rest });
  const save = (name: string, pattern: string, definition: object, rest = {}, level = 'policies') =>
    api.put(`/${level}/%2F/${name}`, { pattern, definition, ...rest });
  return { api, client, preview, save };
}

test('a preview changes nothing, and the policy then drops just what it said', async () => {
  const refusing = { arguments: { 'x-overflow': 'reject-publish' } };
  const queues = {
    a: {},
    b: { ...QUORUM, deadLetterExchange: 'amq.fanout' },
    c: { deadLetterExchange: 'amq.direct' },
    refusing,
  };
  const { api, client, preview, save } = await policyStage(queues);
  for (const [name, count] of Object.entries({ a: 5, b: 9, c: 2, refusing: 4 }))
    await client.send(name, numbered(count));
  await client.take('a');
  await client.bindExchange('amq.topic', 'amq.fanout', '');
  const depths = () => Promise.all(Object.keys(queues).map((name) => client.depth(name)));
  api.logs.length = 0;

  const { covers, drops } = await preview('cap', '', { 'max-length': 1 }, { 'apply-to': 'queues' });

  expect(names(covers)).toEqual(['a', 'b', 'c', 'refusing']);
  expect(drops).toMatchObject({ count: 3, messages: 12, estimated: false });
  expect(drops.items).toMatchObject([
    { name: 'b', messages: 8, ready: 9, dead_letter_exchange: 'amq.fanout' },
    { name: 'a', messages: 3, ready: 4, dead_letter_exchange: null },
    { name: 'c', messages: 1, ready: 2, dead_letter_exchange: null },
  ]);
  expect([await depths(), await api.get('/policies'), api.logs]).toEqual([[4, 9, 2, 4], [], []]);
  await save('cap', '', { 'max-length': 1 });
  expect(await depths()).toEqual([1, 1, 1, 4]);
});

test('a key that a queue type does not take is named, with what then stops applying', async () => {
  const { preview, save } = await policyStage({ classic: {}, quorum: QUORUM });
  await save('cap', '', { 'max-length': 10 }, { 'apply-to': 'queues' });

  const said = await preview('cap', '', { 'max-length': 10, 'delivery-limit': 3 }, { 'apply-to': 'queues' });

  expect(names(said.covers)).toEqual(['quorum']);
  expect(groups(said.stops_covering)).toEqual([{ policy: null, names: ['classic'] }]);
  expect(groups(said.unfit)).toEqual([{ type: 'classic', keys: ['delivery-limit'], names: ['classic'] }]);
  expect(groups(said.settings)).toEqual([
    { key: 'max-length', before: 10, after: null, names: ['classic'] },
    { key: 'delivery-limit', before: null, after: 3, names: ['quorum'] },
  ]);
});

test('a tie in priority is shown from both sides, with the limit that it lifts', async () => {
  const { preview, save } = await policyStage({ jobs: {} });
  await save('cap', '^jobs', { 'max-length': 10 });

  const [winner, loser] = [
    await preview('a', '^j', { 'message-ttl': 5 }),
    await preview('z', '^j', { 'message-ttl': 5 }),
  ];

  expect(groups(winner.overrides)).toEqual([{ policy: 'cap', tie: true, names: ['jobs'] }]);
  expect(groups(winner.settings)).toContainEqual({ key: 'max-length', before: 10, after: null, names: ['jobs'] });
  expect(groups(loser.overridden_by)).toEqual([{ policy: 'cap', tie: true, names: ['jobs'] }]);
  expect([loser.covers.count, loser.settings.count]).toEqual([0, 0]);
});

test('deleting a policy shows the one that takes over, and what that drops', async () => {
  const { api, client, save } = await policyStage({ jobs: {} });
  await save('roomy', '^jobs', { 'max-length': 100 }, { priority: 1 });
  await save('tight', '^jobs', { 'max-length': 2 });
  await client.send('jobs', numbered(7));

  const said = await api.must('DELETE /api/consequences/policies/%2F/roomy');

  expect(groups(said.stops_covering)).toEqual([{ policy: 'tight', names: ['jobs'] }]);
  expect(said.drops.messages).toBe(5);
  expect(await api.statusOf('DELETE /api/consequences/policies/%2F/missing')).toBe(404);
});

test('arguments and operator policies are counted in', async () => {
  const { api, client, preview, save } = await policyStage({ own: { maxLength: 3 }, jobs: {} });
  await client.assertExchange('orders', 'topic');
  await client.send('jobs', numbered(9));
  expect((await preview('ceiling', '^jobs', { 'max-length': 5 }, {}, 'operator-policies')).drops.messages).toBe(4);
  await save('ceiling', '^jobs', { 'max-length': 5 }, {}, 'operator-policies');

  const said = await preview('cap', '^[oj]', { 'max-length': 50, 'alternate-exchange': 'spare' });

  expect(groups(said.overruled)).toEqual([
    { key: 'max-length', value: 3, names: ['own'] },
    { key: 'max-length', value: 5, names: ['jobs'] },
  ]);
  expect(groups(said.settings)).toEqual([
    { key: 'alternate-exchange', before: null, after: 'spare', names: ['orders'] },
  ]);
  const refused = await api.ask('PUT /api/consequences/policies/%2F/x', {
    body: { pattern: '', definition: { ttl: 1 } },
  });
  expect([refused.status, refused.json.reason]).toEqual([400, expect.stringContaining('ttl: not recognised')]);
});

test('limits in bytes and of age are estimated, and idle queues that would expire are named', async () => {
  const { api, client, preview, save } = await policyStage({
    jobs: {},
    busy: {},
    log: { arguments: { 'x-queue-type': 'stream' } },
  });
  await client.send('jobs', Array(10).fill('ten bytes!'));
  await client.send('log', numbered(6));
  await api.advance(3000);
  await client.send('log', numbered(2));
  await client.consume('busy', () => {});

  const bytes = await preview('cap', '^(jobs|busy)', { 'max-length-bytes': 35, expires: 60_000 });

  expect(bytes.drops).toMatchObject({ messages: 7, estimated: true });
  expect(bytes.expiring.items).toEqual([{ name: 'jobs', messages: 10, after_ms: 60_000 }]);
  expect((await preview('old', '^log', { 'max-age': '2s' })).drops).toMatchObject({ messages: 6, estimated: true });
  await save('cap', '^jobs', { 'max-length-bytes': 35 });
  expect(await client.depth('jobs')).toBe(3);
});

test('with 10,000 queues it counts all, names a few, and lets other work run meanwhile', async () => {
  const definitions = { queues: numbered(10_000).map((name) => ({ name, vhost: '/' })) };
  const { api, preview } = await policyStage({}, { definitions });
  const { queues } = api.core.vhost('/');
  const [first, last] = [queues.get('0'), queues.get('9999')];
  let [hasOtherWorkRun, hadRunAtLast] = [false, false];
  const { settingsUnder } = first;
  first.settingsUnder = (policy) => {
    setImmediate(() => (hasOtherWorkRun = true));
    return settingsUnder.call(first, policy);
  };
  last.settingsUnder = (policy) => {
    hadRunAtLast = hasOtherWorkRun;
    return settingsUnder.call(last, policy);
  };
  let nowMs = 0;
  api.core.clocks.turn = () => (nowMs += 0.01);

  const { covers } = await preview('all', '', { 'max-length': 1 }, { 'apply-to': 'queues' });

  expect([covers.count, covers.items.length, hadRunAtLast]).toEqual([10_000, 20, true]);
});
