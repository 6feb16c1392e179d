// Routes show and move only what their user could have consumed, by the rights of the moment.
import { once } from 'node:events';
import { request } from 'node:http';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { STARVED_MEMORY } from '../support/manual-broker.ts';
import { operatedStage, PASSWORD } from '../support/operated.ts';
import { numbered } from '../support/stage.ts';

const ANN = `ann:${PASSWORD}`;

async function start(rights = {}, options = {}) {
  const broker = await operatedStage(options);
  await broker.addUser('ann', rights, ['management']);
  await broker.api('PUT', '/trace/%2F', { enabled: true });
  const asAnn = (method: string, path: string, body?: object) => broker.api(method, path, body, ANN);
  const traced = async (login = ANN) =>
    (await broker.api('GET', '/trace/%2F', undefined, login)).events.map(({ kind, preview }) => `${kind} ${preview}`);
  return { broker, asAnn, traced, client: await broker.client() };
}

describe('the trace', () => {
  test('shows a publish to those who may read a queue that it reached, not to those who may read its exchange', async () => {
    const { client, traced } = await start({ read: '^(amq\\..*|news|missing)$' });
    for (const queue of ['payroll', 'news']) {
      await client.assertQueue(queue);
      await client.bindQueue(queue, 'amq.direct', queue);
    }

    for (const key of ['payroll', 'news', 'payrol', 'missing']) await client.send(key, `to ${key}`);
    client.publish('amq.direct', 'payroll', Buffer.from('routed to payroll'));
    await client.waitForConfirms();

    expect(await traced()).toEqual([
      'published to news',
      'routed to news',
      'published to missing',
      'unroutable to missing',
    ]);
  });

  test('shows an unroutable message only under a key that the user could have bound', async () => {
    const { broker, client, traced } = await start();
    await broker.api('PUT', '/topic-permissions/%2F/ann', { exchange: 'amq.topic', write: '', read: '^public\\.' });

    for (const key of ['public.a', 'secret.a']) client.publish('amq.topic', key, Buffer.from(key));
    await client.waitForConfirms();

    expect(await traced()).toEqual(['published public.a', 'unroutable public.a']);
  });

  test('shows what went to an exclusive queue only to the user who owned it, also once it is gone', async () => {
    const { client, traced } = await start();
    const { queue } = await client.assertQueue('', { exclusive: true });
    await client.send(queue, 'reply');
    await client.deleteQueue(queue);

    expect(await traced()).toEqual([]);
    expect(await traced('guest:guest')).toEqual(['published reply', 'routed reply', 'purged reply']);
  });

  test('does not show a direct reply', async () => {
    const { client, traced } = await start();

    await client.send(`amq.rabbitmq.reply-to.${'a'.repeat(22)}`, 'reply');

    expect(await traced()).toEqual([]);
  });
});

test('a delayed message is hidden by a topic permission, and by the queue that it will reach', async () => {
  const { broker, client, asAnn, traced } = await start({ read: '^(later|news)$' });
  await client.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'topic' } });
  await broker.api('PUT', '/topic-permissions/%2F/ann', { exchange: 'later', write: '', read: '^(?!secret)' });
  for (const queue of ['payroll', 'news']) {
    await client.assertQueue(queue);
    await client.bindQueue(queue, 'later', queue);
  }
  for (const key of ['payroll', 'secret', 'news', 'other'])
    client.publish('later', key, Buffer.from(key), { headers: { 'x-delay': 1000 } });
  await client.waitForConfirms();
  const payloads = async (query = '') =>
    (await asAnn('GET', `/exchanges/%2F/later/delayed${query}`)).items.map(({ payload }) => payload);

  expect([await payloads(), await payloads('?offset=1')]).toEqual([['news', 'other'], ['other']]);
  expect(await traced()).toEqual(['published news', 'delayed news', 'published other', 'delayed other']);
});

test.each([
  ['headers', { team: 'payroll' }],
  ['direct', { CC: ['payroll'] }],
])('the trace hides a delayed message that a %s exchange will route by its headers', async (type, headers) => {
  const { client, traced } = await start({ read: '^later$' });
  await client.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': type } });
  await client.assertQueue('payroll');
  await client.bindQueue('payroll', 'later', 'payroll', { team: 'payroll' });

  client.publish('later', 'key', Buffer.from('salary'), { headers: { ...headers, 'x-delay': 1000 } });
  await client.waitForConfirms();

  expect([await traced(), await traced('guest:guest')]).toEqual([[], ['published salary', 'delayed salary']]);
});

test('an administrator who is deleted while an import is checked does not come back through it', async () => {
  let onReading = () => {};
  // Each reading is a second later, so the check yields after every item.
  let nowMs = 0;
  const turn = () => {
    onReading();
    nowMs += 1000;
    return nowMs;
  };
  const broker = await operatedStage({ clocks: { turn } });
  await broker.addUser('ann', {}, ['administrator']);
  const users = ['ann', 'bob', 'cy'].map((name) => ({ name, password: 'back', tags: 'administrator' }));
  const ann = broker.core.users.find('ann');
  onReading = () => {
    onReading = () => {};
    broker.core.users.delete(ann);
  };

  await expect(broker.api('POST', '/definitions', { users }, ANN)).rejects.toThrow('401');

  expect((await broker.api('GET', '/users')).map(({ name }) => name)).toEqual(['guest']);
});

