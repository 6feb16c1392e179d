import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { certificatePath, httpBackendConf, SERVICE_PASSWORD, shopRules } from '../../../compat/logins/servers.ts';
import { answersOn, hastyLogin } from '../../support/hasty-client.ts';
import { numbered } from '../../support/stage.ts';
import { Valve } from '../../support/watched-engine.ts';
import { errorOn, httpStage, stageWith, webServer } from './support.ts';

const eventually = (read: () => unknown) => expect.poll(read, { timeout: 10_000 });

/** Holds back the service's answers until the valve is opened. */
function delayed(service) {
  const valve = new Valve();
  valve.shut();
  service.answer = async (question, response) => {
    await valve.pass();
    return shopRules(question, response);
  };
  return valve;
}

test.each(['get', 'post'])('by %s, the service decides logins, vhosts, names and keys', async (method) => {
  const { broker, service } = await httpStage(`auth_http.http_method = ${method}`);
  const client = await broker.known('ann');
  const { queue } = await client.assertQueue('', { deadLetterExchange: 'ann.dead' });
  await client.bindQueue(queue, 'amq.topic', 'ann.#');
  client.publish('amq.topic', 'ann.made', Buffer.from('1'));

  expect(await client.drainTexts(queue)).toEqual(['1']);
  expect((await client.assertQueue('')).queue).not.toBe(queue);
  client.publish('amq.topic', 'bob.made', Buffer.from('2'));
  expect(await errorOn(client)).toContain("write access to topic 'bob.made'");
  await expect(broker.known('homeless')).rejects.toThrow('ConnectionClose');
  expect(service.questions.slice(0, 2)).toEqual([
    { method: method.toUpperCase(), path: '/user', fields: { username: 'ann', password: SERVICE_PASSWORD } },
    {
      method: method.toUpperCase(),
      path: '/vhost',
      fields: { username: 'ann', vhost: '/', ip: '127.0.0.1', tags: '' },
    },
  ]);
});

test.each([
  ['denies it', () => 'deny'],
  ['neither allow nor deny', () => 'allowed'],
  ['status 500', (_, response) => void response.writeHead(500).end('allow')],
  ['status 302', (_, response) => void response.writeHead(302, { location: '/elsewhere' }).end()],
  ['larger than', () => `allow ${'x'.repeat(20_000)}`],
  ['socket hang up', (_, response) => void response.destroy()],
])('a login is refused, and the log says without the password: %s', async (cause, answer) => {
  const { broker, service } = await httpStage();
  service.answer = answer;

  await expect(broker.logIn('ann', { password: 'sesame' })).rejects.toThrow('403');
  expect(broker.lastCause()).toContain(cause);
  expect(JSON.stringify(broker.logs)).not.toContain('sesame');
  expect(service.questions).toHaveLength(1);
});

test('a permission that is not answered in time is refused', async () => {
  const { broker, service, asked } = await httpStage('auth_http.request_timeout = 2000');
  const client = await broker.known('ann');
  delayed(service);
  const refused = expect(client.assertQueue('ann.jobs')).rejects.toThrow('403');

  await eventually(() => asked('/resource')).toBe(1);
  await broker.advance(2000);
  await refused;
  expect(broker.logs.map(({ cause }) => cause)).toContain(`${service.url}/resource failed: no answer in 2000 ms`);
});

test('a channel that waits for an answer keeps its order, and holds up no other', async () => {
  const { broker, service, asked } = await httpStage();
  const client = await broker.known('ann');
  await client.assertQueue('ann.jobs');
  const valve = delayed(service);

  const sent = client.send('ann.jobs', numbered(200));
  await eventually(() => asked('/resource')).toBe(2);
  expect(await (await client.model.createChannel()).assertQueue('ann.jobs')).toMatchObject({ messageCount: 0 });
  valve.open();
  await sent;

  expect(asked('/resource')).toBe(2);
  expect(await client.drainTexts('ann.jobs')).toEqual(numbered(200));
});

