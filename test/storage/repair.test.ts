import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { asStream, offsetOf, readerOf } from '../core/stream/readers.ts';
import { LEVERET_COMMAND, runLeveret } from '../support/process.ts';
import { durableStage, scratchFolder, stage } from '../support/stage.ts';
import {
  copyOf,
  damage,
  fileOf,
  flipBit,
  healthOf,
  inArea,
  JOBS,
  remove,
  stoppedWithJobs,
  storeCommand,
} from './damaging.ts';
import { fingerprint } from './sweep/injuries.ts';

const asideIn = (dataDir: string) =>
  join(dataDir, readdirSync(dataDir).find((name) => name.startsWith('damaged-')) as string);
const jobsIn = async (dataDir: string) => (await (await stage({ dataDir })).client()).drainTexts('jobs');

async function withoutCurrent() {
  const { dataDir } = await stoppedWithJobs();
  rmSync(join(dataDir, 'leveldb', 'CURRENT'));
  return dataDir;
}

test('a repair saves all but the records that were hit, reports the loss by queue, and keeps the files', async () => {
  const { dataDir } = await stoppedWithJobs();
  flipBit(fileOf(dataDir, /\.ldb$/), (bytes) => bytes.indexOf('job 7 '));
  flipBit(fileOf(dataDir, /\.log$/), (bytes) => bytes.indexOf('job 30 '));
  const before = fingerprint(join(dataDir, 'leveldb'));

  const { code, lines, stderr } = await runLeveret(['store', 'repair', dataDir]).ended;

  expect({ code, stderr }).toEqual({ code: 0, stderr: expect.stringContaining('Reading: file 1 of 2') });
  expect(lines).toContain('Messages: queue "jobs" in vhost "/" lost 2 of 40');
  expect(fingerprint(asideIn(dataDir))).toMatchObject(before);
  expect(readFileSync(join(asideIn(dataDir), 'report.txt'), 'utf8')).toBe(lines.join('\n'));
  expect(await storeCommand('check', dataDir)).toMatchObject({ code: 0 });
  expect(await jobsIn(dataDir)).toEqual(JOBS.filter((_, index) => index !== 7 && index !== 30));
});

test('a whole store is left as it is, and one in use is refused', async () => {
  const dataDir = copyOf(new URL('../fixtures/format-1', import.meta.url));
  const before = fingerprint(dataDir);

  expect(await storeCommand('repair', dataDir)).toMatchObject({
    code: 0,
    text: expect.stringContaining('not damaged'),
  });
  expect(fingerprint(dataDir)).toMatchObject(before);

  await stage({ dataDir });
  expect(await storeCommand('repair', dataDir)).toMatchObject({ code: 1, text: expect.stringContaining('is in use') });
});

test("a stream's offsets keep their meaning, and what a repair has reported is not reported again", async () => {
  const broker = await durableStage({ httpPort: 0 });
  const client = await broker.client();
  await client.assertQueue('events', asStream());
  await client.send('events', ['0', 'first victim'.repeat(1000), '2']);
  for (const body of ['3', 'second victim']) await client.send('events', body);

  await broker.restart(async () => {
    for (const victim of ['first', 'second']) await damage(broker.dataDir, ([, value]) => value.includes(victim))();
    expect((await storeCommand('repair', broker.dataDir)).text).toContain('queue "events" in vhost "/" lost 2 of 5');
    expect(await storeCommand('check', broker.dataDir)).toMatchObject({ code: 0 });
  });
  await (await broker.client()).send('events', '5');

  expect((await (await readerOf(broker)).news()).map(offsetOf)).toEqual([0, 2, 3, 5]);
  expect(await healthOf(broker)).toEqual({ status: 200 });
});

test("a stream's loss just before unused offsets is found and reported, and they are not", async () => {
  const broker = await durableStage({ httpPort: 0 });
  await (await broker.client()).assertQueue('events', asStream());
  const headers = { authorization: `Basic ${btoa('guest:guest')}` };
  for (const [offset, payload] of Object.entries({ 0: 'first', 1: 'victim', 9: 'last' })) {
    const body = JSON.stringify({ payload });
    await fetch(`${broker.httpUrl}/api/import/%2F?queue=events&offset=${offset}`, { method: 'POST', headers, body });
  }

  await broker.restart(async () => {
    await remove(broker.dataDir, ([, value]) => value.includes('victim'))();
    expect((await storeCommand('check', broker.dataDir)).text).toContain('lacks 1 of');
    expect((await storeCommand('repair', broker.dataDir)).text).toContain('queue "events" in vhost "/" lost 1 of 3');
    expect(await storeCommand('check', broker.dataDir)).toMatchObject({ code: 0 });
  });

  expect((await (await readerOf(broker)).news()).map(offsetOf)).toEqual([0, 9]);
});

