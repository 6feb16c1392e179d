// Fills one queue, restarts, and drains it: at full size and at a tenth, to see whether memory grows with the backlog.
import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { type Outcome, report } from '../../compat/report.ts';
import { WireClient } from '../../compat/wire-client.ts';
import { rounded, whole } from '../../src/cli/perf/describe.ts';
import { BACKLOG_PEAK_MIB, parseCount, peak, table, withinLimit, withinMemoryLimit } from '../figures.ts';
import { generateLoad } from '../generator.ts';
import { Leveret } from '../leveret.ts';
import { MIB, watchingMemory } from '../process-stats.ts';

/** A backlog of any length takes the same memory, apart from this much noise. */
const MAX_MEMORY_GROWTH = 1.3;
const MAX_RECLAIM_SECONDS = 60;
const QUEUE = 'backlog';
/** The size that counts as empty. LevelDB's current log may never shrink below it, so waiting longer would not help. */
const EMPTY_MIB = 20;

type Figures = Awaited<ReturnType<typeof measure>>;

const { messages } = new Command('npm run bench -- backlog')
  .option('--messages <n>', 'size of the larger backlog', parseCount, 10_000_000)
  .parse()
  .opts<{ messages: number }>();
await report(outcomes());

async function* outcomes(): AsyncGenerator<Outcome> {
  const tenth = await measure(Math.ceil(messages / 10));
  const full = await measure(messages);
  const row = (name: string, figure: keyof Figures): string[] => [name, whole(tenth[figure]), whole(full[figure])];
  const rows = [
    row('Persistent messages of 256 B', 'messages'),
    row('Fill, messages a second', 'fillRate'),
    row('Peak RssAnon while filling, MiB', 'fillMiB'),
    row('On disk when full, MiB', 'fullMiB'),
    row('Restart, ms', 'restartMs'),
    row('Drain, messages a second', 'drainRate'),
    row('Peak RssAnon from the restart on, MiB', 'drainMiB'),
    row('On disk after the drain, MiB', 'leftMiB'),
    row('Seconds until that was so', 'leftAfterSeconds'),
  ];
  console.log(`\n${table(rows)}\n`);

  const peakMiB = Math.max(full.fillMiB, full.drainMiB);
  const growth = peakMiB / Math.max(tenth.fillMiB, tenth.drainMiB);
  const { fullMiB, leftMiB } = full;
  yield withinMemoryLimit(`a broker with ${whole(messages)} messages`, peakMiB, BACKLOG_PEAK_MIB);
  yield withinLimit(`that is ${rounded(growth)} times the peak for a tenth`, growth, MAX_MEMORY_GROWTH);
  yield withinLimit(`the drain leaves ${whole(leftMiB)} MiB on disk`, leftMiB, Math.max(EMPTY_MIB, fullMiB / 10));
}

async function measure(count: number) {
  const leveret = await Leveret.start();
  const flags = { messages: count, queue: QUEUE, progress: true };
  try {
    console.error(`Filling with ${whole(count)} messages`);
    const [filled, whileFilling] = await watchingMemory(leveret.pid, () => generateLoad(leveret, 'fill', flags));
    const fullMiB = leveret.diskBytes() / MIB;

    await leveret.restart();
    const restartMs = (await firstMessageAtMs(leveret.url)) - leveret.spawnedAtMs;

    console.error('Restarted; draining');
    const [{ drained, left }, whileDraining] = await watchingMemory(leveret.pid, async () => ({
      drained: await generateLoad(leveret, 'drain', flags),
      left: await watchDisk(leveret),
    }));
    return {
      messages: count,
      fillRate: filled.perSecond,
      fillMiB: peak(whileFilling),
      fullMiB,
      restartMs,
      drainRate: drained.perSecond,
      drainMiB: peak(whileDraining),
      ...left,
    };
  } finally {
    await leveret.stop();
  }
}

/** A restart counts as over once the backlog is served. The message is not acked, so it returns to the queue. */
async function firstMessageAtMs(url: string): Promise<number> {
  const client = await WireClient.open(url);
  await client.call(1, 'channel.open');
  client.send(1, 'basic.get', { queue: QUEUE });
  await client.expect(1, 'basic.get-ok');
  const nowMs = performance.now();
  await client.close();
  return nowMs;
}

/** Watches the folder shrink. The queue still exists, so the broker must free the space without being asked. */
async function watchDisk(leveret: Leveret) {
  const left = { leftMiB: leveret.diskBytes() / MIB, leftAfterSeconds: 0 };
  for (let seconds = 1; seconds <= MAX_RECLAIM_SECONDS && left.leftMiB >= EMPTY_MIB; seconds++) {
    await sleep(1000);
    const leftMiB = leveret.diskBytes() / MIB;
    if (leftMiB !== left.leftMiB) Object.assign(left, { leftMiB, leftAfterSeconds: seconds });
    if (seconds % 5 === 0) console.error(`${whole(leftMiB)} MiB on disk after ${seconds} s`);
  }
  return left;
}
