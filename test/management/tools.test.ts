// What the tools that people point at RabbitMQ's API rely on.
import { once } from 'node:events';
import { expect, test } from 'vitest';
import { numbered } from '../support/stage.ts';
import { ALL_RIGHTS, apiStage } from './api.ts';

const SAMPLE_MS = 5000;

test('KEDA reads current depths, and rates that fall to zero when traffic stops', async () => {
  const api = await apiStage();
  const client = await api.client();
  await client.assertQueue('jobs');
  await client.send('jobs', numbered(50));
  for (const _ of numbered(10)) await client.take('jobs');
  const depths = { messages: 50, messages_ready: 40, messages_unacknowledged: 10 };
  expect(await api.get('/queues/%2F/jobs')).toMatchObject(depths);

  await api.advance(SAMPLE_MS);
  expect(await api.get('/queues/%2F/jobs')).toMatchObject({
    messages_details: { rate: 10 },
    message_stats: { publish: 50, publish_details: { rate: 10 }, deliver_get: 10, deliver_get_details: { rate: 2 } },
  });

  await api.advance(SAMPLE_MS);
  expect(await api.get('/queues/%2F/jobs')).toMatchObject({
    ...depths,
    message_stats: { publish: 50, publish_details: { rate: 0 }, deliver_get_details: { rate: 0 } },
  });
});

test('KEDA finds queues by a regular expression', async () => {
  const api = await apiStage();
  for (const name of ['jobs.a', 'jobs.b', 'old-jobs.c']) await api.put(`/queues/%2F/${name}`);
  const query = `page=1&use_regex=true&pagination=false&name=${encodeURIComponent('^jobs\\.')}&page_size=100`;
  expect(await api.get(`/queues/%2F?${query}`)).toMatchObject({
    page_count: 1,
    items: [
      { name: 'jobs.a', messages: 0 },
      { name: 'jobs.b', messages: 0 },
    ],
  });
});

test('Flower lists queues with their consumers, and since when they have been idle', async () => {
  const api = await apiStage();
  const client = await api.client();
  await client.assertQueue('celery');
  await client.prefetch(1);
  await client.consume('celery', () => {});
  await client.send('celery', numbered(3));
  const [busy] = await api.get('/queues/%2F');
  expect(busy).toMatchObject({
    name: 'celery',
    messages: 3,
    messages_ready: 2,
    messages_unacknowledged: 1,
    consumers: 1,
  });
  expect(busy).not.toHaveProperty('idle_since');

  await api.advance(SAMPLE_MS);
  const noticedAtMs = api.clock.nowMs();
  await api.advance(4 * SAMPLE_MS);
  const [idle] = await api.get('/queues/%2F');
  expect(Date.parse(idle.idle_since)).toBe(noticedAtMs);
});

test('NServiceBus checks the broker, then lifts the delivery limit of a quorum queue by policy', async () => {
  const api = await apiStage();
  expect(await api.get('/overview')).toMatchObject({ rabbitmq_version: '4.2.5', disable_stats: false });
  expect(await api.get('/feature-flags')).toContainEqual(
    expect.objectContaining({ name: 'stream_queue', state: 'enabled' }),
  );
  const quorum = { 'x-queue-type': 'quorum' };
  await api.put('/queues/%2F/sales', { durable: true, arguments: quorum });
  await api.put('/queues/%2F/sales.classic', { durable: true });
  const before = await api.get('/queues/%2F/sales');
  expect(before).toMatchObject({ type: 'quorum', arguments: quorum, delivery_limit: 20, policy: null });
  expect(before.effective_policy_definition).toEqual({});

  const definition = { 'delivery-limit': -1 };
  await api.put('/policies/%2F/unlimited', { pattern: '^sales', definition, 'apply-to': 'quorum_queues' });
  expect(await api.get('/queues/%2F')).toMatchObject([
    { name: 'sales', delivery_limit: 'unlimited', policy: 'unlimited', effective_policy_definition: definition },
    { name: 'sales.classic', effective_policy_definition: {} },
  ]);
});