test('the messages of a lost queue and a lost exchange are recovered under new names', async () => {
  const broker = await durableStage();
  const client = await broker.client();
  await client.assertQueue('jobs', { maxPriority: 5 });
  await client.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  for (const priority of [1, 4]) await client.send('jobs', `priority ${priority}`, { persistent: true, priority });
  client.publish('later', '', Buffer.from('delayed'), { headers: { 'x-delay': 1000 } });
  await client.waitForConfirms();

  await broker.restart(async () => {
    for (const area of ['queues', 'exchanges'] as const) await damage(broker.dataDir, inArea(area))();
    await storeCommand('repair', broker.dataDir);
  });
  await broker.advance(1000);

  const after = await broker.client();
  expect(await after.drainTexts('recovered-1')).toEqual(['priority 4', 'priority 1']);
  expect(await after.drainTexts('recovered-2')).toEqual(['delayed']);
});

test('the messages of a lost queue do not expire, since its dead-letter exchange is lost too', async () => {
  const broker = await durableStage();
  const client = await broker.client();
  await client.assertQueue('retry', { messageTtl: 1000, deadLetterExchange: 'amq.fanout' });
  await client.send('retry', ['acked', 'small', 'large'.repeat(2000)]);
  await client.get('retry', { noAck: true });

  await broker.restart(async () => {
    await damage(broker.dataDir, inArea('queues'))();
    await storeCommand('repair', broker.dataDir);
  });
  await broker.advance(2000);

  expect(await (await broker.client()).drainTexts('recovered-1')).toEqual(['small', 'large'.repeat(2000)]);
});

test('a requeued message keeps its place when the message before it is lost', async () => {
  const broker = await durableStage();
  const client = await broker.client();
  await client.assertQueue('jobs');
  await client.send('jobs', ['victim'.repeat(2000), 'requeued']);
  for (let got = 0; got < 2; got++) await client.get('jobs');
  await client.disconnect();

  await broker.restart(async () => {
    await damage(broker.dataDir, ([, value]) => value.includes('victim'))();
    await storeCommand('repair', broker.dataDir);
  });

  expect(await (await broker.client()).drainTexts('jobs')).toEqual(['requeued']);
});

test('a group that waits for an offset beyond the end is no damage', async () => {
  const broker = await durableStage();
  const client = await broker.client();
  await client.assertQueue('events', asStream());
  await client.send('events', '0');
  await client.prefetch(1);
  await client.consume('events', () => {}, { arguments: { 'x-stream-group': 'late', 'x-stream-offset': 100 } });
  await broker.close();

  expect((await storeCommand('repair', broker.dataDir)).text).toContain('The store is not damaged');
});

test('a store that has lost its cluster id keeps its users, and gets no guest', async () => {
  const defaultUser = { username: 'ada', password: 'x', tags: [], rights: { configure: '', write: '', read: '' } };
  const broker = await durableStage({ defaultUser });
  await broker.close();
  await damage(broker.dataDir, ([key]) => key.includes('internal_cluster_id'))();
  await remove(broker.dataDir, ([key]) => key[0] === 1)();

  await storeCommand('repair', broker.dataDir);

  const { users, vhosts } = (await stage({ dataDir: broker.dataDir })).core;
  expect([users, vhosts].map(({ all }) => all.map(({ name }) => name))).toEqual([['ada'], ['/']]);
});

test('a database that is only linked into the folder is not moved there', async () => {
  const [dataDir, linked] = [await withoutCurrent(), scratchFolder()];
  symlinkSync(join(dataDir, 'leveldb'), join(linked, 'leveldb'));

  expect(await storeCommand('repair', linked)).toMatchObject({ code: 1, text: expect.stringContaining('is a link') });
  expect(readdirSync(linked)).toEqual(['leveldb']);
});

test('a repair that is killed while it builds changes nothing, and the next one succeeds', async () => {
  const dataDir = await withoutCurrent();
  const before = fingerprint(join(dataDir, 'leveldb'));

  const { child, ended } = runLeveret(['store', 'repair', dataDir]);
  await once(child.stderr, 'data');
  child.kill('SIGKILL');
  await ended;

  expect(fingerprint(join(dataDir, 'leveldb'))).toEqual(before);
  expect(await storeCommand('repair', dataDir)).toMatchObject({ code: 0 });
  expect(await jobsIn(dataDir)).toEqual(JOBS);
});

test('a repair that is killed between its two renames leaves no room for an empty store', async () => {
  const dataDir = await withoutCurrent();
  await storeCommand('repair', dataDir);
  const work = join(dataDir, 'repair-in-progress');
  mkdirSync(work);
  renameSync(join(dataDir, 'leveldb'), join(work, 'leveldb'));
  cpSync(join(asideIn(dataDir), 'report.txt'), join(work, 'report.txt'));

  await expect(stage({ dataDir })).rejects.toThrow('a repair did not finish');

  expect(await storeCommand('repair', dataDir)).toMatchObject({ code: 0, text: expect.stringContaining('Saved 40') });
  expect(await jobsIn(dataDir)).toEqual(JOBS);
});

test('a repair whose writes fail, as on a full disk, leaves the folder as it was', async () => {
  const dataDir = await withoutCurrent();
  const before = fingerprint(dataDir);
  const limited = ['-c', 'ulimit -f 16 && exec "$@"', 'sh', ...LEVERET_COMMAND];

  const { status, stderr } = spawnSync('sh', [...limited, 'store', 'repair', dataDir], { encoding: 'utf8' });

  expect({ status, stderr }).toEqual({ status: 1, stderr: expect.stringContaining('The repair failed') });
  expect(fingerprint(dataDir)).toEqual(before);
});
