import { readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { LOW_ON_DISK } from '../../src/core/broker/gauges.ts';
import { DEFAULT_VHOST, durableStage, numbered, recordsIn } from '../support/stage.ts';

const MIB = 2 ** 20;

function sizeOnDisk(dataDir: string): number {
  const folder = join(dataDir, 'leveldb');
  return readdirSync(folder).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0);
}

describe.each([
  { kind: 'small', bytes: 4000 },
  { kind: 'large', bytes: 200_000 },
])('the disk that $kind messages took', ({ bytes }) => {
  const count = Math.ceil((8 * MIB) / bytes);

  async function withBacklog() {
    const broker = await durableStage();
    const filler = await broker.client();
    await filler.assertQueue('jobs');
    await filler.send('jobs', new Array(count).fill('x'.repeat(bytes)));
    await broker.restart();
    expect(sizeOnDisk(broker.dataDir)).toBeGreaterThan(8 * MIB);
    return { broker, client: await broker.client() };
  }

  test.each(['purgeQueue', 'deleteQueue'] as const)('comes back after %s', async (action) => {
    const { broker, client } = await withBacklog();
    await client[action]('jobs');
    await broker.advance(60_000);
    expect(sizeOnDisk(broker.dataDir)).toBeLessThan(MIB);
  });

  test.each(['purgeQueue', 'deleteQueue'] as const)('comes back after %s in a new store', async (action) => {
    const broker = await durableStage();
    const client = await broker.client();
    await client.assertQueue('jobs');
    await client.send('jobs', new Array(count >> 1).fill('x'.repeat(bytes)));
    await client[action]('jobs');
    await broker.advance(60_000);
    expect(sizeOnDisk(broker.dataDir)).toBeLessThan(MIB);

    await client.assertQueue('jobs');
    await client.send('jobs', 'next');
    await broker.crash();
    expect(await (await broker.client()).drainTexts('jobs')).toEqual(['next']);
  });

  test('comes back after a drain, though the first message stays unacked', async () => {
    const { broker, client } = await withBacklog();
    await client.take('jobs');
    await client.receive('jobs', count - 1);
    await client.depth('jobs');
    await broker.advance(60_000);
    expect(sizeOnDisk(broker.dataDir)).toBeLessThan(MIB);
  });

  test('comes back after a restart that came first', async () => {
    const { broker, client } = await withBacklog();
    await client.purgeQueue('jobs');
    await broker.engine.idle();
    await broker.restart();
    await broker.advance(60_000);
    expect(sizeOnDisk(broker.dataDir)).toBeLessThan(MIB);
  });
});

test('a purge is answered, and others are served, before anything of the backlog is read', async () => {
  const broker = await durableStage();
  const filler = await broker.client();
  await filler.assertQueue('jobs');
  await filler.send('jobs', new Array(10_000).fill('m'));
  await broker.restart();
  const client = await broker.client();
  broker.engine.reads.shut();

  expect(await client.purgeQueue('jobs')).toEqual({ messageCount: 10_000 });

  await client.send('jobs', 'next');
  expect(await client.drainTexts('jobs')).toEqual(['next']);
});

test('the disk comes back from many queues that each freed little', async () => {
  const broker = await durableStage();
  const filler = await broker.client();
  const queues = numbered(40);
  for (const queue of queues) {
    await filler.assertQueue(queue);
    await filler.send(queue, new Array(50).fill('x'.repeat(4000)));
  }
  await broker.restart();
  expect(sizeOnDisk(broker.dataDir)).toBeGreaterThan(7 * MIB);
  const client = await broker.client();

  for (const queue of queues) await client.purgeQueue(queue);
  await broker.advance(60_000);

  expect(sizeOnDisk(broker.dataDir)).toBeLessThan(MIB);
});

test('while the disk alarm is raised, space comes back without a pause', async () => {
  const gauges = [{ reason: LOW_ON_DISK, shortage: async () => (isShort ? {} : undefined) }];
  let isShort = false;
  const broker = await durableStage({ gauges });
  const filler = await broker.client();
  await filler.assertQueue('jobs');
  await filler.send('jobs', new Array(200).fill('x'.repeat(4000)));
  isShort = true;
  await broker.restart();

  await (await broker.client()).purgeQueue('jobs');
  await broker.advance(2000);

  expect(sizeOnDisk(broker.dataDir)).toBeLessThan(MIB / 8);
});

test('while the disk alarm is raised, a sweep waits for the compaction that is running', async () => {
  let isShort = false;
  const broker = await durableStage({
    gauges: [{ reason: LOW_ON_DISK, shortage: async () => (isShort ? {} : undefined) }],
  });
  const client = await broker.client();
  for (const queue of ['first', 'second']) {
    await client.assertQueue(queue);
    await client.send(queue, new Array(1000).fill('x'.repeat(4000)));
  }
  isShort = true;
  await broker.restart();
  const operator = await broker.client();
  await operator.deleteQueue('first');
  await broker.engine.idle();
  let endCompaction = (_: boolean) => {};
  const compact = vi.spyOn(broker.engine.inner, 'compact');
  compact.mockReturnValueOnce(
    new Promise((resolve) => {
      endCompaction = resolve;
    }),
  );
  broker.core.vhost('/').reclaimSpace();

  await operator.deleteQueue('second');
  // Each of these takes a batch, and the whole sweep needs about four.
  for (const name of numbered(40)) await operator.assertExchange(name, 'direct');
  const left = await recordsIn(broker.engine.inner, DEFAULT_VHOST.area('messages'));
  endCompaction(true);

  expect(left.length).toBeGreaterThan(10);
  await expect.poll(() => broker.recordCount('messages')).toBe(0);
});

test('a store keeps a reserve of disk space that follows its size, and makes it again at a start', async () => {
  const broker = await durableStage();
  const client = await broker.client();
  const reserveBytes = () => statSync(join(broker.dataDir, 'RESERVE'), { throwIfNoEntry: false })?.size;
  await client.assertQueue('jobs');
  await client.send('jobs', 'small');
  expect(reserveBytes()).toBeUndefined();

  await client.send('jobs', 'x'.repeat(2 * MIB));
  await expect.poll(reserveBytes, { timeout: 10_000 }).toBeGreaterThan(4 * MIB);

  await broker.restart(async () => rmSync(join(broker.dataDir, 'RESERVE')));
  await expect.poll(reserveBytes, { timeout: 10_000 }).toBeGreaterThan(4 * MIB);
});
