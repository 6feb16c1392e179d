import { expect, test } from 'vitest';
import { CRASHES_PER_SEED, simulate } from './simulate.ts';

const SEEDS = Array.from({ length: 20 }, (_, index) => index + 1);

test.each(SEEDS)('every promise holds through the crashes of seed %i', async (seed) => {
  const report = await simulate(seed);
  expect(report.crashes).toBe(CRASHES_PER_SEED);
  expect(report.recovered).toBeGreaterThan(0);
});

test('a seed replays exactly', async () => {
  expect(await simulate(7)).toEqual(await simulate(7));
});

test('a disk that does not sync is found out', async () => {
  const failures: string[] = [];
  for (const seed of SEEDS.slice(0, 5))
    await simulate(seed, { honoursSync: false }).catch((error) => failures.push(error.message));

  expect(failures).toHaveLength(5);
  expect(failures).toContainEqual(expect.stringContaining('was confirmed, and is lost'));
});