test('frames behind connection.open wait for the answer about the vhost', async () => {
  const { broker } = await httpStage();
  const socket = connect(Number(new URL(broker.url).port), '127.0.0.1').on('error', () => {});
  onTestFinished(() => void socket.destroy());
  socket.write(hastyLogin('ann', SERVICE_PASSWORD));
  const answers = answersOn(socket);

  await eventually(() => answers.slice(2)).toEqual(['connection.open-ok', 'channel.open-ok', 'channel.open-ok']);
});

describe('a steady publisher', () => {
  async function publishing() {
    const stage = await httpStage('auth_http.request_timeout = 600000');
    const client = await stage.broker.known('ann');
    await client.send('nowhere', 'first');
    const publishFor = async (seconds: number) => {
      for (let second = 0; second < seconds; second++) {
        await stage.broker.advance(1000);
        await client.send('nowhere', 'next');
      }
    };
    return { ...stage, client, publishFor };
  }

  test('does not wait while its answer is renewed, until that is a minute old', async () => {
    const { broker, service, client, publishFor, asked } = await publishing();
    const valve = delayed(service);

    await publishFor(59);
    await eventually(() => asked('/resource')).toBe(2);
    await broker.advance(1000);
    const late = client.send('nowhere', 'late');
    await (await client.model.createChannel()).close();
    expect(client.unconfirmed).toHaveLength(1);
    valve.open();
    await late;
  });

  test('is stopped once the service says no', async () => {
    const { service, client, publishFor } = await publishing();
    const stopped = errorOn(client);
    service.answer = () => 'deny';

    await publishFor(5);
    await eventually(() => client.send('nowhere', 'next').catch(() => 'refused')).toBe('refused');
    expect(await stopped).toContain('write access');
  });

  test('is asked about again after a pause', async () => {
    const { broker, service, client } = await publishing();
    service.answer = () => 'deny';

    await broker.advance(5000);
    await expect(client.send('nowhere', 'next')).rejects.toThrow('closed');
  });
});

test('a refusal is not remembered', async () => {
  const { broker, service } = await httpStage();
  const client = await broker.known('ann');
  await expect(client.assertQueue('jobs')).rejects.toThrow('403');

  service.answer = () => 'allow';
  expect(await (await client.model.createChannel()).assertQueue('jobs')).toMatchObject({ queue: 'jobs' });
});

test('a message with too many keys to ask about is refused', async () => {
  const client = await (await httpStage()).broker.known('ann');

  client.publish('amq.topic', 'ann.made', Buffer.from(''), { CC: numbered(300).map((key) => `ann.${key}`) });
  expect(await errorOn(client)).toContain('more than 256 answers');
});

test('a stop ends the requests that are under way', async () => {
  const { broker, service } = await httpStage();
  const held = new Promise((resolve) => {
    service.answer = (_, response) => resolve(response);
  });
  const refused = expect(broker.known('ann')).rejects.toThrow();

  await Promise.all([once(await held, 'close'), broker.close(), refused]);
});

test("the HTTP API obeys the service's tags, vhosts and permissions, and shows it no bearer token", async () => {
  const { broker, service } = await httpStage();
  await broker.api('PUT', '/vhosts/shop');
  const api = (method: string, path: string, body?: object) =>
    broker.api(method, path, body, `boss:${SERVICE_PASSWORD}`);
  const message = { routing_key: 'boss.jobs', properties: {}, payload: 'x', payload_encoding: 'string' };

  await api('PUT', '/queues/%2F/boss.jobs', {});
  expect(await api('POST', '/exchanges/%2F/amq.default/publish', message)).toEqual({ routed: true });
  expect(await api('GET', '/queues/%2F/boss.jobs/messages')).toMatchObject({ total: 1 });
  const getting = { count: 5, ackmode: 'ack_requeue_false', encoding: 'auto' };
  expect(await api('POST', '/queues/%2F/boss.jobs/get', getting)).toMatchObject([{ payload: 'x' }]);
  expect(await api('GET', '/queues')).toMatchObject([{ name: 'boss.jobs' }]);
  await expect(api('PUT', '/queues/%2F/jobs', {})).rejects.toThrow('401 configure access');
  await expect(api('GET', '/queues/shop')).rejects.toThrow('401');
  expect((await broker.bearing('sesame')).status).toBe(401);
  expect(JSON.stringify(service.questions)).not.toContain('sesame');
});

