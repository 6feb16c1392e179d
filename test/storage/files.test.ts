// Checking and copying a store's files, and those that an earlier release wrote.
import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { runLeveret } from '../support/process.ts';
import { clientFor, durableStage, numbered, scratchFolder, stage, textOf } from '../support/stage.ts';
import { copyOf, edit, inArea, remove, storeCommand } from './damaging.ts';

async function withJobs(bodies: string[]) {
  const broker = await durableStage();
  const client = await broker.client();
  await client.assertQueue('jobs');
  for (const body of bodies) await client.send('jobs', body);
  return { broker };
}

test('a backup of a stopped broker passes the check, and restores', async () => {
  const { broker } = await withJobs([...numbered(3), 'large'.repeat(10_000)]);
  await broker.close();

  const backup = copyOf(broker.dataDir);

  expect(await runLeveret(['store', 'check', backup]).ended).toMatchObject({
    code: 0,
    lines: [expect.stringMatching(/^Records: \d+\. Queues: 1\. Messages: 4\. Problems: none\.$/)],
    stderr: expect.stringContaining('Checksums: '),
  });
  expect(await (await (await stage({ dataDir: backup })).client()).drain('jobs')).toHaveLength(4);
});

test('the check counts the messages of a stream', async () => {
  const { broker } = await withJobs([]);
  const client = await broker.client();
  await client.assertQueue('events', { arguments: { 'x-queue-type': 'stream', 'x-partitions': 2 } });
  await client.send('events', [...numbered(4), 'large'.repeat(10_000)]);
  await broker.close();

  expect(await runLeveret(['store', 'check', broker.dataDir]).ended).toMatchObject({
    code: 0,
    lines: [expect.stringContaining('Queues: 2. Messages: 5. Problems: none.')],
  });
});

test('the check refuses a store that is in use, and makes none where there is none', async () => {
  const { broker } = await withJobs(['one']);
  const empty = scratchFolder();

  const endings = await Promise.all([broker.dataDir, empty].map((dir) => runLeveret(['store', 'check', dir]).ended));

  expect(endings).toMatchObject([
    { code: 1, stderr: expect.stringContaining('is in use by another broker') },
    { code: 1, stderr: expect.stringContaining('There is no store in') },
  ]);
  expect(readdirSync(empty)).toEqual([]);
});

test('the check refuses a database that holds no store', async () => {
  const dataDir = scratchFolder();
  await edit(dataDir, async () => {});

  expect(await storeCommand('check', dataDir)).toMatchObject({ code: 1, text: expect.stringContaining('no store') });
});

test.each([
  ['queue', inArea('queues'), 'queue number 1 in vhost "/" has records, but no definition'],
  ['vhost', ([key]: Buffer[]) => key[0] === 1, 'vhost number 1 has records, but is not in the list of vhosts'],
  ['user', ([key]: Buffer[]) => key.includes('"user"'), 'is for a user who is missing'],
  ['list of holders', inArea('bodies'), '1 large bodies in vhost "/" have no list of holders'],
])('the check finds what a missing %s has orphaned, and a repair mends it', async (_, matches, problem) => {
  const { broker } = await withJobs(['large'.repeat(10_000)]);
  await broker.close();
  await remove(broker.dataDir, matches)();

  expect(await storeCommand('check', broker.dataDir)).toMatchObject({
    code: 1,
    text: expect.stringContaining(problem),
  });
  expect((await storeCommand('repair', broker.dataDir)).text).toContain('Saved 1 messages');
  expect(await storeCommand('check', broker.dataDir)).toMatchObject({ code: 0 });
});

// The fixture was left by a crash, with a purge not yet swept. Never regenerate it: it stands for users' data.
test('a store of format 1 opens whole', async () => {
  const broker = await stage({ dataDir: copyOf(new URL('../fixtures/format-1', import.meta.url)) });
  const client = await broker.client();
  const large = 'large '.repeat(2000);

  expect(await client.drainTexts('plain')).toEqual(['first', 'third', large]);
  expect(await client.drainTexts('ranked')).toEqual(['high', large, 'low']);
  expect(await client.drainTexts('purged')).toEqual(['after the purge']);
  const [counted] = await client.drain('quorum');
  expect(counted.properties).toMatchObject({ messageId: 'm1', headers: { 'x-delivery-count': 2, tons: 5 } });

  client.reject(await client.take('retried'), false);
  expect((await client.drain('retried'))[0].properties.headers?.['x-death']).toMatchObject([{ count: 2 }]);

  client.publish('amq.fanout', 'order.new', Buffer.from('routed'));
  expect(await client.drainTexts('plain')).toEqual(['routed']);

  await broker.advance(11 * 365 * 86_400_000);
  const late = await client.drain('late');
  expect(late.map(textOf).sort()).toEqual(['delayed', 'expired, by its BCC key']);

  expect(await (await clientFor(`${broker.url}/other`)).drainTexts('plain')).toEqual(['elsewhere']);
  expect(await broker.recordCount('bodies', 'releases', 'sweeps')).toBe(0);
});
