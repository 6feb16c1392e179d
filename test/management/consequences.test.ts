import { expect, test } from 'vitest';
import { clientFor, numbered } from '../support/stage.ts';
import { ALL_RIGHTS, apiStage } from './api.ts';

const DELAYED = { arguments: { 'x-delayed-type': 'fanout' } };
const names = ({ items }) => items.map(({ name }) => name);

async function deletionStage() {
  const api = await apiStage();
  const client = await api.client();
  const ofDeleting = (path: string) => api.must(`DELETE /api/consequences/${path}`);
  return { api, client, ofDeleting };
}

test("a queue's deletion counts its messages and consumers, and names who relies on it", async () => {
  const { api, client, ofDeleting } = await deletionStage();
  await client.assertExchange('dlx', 'direct');
  await client.assertExchange('orders', 'topic', { alternateExchange: 'dlx' });
  await client.assertQueue('dead');
  await client.bindQueue('dead', 'dlx', 'dead');
  await client.assertQueue('any-key', { deadLetterExchange: 'dlx' });
  await client.assertQueue('other-key', { deadLetterExchange: 'dlx', deadLetterRoutingKey: 'elsewhere' });
  await client.assertQueue('by-name', { deadLetterExchange: '', deadLetterRoutingKey: 'dead' });
  await client.assertQueue('by-policy');
  const definition = { 'dead-letter-exchange': 'orders', 'dead-letter-routing-key': 'dead' };
  await api.put('/policies/%2F/dying', { pattern: '^by-policy$', definition });
  await client.send('dead', numbered(5));
  await client.prefetch(2);
  await client.consume('dead', () => {});

  const said = await ofDeleting('queues/%2F/dead');

  expect(said).toMatchObject({ messages: { ready: 3, unacked: 2, delayed: 0 }, consumers: 1, bindings: { count: 1 } });
  expect(said.dependents.items).toEqual([
    { kind: 'queue', name: 'any-key', exchange: 'dlx', policy: null },
    { kind: 'queue', name: 'by-name', exchange: '', policy: null },
    { kind: 'queue', name: 'by-policy', exchange: 'orders', policy: 'dying' },
    { kind: 'exchange', name: 'orders', exchange: 'dlx', policy: null },
  ]);
  expect(names((await ofDeleting('exchanges/%2F/dlx')).dependents)).toEqual([
    'any-key',
    'other-key',
    'by-policy',
    'orders',
  ]);
  expect(await client.depth('dead')).toBe(3);
});

test('the auto-delete exchanges that it names are the ones that go, and their delayed messages are counted', async () => {
  const { api, client, ofDeleting } = await deletionStage();
  await client.assertExchange('later', 'x-delayed-message', { ...DELAYED, autoDelete: true });
  for (const name of ['middle', 'shared']) await client.assertExchange(name, 'fanout', { autoDelete: true });
  for (const name of ['jobs', 'other']) await client.assertQueue(name);
  await client.bindExchange('middle', 'later', '');
  for (const [queue, exchange] of [
    ['jobs', 'middle'],
    ['jobs', 'shared'],
    ['other', 'shared'],
  ])
    await client.bindQueue(queue, exchange, '');
  for (const body of numbered(3)) client.publish('later', '', Buffer.from(body), { headers: { 'x-delay': 60_000 } });
  await client.waitForConfirms();

  const said = await ofDeleting('queues/%2F/jobs');

  expect([names(said.auto_deleted), said.messages.delayed, said.bindings.count]).toEqual([['middle', 'later'], 3, 3]);
  expect((await ofDeleting('exchanges/%2F/later')).messages).toMatchObject({ delayed: 3, has_more_delayed: false });
  expect(await ofDeleting('vhosts/%2F')).toMatchObject({
    messages: { delayed: 3 },
    queues: { count: 2 },
    exchanges: { count: 3 },
    bindings: 4,
    connections: 1,
    users: { items: ['guest'] },
  });
  await client.deleteQueue('jobs');
  expect(names({ items: await api.get('/exchanges') }).filter((name) => /^(?!amq)./.test(name))).toEqual(['shared']);
});

