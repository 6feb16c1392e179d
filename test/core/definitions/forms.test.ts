// The forms in which people hand definitions to a broker that is starting.
import { createHash } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { WireClient } from '../../../compat/wire-client.ts';
import { FULL_RIGHTS } from '../../../src/auth/user.ts';
import type { LaunchOptions } from '../../../src/server/launch.ts';
import { fileWith, folderWith, operatedStage, PASSWORD, SAVED_FORMS, userWith } from '../../support/operated.ts';
import { scratchFolder } from '../../support/stage.ts';

type Operated = Awaited<ReturnType<typeof operatedStage>>;

const notesOf = ({ logs }: Operated) => logs.flatMap(({ note }) => note ?? []);
const permitted = (vhost: string, ...users: string[]) => users.map((user) => ({ user, vhost, ...FULL_RIGHTS }));
const binding = (source: string, destination: string, more: object = {}) => ({
  source,
  destination,
  destination_type: 'queue',
  ...more,
});

function hashOf(password: string, algorithm: string): string {
  return Buffer.concat([Buffer.from('salt'), createHash(algorithm).update(`salt${password}`).digest()]).toString(
    'base64',
  );
}

test.each([
  ['3.5.7', undefined, 'md5'],
  ['3.6.0', undefined, 'sha256'],
  ['3.10.2', null, 'sha256'],
  [undefined, undefined, 'sha256'],
  ['4.1.0', 'rabbit_password_hashing_md5', 'md5'],
  ['3.5.7', 'rabbit_password_hashing_sha512', 'sha512'],
])('in an export of %s, a hash whose algorithm is %s is %s', async (version, named, algorithm) => {
  const users = [{ name: 'ada', password_hash: hashOf('naïve', algorithm), hashing_algorithm: named, tags: '' }];
  const broker = await operatedStage({ definitions: { ...userWith('ada'), rabbit_version: version, users } });

  // amqplib would send what a URL holds beyond ASCII in another encoding.
  await expect(WireClient.open(broker.urlFor('ada', { password: 'naïve' }))).resolves.toBeDefined();
  await expect(broker.logIn('ada', { password: 'naive' })).rejects.toThrow('403');
});

test('a user with an empty hash and a null algorithm survives a restart, and has no password', async () => {
  const broker = await operatedStage({ dataDir: scratchFolder() });
  const users = [{ name: 'ada', password_hash: '', hashing_algorithm: null, tags: [], limits: null }];
  await broker.api('POST', '/definitions', { ...userWith('ada'), users });

  await broker.restart();

  expect(await broker.api('GET', '/users/ada')).toMatchObject({ password_hash: '' });
  for (const password of ['', 'null']) await expect(broker.logIn('ada', { password })).rejects.toThrow('403');
});

test('an old export loads, less its mirroring and a shovel that cannot run, with a note on each', async () => {
  const definitions = {
    users: [{ name: 'ada', password: PASSWORD, tags: 'monitoring, policymaker' }],
    parameters: [{ vhost: '/', component: 'shovel', name: 'away', value: { 'src-protocol': 'amqp10' } }],
    policies: [
      { vhost: '/', name: 'ha', pattern: '', definition: { 'ha-mode': 'all' }, priority: 9 },
      { vhost: '/', name: 'short', pattern: '^in', definition: { 'ha-mode': 'all', 'max-length': 1 } },
    ],
    queues: [{ vhost: '/', name: 'inbox', durable: false, arguments: { 'x-queue-mode': 'lazy' } }],
    streams: [{ name: 'brook' }],
  };
  const broker = await operatedStage({ definitions });
  const client = await broker.client();

  await client.send('inbox', ['old', 'new']);

  expect(await client.drainTexts('inbox')).toEqual(['new']);
  expect(await broker.api('GET', '/users/ada')).toMatchObject({ tags: ['monitoring', 'policymaker'] });
  expect(notesOf(broker)).toEqual([
    "The section 'streams' is left out",
    "The shovel 'away' in vhost '/' is left out: Leveret cannot dial AMQP 1.0, so each end of a shovel must be amqp091 or local",
    'The policy keys ha-* have no effect, and are left out',
  ]);
});

