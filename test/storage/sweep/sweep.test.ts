import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { ON_SOURCE, runNode } from '../../support/process.ts';

// In a process of its own, so that an abort in LevelDB fails this test and no other.
test('no damage to a file ends in a signal, a hang or a silent loss', { timeout: 120_000 }, async () => {
  const sweep = runNode([...ON_SOURCE, fileURLToPath(new URL('main.ts', import.meta.url)), '--injuries', '6']);

  const { code, lines, stderr } = await sweep.ended;

  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(lines.at(-1)).toMatch(/^\d+ trials: no signal, hang or silent loss$/);
});
