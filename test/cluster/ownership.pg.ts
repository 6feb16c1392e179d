import { expect, inject, onTestFinished, test } from 'vitest';
import { Postgres } from '../../compat/cluster/postgres.ts';
import { LEASE_MS } from '../../src/storage/engines/postgres/lease.ts';
import { ManualClock } from '../support/manual-clock.ts';
import { numbered, textOf } from '../support/stage.ts';
import { closing, emptyStore, onLoopback, sql, startNode, twoNodes } from './support/nodes.ts';

const vhostsNamed = (...names: string[]) => ({ definitions: { vhosts: names.map((name) => ({ name })) } });

test('nodes that start together on an empty database make one cluster, and share its vhosts', async () => {
  const store = await emptyStore();
  const nodes = await Promise.all(['a', 'b', 'c'].map((name) => startNode(store, name, vhostsNamed(...numbered(5)))));

  await expect.poll(() => nodes.map((node) => node.owned().length)).toEqual([2, 2, 2]);
  const ids = await Promise.all(nodes.map((node) => node.api('GET', '/global-parameters')));
  expect(ids).toEqual([ids[0], ids[0], ids[0]]);
});

test('a node that stops hands its vhosts over, with what was unacknowledged marked and nothing else', async () => {
  const { a, b } = await twoNodes();
  const client = await b.client();
  await client.assertQueue('jobs');
  await client.send('jobs', ['held', 'waiting']);
  await client.take('jobs');
  const closed = closing(client);

  await a.close();

  expect(b.owned().sort()).toEqual(['/', 'shop']);
  expect(await closed).toContain("CONNECTION_FORCED - broker forced connection closure with reason 'shutdown'");
  const messages = await (await b.client()).drain('jobs');
  expect(messages.map((message) => [textOf(message), message.fields.redelivered])).toEqual([
    ['held', true],
    ['waiting', false],
  ]);
  expect(a.broker.store.budget).toMatchObject({ heldBytes: 0, entries: { inWindows: 0, taken: 0, segments: 0 } });
});

test('a vhost that would lose something moves to a new node only when asked', async () => {
  const store = await emptyStore();
  const a = await startNode(store, 'a', vhostsNamed('transient'));
  const busy = await a.client();
  const visitor = await a.client('transient');
  await visitor.assertQueue('jobs');
  await visitor.send('jobs', 'transient', {});
  await visitor.disconnect();
  const b = await startNode(store, 'b');
  await b.cluster?.notifyNodes();
  expect(b.owned()).toEqual([]);
  const closed = closing(busy);

  await b.api('POST', '/rebalance/queues');

  await expect.poll(b.owned).toEqual(['/']);
  expect(await closed).toContain("vhost '/' moves to another node");
  expect(await (await b.client('transient')).drainTexts('jobs')).toEqual(['transient']);
});

test('an owner that cannot renew stops serving before its lease ends, and confirms nothing more', async () => {
  const store = await emptyStore();
  const clock = new ManualClock();
  const node = await startNode(store, 'a', { cluster: { ...onLoopback(store), clock } });
  const client = await node.client();
  await client.assertQueue('jobs');
  await client.send('jobs', 'confirmed');
  const closed = closing(client);

  // As after a pause: the time has passed, and a socket is read before any timer has fired.
  const nowMs = clock.nowMs();
  clock.nowMs = () => nowMs + LEASE_MS - 500;
  await expect(client.send('jobs', 'too late')).rejects.toThrow();

  expect(await closed).toContain("vhost '/' is down");
  expect(node.broker.store.budget).toMatchObject({ heldBytes: 0, entries: { inWindows: 0, taken: 0, segments: 0 } });
  await node.close();
  expect(await (await (await startNode(store, 'b')).client()).drainTexts('jobs')).toEqual(['confirmed']);
});

test('while PostgreSQL is away a node confirms nothing and says so, and afterwards it goes on by itself', async () => {
  const server = await Postgres.start();
  onTestFinished(() => server.stop());
  const node = await startNode(server.url, 'a');
  const health = async () => (await fetch(`${node.httpUrl}/health`)).status;
  const client = await node.client();
  await client.assertQueue('jobs');
  await client.send('jobs', 'before');

  await server.crash();
  await expect(client.send('jobs', 'during')).rejects.toThrow('channel closed');
  expect([await health(), (await node.ask('PUT', '/users/ann', { password: 'x', tags: [] })).status]).toEqual([
    503, 503,
  ]);
  await server.spawn();

  const again = await node.client();
  await again.send('jobs', 'after');
  expect(await again.drainTexts('jobs')).toEqual(['before', 'after']);
  await expect.poll(health).toBe(200);
});

