// What can go wrong on the broker's side while a backup runs.
import { once } from 'node:events';
import { closeSync, openSync, readdirSync, readFileSync, statSync, writeSync } from 'node:fs';
import { get, type IncomingMessage } from 'node:http';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { backUp } from '../../../src/cli/backup.ts';
import { LOW_ON_DISK } from '../../../src/core/broker/gauges.ts';
import type { Change } from '../../../src/storage/engine.ts';
import { LevelEngine } from '../../../src/storage/engines/level-engine.ts';
import { ALL_KEYS } from '../../../src/storage/format/keys.ts';
import { operatedStage, PASSWORD } from '../../support/operated.ts';
import { durableStage, scratchFolder, stage } from '../../support/stage.ts';
import { damage, edit, fileOf, flipBit, healthOf, NAMES_THE_REPAIR } from '../damaging.ts';
import { adminUrlOf, backupOf, inTheMiddle, JOBS, onNextSnapshot, restored, withJobs } from './backing-up.ts';

const MIB = 2 ** 20;
const PATIENTLY = { timeout: 20_000 };

type Stage = Awaited<ReturnType<typeof durableStage>>;

const failuresOf = ({ logs }: Pick<Stage, 'logs'>) =>
  logs.flatMap(({ msg, cause }) => (msg === 'Backup failed' ? cause : []));

function tableBytesIn(dataDir: string): number {
  const paths = readdirSync(join(dataDir, 'leveldb')).map((name) => join(dataDir, 'leveldb', name));
  return paths.reduce((sum, path) => sum + (statSync(path, { throwIfNoEntry: false })?.size ?? 0), 0);
}

/** Takes one backup, and then expects the next one, in which `event` happens, to fail and to leave the first alone. */
async function expectFailure(broker: Stage, event: () => unknown, cause: RegExp | string) {
  const file = await backupOf(broker);
  const earlier = readFileSync(file);
  inTheMiddle(broker.store, event);

  await expect(backupOf(broker, file)).rejects.toThrow(cause);

  expect(readdirSync(dirname(file))).toEqual(['broker.backup']);
  expect(readFileSync(file).equals(earlier)).toBe(true);
  expect(broker.logs.filter(({ msg }) => msg === 'Internal error')).toEqual([]);
}

/** A broker with more than the sockets can hold, and a reader that has asked for its backup and reads nothing. */
async function withStalledReader() {
  const broker = await durableStage({ httpPort: 0 });
  const filler = await broker.client();
  await filler.assertQueue('jobs');
  await filler.send('jobs', new Array(40).fill('x'.repeat(MIB)));
  await broker.restart();
  const client = await broker.client();
  const taking = vi.spyOn(broker.store, 'snapshot');
  const request = get(`${adminUrlOf(broker)}/api/backup`, { agent: false });
  onTestFinished(() => void request.destroy());
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  return { broker, client, snapshot: await taking.mock.results[0].value, response: response.on('error', () => {}) };
}

test('a reader that stalls is cut off, and holds up no client meanwhile', async () => {
  const { broker, client } = await withStalledReader();
  await client.send('jobs', 'confirmed meanwhile');
  await expect(backupOf(broker)).rejects.toThrow('Another backup of this broker is running');

  await expect.poll(() => broker.clock.advance(60_000).then(() => failuresOf(broker)), PATIENTLY).not.toEqual([]);

  expect(failuresOf(broker)).toEqual(['its reader took nothing for 60 s']);
  await backupOf(broker);
});

test('a reader that is slow but reads is given all the time that it takes', async () => {
  const broker = await withJobs(await durableStage({ httpPort: 0 }));
  onNextSnapshot(broker.store, async () => void (await broker.clock.advance(40_000)));

  const again = await stage({ dataDir: await restored(await backupOf(broker)) });

  expect(await (await again.client()).depth('jobs')).toBe(JOBS.length);
});

test('the space that a snapshot held comes back when its reader vanishes', async () => {
  const { broker, client, snapshot, response } = await withStalledReader();
  await client.purgeQueue('jobs');
  await broker.engine.idle();
  await broker.clock.advance(30_000);
  await expect.poll(() => snapshot.delaysCompaction, PATIENTLY).toBe(true);
  expect(tableBytesIn(broker.dataDir)).toBeGreaterThan(40 * MIB);

  response.destroy();

  await expect.poll(() => tableBytesIn(broker.dataDir), PATIENTLY).toBeLessThan(2 * MIB);
  expect(failuresOf(broker)).toEqual(['the connection closed']);
});

