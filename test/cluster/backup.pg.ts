import { createReadStream } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { restore } from '../../src/cli/restore.ts';
import { launch } from '../../src/server/launch.ts';
import { restoreBackup } from '../../src/storage/maintenance/backup/restore.ts';
import { openStopped } from '../../src/storage/maintenance/stopped.ts';
import { LOCAL } from '../links/support.ts';
import { QUORUM, rheaFor } from '../protocols/amqp10/support.ts';
import { dial, LASTING, retainedAt } from '../protocols/mqtt/support.ts';
import { backupOf, inTheMiddle, JOBS, restored, withJobs } from '../storage/backup/backing-up.ts';
import { expectSoundBackups } from '../storage/backup/traffic.ts';
import { apiOf } from '../support/kit.ts';
import { ManualClock } from '../support/manual-clock.ts';
import { clientFor, durableStage, scratchFolder, textOf } from '../support/stage.ts';
import { emptyStore, sql, startNode, twoNodes } from './support/nodes.ts';

/** The server is shared, so a store's sessions are told by their lock on its table. */
const SNAPSHOTS = `FROM pg_stat_activity WHERE state = 'idle in transaction'
  AND pid IN (SELECT pid FROM pg_locks WHERE relation = 'leveret_records'::regclass)`;

const jobsBackup = async () => backupOf(await withJobs(await durableStage({ httpPort: 0 })));

test("one node's backups hold the vhosts of all nodes at one moment", { timeout: 180_000 }, async () => {
  const { store, a, b } = await twoNodes();

  await expectSoundBackups({ url: a.url, httpUrl: b.httpUrl, store: b.broker.store }, 5);

  await expect.poll(() => sql(store, `SELECT ${SNAPSHOTS}`)).toEqual([]);
});

test('a backup is restored to an empty database, and to no other', async () => {
  const [file, store] = [await jobsBackup(), await emptyStore()];

  await restore(file, { store, quiet: true });

  const node = await startNode(store, 'a');
  expect((await (await node.client()).receive('jobs', JOBS.length)).map(({ content }) => String(content))).toEqual(
    JOBS,
  );
  await expect(restore(file, { store, quiet: true })).rejects.toThrow('is in use');
  await node.close();
  await expect(restore(file, { store, quiet: true })).rejects.toThrow('a restore never overwrites');
});

test('no node serves a restore that did not finish', async () => {
  const [file, store] = [await jobsBackup(), await emptyStore()];
  const engine = await openStopped(store, { mustExist: false });
  await expect(restoreBackup(createReadStream(file, { end: 2_000_000 }), engine, () => {})).rejects.toThrow(
    'cut short',
  );
  await engine.close();

  await expect(startNode(store, 'a')).rejects.toThrow('a restore that did not finish');
  await expect(restore(file, { store, quiet: true })).rejects.toThrow('a restore that did not finish');
});

test('a backup whose session is lost fails, and the node goes on', async () => {
  const store = await emptyStore();
  const node = await withJobs(await startNode(store, 'a'));
  inTheMiddle(node.broker.store, () => sql(store, `SELECT pg_terminate_backend(pid, 10000) ${SNAPSHOTS}`));

  await expect(backupOf(node)).rejects.toThrow(/No backup was made: .*connection/i);

  await (await node.client()).send('jobs', 'afterwards');
  await backupOf(node);
});

test('a node that stops in the middle of a backup leaves no transaction open', async () => {
  const store = await emptyStore();
  const node = await withJobs(await startNode(store, 'a'));
  inTheMiddle(node.broker.store, () => node.close());

  await expect(backupOf(node)).rejects.toThrow('the connection to the broker was lost');

  await expect.poll(() => sql(store, `SELECT ${SNAPSHOTS}`)).toEqual([]);
});

test('what each protocol and link stores goes through backups, between both kinds of store and all versions', async () => {
  const startedAtMs = Date.now();
  const optionsFor = (rabbitmqVersion) => {
    const clock = new ManualClock(startedAtMs);
    return { clock, options: { rabbitmqVersion, clocks: { message: clock }, port: 0, httpPort: 0, mqttPort: 0 } };
  };
  const onLevelDb = async (dataDir: string, options: object) => {
    const broker = await launch({ ...options, dataDir, keepsDefaultUser: true, gauges: [] });
    onTestFinished(broker.close);
    return broker;
  };
  const onPostgres = async (file: string, options: object) => {
    const store = await emptyStore();
    await restore(file, { store, quiet: true });
    return startNode(store, 'a', options);
  };
  const session = { ...LASTING, clientId: 'device' };
  const properties = { userProperties: { twice: ['a', 'b'] }, responseTopic: 'answers/here' };
  const message = { durable: true, subject: 'kept', message_annotations: { 'x-note': [1, 2] }, body: { list: [true] } };
  const shovel = { ...LOCAL, 'src-queue': 'left', 'dest-queue': 'right' };

  const first = await onLevelDb(scratchFolder(), optionsFor('4.2').options);
  const device = await dial(first.mqttPort, session);
  await device.subscribe('t/#');
  await device.leave();
  const will = { topic: 't/will', payload: 'gone', qos: 1, retain: true, properties: { willDelayInterval: 60 } };
  await (await dial(first.mqttPort, { ...LASTING, will })).leave();
  await apiOf(first)('PUT', '/parameters/shovel/%2F/s', { value: shovel });
  await apiOf(first)('PUT', '/parameters/federation-upstream/%2F/up', { value: { uri: 'amqp:///' } });
  const rhea = await rheaFor(first);
  await rhea.request('PUT', '/queues/typed', QUORUM);
  await (await rhea.sender('/queues/typed')).send(message);
  await (await dial(first.mqttPort)).retain('t/kept', 'safe', { properties });
  const { json: parameters } = await apiOf(first)('GET', '/parameters');
  expect(parameters).toHaveLength(2);
  let file = await backupOf(first);

  for (const [step, version] of ['3.13', '4.3', '4.2'].entries()) {
    const { clock, options } = optionsFor(version);
    const broker = await (step === 1 ? onLevelDb(await restored(file), options) : onPostgres(file, options));
    file = await backupOf(broker);

    await clock.advance(60_000);
    expect(await (await dial(broker.mqttPort, session)).receive(2)).toEqual(['t/kept=safe', 't/will=gone']);
    const newcomer = await dial(broker.mqttPort);
    await newcomer.subscribe('t/kept');
    expect(await newcomer.next('publish')).toMatchObject({ retain: true, properties });
    expect(await retainedAt(broker.mqttPort, 't/will')).toEqual(['t/will=gone']);
    expect((await apiOf(broker)('GET', '/parameters')).json).toEqual(expect.arrayContaining(parameters));
    const client = await clientFor(broker.url);
    await client.send('left', 'shovelled');
    expect((await client.receive('right', 1)).map(textOf)).toEqual(['shovelled']);
    if (version === '3.13') expect((await client.take('typed')).properties.type).toBe('amqp-1.0');
    else
      expect((await (await (await rheaFor(broker)).receiver('/queues/typed')).next()).message).toMatchObject(message);
  }
});