test("another connection's exclusive queue can be neither browsed nor replayed", async () => {
  const { broker, client } = await start();
  await client.assertQueue('jobs');
  await client.assertQueue('mine', { exclusive: true });
  await client.send('mine', 'x', { headers: { 'x-death': [{ queue: 'jobs' }] } });

  await expect(broker.api('GET', '/queues/%2F/mine/messages')).rejects.toThrow(/400 .*exclusive access/);
  await expect(broker.api('POST', '/queues/%2F/mine/replay')).rejects.toThrow(/400 .*exclusive access/);
  expect(await client.depth('mine')).toBe(1);
});

test('a forged history does not let a replay publish under an exchange or a topic that is closed to the user', async () => {
  const { broker, client, asAnn } = await start({ write: '^amq\\.(default|topic)$' });
  await broker.api('PUT', '/topic-permissions/%2F/ann', { exchange: 'amq.topic', write: '^public', read: '.*' });
  await client.assertQueue('jobs');
  await client.assertQueue('dead');
  for (const [exchange, key] of [
    ['amq.direct', 'paid'],
    ['amq.topic', 'secret'],
    ['amq.topic', 'public'],
  ])
    await client.send('dead', key, { headers: { 'x-death': [{ queue: 'jobs', exchange, 'routing-keys': [key] }] } });

  expect(await asAnn('POST', '/queues/%2F/dead/replay')).toEqual({ replayed: 1, skipped: 2 });
  expect(await client.drainTexts('jobs')).toEqual(['public']);
});

const DELETION = ['is deleted', 'DELETE', '/users/ann', undefined] as const;
const NEW_PASSWORD = [
  'gets another password',
  'PUT',
  '/users/ann',
  { password: 'new', tags: 'administrator' },
] as const;
const NO_TAGS = ['loses all tags', 'PUT', '/users/ann', { password: PASSWORD, tags: '' }] as const;
const NO_READ = [
  'may no longer read',
  'PUT',
  '/permissions/%2F/ann',
  { configure: '', write: '.*', read: '' },
] as const;
const NO_WRITE = [
  'may no longer write',
  'PUT',
  '/permissions/%2F/ann',
  { configure: '', write: '', read: '.*' },
] as const;

test.each([DELETION, NEW_PASSWORD, NO_TAGS])(
  'an administrator who %s between the headers and the body of a request is refused',
  async (_, method, path, body) => {
    const broker = await operatedStage();
    await broker.addUser('ann', {}, ['administrator']);
    const options = { method: 'PUT', auth: ANN, headers: { expect: '100-continue' } };
    const slow = request(`${broker.httpUrl}/api/users/ann`, options);
    await once(slow, 'continue');

    await broker.api(method, path, body);
    slow.end(JSON.stringify({ password: 'back', tags: 'administrator' }));

    expect((await once(slow, 'response'))[0].resume().statusCode).toBe(401);
    await expect(broker.api('GET', '/whoami', undefined, 'ann:back')).rejects.toThrow('401');
  },
);

describe('while a request waits for the disk', () => {
  async function startWaiting(method: string, path: string, queueArguments = {}) {
    const { broker, client, asAnn } = await start({}, { settings: { memory: STARVED_MEMORY } });
    await client.assertQueue('jobs');
    await client.assertQueue('dead', { arguments: queueArguments });
    await client.send('dead', numbered(5), { persistent: true, headers: { 'x-death': [{ queue: 'jobs' }] } });
    await broker.engine.idle();
    broker.engine.reads.shut();
    const { readCount } = broker.engine;
    const answer = asAnn(method, path).catch(String);
    while (broker.engine.readCount === readCount) await nextTurn();
    return { broker, client, answer };
  }

  describe.each(['classic', 'stream'])('for a %s queue', (type) => {
    test.each([DELETION, NEW_PASSWORD, NO_TAGS, NO_READ])('a user who %s sees no message', async (_, ...change) => {
      const { broker, answer } = await startWaiting('GET', '/queues/%2F/dead/messages', { 'x-queue-type': type });

      await broker.api(...change);
      broker.engine.reads.open();

      expect(await answer).toMatch('401');
    });
  });

  test.each([DELETION, NO_TAGS, NO_READ, NO_WRITE])('a user who %s replays no more', async (_, ...change) => {
    const { broker, client, answer } = await startWaiting('POST', '/queues/%2F/dead/replay');
    const { messages } = await broker.api('GET', '/queues/%2F/jobs');

    await broker.api(...change);
    broker.engine.reads.open();

    expect(await answer).toMatch('401');
    expect([await client.depth('jobs'), await client.depth('dead')]).toEqual([messages, 5 - messages]);
  });
});
