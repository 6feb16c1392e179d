import { expect, test } from 'vitest';
import { loadConfiguration } from '../../src/cli/config/configuration.ts';
import { locationOf } from '../../src/storage/engines/postgres/location.ts';

const store = 'postgres://app:hush@127.0.0.1/broker';
const optionsOf = async (flags: object, env = {}) => (await loadConfiguration(flags, env)).options;

test('a node is advertised on loopback at its AMQP port plus 20000, and is named after a port that is not the usual one', async () => {
  expect(await optionsOf({ store })).toMatchObject({ dataDir: undefined, cluster: { host: '127.0.0.1', port: 25672 } });
  expect(await optionsOf({ port: 5673 }, { LEVERET_STORE: store })).toMatchObject({
    cluster: { port: 25673 },
    settings: { nodeName: expect.stringMatching(/^rabbit-5673@/) },
  });
});

test('the cluster port is open to other machines only if it is advertised to them', async () => {
  expect((await optionsOf({ store, host: '0.0.0.0' })).cluster).toMatchObject({ listenHost: '127.0.0.1' });
  expect((await optionsOf({ store, host: '0.0.0.0', advertise: 'one:7000' })).cluster).toMatchObject({
    host: 'one',
    port: 7000,
    listenHost: '0.0.0.0',
  });
});

test('a flag for a folder overrides a variable for a store, and the reverse', async () => {
  expect(await optionsOf({ dataDir: '/data' }, { LEVERET_STORE: store })).toMatchObject({ cluster: undefined });
  expect(await optionsOf({ store }, { LEVERET_DATA_DIR: '/data' })).toMatchObject({ dataDir: undefined });
});

test.each([
  [{ store: 'mysql://app:hush@here/db' }, 'must be a URL such as postgres://'],
  [{ store: 'postgres://app:hu/sh@here/db' }, 'percent-encoded'],
  [{ store, advertise: '0.0.0.0:7000' }, 'an address that other nodes can dial'],
  [{ store, port: 50_000 }, 'Give --advertise'],
  [{ store, dev: true }, '--dev cannot be used with --store'],
  [{ advertise: 'one:7000' }, '--advertise needs --store'],
])('%j is refused', async (flags, cause) => {
  const { message } = await optionsOf(flags).catch((error) => error);
  expect(message).toContain(cause);
  expect(message).not.toContain('hush');
});

test('a URL may list several servers, and is shown without its secrets', () => {
  expect(locationOf('postgresql://app:p@ss@one,[::1]:5433/broker?password=hush')).toEqual({
    urls: ['one', '[::1]:5433'].map((host) => `postgresql://app:p@ss@${host}/broker?password=hush`),
    shown: 'postgres://one,[::1]:5433/broker',
  });
});
