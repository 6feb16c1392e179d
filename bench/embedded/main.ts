// Measures `broker.publish()` of the embedded API, in this checkout's built package and in any others.
import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Command } from 'commander';
import { whole } from '../../src/cli/perf/describe.ts';
import { median, parseCount, table } from '../figures.ts';
import { runForJson } from '../generator.ts';
import type { RoundOptions } from './round.ts';

const THIS_CHECKOUT = fileURLToPath(new URL('../..', import.meta.url));
const ROUND = fileURLToPath(new URL('round.ts', import.meta.url));

const program = new Command('npm run bench -- embedded')
  .argument('[checkout...]', 'folders of other checkouts to compare with, each after its own npm run build')
  .option('--messages <n>', 'messages in a round', parseCount, 100_000)
  .option('--awaited-messages <n>', 'the same, when each call is awaited', parseCount, 10_000)
  .option('--window <n>', 'calls that are made before any is awaited', parseCount, 1000)
  .option('--bytes <n>', 'size of a body', parseCount, 256)
  .option('--rounds <n>', 'rounds to take the median of', parseCount, 3)
  .parse();
const flags = program.opts<Record<'messages' | 'awaitedMessages' | 'window' | 'bytes' | 'rounds', number>>();
const entries = [THIS_CHECKOUT, ...program.args].map(entryOf);
const workloads = [
  { name: 'each call awaited', window: 1, messages: flags.awaitedMessages },
  { name: `${whole(flags.window)} calls, then all awaited`, window: flags.window, messages: flags.messages },
];

const rows = [['Messages a second', 'This checkout', ...program.args]];
for (const store of ['memory', 'LevelDB'] as const) {
  for (const { name, window, messages } of workloads) {
    console.error(`Measuring ${store}, ${name}`);
    const rates = entries.map((): number[] => []);
    // The checkouts take turns, so that a slow spell of the machine affects them alike.
    for (let round = 0; round < flags.rounds; round++) {
      for (const [index, entry] of entries.entries()) {
        rates[index].push(await runRound({ entry, store, window, messages, bodyBytes: flags.bytes }));
      }
    }
    rows.push([`${store}, ${name}`, ...rates.map((values) => whole(median(values)))]);
  }
}
console.log(`\n${table(rows)}\n\nPersistent messages of ${flags.bytes} bytes. Rounds in each median: ${flags.rounds}.`);

/** The entry is read from package.json, because it differs between releases. */
function entryOf(checkout: string): string {
  const { exports } = JSON.parse(readFileSync(join(checkout, 'package.json'), 'utf8'));
  return resolve(checkout, exports['.'].import.default);
}

/** Each round has its own process, so that none inherits another's heap or compiled code. */
function runRound(options: RoundOptions): Promise<number> {
  return runForJson<number>([...process.execArgv, ROUND, JSON.stringify(options)]);
}