const vhost = '/mill/é';
const MILL = {
  users: [{ name: 'ada', password_hash: hashOf(PASSWORD, 'sha256'), tags: [], limits: { 'max-channels': 4 } }],
  vhosts: [{ name: vhost, limits: [], metadata: { description: 'Wool', tags: ['x'], default_queue_type: 'quorum' } }],
  permissions: permitted(vhost, 'ada'),
  topic_permissions: [{ user: 'ada', vhost, exchange: 'loom', write: '^wool', read: '' }],
  global_parameters: [{ name: 'cluster_name', value: 'valley' }],
  parameters: [
    { vhost, component: 'vhost-limits', name: 'limits', value: { 'max-queues': 5 } },
    { vhost, component: 'operator_policy', name: 'cap', value: { pattern: '', definition: { 'max-length': 7 } } },
  ],
  policies: [{ vhost, name: 'month', pattern: '^bolts$', definition: { 'message-ttl': 3_000_000_000 } }],
  exchanges: [
    { vhost, name: 'loom', type: 'topic' },
    { vhost, name: 'sorter', type: 'headers', internal: true },
    { vhost, name: 'shards', type: 'x-consistent-hash', arguments: { 'hash-header': 'flock' } },
    { vhost, name: 'slow', type: 'x-delayed-message', arguments: { 'x-delayed-type': 'fanout' } },
  ],
  queues: [{ vhost, name: 'bolts' }],
  bindings: [
    binding('loom', 'sorter', { vhost, destination_type: 'exchange', routing_key: 'wool.#' }),
    binding('sorter', 'bolts', { vhost, arguments: { yards: 12 } }),
    binding('shards', 'bolts', { vhost, routing_key: '1' }),
    binding('slow', 'bolts', { vhost }),
  ],
};

async function exportOf(definitions: LaunchOptions['definitions']) {
  const exported = await (await operatedStage({ definitions })).api('GET', '/definitions');
  // What is random in each broker: guest's salt and the cluster's id.
  const isOwn = ({ name }: { name: string }) => name !== 'guest' && name !== 'internal_cluster_id';
  const permissions = exported.permissions.filter(({ user }: { user: string }) => user !== 'guest');
  return {
    ...exported,
    permissions,
    users: exported.users.filter(isOwn),
    global_parameters: exported.global_parameters.filter(isOwn),
  };
}

test('every section of a new export takes effect', async () => {
  const broker = await operatedStage({ definitions: MILL });
  const ada = await broker.logIn('ada', { vhost });

  for (const yards of [12, 13]) ada.publish('loom', 'wool.red', Buffer.from(`${yards}`), { headers: { yards } });
  ada.publish('slow', '', Buffer.from('late'), { headers: { 'x-delay': 40 } });
  ada.publish('shards', '', Buffer.from('hashed'), { headers: { flock: 'a' } });
  await ada.waitForConfirms();
  await broker.advance(40);

  expect(await ada.drainTexts('bolts')).toEqual(['12', 'hashed', 'late']);
  expect(ada.model.connection.serverProperties.cluster_name).toBe('valley');
  expect(await broker.api('GET', `/queues/${encodeURIComponent(vhost)}/bolts`)).toMatchObject({
    type: 'quorum',
    effective_policy_definition: { 'message-ttl': 3_000_000_000, 'max-length': 7 },
  });
  await expect(ada.bindQueue('bolts', 'loom', 'silk')).rejects.toThrow("read access to topic 'silk'");
});

test('what is exported loads again as the same', async () => {
  const first = await exportOf(MILL);

  expect(await exportOf(first)).toEqual(first);
  expect(first).toMatchObject({ users: MILL.users, topic_permissions: MILL.topic_permissions });
});

test.each(SAVED_FORMS)('a file saved with %s means the same', async (_, save) => {
  const file = fileWith('mill.json', save(JSON.stringify(MILL, null, 2)));

  expect(await exportOf(file)).toEqual(await exportOf(MILL));
});

