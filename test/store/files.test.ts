// What happens to the files themselves: torn, damaged, copied, and written by an earlier release.
import { cpSync, readdirSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runLeveret } from '../support/process.ts';
import { clientFor, durableStage, numbered, scratchFolder, stage, textOf } from '../support/stage.ts';

function filesOf(dataDir: string, ending: string): string[] {
  const folder = join(dataDir, 'leveldb');
  return readdirSync(folder).flatMap((name) => (name.endsWith(ending) ? [join(folder, name)] : []));
}

function copyOf(dataDir: string | URL): string {
  const copy = scratchFolder();
  cpSync(dataDir, copy, { recursive: true });
  return copy;
}

async function withJobs(bodies: string[]) {
  const broker = await durableStage();
  const client = await broker.client();
  await client.assertQueue('jobs');
  const logSizes: number[] = [];
  for (const body of bodies) {
    await client.send('jobs', body);
    logSizes.push(statSync(filesOf(broker.dataDir, '.log')[0]).size);
  }
  return { broker, logSizes };
}

test('a log that is torn anywhere in its last batch recovers to the batch before', async () => {
  const { broker, logSizes } = await withJobs(['one', 'two', 'torn'.repeat(20_000)]);
  await broker.close();
  const [, whole, end] = logSizes;

  for (const size of [whole + 1, whole + 7, whole + 40_000, end - 1]) {
    const dataDir = copyOf(broker.dataDir);
    truncateSync(filesOf(dataDir, '.log')[0], size);
    const recovered = await stage({ dataDir });
    const client = await recovered.client();
    expect(await client.depth('jobs')).toBe(2);
    await client.send('jobs', 'three');
    await recovered.restart();
    expect(await (await recovered.client()).drainTexts('jobs')).toEqual(['one', 'two', 'three']);
  }
});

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

test('flipped bits in a table are named by the check, and cost only their messages', async () => {
  const { broker } = await withJobs(['before', 'small victim', 'large victim'.repeat(1000), 'after']);
  await broker.restart();
  await broker.close();
  const [table] = filesOf(broker.dataDir, '.ldb');
  const bytes = readFileSync(table);
  for (const victim of ['small victim', 'large victim']) bytes[bytes.indexOf(victim)] ^= 1;
  writeFileSync(table, bytes);

  const { code, lines } = await runLeveret(['store', 'check', broker.dataDir]).ended;

  expect(code).toBe(1);
  expect(lines).toEqual([
    expect.stringMatching(/^Problem: the record with the key \w+ is damaged$/),
    expect.stringMatching(/^Problem: the record with the key \w+ is damaged$/),
    'Problem: queue "jobs" in vhost "/" has 1 messages whose body is missing',
    'Problem: queue "jobs" in vhost "/" should hold 4 messages (12023 bytes), but holds 3 (12011)',
    expect.stringContaining('Problems: 4.'),
  ]);
  await broker.restart();
  expect(await (await broker.client()).drainTexts('jobs')).toEqual(['before', 'after']);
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

// The fixture was left by a crash, with a purge not yet swept. It must never be made again: it stands for users' data.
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
