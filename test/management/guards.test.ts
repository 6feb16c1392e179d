import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { apiStage } from './api.ts';

async function statusOfRaw(port: number, request: string): Promise<number> {
  const socket = connect(port, '127.0.0.1');
  socket.write(request);
  return Number((await text(socket)).split(' ')[1]);
}

test.each<Record<string, string>>([{}, { 'transfer-encoding': 'chunked' }])(
  'a body over the limit is refused, with the headers %j',
  async (headers) => {
    const api = await apiStage({ http: { maxBodyBytes: 100 } });
    const put = (bytes: number) => api.ask('PUT /api/queues/%2F/jobs', { body: '{}'.padEnd(bytes), headers });
    expect(await put(101)).toMatchObject({ status: 413, json: { reason: 'The body is larger than 100 bytes' } });
    expect(await api.get('/queues')).toEqual([]);
    expect((await put(100)).status).toBe(201);
  },
);

test.each([
  ['PUT /api/queues/%2F/jobs', '{"durable": tru', 400, 'line 1'],
  ['PUT /api/queues/%2F/jobs', '[1]', 400, 'JSON object'],
  ['PUT /api/queues/%2F/jobs', { durable: 'perhaps' }, 400, 'durable must be true or false'],
  ['PUT /api/queues/%2F/jobs', { arguments: { 'x-message-ttl': -1 } }, 400, 'x-message-ttl'],
  ['POST /api/bindings/%2F/e/amq.topic/e/amq.direct', { routing_key: 'k'.repeat(256) }, 400, '255 bytes'],
  ['PUT /api/queues/%2F/%ff', {}, 400, 'percent-encoded'],
  ['PUT /api/queues/missing/jobs', {}, 404, 'vhost_not_found'],
  ['PUT /api/policies/%2F/p', { pattern: '', definition: { ttl: 1 } }, 400, 'ttl: not recognised'],
  ['POST /api/overview', {}, 405, 'Use GET'],
])('bad input to %s names its cause (%#)', async (line, body, status, cause) => {
  const api = await apiStage();
  expect(await api.ask(line, { body })).toMatchObject({ status, json: { reason: expect.stringContaining(cause) } });
});

test('pages of other sites are refused, and change nothing', async () => {
  const api = await apiStage();
  const foreign: Record<string, string>[] = [
    { origin: 'https://evil.example' },
    { origin: 'http://localhost:3000' },
    { origin: 'null' },
    { 'sec-fetch-site': 'cross-site' },
    { 'sec-fetch-site': 'same-site' },
  ];
  for (const headers of foreign) {
    for (const verb of ['PUT', 'OPTIONS']) {
      const answer = await api.ask(`${verb} /api/queues/%2F/jobs`, { headers });
      expect([answer.status, answer.headers['access-control-allow-origin']]).toEqual([403, undefined]);
    }
  }
  expect(await api.get('/queues')).toEqual([]);
  expect(await api.statusOf('PUT /api/queues/%2F/jobs', { headers: { origin: api.httpUrl as string } })).toBe(201);
});

test('an origin that is configured passes its preflight', async () => {
  const origin = 'https://dashboard.example';
  const api = await apiStage({ http: { allowedOrigins: [origin] } });
  const headers = { origin, 'access-control-request-method': 'PUT' };
  const allowed = { 'access-control-allow-origin': origin };
  expect(await api.ask('OPTIONS /api/overview', { headers, login: null })).toMatchObject({
    status: 204,
    headers: allowed,
  });
  expect(await api.ask('GET /api/overview', { headers: { origin } })).toMatchObject({ status: 200, headers: allowed });
});

test.each([
  ['evil.example:15672', 403],
  ['localhost.evil.example', 403],
  ['127.0.0.1.evil.example', 403],
  ['rabbitmq:15672', 200],
  ['localhost:15672', 200],
  ['[::1]:15672', 200],
  ['rabbitmq.default.svc.cluster.local', 200],
  ['MQ.example.com', 200],
])('against DNS rebinding, the Host %s gets %i', async (host, status) => {
  const api = await apiStage({ http: { allowedHosts: ['mq.example.com'] } });
  const headers = { host, origin: `http://${host.toLowerCase()}` };
  for (const path of ['/api/overview', '/metrics']) expect(await api.statusOf(`GET ${path}`, { headers })).toBe(status);
});

