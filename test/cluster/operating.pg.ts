import { once } from 'node:events';
import { request } from 'node:http';
import { expect, test, vi } from 'vitest';
import { runTool } from '../../src/cli/ctl/program.ts';
import { routesOf } from '../../src/management/routes/index.ts';
import { ALL_RIGHTS } from '../management/api.ts';
import { apiOf } from '../support/kit.ts';
import { numbered } from '../support/stage.ts';
import { closing, sql, startNode, twoNodes } from './support/nodes.ts';

const ANN = { password: 'secret', tags: ['management'] };
const namesOf = (items: { name: string }[]) => items.map(({ name }) => name);

test('a user, a permission and their withdrawal take effect on every node at once', async () => {
  const { a, b } = await twoNodes();
  await a.api('PUT', '/users/ann', ANN);
  await b.api('PUT', '/permissions/shop/ann', { ...ALL_RIGHTS, configure: '^ann' });
  const client = await a.client('shop', 'ann:secret');
  await client.assertQueue('ann-jobs');
  await expect((await b.client('shop', 'ann:secret')).assertQueue('other')).rejects.toThrow('ACCESS_REFUSED');
  await expect(b.client('/', 'ann:secret')).rejects.toThrow();
  const closed = closing(client);

  await a.api('DELETE', '/users/ann');

  expect(await closed).toContain("user 'ann' is deleted");
  await expect(b.client('shop', 'ann:secret')).rejects.toThrow('ACCESS_REFUSED');
});

test("a policy set on one node holds on the owner's, and after a takeover", async () => {
  const { a, b } = await twoNodes();
  const client = await a.client('shop');
  await client.assertQueue('jobs');
  await client.send('jobs', numbered(5));

  await a.api('PUT', '/policies/shop/short', { pattern: '', definition: { 'max-length': 2 } });
  expect(await client.depth('jobs')).toBe(2);

  await b.close();
  const again = await a.client('shop');
  await again.send('jobs', '5');
  expect(await again.drainTexts('jobs')).toEqual(['4', '5']);
});

test('changes made on several nodes at once all stay', async () => {
  const { store, a, b } = await twoNodes();
  await Promise.all(numbered(8).map((name) => (Number(name) % 2 ? a : b).api('PUT', `/vhosts/${name}`)));
  const late = await startNode(store, 'late');
  expect(namesOf(await late.api('GET', '/vhosts'))).toEqual(['/', ...numbered(8), 'shop']);
  expect(new Set(late.broker.store.vhostIds.values()).size).toBe(10);
});

test('a change that cannot be stored is refused, and is in force nowhere', async () => {
  const { store, a } = await twoNodes();
  await sql(store, "ALTER TABLE leveret_records ADD CONSTRAINT fussy CHECK (position('mallory' IN key) = 0)");

  expect(await a.ask('PUT', '/users/mallory', ANN)).toMatchObject({ status: 503 });

  await expect(a.client('/', 'mallory:secret')).rejects.toThrow('ACCESS_REFUSED');
  await a.api('PUT', '/users/ann', ANN);
  expect(namesOf(await a.api('GET', '/users'))).toEqual(['ann', 'guest']);
});

test("any node's API shows and changes the whole cluster", async () => {
  const { a, b } = await twoNodes();
  const [home, shop] = [await a.client(), await b.client('shop')];
  await home.assertQueue('jobs');
  await home.send('jobs', numbered(2));
  await a.api('PUT', '/queues/shop/orders', { durable: true });
  await shop.send('orders', numbered(3));

  for (const node of [a, b]) {
    expect(await node.api('GET', '/queues?sort=messages&sort_reverse=true&columns=name,node')).toEqual([
      { name: 'orders', node: 'b@here' },
      { name: 'jobs', node: 'a@here' },
    ]);
    expect(await node.api('GET', '/queues?page=2&page_size=1')).toMatchObject({
      total_count: 2,
      items: [{ name: 'orders' }],
    });
    expect(await node.api('GET', '/queues/shop/orders?columns=messages')).toEqual({ messages: 3 });
    expect(await node.api('GET', '/vhosts?columns=messages,cluster_state')).toEqual([
      { messages: 2, cluster_state: { 'a@here': 'running' } },
      { messages: 3, cluster_state: { 'b@here': 'running' } },
    ]);
    expect(await node.api('GET', '/overview')).toMatchObject({
      node: node.name,
      cluster_name: 'a@here',
      queue_totals: { messages: 5 },
      object_totals: { connections: 2, queues: 2 },
    });
    expect(await node.api('GET', '/nodes/b@here')).toMatchObject({ running: true, vhosts: ['shop'] });
  }
  const get = { count: 1, ackmode: 'ack_requeue_false', encoding: 'auto' };
  expect(await a.api('POST', '/queues/shop/orders/get', get)).toMatchObject([{ payload: '0' }]);
  const [{ name }] = await a.api('GET', '/vhosts/shop/connections');
  const closed = closing(shop);
  await a.api('DELETE', `/connections/${encodeURIComponent(name)}`);
  expect(await closed).toContain('Closed via management plugin');
});

