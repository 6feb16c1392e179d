// Runs the test kit under each test runner, and in each of vitest's pools.
import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Outcome } from '../report.ts';
import { attempt, inCheckout, node, npm, readmeBlock } from './project.ts';

const VITEST_POOLS = ['forks', 'threads', 'vmThreads', 'vmForks'];

/** Each runner gets two copies of its file from runners/, and no flags except those for running in parallel. */
const RUNNERS: Record<string, string[]> = {
  ...Object.fromEntries(
    VITEST_POOLS.map((pool) => [
      `vitest's ${pool} pool`,
      ['node_modules/vitest/vitest.mjs', 'run', `--pool=${pool}`, '--maxWorkers=2', 'vitest-'],
    ]),
  ),
  'node:test': ['--test', 'node-1.test.mjs', 'node-2.test.mjs'],
  Jest: ['node_modules/jest/bin/jest.js', '--maxWorkers=2', 'jest-'],
};

const COPIES = { 'vitest.mjs': 'vitest-N.test.mjs', 'node.mjs': 'node-N.test.mjs', 'jest.cjs': 'jest-N.test.js' };

export async function* underRunners(project: string): AsyncGenerator<Outcome> {
  npm(project, 'install', 'amqplib@2', 'jest@30', 'vitest@4');
  const copy = (file: string, name = file) => cpSync(inCheckout(`compat/package/runners/${file}`), join(project, name));
  for (const [file, name] of Object.entries(COPIES)) for (const n of ['1', '2']) copy(file, name.replace('N', n));
  copy('scenario.cjs');
  copy('vitest-readme.mjs', 'vitest-readme.test.mjs');
  writeFileSync(join(project, 'readme.mjs'), readmeBlock('startTestBroker'));

  for (const [name, args] of Object.entries(RUNNERS)) {
    yield attempt(`both entry points work in ${name}, also under fake timers`, () => node(project, ...args));
  }
}