test.each([
  ['management', '/whoami', 0],
  ['monitoring', '/overview', 0],
  ['administrator', '/queues', 0],
  ['management', '/queues/%2F', 1],
  ['management', '/queues', 2],
])('for the tag %s, GET %s asks about %i vhosts', async (tag, path, count) => {
  const { broker, service, asked } = await httpStage();
  await broker.api('PUT', '/vhosts/shop');
  service.answer = (question) => (question.path === '/user' ? `allow ${tag}` : 'allow');

  await broker.api('GET', path, undefined, 'ann:any');

  expect(asked('/vhost')).toBe(count);
});

describe('many logins at once', () => {
  const logIn = (broker, username: string) =>
    broker.core.logins.logIn({ username, password: SERVICE_PASSWORD }, { isLoopback: true });

  test('are asked about newest first, since the oldest are the first to give up', async () => {
    const { broker, service } = await httpStage();
    const held = [];
    service.answer = (_, response) => void held.push(response);
    const logins = Array.from({ length: 40 }, (_, index) => logIn(broker, `user-${index}`));
    await expect.poll(() => held.length, { interval: 2, timeout: 10_000 }).toBe(32);
    service.answer = () => 'allow';

    held[0].end('allow');

    await logins[32];
    expect(service.questions.slice(32).map(({ fields }) => fields.username.slice(-1))).toEqual([...'98765432']);
    await broker.advance(15_000);
    expect((await Promise.all(logins)).filter((login) => 'refusal' in login)).toHaveLength(31);
    expect(await logIn(broker, 'late')).toHaveProperty('user');
  });

  test('under one name share a request through the cache', async () => {
    const { broker, asked } = await httpStage('auth_backends.1 = cache', 'auth_cache.cached_backend = http');

    const logins = await Promise.all(Array.from({ length: 100 }, () => logIn(broker, 'ann')));

    expect([logins.filter((login) => 'user' in login).length, asked('/user')]).toEqual([100, 1]);
  });
});

describe('the cache', () => {
  const CACHE = ['auth_backends.1 = cache', 'auth_cache.cached_backend = http', 'auth_cache.cache_ttl = 60000'];

  test('answers for the same password only, and only for its time', async () => {
    const { broker, service } = await httpStage(...CACHE);
    await (await broker.known('ann')).assertQueue('ann.jobs');
    service.answer = () => 'deny';

    await (await broker.known('ann')).assertQueue('ann.jobs');
    expect(service.questions).toHaveLength(3);
    await expect(broker.logIn('ann')).rejects.toThrow('403');
    await broker.advance(60_000);
    await expect(broker.known('ann')).rejects.toThrow('403');
  });

  test.each([
    [false, 'ann', 2],
    [true, 'ann', 1],
    [true, 'broken', 2],
  ])('with cache_refusals = %s, two refusals of %s take %i requests', async (keeps, name, count) => {
    const { broker, asked } = await httpStage(...CACHE, `auth_cache.cache_refusals = ${keeps}`);

    for (const _ of [1, 2]) await expect(broker.logIn(name)).rejects.toThrow('403');
    expect(asked('/user')).toBe(count);
  });
});

test('over TLS, each side checks the certificate of the other', async () => {
  const service = await webServer(shopRules, { requestCert: true, ca: readFileSync(certificatePath('ca')) });
  const logIn = async (...options: string[]) => {
    const tls = options.map((option) => `auth_http.ssl_options.${option}`);
    return (await stageWith('auth_backends.1 = http', ...httpBackendConf(service.url), ...tls)).known('ann');
  };
  const trust = `cacertfile = ${certificatePath('ca')}`;
  const own = [
    `certfile = ${certificatePath('hare')}`,
    `keyfile = ${certificatePath('locked-key')}`,
    'password = burrow',
  ];

  await logIn(trust, ...own, 'depth = 0');
  await logIn('verify = verify_none', ...own);
  await expect(logIn(trust)).rejects.toThrow('403');
  await expect(logIn(...own)).rejects.toThrow('403');
  await expect(logIn(trust, ...own, 'sni = elsewhere.test')).rejects.toThrow('403');
  await expect(logIn(trust, ...own, 'password = wrong')).rejects.toThrow('must hold a private key');
});
