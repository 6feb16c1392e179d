// Two workers share a broker under --dev, each with a vhost. Whatever the first does, the second must not notice.
import { once } from 'node:events';
import { createConnection } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { loadConfiguration } from '../../../src/cli/config/configuration.ts';
import { launch } from '../../../src/server/launch.ts';
import { apiOf, deadLettersTo } from '../../support/kit.ts';
import { clientFor, scratchFolder, textOf } from '../../support/stage.ts';

const closing = (model) => new Promise((resolve) => model.once('close', resolve));

async function workers(definitions?: object) {
  const flags = { port: 0, httpPort: 0, dataDir: scratchFolder(), dev: true, clock: 'manual' };
  const broker = await launch({ ...(await loadConfiguration(flags, {})).options, definitions });
  onTestFinished(broker.close);
  const api = apiOf(broker);
  const worker = async (vhost: string) => {
    await api('PUT', `/vhosts/${vhost}`);
    const connect = () => clientFor(`${broker.url}/${vhost}`);
    const client = await connect();
    await client.assertQueue('jobs');
    await client.send('jobs', vhost);
    const post = (path: string, body = {}) => api('POST', `/dev/${path}`, { vhost, ...body });
    const act = async (path: string, body = {}) =>
      expect(await post(path, body), path).toEqual({ status: 204, json: null });
    return { client, connect, post, act, get: async (path) => (await api('GET', `/dev/${path}?vhost=${vhost}`)).json };
  };
  const [first, second] = [await worker('w1'), await worker('w2')];
  const expectSecondUndisturbed = async () => {
    await second.client.send('jobs', ['a', 'b']);
    await second.client.send('jobs', 'c');
    expect(await second.client.drainTexts('jobs')).toEqual(['w2', 'a', 'b', 'c']);
    expect((await second.post('wait/message', { queue: 'jobs' })).json.payload).toBe('w2');
  };
  return { broker, api, first, second, expectSecondUndisturbed };
}

test('a reset returns one vhost to its definitions, and it keeps its permissions and settings', async () => {
  const { api, first, expectSecondUndisturbed } = await workers({
    vhosts: [{ name: 'w1' }],
    queues: [{ vhost: 'w1', name: 'defined' }, { name: 'elsewhere' }],
    policies: [{ vhost: 'w1', name: 'cap', pattern: '^defined$', definition: { 'max-length': 1 } }],
  });
  await api('PUT', '/vhosts/w1', { description: 'mine' });
  await api('PUT', '/policies/w1/stray', { pattern: 'x', definition: { 'max-length': 5 } });
  const { now } = (await first.post('clock/advance', { ms: 5000 })).json;
  const closed = closing(first.client.model);

  await first.act('reset');

  expect(await closed).toMatchObject({ code: 320 });
  expect((await api('GET', '/queues/w1?columns=name,policy')).json).toEqual([{ name: 'defined', policy: 'cap' }]);
  expect((await api('GET', '/policies/w1?columns=name')).json).toEqual([{ name: 'cap' }]);
  expect([(await api('GET', '/vhosts/w1')).json.description, await first.get('clock')]).toEqual(['mine', { now }]);
  await (await first.connect()).assertQueue('jobs');
  expect((await first.post('wait/message', { queue: 'jobs', timeout_ms: 1 })).status).toBe(504);
  await expectSecondUndisturbed();
});

test.each([
  ['restart', true],
  ['faults/crash', false],
  ['faults/close-connections', true],
  ['faults/drop-connections', false],
])('%s ends the connections of one vhost', async (path, saysGoodbye) => {
  const { first, expectSecondUndisturbed } = await workers();
  const closed = closing(first.client.model);

  await first.act(path);

  expect((await closed).code === 320).toBe(saysGoodbye);
  expect(await (await first.connect()).drainTexts('jobs')).toEqual(['w1']);
  await expectSecondUndisturbed();
});

test("a vhost's crashes lose nothing that another has had confirmed meanwhile", async () => {
  const { api, first, second } = await workers();
  let sent = 1;
  let isCrashing = true;
  const sending = (async () => {
    for (; isCrashing; sent++) await second.client.send('jobs', 'x');
  })();

  for (let crashes = 0; crashes < 5; crashes++) await first.act('faults/crash');

  isCrashing = false;
  await sending;
  await api('POST', '/dev/faults/crash');
  expect((await (await second.connect()).drain('jobs')).length).toBe(sent);
});