test('a node that only reads leaves a deposed primary too, though that still answers', async () => {
  const old = await Postgres.start();
  const heir = await old.addStandby();
  onTestFinished(() => Promise.all([old.stop(), heir.stop()]).then(() => {}));
  const store = `postgres://leveret@127.0.0.1:${old.port},127.0.0.1:${heir.port}/postgres`;
  const [a, b] = [await startNode(store, 'a'), await startNode(store, 'b')];
  await a.api('PUT', '/users/ann', { password: 'secret', tags: [] });

  await heir.query("ALTER SYSTEM SET synchronous_standby_names = ''");
  await heir.query('SELECT pg_reload_conf()');
  await heir.promote();
  await expect.poll(async () => (await a.ask('DELETE', '/users/ann')).status).toBe(204);

  await expect.poll(() => b.broker.users.all.map(({ name }) => name)).toEqual(['guest']);
});

test('a vhost that falls to a node that cannot claim it goes to another', async () => {
  const store = await emptyStore();
  const [a, b] = [await startNode(store, 'a'), await startNode(store, 'b')];
  await sql(store, "ALTER TABLE leveret_leases ADD CONSTRAINT fussy CHECK (node <> 'b' OR scope = 0)");

  await a.api('PUT', '/vhosts/shop');

  await (await b.client('shop')).assertQueue('jobs');
  expect(a.owned()).toEqual(['/', 'shop']);
});

test('a deleted vhost leaves no record, and one of the same name starts empty', async () => {
  const { store, a, b } = await twoNodes();
  const client = await a.client('shop');
  await client.assertQueue('jobs');
  await client.send('jobs', ['small', 'large'.repeat(10_000)]);
  const closed = closing(client);

  await a.api('DELETE', '/vhosts/shop');

  expect(await closed).toContain("vhost 'shop' is deleted");
  const left = "SELECT FROM leveret_records WHERE substring(key FOR 5) IN ('\\x0200000002', '\\x0400000002')";
  await expect.poll(() => sql(store, left)).toEqual([]);
  await b.api('PUT', '/vhosts/shop');
  expect(await a.api('GET', '/queues/shop')).toEqual([]);
  expect(b.broker.store.budget.heldBytes).toBe(0);
});

test('a second node of one name is refused', async () => {
  const store = await emptyStore();
  const first = await startNode(store, 'twin');
  await expect(startNode(store, 'twin')).rejects.toThrow('A running node has the name twin');
  expect(await first.api('GET', '/nodes')).toMatchObject([{ name: 'twin', running: true }]);
});

test('a server with fsync off stops the start', async () => {
  const server = await Postgres.start({ fsync: 'off' });
  onTestFinished(() => server.stop());
  await expect(startNode(server.url, 'a')).rejects.toThrow(
    'fsync is off, so a power cut would lose confirmed messages',
  );
});

test.each([
  ['off', 'on'],
  ['local', 'on'],
  ['remote_write', 'on'],
  ['remote_apply', 'remote_apply'],
])('where synchronous_commit is %s, an ordinary role writes its batches with %s', async (given, used) => {
  const role = `role_${given}`;
  const server = inject('postgres');
  await sql(
    server,
    `CREATE ROLE ${role} LOGIN; CREATE SCHEMA AUTHORIZATION ${role}; ALTER ROLE ${role} SET synchronous_commit = ${given}`,
  );
  const store = Object.assign(new URL(server), { username: role }).href;
  const client = await (await startNode(store, 'a')).client();
  await sql(
    store,
    `CREATE TABLE seen (setting text);
    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
      BEGIN INSERT INTO seen VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$;
    CREATE TRIGGER note AFTER INSERT ON leveret_records EXECUTE FUNCTION note()`,
  );

  await client.assertQueue('jobs');

  expect(await sql(store, 'SELECT DISTINCT setting FROM seen')).toEqual([{ setting: used }]);
});

test('without a synchronous standby the start warns', async () => {
  const { logs } = await startNode(await emptyStore(), 'a');
  expect(logs).toContainEqual({ level: 'warn', msg: expect.stringContaining('no synchronous standby') });
});

test('with a synchronous standby it does not, wherever in the list the primary is', async () => {
  const primary = await Postgres.start();
  const standby = await primary.addStandby();
  onTestFinished(() => Promise.all([primary.stop(), standby.stop()]).then(() => {}));
  const { logs } = await startNode(primary.url.replace('@', `@127.0.0.1:${standby.port},`), 'a');
  expect(logs.filter(({ level }) => level === 'warn')).toEqual([]);
});