test('Rascal and MassTransit make a vhost, use it at once, and delete it', async () => {
  const api = await apiStage();
  expect(await api.statusOf('GET /api/vhosts/test')).toBe(404);
  expect(await api.statusOf('PUT /api/vhosts/test')).toBe(201);
  expect(await api.statusOf('PUT /api/vhosts/test')).toBe(204);
  expect(await api.get('/vhosts/test')).toMatchObject({ name: 'test' });
  expect(await api.get('/permissions/test/guest')).toEqual({ user: 'guest', vhost: 'test', ...ALL_RIGHTS });
  await api.put('/queues/test/jobs');

  expect(await api.statusOf('DELETE /api/vhosts/test')).toBe(204);
  expect(await api.statusOf('GET /api/vhosts/test')).toBe(404);
  expect(await api.get('/queues')).toEqual([]);
});

const POLICY = { pattern: '^a', definition: { 'max-length': 5 }, priority: 3, 'apply-to': 'queues' };
const TOPICS = { exchange: 'amq.topic', write: '^a', read: '^b' };

test.each([
  ['/users/bob', { password: 'secret', tags: 'management,policymaker' }, { tags: ['management', 'policymaker'] }],
  [
    '/vhosts/shop',
    { description: 'Ours', default_queue_type: 'quorum' },
    { description: 'Ours', default_queue_type: 'quorum' },
  ],
  ['/permissions/%2F/ann', ALL_RIGHTS, { user: 'ann', vhost: '/', ...ALL_RIGHTS }],
  ['/topic-permissions/%2F/ann', TOPICS, [{ user: 'ann', vhost: '/', ...TOPICS }]],
  ['/policies/%2F/short', POLICY, { name: 'short', vhost: '/', ...POLICY }],
  ['/operator-policies/%2F/cap', POLICY, { name: 'cap', vhost: '/', ...POLICY }],
])('Terraform creates, reads and destroys %s', async (path, body, read) => {
  const api = await apiStage();
  await api.put('/users/ann', { password: 'secret', tags: '' });
  expect(await api.statusOf(`PUT /api${path}`, { body })).toBe(201);
  expect(await api.get(path)).toMatchObject(read);
  expect(await api.statusOf(`DELETE /api${path}`)).toBe(204);
  expect(await api.statusOf(`GET /api${path}`)).toBe(404);
});

test.each([
  ['/vhost-limits/%2F', { vhost: '/' }],
  ['/user-limits/guest', { user: 'guest' }],
])('Terraform sets and clears %s', async (path, holder) => {
  const api = await apiStage();
  await api.put(`${path}/max-connections`, { value: 0 });
  expect(await api.get(path)).toEqual([{ ...holder, value: { 'max-connections': 0 } }]);
  await expect(api.client()).rejects.toThrow();
  await api.must(`DELETE /api${path}/max-connections`);
  expect(await api.get(path)).toEqual([]);
  await api.client();
});

test("Terraform takes a new binding's key from the Location header, and unbinds just that one", async () => {
  const api = await apiStage();
  await api.put('/queues/%2F/jobs');
  const path = '/bindings/%2F/e/amq.topic/q/jobs';
  const bind = async (given: object) => {
    const { headers } = await api.ask(`POST /api${path}`, { body: { routing_key: 'a/b c.#', arguments: given } });
    return decodeURIComponent(headers.location?.split('/').at(-1) as string);
  };
  const [plain, marked] = [await bind({}), await bind({ mark: 1 })];
  expect(plain).toBe('a%2Fb+c.%23');
  expect(await api.get(`${path}/${encodeURIComponent(marked)}`)).toMatchObject({
    properties_key: marked,
    arguments: { mark: 1 },
  });

  await api.must(`DELETE /api${path}/${encodeURIComponent(marked)}`);
  expect(await api.get(path)).toMatchObject([{ properties_key: plain, routing_key: 'a/b c.#' }]);
});

test('rabbitmqadmin 2 finds every field of the overview that it insists on', async () => {
  const api = await apiStage();
  await (await api.client()).assertQueue('jobs');
  expect(await api.get('/overview')).toMatchObject({
    erlang_version: '0.0.0',
    erlang_full_version: expect.stringContaining('Leveret'),
    product_name: 'RabbitMQ',
    statistics_db_event_queue: 0,
    churn_rates: {
      connection_created: 1,
      connection_closed: 0,
      channel_created: 1,
      queue_declared: 1,
      queue_created: 1,
    },
    object_totals: { connections: 1, channels: 1, queues: 1, consumers: 0, exchanges: 8 },
    listeners: expect.arrayContaining([
      expect.objectContaining({ protocol: 'amqp', ip_address: '127.0.0.1', port: Number(new URL(api.url).port) }),
    ]),
  });
});