test('a stopped vhost refuses its clients until it is started', async () => {
  const { api, first, expectSecondUndisturbed } = await workers();

  await first.act('stop');

  await expect(first.connect()).rejects.toThrow(/ConnectionClose|320/);
  expect((await first.post('wait/consumer', { queue: 'jobs', timeout_ms: 0 })).json.reason).toContain(
    "'w1' is stopped",
  );
  for (const path of ['/overview', '/queues', '/vhosts', '/definitions'])
    expect((await api('GET', path)).status).toBe(200);
  await expectSecondUndisturbed();
  await first.act('start');
  expect(await (await first.connect()).drainTexts('jobs')).toEqual(['w1']);
});

test('without a vhost, stop and start concern the whole broker', async () => {
  const { api, first } = await workers();

  await api('POST', '/dev/stop');
  await expect(first.connect()).rejects.toMatchObject({ code: 'ECONNREFUSED' });
  await api('POST', '/dev/start');

  expect(await (await first.connect()).drainTexts('jobs')).toEqual(['w1']);
});

test.each([
  ['hold-confirms', 'release-confirms'],
  ['freeze-connections', 'unfreeze-connections'],
  ['block-publishers', 'unblock-publishers'],
])("%s holds up one vhost until its own %s, or a clear for all, and not until another's clear", async (fault, undo) => {
  const { api, first, second, expectSecondUndisturbed } = await workers();
  let confirmed = 0;
  const publishTwice = async () => {
    for (const body of ['a', 'b']) await first.client.send('jobs', body);
    confirmed++;
  };

  await first.act(`faults/${fault}`);
  const sending = publishTwice();
  await second.act('faults/clear');
  await expectSecondUndisturbed();

  expect(confirmed).toBe(0);
  await Promise.all([first.act(`faults/${undo}`), sending]);
  await first.act(`faults/${fault}`);
  await Promise.all([publishTwice(), api('POST', '/dev/faults/clear')]);
});

test('a publisher that is blocked in its vhost and in the whole broker stays so until both are undone', async () => {
  const { api, first } = await workers();
  await first.act('faults/block-publishers', { reason: 'own' });
  await Promise.all([once(first.client.model, 'blocked'), first.client.send('jobs', 'x')]);
  await api('POST', '/dev/faults/block-publishers');

  await first.act('faults/unblock-publishers');

  expect((await api('GET', '/vhosts/w1/connections')).json).toMatchObject([{ state: 'blocked' }]);
  await Promise.all([once(first.client.model, 'unblocked'), api('POST', '/dev/faults/unblock-publishers')]);
});

test('nacks and a clearing concern one vhost', async () => {
  const { first, expectSecondUndisturbed } = await workers();

  await first.act('faults/nack-publishes', { count: 1 });
  await first.act('clear-messages');

  await expectSecondUndisturbed();
  await expect(first.client.send('jobs', 'x')).rejects.toThrow('nacked');
  expect(await first.client.depth('jobs')).toBe(0);
});

test("each vhost has its own clock, and the broker's moves them all", async () => {
  const { api, first, second } = await workers();
  for (const { client } of [first, second]) {
    await client.assertQueue('brief', { messageTtl: 1000, ...deadLettersTo('jobs') });
    await client.send('brief', 'x');
  }
  const depths = () => Promise.all([first, second].map(({ client }) => client.depth('brief')));
  const { now } = await second.get('clock');

  await first.post('clock/advance', { ms: 600 });
  await api('POST', '/dev/clock/advance', { ms: 400 });

  expect(await depths()).toEqual([0, 1]);
  expect([await first.get('clock'), await second.get('clock')]).toEqual([{ now: now + 1000 }, { now: now + 400 }]);
  await first.post('clock/advance', { ms: 3_600_000 });
  expect(await depths()).toEqual([0, 1]);
});