test('a preview is refused as its deletion would be, and is answered while writes fail', async () => {
  const { api, client, ofDeleting } = await deletionStage();
  await client.assertQueue('mine', { exclusive: true });
  await client.assertExchange('later', 'x-delayed-message', DELAYED);
  for (const path of ['exchanges/%2F/amq.topic', 'queues/%2F/mine', 'queues/%2F/missing']) {
    const { status, json } = await api.ask(`DELETE /api/consequences/${path}`);
    expect(status).toBeGreaterThanOrEqual(400);
    expect(await api.ask(`DELETE /api/${path}`)).toMatchObject({ status, json });
  }

  api.engine.writeError = new Error('disk full');
  expect(await api.statusOf('PUT /api/queues/%2F/jobs', { body: { durable: true } })).toBe(503);
  expect((await ofDeleting('exchanges/%2F/later')).messages.delayed).toBe(0);
});

test("an exchange's figures count the dead letters that pass it", async () => {
  const { api, client } = await deletionStage();
  await client.assertExchange('dlx', 'fanout');
  await client.assertQueue('jobs', { deadLetterExchange: 'dlx', maxLength: 0 });
  await client.send('jobs', 'unroutable');
  await client.assertQueue('dead');
  await client.bindQueue('dead', 'dlx', '');
  await client.send('jobs', numbered(2));

  expect((await api.get('/exchanges/%2F/dlx')).message_stats).toMatchObject({ publish_in: 3, publish_out: 2 });
});

test("a change of rights names what is lost and gained, and a user's deletion what it disconnects", async () => {
  const { api, client, ofDeleting } = await deletionStage();
  await api.put('/users/ada', { password: 'x', tags: [] });
  await api.put('/permissions/%2F/ada', { ...ALL_RIGHTS, write: '' });
  await client.assertQueue('jobs');
  const ada = await clientFor(api.url.replace('guest:guest', 'ada:x'));
  await ada.assertQueue('replies', { exclusive: true });
  await client.send('replies', numbered(2));
  await client.send('jobs', 'one');
  await ada.consume('jobs', () => {});

  const said = await api.put('/consequences/permissions/%2F/ada', {
    configure: '.*',
    write: '^amq\\.default$',
    read: '^(r|amq)',
  });

  expect([names(said.rights.read.loses), said.rights.configure.loses.count, said.closed_channels]).toEqual([
    ['jobs'],
    0,
    1,
  ]);
  expect(said.rights.write.gains.items).toEqual([{ kind: 'exchange', name: '' }]);
  const deleted_queues = { count: 1, items: [{ kind: 'queue', name: 'replies' }] };
  const ended = { vhost: '/', connections: 1, consumers: 1, unacked: 1, messages: 2, deleted_queues };
  expect((await ofDeleting('permissions/%2F/ada')).disconnection).toEqual(ended);
  expect((await ofDeleting('users/ada')).disconnections).toEqual([ended]);
  expect(await ada.depth('replies')).toBe(2);
});

test('a shovel is named before its user or its vhost is deleted, and an import knows it', async () => {
  const { api, ofDeleting } = await deletionStage();
  const link = { vhost: '/', component: 'shovel', name: 'mover' };
  const value = { 'src-uri': 'amqp://', 'src-queue': 'from', 'dest-uri': 'amqp://', 'dest-queue': 'to' };
  await api.put('/parameters/shovel/%2F/mover', { value });

  for (const path of ['users/guest', 'vhosts/%2F']) expect((await ofDeleting(path)).links.items).toEqual([link]);
  const parameters = [
    { ...link, value },
    { ...link, name: 'broken', value: {} },
  ];
  const said = await api.must('POST /api/consequences/definitions', { parameters });
  expect([said.added, said.unchanged, said.notes.count]).toEqual([{}, 1, 1]);
});

