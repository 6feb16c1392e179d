import { expect, test } from 'vitest';
import { CRASHES_PER_SEED } from './run.ts';
import { simulate } from './simulate.ts';
import { simulateStreams } from './streams.ts';

const SEEDS = Array.from({ length: 24 }, (_, index) => index + 1);

test.each(SEEDS)('every promise holds through the crashes of seed %i', async (seed) => {
  const report = await simulate(seed);
  expect(report.crashes).toBe(CRASHES_PER_SEED);
  expect(report.recovered).toBeGreaterThan(0);
});

test.each(SEEDS)('every group gets every message, in order, through the crashes of seed %i', async (seed) => {
  const report = await simulateStreams(seed);
  expect(report.confirmed).toBeGreaterThan(0);
  expect(report.delivered).toBeGreaterThan(report.confirmed);
});

test('a stream on a disk that does not sync is found out', async () => {
  await expect(simulateStreams(1, { honoursSync: false })).rejects.toThrow(/changed its meaning|never got|passed over/);
});

test('a seed replays exactly', async () => {
  expect(await simulate(7)).toEqual(await simulate(7));
});

test('a disk that does not sync is found out', async () => {
  const failures: string[] = [];
  for (const seed of SEEDS.slice(0, 15))
    await simulate(seed, { honoursSync: false }).catch((error) => failures.push(error.message));

  expect(failures).toHaveLength(15);
  expect(failures).toContainEqual(expect.stringContaining('was confirmed, and is lost'));
});
