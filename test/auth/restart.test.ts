import { describe, expect, test } from 'vitest';
import { VhostKeys } from '../../src/storage/format/keys.ts';
import { operatedStage, PASSWORD, userWith } from '../support/operated.ts';
import { clientFor, numbered, recordsIn, scratchFolder } from '../support/stage.ts';

const durable = () => operatedStage({ dataDir: scratchFolder() });
type Operated = Awaited<ReturnType<typeof durable>>;

const vhost = 'meadow';
const MEADOW = {
  ...userWith('ada', { configure: '^own' }, vhost),
  users: [{ name: 'ada', password: PASSWORD, tags: ['monitoring'], limits: { 'max-channels': 3 } }],
  vhosts: [{ name: vhost, description: 'Grass', limits: { 'max-queues': 9 } }],
  topic_permissions: [{ user: 'ada', vhost, exchange: 'amq.topic', write: '^a', read: '^b' }],
  parameters: [
    { vhost, component: 'operator_policy', name: 'cap', value: { pattern: 'short', definition: { 'max-length': 1 } } },
  ],
  policies: [{ vhost, name: 'limit', pattern: 'grass', definition: { 'message-ttl': 5000 } }],
  exchanges: [{ vhost, name: 'later', type: 'x-delayed-message', arguments: { 'x-delayed-type': 'fanout' } }],
  queues: ['grass', 'short'].map((name) => ({ vhost, name })),
  bindings: [{ vhost, source: 'later', destination: 'grass', destination_type: 'queue' }],
};

/** Records come back in the order of their keys, so lists are compared as sets. */
async function definitionsOf(broker: Operated) {
  const sections = Object.entries(await broker.api('GET', '/definitions'));
  return Object.fromEntries(sections.map(([name, value]) => [name, Array.isArray(value) ? new Set(value) : value]));
}

test.each(['restart', 'crash'] as const)('all that was answered for is in force after a %s', async (stop) => {
  const broker = await durable();
  await broker.api('POST', '/definitions', MEADOW);
  const before = await definitionsOf(broker);

  await broker[stop]();

  expect(await definitionsOf(broker)).toEqual(before);
  const ada = await broker.logIn('ada', { vhost });
  await ada.send('short', ['1', '2']);
  expect(await ada.drainTexts('short')).toEqual(['2']);
  await expect(ada.assertQueue('foreign')).rejects.toThrow('403');
});

test('what was taken away stays away, guest and the default vhost too', async () => {
  const broker = await durable();
  await broker.api('POST', '/definitions', MEADOW);
  await broker.addUser('root', {}, ['administrator']);
  const paths = [
    `/policies/${vhost}/limit`,
    `/operator-policies/${vhost}/cap`,
    `/topic-permissions/${vhost}/ada`,
    `/permissions/${vhost}/ada`,
    '/vhosts/%2F',
    '/users/guest',
  ];
  await broker.permit('guest', {}, vhost);
  for (const path of paths) await broker.api('DELETE', path);

  await broker.restart();

  expect(await broker.api('GET', '/definitions', undefined, `root:${PASSWORD}`)).toMatchObject({
    users: [{ name: 'ada' }, { name: 'root' }],
    vhosts: [{ name: vhost }],
    permissions: [],
    topic_permissions: [],
    policies: [],
    parameters: [{ component: 'vhost-limits' }],
  });
});

test('a deleted user leaves no permission for the next of that name', async () => {
  const broker = await durable();
  await broker.api('POST', '/definitions', MEADOW);
  await broker.api('DELETE', '/users/ada');
  await broker.api('PUT', '/users/ada', { password: PASSWORD, tags: [] });

  await broker.restart();

  for (const kind of ['permissions', 'topic-permissions'])
    expect(await broker.api('GET', `/users/ada/${kind}`)).toEqual([]);
});

describe('a deleted vhost', () => {
  const SECOND_VHOST = new VhostKeys(2).all;

  async function keysOf(broker: Operated, range?: typeof SECOND_VHOST) {
    await broker.engine.idle();
    return (await recordsIn(broker.engine.inner, range)).map(([key]) => key.toString('hex'));
  }

  /** With messages small and large, ready, delivered and delayed. */
  async function withBusyVhost() {
    const broker = await durable();
    await broker.api('PUT', '/users/ada', MEADOW.users[0]);
    const keysBefore = await keysOf(broker);
    await broker.api('POST', '/definitions', MEADOW);
    const ada = await broker.logIn('ada', { vhost });
    ada.publish('later', '', Buffer.from('late'), { persistent: true, headers: { 'x-delay': 1000 } });
    await ada.send('grass', [...numbered(50), 'x'.repeat(200_000)]);
    await ada.take('grass');
    return Object.assign(broker, { keysBefore });
  }

  async function expectFresh(broker: Operated, name: string) {
    const client = await clientFor(`${broker.url}/${name}`);
    await broker.advance(10_000);
    expect(await broker.api('GET', `/definitions/${name}`)).toMatchObject({ queues: [], policies: [], parameters: [] });
    await client.assertQueue('grass');
    await client.send('grass', 'fresh');
    await broker.restart();
    expect(await (await clientFor(`${broker.url}/${name}`)).drainTexts('grass')).toEqual(['fresh']);
    expect(broker.logs.filter(({ level }) => level === 'error')).toEqual([]);
  }

  test('leaves no record, and the next vhost may have its id', async () => {
    const broker = await withBusyVhost();
    expect(await keysOf(broker, SECOND_VHOST)).not.toEqual([]);

    await broker.api('DELETE', `/vhosts/${vhost}`);

    await expect.poll(() => keysOf(broker), { interval: 1 }).toEqual(broker.keysBefore);
    await broker.advance(60_000);
    expect(await keysOf(broker)).toEqual(broker.keysBefore);
    await broker.api('PUT', '/vhosts/heath', {});
    expect(await keysOf(broker, SECOND_VHOST)).not.toEqual([]);
    await expectFresh(broker, 'heath');
  });

  test('is cleared away after a crash that came before its records went', async () => {
    const broker = await withBusyVhost();
    broker.engine.reads.shut();
    await broker.api('DELETE', `/vhosts/${vhost}`);
    expect(await keysOf(broker, SECOND_VHOST)).not.toEqual([]);

    await broker.crash();

    await expect.poll(() => keysOf(broker), { interval: 1 }).toEqual(broker.keysBefore);
  });

  test('gives nothing to one of its name that is made while its records are still there', async () => {
    const broker = await withBusyVhost();
    const { reads } = broker.engine;
    reads.shut();
    await broker.api('DELETE', `/vhosts/${vhost}`);

    await broker.api('PUT', `/vhosts/${vhost}`, {});
    reads.open();

    await expectFresh(broker, vhost);
    expect(await keysOf(broker, SECOND_VHOST)).toEqual([]);
  });
});