const FILE = {
  users: [{ name: 'ada', password: 'x', tags: ['monitoring'] }],
  vhosts: [{ name: 'shop', description: 'Ours' }],
  permissions: [{ user: 'ada', vhost: 'shop', ...ALL_RIGHTS }],
  topic_permissions: [{ user: 'ada', vhost: 'shop', exchange: 'orders', write: 'a', read: 'b' }],
  global_parameters: [{ name: 'colour', value: { of: 'sky' } }],
  parameters: [
    { vhost: 'shop', component: 'vhost-limits', name: 'limits', value: { 'max-queues': 9 } },
    { vhost: 'shop', component: 'operator_policy', name: 'top', value: { pattern: '', definition: { expires: 9000 } } },
  ],
  policies: [{ vhost: '/', name: 'cap', pattern: '^jobs$', definition: { 'max-length': 2, 'ha-mode': 'all' } }],
  exchanges: [{ vhost: 'shop', name: 'orders', type: 'topic' }],
  queues: [
    { vhost: 'shop', name: 'new' },
    { vhost: '/', name: 'jobs' },
    { vhost: '/', name: 'amq.mine' },
  ],
  bindings: [{ vhost: 'shop', source: 'orders', destination: 'new', destination_type: 'queue', arguments: { a: 1 } }],
};

test("an import's preview lists what it adds and drops, and afterwards finds nothing to do", async () => {
  const { api, client } = await deletionStage();
  await client.assertQueue('jobs');
  await client.send('jobs', numbered(5));
  const before = await api.get('/definitions');

  const said = await api.must('POST /api/consequences/definitions', FILE);

  expect(Object.fromEntries(Object.entries(said.added).map(([section, sample]) => [section, names(sample)]))).toEqual({
    users: ['ada'],
    vhosts: ['shop'],
    permissions: ['ada'],
    topic_permissions: ['ada on orders'],
    global_parameters: ['colour'],
    parameters: ['vhost-limits limits'],
    operator_policies: ['top'],
    policies: ['cap'],
    exchanges: ['orders'],
    queues: ['new'],
    bindings: ['orders → new'],
  });
  expect(said).toMatchObject({ unchanged: 1, losses: [{ vhost: '/', drops: { messages: 3 } }] });
  expect(said.notes.items).toContainEqual(expect.stringContaining("'amq.mine' is left out"));
  expect(await api.get('/definitions')).toEqual(before);

  await api.must('POST /api/definitions', FILE);
  for (const file of [FILE, await api.get('/definitions')]) {
    const { added, changed, kept, losses } = await api.must('POST /api/consequences/definitions', file);
    expect([added, changed, kept, losses]).toEqual([{}, {}, {}, []]);
  }
});

test("an import's preview names the fields that change, what stays as it is, and a refusal", async () => {
  const { api, client } = await deletionStage();
  await client.assertQueue('jobs', { maxLength: 3 });
  const file = { users: [{ name: 'guest', password: 'new', tags: 'administrator' }], queues: [{ name: 'jobs' }] };

  const said = await api.must('POST /api/consequences/definitions', file);

  expect(said.changed.users.items).toMatchObject([{ name: 'guest', fields: ['password'] }]);
  expect(said.kept.queues.items).toMatchObject([{ vhost: '/', name: 'jobs', fields: ['arguments'] }]);
  expect((await api.must('POST /api/consequences/definitions/%2F', file)).changed).toEqual({});
  const body = { bindings: [{ source: 'gone', destination: 'jobs', destination_type: 'queue' }] };
  const { status, json } = await api.ask('POST /api/definitions', { body });
  expect(status).toBe(400);
  expect(await api.ask('POST /api/consequences/definitions', { body })).toMatchObject({ status, json });
});
