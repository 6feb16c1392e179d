import { expect, test } from 'vitest';
import { fuzzRound } from './fuzz.ts';
import { FUZZ_TARGETS } from './targets.ts';

test.each(Object.keys(FUZZ_TARGETS))('fuzzed %s sessions harm only their senders', async (name) => {
  expect(await fuzzRound(FUZZ_TARGETS[name], 1, 250)).toEqual([]);
});