test('what is written by hand gets the defaults, and what only the broker may name is skipped', async () => {
  const definitions = {
    _about: 'a comment',
    bindings: [binding('amq.fanout', 'plain'), binding('amq.fanout', 'amq.gen-old')],
    queues: [{ name: 'plain', type: 'quorum' }, { name: 'amq.gen-old' }],
    exchanges: [{ name: 'amq.fanout', type: 'fanout' }],
    policies: [{ name: 'p', pattern: 'x', definition: { expires: 5 } }],
  };
  const broker = await operatedStage({ definitions, settings: { defaultVhost: 'home' } });

  expect(await broker.api('GET', '/definitions')).toMatchObject({
    queues: [
      { vhost: 'home', name: 'plain', durable: true, auto_delete: false, arguments: { 'x-queue-type': 'classic' } },
    ],
    bindings: [{ destination: 'plain', routing_key: '' }],
    policies: [{ 'apply-to': 'all', priority: 0 }],
  });
  expect(notesOf(broker)).toEqual([
    "What names no vhost goes into the default one, 'home'",
    "The queue 'amq.gen-old' is left out: only the broker may give such a name",
  ]);
});

test('in a folder, a later user replaces an earlier one, and an earlier queue stays', async () => {
  const queues = (limit: number) => [{ vhost: '/', name: 'pen', arguments: { 'x-max-length': limit } }];
  const definitions = folderWith({
    'c.json': { users: [{ name: 'ada', password: 'newer', tags: [] }], queues: queues(2) },
    'b.json': { ...userWith('ada'), queues: queues(1) },
    'a.json': { bindings: [binding('amq.fanout', 'pen', { vhost: '/' })] },
    'README.md': 'Not definitions.',
  });
  const broker = await operatedStage({ definitions });

  await expect(broker.logIn('ada', { password: 'newer' })).resolves.toBeDefined();
  await expect(broker.logIn('ada')).rejects.toThrow('403');
  expect(await broker.api('GET', '/definitions')).toMatchObject({
    queues: queues(1),
    bindings: [{ destination: 'pen' }],
  });
});

test.each([
  ['a trailing comma', '{\n  "users": ["sesame",]\n}', 'is not JSON: value expected at line 2, column 22'],
  ['a comment', '// sesame\n{}', 'is not JSON: invalid comment token at line 1, column 1'],
  ['nothing', '\n', 'is not JSON: it is empty'],
  ['Latin-1', Buffer.from('{\n"a": "sésame"}', 'latin1'), 'is not UTF-8 at line 2. Save it as UTF-8'],
])('a file with %s stops the start, and is not quoted', async (_, content, fault) => {
  const definitions = fileWith('bad.json', content);

  await expect(operatedStage({ definitions })).rejects.toHaveProperty('message', `${definitions} ${fault}`);
});

describe('the default user', () => {
  const asCommand = { keepsDefaultUser: false, isEmbedded: false };

  test('is made for definitions without users, and gets their vhosts', async () => {
    const definitions = { vhosts: [{ name: 'field' }], queues: [{ vhost: 'field', name: 'rows' }] };
    const broker = await operatedStage({ ...asCommand, definitions });

    expect(await (await broker.logIn('guest', { password: 'guest', vhost: 'field' })).depth('rows')).toBe(0);
    expect(broker.logs).toContainEqual(expect.objectContaining({ msg: expect.stringContaining('hold no user') }));
  });

  test('gives way to the users of definitions', async () => {
    const broker = await operatedStage({ ...asCommand, definitions: userWith('ada') });

    await expect(broker.logIn('guest', { password: 'guest' })).rejects.toThrow('403');
    expect(broker.logs.filter(({ msg }) => String(msg).includes('hold no user'))).toEqual([]);
  });

  test('gets no more than definitions that describe it allow', async () => {
    const broker = await operatedStage({
      definitions: { ...userWith('guest'), vhosts: [{ name: '/' }, { name: 'vault' }] },
    });

    await expect(broker.logIn('guest')).resolves.toBeDefined();
    await expect(broker.logIn('guest', { vhost: 'vault' })).rejects.toThrow('ConnectionClose');
  });

  test('is not left behind by a first start that failed', async () => {
    const options = { ...asCommand, dataDir: scratchFolder() };
    const broken = { queues: [{ vhost: 'nowhere', name: 'rows' }] };
    await expect(operatedStage({ ...options, definitions: broken })).rejects.toThrow("no vhost 'nowhere'");

    const broker = await operatedStage({ ...options, definitions: userWith('ada') });

    await expect(broker.api('GET', '/whoami')).rejects.toThrow('401');
  });
});
