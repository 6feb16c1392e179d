import { describe, expect, test } from 'vitest';
import { browserClient, socketUrlOf } from '../server/transports/browser-client.ts';
import { configuredStage, PASSWORD } from '../support/operated.ts';
import { IMAGE, pretendPeersAreAt } from './peer-address.ts';

type Configured = Awaited<ReturnType<typeof configuredStage>>;

const EVERY_WAY = { amqp: true, http: true, webSocket: true };
const NO_WAY = { amqp: false, http: false, webSocket: false };

const inImage = (conf = '') => configuredStage(conf, { ...IMAGE, LEVERET_METRICS_PORT: '0' });
const succeeds = (attempt: Promise<unknown>) =>
  attempt.then(
    () => true,
    () => false,
  );

async function waysIn(broker: Configured, username = 'guest', password = 'guest', headers = {}) {
  const authorization = `Basic ${btoa(`${username}:${password}`)}`;
  const page = browserClient(socketUrlOf(broker), { headers }, password, username);
  return {
    webSocket: await succeeds(page.then((client) => client.close())),
    amqp: await succeeds(broker.logIn(username, { password })),
    http: (await fetch(`${broker.httpUrl}/api/whoami`, { headers: { authorization, ...headers } })).ok,
  };
}

describe("with the image's defaults", () => {
  test.each(['127.0.0.1', '172.17.0.1', '10.1.2.3', '::ffff:192.168.1.9', 'fd12::1', 'fe80::1%eth0'])(
    'guest logs in from %s',
    async (address) => {
      const broker = await inImage();
      pretendPeersAreAt(address);

      expect(await waysIn(broker)).toEqual(EVERY_WAY);
    },
  );

  test.each(['203.0.113.7', '172.32.0.1', '::ffff:198.51.100.1', '2001:db8::1', ''])(
    'guest is refused from the public address %j, and another user is not',
    async (address) => {
      const broker = await inImage();
      await broker.addUser('ada', {}, ['management']);
      pretendPeersAreAt(address);

      expect(await waysIn(broker)).toEqual(NO_WAY);
      expect(await waysIn(broker, 'ada', PASSWORD)).toEqual(EVERY_WAY);
    },
  );

  test.each([
    ['loopback_users.guest = false', '203.0.113.7', EVERY_WAY],
    ['loopback_users = none', '203.0.113.7', EVERY_WAY],
    ['loopback_users.guest = true', '172.17.0.1', NO_WAY],
  ])('%s decides about guest at %s', async (conf, address, ways) => {
    const broker = await inImage(conf);
    pretendPeersAreAt(address);

    expect(await waysIn(broker)).toEqual(ways);
  });

  test('guest is refused through a proxy in another container', async () => {
    const broker = await inImage();
    pretendPeersAreAt('172.17.0.3');

    const ways = await waysIn(broker, 'guest', 'guest', { 'x-forwarded-for': '203.0.113.7' });

    expect(ways).toMatchObject({ http: false, webSocket: false });
  });

  test.each([
    ['127.0.0.1', {}, '', true],
    ['172.17.0.3', {}, '', true],
    ['203.0.113.7', {}, '', false],
    ['172.17.0.3', { 'x-forwarded-for': '203.0.113.7' }, '', false],
    ['203.0.113.7', {}, 'prometheus.return_per_object_metrics = true', false],
    ['203.0.113.7', {}, 'prometheus.authentication.enabled = false', true],
    ['172.17.0.3', {}, 'prometheus.authentication.enabled = true', false],
  ])('the metrics port, asked from %s with %j under %j, names queues: %s', async (address, headers, conf, isNamed) => {
    const broker = await inImage(conf);
    await (await broker.client()).assertQueue('payroll');
    await broker.addUser('ada', {}, ['monitoring']);
    const { listeners } = await broker.api('GET', '/overview');
    const { port } = listeners.find(({ protocol }: { protocol: string }) => protocol === 'http/prometheus');
    const namesQueue = async (path: string, login = {}) => {
      const response = await fetch(`http://127.0.0.1:${port}${path}`, { headers: { ...headers, ...login } });
      return (await response.text()).includes('payroll');
    };
    pretendPeersAreAt(address);

    expect(await namesQueue('/metrics')).toBe(false);
    expect(await namesQueue('/metrics/per-object')).toBe(isNamed);
    expect(await namesQueue('/metrics/per-object', { authorization: `Basic ${btoa(`ada:${PASSWORD}`)}` })).toBe(true);
  });
});

test.each([
  { forwarded: 'for=203.0.113.7' },
  { 'x-forwarded-for': '203.0.113.7' },
  { 'x-forwarded-for': '127.0.0.1' },
  { 'x-real-ip': '203.0.113.7' },
  { 'x-forwarded-proto': 'https' },
])('a request with %j is not from loopback', async (headers) => {
  const broker = await configuredStage('');
  await broker.addUser('ada', {}, ['management']);

  expect(await waysIn(broker, 'guest', 'guest', headers)).toMatchObject({ http: false, webSocket: false });
  expect(await waysIn(broker, 'ada', PASSWORD, headers)).toEqual(EVERY_WAY);
});

test('a loopback user may have a dot in the name', async () => {
  const broker = await configuredStage('loopback_users.john\\.doe = true');
  await broker.addUser('john.doe', {}, ['management']);
  expect(await waysIn(broker, 'john.doe', PASSWORD)).toEqual(EVERY_WAY);

  pretendPeersAreAt('10.1.2.3');

  expect(await waysIn(broker, 'john.doe', PASSWORD)).toEqual(NO_WAY);
});