test('a public Host is refused only with the default login', async () => {
  const api = await apiStage();
  const headers = { host: 'rabbitmq.shop' };
  await api.put('/users/ann', { password: 'secret', tags: 'monitoring' });
  for (const path of ['/api/overview', '/metrics/per-object', '/metrics/detailed'])
    expect(await api.statusOf(`GET ${path}`, { headers, login: 'ann:secret' })).toBe(200);
  for (const path of ['/health', '/metrics'])
    expect(await api.statusOf(`GET ${path}`, { headers, login: null })).toBe(200);

  const secret = btoa('guest:guest');
  for (const authorization of [`Basic ${secret}`, `bASIC   ${secret.replace('=', '')} more`])
    expect(await api.statusOf('GET /api/overview', { headers: { ...headers, authorization }, login: null })).toBe(403);
  await api.put('/users/guest', { password: 'changed', tags: 'administrator' });
  expect(await api.statusOf('GET /api/overview', { headers, login: 'guest:changed' })).toBe(200);
});

test('under a public Host, the metrics port tells names only after a login', async () => {
  const listeners = (['amqp', 'http', 'metrics'] as const).map((protocol) => ({
    protocol,
    host: '127.0.0.1',
    port: 0,
  }));
  const api = await apiStage({ listeners });
  await api.put('/users/ann', { password: 'secret', tags: 'monitoring' });
  const { port } = (await api.get('/overview')).listeners.find(({ protocol }) => protocol === 'http/prometheus');
  const statusOf = async (host: string, login?: string) => {
    const headers = `Host: ${host}\r\n${login ? `Authorization: Basic ${btoa(login)}\r\n` : ''}`;
    return statusOfRaw(port, `GET /metrics/detailed HTTP/1.0\r\n${headers}\r\n`);
  };
  expect(await statusOf('rabbitmq')).toBe(200);
  const logins = [undefined, 'ann:wrong', 'guest:guest', 'ann:secret'];
  expect(await Promise.all(logins.map((login) => statusOf('rabbitmq.shop', login)))).toEqual([403, 401, 403, 200]);
});

test.each(['GET /health HTTP/1.0', 'HEAD /health HTTP/1.0', 'GET /metrics HTTP/1.0', 'GET /health HTTP/1.0\r\nHost:'])(
  "a load balancer's %j is answered",
  async (request) => {
    const { port } = new URL((await apiStage()).httpUrl as string);
    expect(await statusOfRaw(Number(port), `${request}\r\n\r\n`)).toBe(200);
  },
);

test('the token opens everything, and neither it nor a password reaches the log', async () => {
  const api = await apiStage({ http: { token: 'right-token' } });
  const withToken = (token: string) =>
    api.statusOf('GET /api/users', { login: null, headers: { authorization: `Bearer ${token}` } });
  expect([await withToken('right-token'), await withToken('wrong-token'), await withToken('')]).toEqual([
    200, 401, 401,
  ]);
  expect(await api.statusOf('GET /api/users', { login: 'guest:wrong-password' })).toBe(401);
  await api.put('/users/ann', { password: 'new-password', tags: '' });
  expect(api.logs).toContainEqual(expect.objectContaining({ msg: 'HTTP login refused', user: 'guest' }));
  expect(JSON.stringify(api.logs)).not.toMatch(/-token|-password/);
});

test('a broker that has no token accepts none', async () => {
  const api = await apiStage();
  for (const authorization of ['Bearer', 'Bearer undefined']) {
    expect(await api.statusOf('GET /api/users', { login: null, headers: { authorization } })).toBe(401);
  }
});

test('a path prefix moves the API, and leaves /health where it was too', async () => {
  const api = await apiStage({ http: { pathPrefix: '/mq' } });
  const paths = ['/mq/api/overview', '/api/overview', '/mq/health', '/health'];
  expect(await Promise.all(paths.map((path) => api.statusOf(`GET ${path}`)))).toEqual([200, 404, 200, 200]);
});
