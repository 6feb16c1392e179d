import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { durableStage } from '../support/stage.ts';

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
