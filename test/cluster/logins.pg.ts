import { expect, test } from 'vitest';
import { httpBackendConf, SERVICE_PASSWORD, shopRules } from '../../compat/logins/servers.ts';
import { loadConfiguration } from '../../src/cli/config/configuration.ts';
import { oauth2Keys, scoped, signer, webServer } from '../auth/backends/support.ts';
import { ManualClock } from '../support/manual-clock.ts';
import { fileWith, PASSWORD, userWith } from '../support/operated.ts';
import { clientFor } from '../support/stage.ts';
import { twoNodes } from './support/nodes.ts';
import { PROTOCOLS } from './support/protocols.ts';

/** Clients come to `b`, and `a` owns their vhost. */
async function relaying(monotonic?: ManualClock) {
  const service = await webServer(shopRules);
  const chain = ['internal', 'oauth2', 'http'].map((name, index) => `auth_backends.${index + 1} = ${name}`);
  const config = fileWith('rabbitmq.conf', [...chain, ...oauth2Keys(), ...httpBackendConf(service.url)].join('\n'));
  const { loginBackends } = (await loadConfiguration({ config }, {})).options;
  const clock = new ManualClock();
  const clocks = { message: clock, ...(monotonic && { monotonic }) };
  const { a, b } = await twoNodes({ loginBackends, clocks, mqttPort: 0, stompPort: 0 });
  const logIn = (name: string, secret: string) =>
    clientFor(`amqp://${name}:${encodeURIComponent(secret)}@127.0.0.1:${b.port}`);
  const declare = async (authorization: string, queue: string) =>
    (await fetch(`${b.httpUrl}/api/queues/%2F/${queue}`, { method: 'PUT', headers: { authorization } })).status;
  return { a, b, service, clock, logIn, declare };
}

test("a token's user is relayed with its scopes, and can renew it", async () => {
  const { a, logIn, declare } = await relaying();
  const narrow = signer.token(scoped('tag:management', 'configure:*/ann.*'));
  const client = await logIn('any', narrow);

  await client.assertQueue('ann.jobs');
  await expect(client.assertQueue('jobs')).rejects.toThrow('403');
  await client.model.updateSecret(Buffer.from(signer.token()), 'renewal');
  await (await client.model.createChannel()).assertQueue('jobs');
  expect(await a.api('GET', '/connections')).toMatchObject([{ node: 'a@here', user: 'ann' }]);
  expect([await declare(`Bearer ${narrow}`, 'ann.more'), await declare(`Bearer ${narrow}`, 'more')]).toEqual([
    201, 401,
  ]);
});

test("the vhost's owner asks the HTTP back end about a relayed user", async () => {
  const { logIn, declare } = await relaying();
  const client = await logIn('ann', SERVICE_PASSWORD);
  const boss = `Basic ${Buffer.from(`boss:${SERVICE_PASSWORD}`).toString('base64')}`;

  await client.assertQueue('ann.jobs');
  await expect(client.assertQueue('jobs')).rejects.toThrow('403');
  await expect(logIn('homeless', SERVICE_PASSWORD)).rejects.toThrow('ConnectionClose');
  expect([await declare(boss, 'boss.jobs'), await declare(boss, 'jobs')]).toEqual([201, 401]);
});

test("the HTTP back end is asked again about a link's source on another node", async () => {
  const monotonic = new ManualClock();
  const { a, b, service } = await relaying(monotonic);
  service.answer = ({ path }) => (path === '/user' ? 'allow policymaker' : 'allow');
  const value = { 'src-uri': 'amqp:///%2F', 'src-queue': 'in', 'dest-uri': 'amqp:///shop', 'dest-queue': 'out' };
  const request = {
    method: 'PUT',
    headers: { authorization: `Basic ${btoa('ann:any')}` },
    body: JSON.stringify({ value }),
  };
  expect((await fetch(`${b.httpUrl}/api/parameters/shovel/shop/s`, request)).status).toBe(201);
  await expect.poll(() => b.links.statuses).toMatchObject([{ state: 'running' }]);
  const source = a.broker.vhost('/').anyQueue('in');

  service.answer = ({ fields }) => (fields.permission === 'read' ? 'deny' : 'allow');
  await monotonic.advance(30_000);

  await expect.poll(() => b.links.statuses[0].reason).toContain("read access to queue 'in'");
  expect(source.consumerCount).toBe(0);
});

type Relaying = Awaited<ReturnType<typeof relaying>>;

/** Connects in each protocol through `b`, and resolves with a function that tells which clients can still send. */
async function clientsOf({ b }: Relaying, username: string, password: string) {
  await b.api('PUT', '/queues/%2F/jobs', { durable: true });
  const clients = await Promise.all(Object.values(PROTOCOLS).map((connect) => connect(b, 'jobs', username, password)));
  return async () => {
    const outcomes = await Promise.allSettled(clients.map((client) => client.send('job')));
    return Object.keys(PROTOCOLS).filter((_, index) => outcomes[index].status === 'fulfilled');
  };
}

test.each<[string, () => string, (nodes: Relaying) => Promise<unknown>]>([
  ['token expires', () => signer.token(), ({ clock }) => clock.advance(3_700_000)],
  ['user is deleted on the relaying node', () => PASSWORD, ({ b }) => b.api('DELETE', '/users/bo')],
  ['permissions are cleared on the relaying node', () => PASSWORD, ({ b }) => b.api('DELETE', '/permissions/%2F/bo')],
])('in no protocol can a relayed client send once its %s', async (_, secret, withdraw) => {
  const nodes = await relaying();
  await nodes.b.api('POST', '/definitions', userWith('bo'));
  const sending = await clientsOf(nodes, 'bo', secret());
  expect(await sending()).toEqual(Object.keys(PROTOCOLS));

  await withdraw(nodes);

  expect(await sending()).toEqual([]);
});