test("a get through another node removes its messages only once that node's client has them", async () => {
  const { a, b } = await twoNodes();
  const client = await b.client('shop');
  await client.assertQueue('jobs');
  await client.send(
    'jobs',
    numbered(8).map((number) => number.padEnd(4 * 2 ** 20, '.')),
  );
  const get = { count: 8, ackmode: 'ack_requeue_false', encoding: 'auto' };
  const counts = async () => {
    const { messages, messages_ready } = await b.api('GET', '/queues/shop/jobs');
    return [messages, messages_ready];
  };
  const getting = request(`${a.httpUrl}/api/queues/shop/jobs/get`, { method: 'POST', auth: 'guest:guest' });
  (await once(getting.end(JSON.stringify(get)), 'response'))[0].on('error', () => {});

  getting.destroy();

  await expect.poll(counts).toEqual([8, 8]);
  expect(await a.api('POST', '/queues/shop/jobs/get', get)).toHaveLength(8);
  await expect.poll(counts).toEqual([0, 0]);
});

test('every route about a vhost gives the same answer on its owner and elsewhere', async () => {
  const { a, b } = await twoNodes();
  const client = await b.client('shop');
  await client.assertQueue('jobs', { arguments: { 'x-queue-type': 'stream' } });
  await client.bindQueue('jobs', 'amq.topic', 'key');
  await client.prefetch(1);
  await client.consume('jobs', () => {}, { arguments: { 'x-stream-group': 'key' } });
  const examples = { vhost: 'shop', queue: 'jobs', destination: 'jobs', exchange: 'amq.topic', user: 'guest' };
  const steady = (json: unknown) =>
    JSON.stringify(json, (key, value) =>
      /_details$|idle_since|_age_ms$|^consumer_(capacity|utilisation)$/.test(key) ? undefined : value,
    );

  for (const [, route] of routesOf({}).filter(([verb, path]) => verb === 'GET' && path.includes(':vhost'))) {
    const path = route.replace(/:(\w+)/g, (_, name) => examples[name] ?? 'key');
    expect(steady(await a.ask('GET', path)), path).toBe(steady(await b.ask('GET', path)));
  }
});

test("samples reach another node's lists, and are summed in its overview", async () => {
  const { a, b } = await twoNodes();
  for (const [node, vhost, count] of [
    [a, '/', 2],
    [b, 'shop', 3],
  ] as const) {
    const client = await node.client(vhost);
    await client.assertQueue('jobs');
    await client.send('jobs', numbered(count));
  }
  const newest = async () => {
    const range = '?lengths_age=2&lengths_incr=1';
    const views = [...(await a.api('GET', `/queues${range}`)), (await a.api('GET', `/overview${range}`)).queue_totals];
    return views.map(({ messages_details }) => messages_details.samples[0]?.sample);
  };
  await expect.poll(newest, { timeout: 30_000 }).toEqual([2, 3, 5]);
});

test('a call that is passed on has the rights of its user', async () => {
  const { a, b } = await twoNodes();
  await a.api('PUT', '/users/ann', ANN);
  await b.api('PUT', '/queues/shop/orders', {});
  const asAnn = apiOf(a, 'ann:secret');

  expect(await asAnn('GET', '/queues')).toEqual({ status: 200, json: [] });
  expect(await asAnn('GET', '/queues/shop/orders')).toMatchObject({ status: 401 });
  await a.api('PUT', '/permissions/shop/ann', { ...ALL_RIGHTS, configure: '' });
  expect(await asAnn('GET', '/queues/shop/orders')).toMatchObject({ status: 200 });
  expect(await asAnn('DELETE', '/queues/shop/orders')).toMatchObject({ status: 401 });
});