test('waits, captures and warnings see one vhost, also with its trace switched off', async () => {
  const { api, first, second } = await workers();
  await api('PUT', '/trace/w1', { enabled: false });
  const { id } = (await first.post('captures', { exchange: '', pattern: 'jobs' })).json;
  await second.client.assertQueue('scratch', { durable: false });
  await second.client.take('jobs');
  await first.client.consume('jobs', (job) => first.client.nack(job, false, false));

  for (const { client } of [second, first]) await client.send('jobs', 'new', { messageId: '7' });

  await first.act('wait/consumer', { queue: 'jobs' });
  await first.act('wait/idle');
  const message = { exchange: '', routing_key: 'jobs', payload: 'new', properties: { message_id: '7' } };
  const settled = await first.post('wait/settlement', { queue: 'jobs', match: { payload: 'new' } });
  expect(settled.json).toMatchObject({ outcome: 'rejected', message });
  expect((await api('POST', `/dev/captures/${id}/wait`)).json).toMatchObject(message);
  expect((await api('GET', `/dev/captures/${id}`)).json).toMatchObject([message]);
  expect(await first.get('warnings')).toEqual([]);
  expect(await second.get('warnings')).toMatchObject([{ topic: 'transientQueue', queue: 'scratch', vhost: 'w2' }]);
  expect((await api('GET', '/trace/w1')).json).toMatchObject({
    enabled: false,
    events: [{ preview: 'w1' }, { preview: 'w1' }],
  });
  for (const [path, queue] of [['wait/consumer', 'jobs'], ['wait/settlement', 'jobs'], ['wait/idle']])
    expect(await second.post(path, { queue, timeout_ms: 1 })).toMatchObject({
      status: 504,
      json: { error: 'timeout' },
    });
  expect((await api('DELETE', `/dev/captures/${id}`)).status).toBe(204);
  expect((await api('GET', `/dev/captures/${id}`)).status).toBe(404);
});

test.each([
  [{ json: { id: 7, tags: [{ a: 1 }] }, routing_key: 'jobs', exchange: '' }, 200],
  [{ properties: { message_id: 'm', headers: { tenant: 'eu' } }, payload_contains: '"id":7' }, 200],
  [{ json: { id: '7' } }, 504],
  [{ json: { tags: [] } }, 504],
  [{ properties: { headers: { tenant: 'us' } } }, 504],
  [{ payload: '{' }, 504],
  [{ payload_contains: 'absent' }, 504],
  [{ routingKey: 'jobs' }, 400],
  [{ properties: { messageId: 'm' } }, 400],
])('the match %j gives %d', async (match, status) => {
  const { first } = await workers();
  await first.client.send('jobs', '{"id":7,"tags":[{"a":1,"b":2}]}', {
    messageId: 'm',
    headers: { tenant: 'eu', n: 1 },
  });

  const answer = await first.post('wait/message', { queue: 'jobs', match, timeout_ms: 20 });

  expect(answer.status).toBe(status);
  if (status === 400) expect(answer.json.reason).toMatch(/^match.* has the unknown field/);
});

test('a wait whose client has hung up takes no message', async () => {
  const { broker, first } = await workers();
  await first.act('clear-messages');
  const body = JSON.stringify({ vhost: 'w1', queue: 'jobs', timeout_ms: 60_000 });
  const socket = createConnection(Number(new URL(broker.httpUrl).port), '127.0.0.1').resume();
  const head = `authorization: Basic ${btoa('guest:guest')}\r\nhost: localhost\r\ncontent-length: ${body.length}`;
  socket.write(`POST /api/dev/wait/message HTTP/1.1\r\n${head}\r\n\r\n${body}`);
  await first.act('wait/idle');
  await once(socket.end(), 'close');
  await first.act('wait/idle');

  await first.client.send('jobs', 'next');

  expect((await first.post('wait/message', { queue: 'jobs' })).json.payload).toBe('next');
  expect(textOf(await first.client.take('jobs'))).toBe('next');
});

test('a vhost that is deleted gives 404, and one of the same name starts afresh', async () => {
  const { api, first } = await workers();
  await first.act('faults/nack-publishes');

  await api('DELETE', '/vhosts/w1');

  expect(await first.post('reset')).toMatchObject({ status: 404, json: { reason: "there is no vhost 'w1'" } });
  await api('PUT', '/vhosts/w1');
  const client = await first.connect();
  await client.assertQueue('jobs');
  await client.send('jobs', 'fresh');
  expect((await first.post('wait/message', { queue: 'jobs' })).json.payload).toBe('fresh');
});