test('health checks pass, leave nothing behind, and fail while the store cannot be written', async () => {
  const api = await apiStage();
  const checks = ['/api/aliveness-test/%2F', '/api/health/checks/alarms', '/api/health/checks/local-alarms', '/health'];
  const answers = () => Promise.all(checks.map((path) => api.ask(`GET ${path}`)));
  expect(await answers()).toMatchObject(checks.map(() => ({ status: 200, json: { status: 'ok' } })));
  expect(await api.get('/queues')).toEqual([]);
  expect(await api.statusOf('GET /api/health/checks/port-listener/1')).toBe(503);

  api.engine.writeError = new Error('disk on fire');
  expect(await api.statusOf('PUT /api/users/ann', { body: { tags: '' } })).toBe(503);
  expect(await answers()).toMatchObject(checks.map(() => ({ status: 503, json: { status: 'failed' } })));
});

test.each([
  ['a%2Fb%20c%2Bd', 'a/b c+d'],
  ['a+b', 'a+b'],
  ['%252F', '%2F'],
  ['%E5%85%94%3F', '兔?'],
])('the path %s is decoded once, and a PUT needs no body', async (encoded, name) => {
  const api = await apiStage();
  expect(await api.statusOf(`PUT /api/queues/%2F/${encoded}`)).toBe(201);
  expect(await (await api.client()).checkQueue(name)).toMatchObject({ queue: name });
});

test('a message published over HTTP keeps its properties, and each ackmode does what it says', async () => {
  const api = await apiStage();
  await api.put('/queues/%2F/dead');
  await api.put('/queues/%2F/jobs', {
    arguments: { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'dead' },
  });
  const properties = { delivery_mode: 2, content_type: 'text/plain', headers: { tries: 1 } };
  for (const [payload, payload_encoding] of [
    ['héllo', 'string'],
    ['/wA=', 'base64'],
  ]) {
    const body = { routing_key: 'jobs', properties, payload, payload_encoding };
    expect(await api.must('POST /api/exchanges/%2F/amq.default/publish', body)).toEqual({ routed: true });
  }
  const get = (ackmode: string) => api.must('POST /api/queues/%2F/jobs/get', { count: 1, ackmode, encoding: 'auto' });

  expect(await get('ack_requeue_true')).toMatchObject([
    { payload: 'héllo', payload_bytes: 6, properties, message_count: 1 },
  ]);
  expect(await get('ack_requeue_false')).toMatchObject([{ payload: 'héllo', redelivered: true }]);
  expect(await get('reject_requeue_false')).toMatchObject([{ payload: '/wA=', payload_encoding: 'base64' }]);
  expect(await api.get('/queues')).toMatchObject([
    { name: 'dead', messages: 1 },
    { name: 'jobs', messages: 0 },
  ]);
});

test('a connection that is closed over HTTP is told the reason', async () => {
  const api = await apiStage();
  const closed = once((await api.client()).model, 'close');
  const [{ name }] = await api.get('/connections');
  await api.ask(`DELETE /api/connections/${encodeURIComponent(name)}`, { headers: { 'x-reason': 'moving house' } });
  expect((await closed)[0]).toMatchObject({ code: 320, message: expect.stringContaining('moving house') });
});

test('definitions are taken from a form too, and what is not run is reported', async () => {
  const api = await apiStage();
  const shovel = { vhost: '/', component: 'shovel', name: 'move', value: {} };
  const body = new FormData();
  body.set('file', new Blob([JSON.stringify({ queues: [{ vhost: '/', name: 'jobs' }], parameters: [shovel] })]));
  const headers = { authorization: `Basic ${btoa('guest:guest')}` };
  const answer = await fetch(`${api.httpUrl}/api/definitions`, { method: 'POST', headers, body });
  expect([answer.status, answer.headers.get('x-leveret-notes')]).toEqual([204, expect.stringContaining('shovel')]);
  expect(await api.get('/queues')).toMatchObject([{ name: 'jobs' }]);
});

test('a declare that is refused for its arguments is counted, as on RabbitMQ', async () => {
  const api = await apiStage();

  await expect((await api.client()).assertQueue('jobs', { messageTtl: -1 })).rejects.toThrow('PRECONDITION_FAILED');

  expect((await api.get('/overview')).churn_rates).toMatchObject({ queue_declared: 1, queue_created: 0 });
});