test('definitions are checked whole, go to the owners, and are exported from any node', async () => {
  const { a, b } = await twoNodes();
  await b.api('PUT', '/exchanges/shop/orders', { type: 'topic', durable: true });
  const binding = { vhost: 'shop', source: 'orders', destination: 'q', destination_type: 'queue', routing_key: '#' };
  const definitions = {
    users: [{ name: 'ann', ...ANN }],
    vhosts: [{ name: 'new' }],
    policies: [{ vhost: 'new', name: 'short', pattern: '', definition: { 'max-length': 1 } }],
    queues: ['/', 'new', 'shop'].map((vhost) => ({ vhost, name: 'q' })),
  };
  const before = await b.api('GET', '/definitions');

  const refusal = await a.ask('POST', '/definitions', { ...definitions, bindings: [{ ...binding, source: 'typo' }] });
  expect(refusal).toMatchObject({ status: 400, json: { reason: expect.stringContaining('bindings[0]') } });
  expect(await a.api('GET', '/definitions')).toEqual(before);

  await a.api('POST', '/definitions', { ...definitions, bindings: [binding] });
  expect(await b.api('GET', '/queues?columns=vhost,policy')).toEqual([
    { vhost: '/' },
    { vhost: 'new', policy: 'short' },
    { vhost: 'shop' },
  ]);
  expect(await b.api('GET', '/definitions')).toMatchObject({ bindings: [binding], exchanges: [{ name: 'orders' }] });
});

test('what exists already can be imported again through any node, though a limit has been lowered since', async () => {
  const { a } = await twoNodes();
  const definitions = { queues: [{ name: 'one' }, { name: 'two' }] };
  await a.api('POST', '/definitions/shop', definitions);
  await a.api('PUT', '/vhost-limits/shop/max-queues', { value: 1 });

  expect(await a.ask('POST', '/definitions/shop', definitions)).toMatchObject({ status: 204 });
  expect(await a.ask('POST', '/definitions/shop', { queues: [{ name: 'three' }] })).toMatchObject({ status: 400 });
});

test('a call whose vhost leaves its node meanwhile gets 503, there and where it was passed on', async () => {
  const { store, a, b } = await twoNodes();
  await b.api('PUT', '/queues/shop/jobs', { durable: true });
  const queue = b.broker.vhost('shop').queues.get('jobs');
  let waiting = 0;
  // As a read of a store that has been closed.
  Object.assign(queue, {
    browse: () => ({ [Symbol.asyncIterator]: () => ({ next: () => new Promise(() => waiting++) }) }),
  });
  const [passedOn, direct] = [a, b].map((node) => node.ask('GET', '/queues/shop/jobs/messages'));
  await expect.poll(() => waiting).toBe(2);

  await sql(store, 'UPDATE leveret_leases SET expires_at = clock_timestamp() WHERE scope = 2');

  expect(await passedOn).toMatchObject({ status: 503, json: { reason: expect.stringContaining('did not answer') } });
  expect(await direct).toMatchObject({ status: 503, json: { reason: expect.stringContaining('is down') } });
});

test('cluster_status names every node with its vhosts, and one that has died', async () => {
  const { store, a } = await twoNodes();
  await sql(store, "INSERT INTO leveret_nodes VALUES ('c@here', '', gen_random_uuid(), false, clock_timestamp())");
  await a.cluster?.notifyNodes();
  const log = vi.spyOn(console, 'log').mockImplementation(() => {});

  const code = await runTool('ctl', [
    'cluster_status',
    '--formatter',
    'json',
    '--url',
    `${a.httpUrl?.replace('//', '//guest:guest@')}`,
  ]);

  expect([code, JSON.parse(log.mock.calls.flat().join(''))]).toMatchObject([
    0,
    {
      disk_nodes: ['a@here', 'b@here', 'c@here'],
      running_nodes: ['a@here', 'b@here'],
      vhosts: { 'a@here': ['/'], 'b@here': ['shop'] },
    },
  ]);
  log.mockRestore();
});

test("a user's limits hold over all nodes, also for clients that come at the same moment", async () => {
  const { a, b } = await twoNodes();
  await a.api('PUT', '/user-limits/guest/max-connections', { value: 3 });
  await a.api('PUT', '/user-limits/guest/max-channels', { value: 5 });
  const admitted = <Value>(results: PromiseSettledResult<Value>[]) =>
    results.flatMap((result) => (result.status === 'fulfilled' ? [result.value] : []));
  const dial = (turn: number) => [a, b][turn % 2].client(turn % 4 < 2 ? '/' : 'shop');

  const clients = admitted(await Promise.allSettled(Array.from({ length: 12 }, (_, turn) => dial(turn))));
  expect(clients).toHaveLength(3);
  for (const client of clients) await client.disconnect();

  const [first, second] = [await a.client('/'), await b.client('shop'), await a.client('/')];
  await Promise.all([first.model.createChannel(), second.model.createChannel()]);
  await expect(a.client('shop')).rejects.toThrow(/ConnectionClose/);
  const closed = closing(second);
  second.model.createChannel().catch(() => {});
  expect(await closed).toContain('maximum allowed user limit of (5)');
});
