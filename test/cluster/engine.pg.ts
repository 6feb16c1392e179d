import { describe, expect, onTestFinished, test } from 'vitest';
import { PartitionProxy } from '../../compat/cluster/partition-proxy.ts';
import { Postgres } from '../../compat/cluster/postgres.ts';
import { Database } from '../../src/storage/engines/postgres/database.ts';
import { LEASE_MS, Lease } from '../../src/storage/engines/postgres/lease.ts';
import { locationOf } from '../../src/storage/engines/postgres/location.ts';
import { prepare } from '../../src/storage/engines/postgres/schema.ts';
import { PostgresEngine } from '../../src/storage/engines/postgres-engine.ts';
import { put, testEngine } from '../storage/engine-contract.ts';
import { ManualClock } from '../support/manual-clock.ts';
import { recordsIn } from '../support/stage.ts';
import { emptyStore, sql } from './support/nodes.ts';

const EXPIRE = 'UPDATE leveret_leases SET expires_at = clock_timestamp()';
const keysIn = async (engine: PostgresEngine) => (await recordsIn(engine)).map(([key]) => key[0]);

function databaseAt(url: string): Database {
  const database = new Database(locationOf(url), 4);
  onTestFinished(() => database.close());
  return database;
}

/** Its own clock stands still, as a paused node's seems to. */
async function holderIn(store: string) {
  const [database, clock] = [databaseAt(store), new ManualClock()];
  await prepare(database);
  const claim = () => Lease.claim(database, clock, 1, 'node');
  const lease = (await claim()) as Lease;
  return { database, clock, claim, lease, engine: new PostgresEngine(database, lease) };
}

describe('the PostgreSQL engine', () => testEngine(async () => (await holderIn(await emptyStore())).engine));

test('any number of nodes can create the tables at once, and they get one secret', async () => {
  const store = await emptyStore();
  const prepared = await Promise.all(Array.from({ length: 8 }, () => prepare(databaseAt(store))));
  expect(new Set(prepared.map(({ secret }) => secret.toString('hex'))).size).toBe(1);
});

test('tables of a newer version are refused by name', async () => {
  const store = await emptyStore();
  await prepare(databaseAt(store));
  await sql(store, 'UPDATE leveret_cluster SET schema_version = 2');
  await expect(prepare(databaseAt(store))).rejects.toThrow('version 2, and this Leveret knows up to 1');
});

test('of many who claim a free lease at once, one gets it', async () => {
  const { claim, lease } = await holderIn(await emptyStore());
  expect(await claim()).toBeUndefined();
  await lease.release();
  expect((await Promise.all([claim(), claim(), claim(), claim()])).filter(Boolean)).toHaveLength(1);
});

test('a holder that has been replaced can neither write nor read, whatever its own clock says', async () => {
  const store = await emptyStore();
  const old = await holderIn(store);
  await old.engine.write([put([1])]);
  await sql(store, EXPIRE);
  const heir = await holderIn(store);

  await expect(old.engine.write([put([2]), { type: 'del', key: Buffer.of(1) }])).rejects.toThrow(
    'no longer at its epoch',
  );
  await expect(old.engine.write([put([2]), { type: 'del', key: Buffer.of(1) }])).rejects.toThrow('the lease is lost');
  await expect(keysIn(old.engine)).rejects.toThrow('the lease is lost');
  expect(await keysIn(heir.engine)).toEqual([1]);
});

test('a holder that cannot renew gives up before the database would let another in', async () => {
  const { clock, lease, database, claim } = await holderIn(await emptyStore());
  await clock.advance(LEASE_MS / 2);
  await Lease.renew(database, [lease]);
  await clock.advance(LEASE_MS / 2);
  expect(lease.isValid).toBe(true);

  await clock.advance(LEASE_MS / 2 - 500);
  await Lease.renew(database, [lease]);

  expect(lease.isValid).toBe(false);
  expect(await claim()).toBeUndefined();
});

test('a database that has gone back in time ends the lease', async () => {
  const store = await emptyStore();
  const { engine, lease } = await holderIn(store);
  await engine.write([put([1])]);
  await sql(store, 'UPDATE leveret_leases SET batches = batches - 1');

  await expect(engine.write([put([2])])).rejects.toThrow();
  await expect(engine.write([put([2])])).rejects.toThrow('the lease is lost');
  expect(lease.isValid).toBe(false);
});

test('a write that timed out and arrives late changes nothing', async () => {
  const store = await emptyStore();
  const cable = await PartitionProxy.to(Number(new URL(store).port));
  onTestFinished(() => cable.close());
  const direct = new URL(store).host;
  const { engine } = await holderIn(store.replace(direct, `127.0.0.1:${cable.port},${direct}`));
  const stale = put([1], Buffer.from('stale'));

  cable.cut();
  await expect(engine.write([stale])).rejects.toThrow('does not answer in time');
  await engine.write([stale]);
  await engine.write([put([1], Buffer.from('fresh'))]);
  const sessions = async () =>
    (await sql(store, "SELECT FROM pg_stat_activity WHERE application_name = 'leveret'")).length;
  const before = await sessions();
  cable.restore();
  await expect.poll(sessions).toBeLessThan(before);

  expect(await engine.get([Buffer.of(1)])).toEqual([Buffer.from('fresh')]);
  expect(await sql(store, 'SELECT epoch, batches FROM leveret_leases')).toEqual([{ epoch: '2', batches: '2' }]);
});

test('a cancelled commit is a failure, and is not read until a higher epoch has committed cleanly', async () => {
  const server = await Postgres.start();
  onTestFinished(() => server.stop());
  const { engine } = await holderIn(server.url);
  const setStandbys = async (names: string) => {
    await server.query(`ALTER SYSTEM SET synchronous_standby_names = '${names}'`);
    await server.query('SELECT pg_reload_conf()');
    await expect
      .poll(() => server.query('SHOW synchronous_standby_names'))
      .toEqual([{ synchronous_standby_names: names }]);
  };
  const cancelled = async () => {
    const cancel = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
    const written = expect(engine.write([put([1])])).rejects.toThrow('canceling wait for synchronous replication');
    await expect.poll(() => server.query(cancel)).toHaveLength(1);
    await written;
  };
  await setStandbys('absent');
  await server.query('CHECKPOINT');

  await cancelled();
  expect(await server.query('SELECT FROM leveret_records'), 'others can see it').toHaveLength(1);
  await expect(keysIn(engine)).rejects.toThrow('not known yet');
  await cancelled();
  await expect(keysIn(engine)).rejects.toThrow('not known yet');

  await setStandbys('');
  await engine.write([put([1])]);
  expect(await keysIn(engine)).toEqual([1]);
  expect(await server.query('SELECT epoch, batches FROM leveret_leases')).toEqual([{ epoch: '3', batches: '1' }]);
});