test('under the disk alarm a backup works, but gives way to a purge that needs its space', async () => {
  let isShort = false;
  const gauges = [{ reason: LOW_ON_DISK, shortage: async () => (isShort ? {} : undefined) }];
  const broker = await withJobs(await durableStage({ httpPort: 0, gauges }));
  await broker.restart();
  isShort = true;
  await broker.core.alarms.measure();

  const purge = async () => {
    await (await broker.client()).purgeQueue('jobs');
    await broker.engine.idle();
    await expect.poll(() => broker.clock.advance(500).then(() => failuresOf(broker)), PATIENTLY).not.toEqual([]);
  };
  await expectFailure(broker, purge, 'the disk is nearly full');

  await expect
    .poll(() => broker.clock.advance(1000).then(() => tableBytesIn(broker.dataDir)), PATIENTLY)
    .toBeLessThan(MIB);
});

test('a stop ends a backup, and is clean', async () => {
  const broker = await withJobs(await durableStage({ httpPort: 0 }));

  await expectFailure(broker, () => broker.close(), 'the connection to the broker was lost');

  await broker.restart();
  expect((await (await broker.client()).take('jobs')).fields.redelivered).toBe(false);
});

test('a reopening of the database after a failed write ends a backup, and the next one works', async () => {
  const broker = await withJobs(await durableStage({ httpPort: 0 }));
  const reopen = async () => {
    await expect(broker.engine.write([{ type: 'put' } as Change])).rejects.toThrow();
    await (await broker.client()).send('jobs', 'after the reopening');
  };

  await expectFailure(broker, reopen, 'a write to the store has failed');

  const again = await stage({ dataDir: await restored(await backupOf(broker)) });
  expect(await (await again.client()).depth('jobs')).toBe(JOBS.length + 1);
});

test('a damaged record fails the backup and the health check, and any HTTP client sees an error', async () => {
  const broker = await withJobs(await durableStage({ httpPort: 0 }));
  await broker.restart(damage(broker.dataDir, ([, value]) => value.includes('job 700 ')));

  await expect(backupOf(broker)).rejects.toThrow(NAMES_THE_REPAIR);

  expect(await healthOf(broker)).toMatchObject({ status: 503, reason: expect.stringMatching(NAMES_THE_REPAIR) });
  const response = await fetch(`${broker.httpUrl}/api/backup`, {
    headers: { authorization: `Basic ${btoa('guest:guest')}` },
  });
  await expect(response.arrayBuffer()).rejects.toThrow();
});

test('a table that is damaged while the broker runs fails the backup', async () => {
  const broker = await withJobs(await durableStage({ httpPort: 0 }));
  await broker.restart();
  const table = fileOf(broker.dataDir, /\.ldb$/);
  const overwrite = () => {
    const file = openSync(table, 'r+');
    writeSync(file, 'JOB', readFileSync(table).indexOf('job 700 '));
    closeSync(file);
  };

  await expectFailure(broker, overwrite, NAMES_THE_REPAIR);
});

test('a snapshot reads no table before that is verified', async () => {
  const dataDir = scratchFolder();
  const value = Buffer.alloc(MIB, 'padding');
  await edit(dataDir, async (engine) => {
    for (const _pass of [1, 2]) {
      await engine.write(Array.from({ length: 20 }, (_, id) => ({ type: 'put', key: Buffer.of(1, id), value })));
      await engine.compact(ALL_KEYS);
    }
  });
  flipBit(fileOf(dataDir, /\.ldb$/), (bytes) => bytes.length >> 2);
  const engine = await LevelEngine.open(dataDir, { tableBytesBeforeOpening: 0 });
  onTestFinished(() => engine.close());

  const snapshot = await engine.snapshot();

  await expect(snapshot.read(ALL_KEYS, { records: 100, bytes: 100 * MIB })).rejects.toThrow(NAMES_THE_REPAIR);
});

test('only an administrator takes a backup, and one who is deleted meanwhile gets no more of it', async () => {
  const broker = await withJobs(await operatedStage());
  await broker.addUser('watcher', {}, ['monitoring']);
  await broker.addUser('leaver', {}, ['administrator']);
  const folder = scratchFolder();
  const backUpAs = (login: string) => backUp(join(folder, 'file'), { url: adminUrlOf(broker, login), quiet: true });

  await expect(backUpAs('guest:wrong')).rejects.toThrow('the broker refused the login');
  await expect(backUpAs(`watcher:${PASSWORD}`)).rejects.toThrow('the user lacks the tag administrator');
  inTheMiddle(broker.store, () => broker.api('DELETE', '/users/leaver'));
  await expect(backUpAs(`leaver:${PASSWORD}`)).rejects.toThrow('its user was changed or deleted');

  expect(readdirSync(folder)).toEqual([]);
  expect(broker.logs).toContainEqual(expect.objectContaining({ msg: 'Backup started', user: 'leaver' }));
});

test('neither a HEAD nor a request for a part takes a snapshot', async () => {
  const broker = await operatedStage();

  await broker.api('HEAD', '/backup');
  await expect(broker.api('GET', '/backup?vhost=shop')).rejects.toThrow(/400 .*vhost/);

  expect(broker.logs.filter(({ msg }) => msg === 'Backup started')).toEqual([]);
});
