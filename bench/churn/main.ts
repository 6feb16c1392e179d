// Connections, channels and queues come and go at a steady rate, while the broker's memory is watched.
import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { type Outcome, report } from '../../compat/report.ts';
import { rounded, whole } from '../../src/cli/perf/describe.ts';
import { cpuMicrosOf } from '../../src/cli/perf/meter.ts';
import { median, parsePositive, peak, table, withinLimit } from '../figures.ts';
import { Leveret } from '../leveret.ts';
import { MIB, watchingMemory } from '../process-stats.ts';
import { runShortLivedClient } from './short-lived-client.ts';

const PERIODS = 10;
/** In the first periods, the heap and LevelDB's buffers are still growing to their working size. */
const WARM_UP_PERIODS = 2;
const COMPARED_PERIODS = 3;
/** More than this is a leak. */
const MAX_GROWTH = 1.05;
const MAX_CONCURRENT_CLIENTS = 8;

const { minutes, rate } = new Command('npm run bench -- churn')
  .option('--minutes <n>', 'how long to run', parsePositive, 10)
  .option(
    '--rate <n>',
    'visits a second; each has 2 connections, 4 channels, 3 queues and an exchange',
    parsePositive,
    20,
  )
  .parse()
  .opts<{ minutes: number; rate: number }>();
const periodMs = (minutes * 60_000) / PERIODS;
let visits = 0;
await report(outcomes());

async function* outcomes(): AsyncGenerator<Outcome> {
  const leveret = await Leveret.start();
  const rows = [['Minute', 'Visits so far', 'Median RssAnon, MiB', 'Peak, MiB', 'On disk, MiB', 'Share of a core']];
  const mediansMiB: number[] = [];
  try {
    for (let period = 1; period <= PERIODS; period++) {
      const cpuMicrosBefore = cpuMicrosOf(leveret.pid);
      const [, samples] = await watchingMemory(leveret.pid, () => churn(leveret.url));
      const cpuShare = (cpuMicrosOf(leveret.pid) - cpuMicrosBefore) / 1000 / periodMs;
      const minute = rounded((period * minutes) / PERIODS);
      const sizes = [median(samples), peak(samples), leveret.diskBytes() / MIB].map((size) => size.toFixed(1));
      mediansMiB.push(median(samples));
      rows.push([minute, whole(visits), ...sizes, `${whole(cpuShare * 100)}%`]);
      console.error(`Minute ${minute} of ${minutes}: ${whole(visits)} visits, ${sizes[0]} MiB`);
    }
  } finally {
    await leveret.stop();
  }
  console.log(`\n${table(rows)}\n`);

  const early = median(mediansMiB.slice(WARM_UP_PERIODS, WARM_UP_PERIODS + COMPARED_PERIODS));
  const late = median(mediansMiB.slice(-COMPARED_PERIODS));
  yield withinLimit(
    `over ${whole(visits)} visits, memory goes from ${rounded(early)} MiB once settled to ${rounded(late)} MiB at the end`,
    late,
    early * MAX_GROWTH,
  );
}

/** Runs clients for one period. If the broker falls behind, fewer clients come, and never more at once. */
async function churn(url: string): Promise<void> {
  const endMs = performance.now() + periodMs;
  let nextMs = performance.now();
  const worker = async (): Promise<void> => {
    while (Math.max(nextMs, performance.now()) < endMs) {
      const waitMs = nextMs - performance.now();
      nextMs += 1000 / rate;
      await sleep(Math.max(0, waitMs));
      await runShortLivedClient(url, visits++);
    }
  };
  await Promise.all(Array.from({ length: MAX_CONCURRENT_CLIENTS }, worker));
}
