import { createReadStream } from 'node:fs';
import { expect, test } from 'vitest';
import { restore } from '../../src/cli/restore.ts';
import { restoreBackup } from '../../src/storage/maintenance/backup/restore.ts';
import { openStopped } from '../../src/storage/maintenance/stopped.ts';
import { backupOf, inTheMiddle, JOBS, withJobs } from '../storage/backup/backing-up.ts';
import { expectSoundBackups } from '../storage/backup/traffic.ts';
import { durableStage } from '../support/stage.ts';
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
