// Draws shapes of load from seeds, and runs them on one store under a small heap.
import { Command } from 'commander';
import { failed, type Outcome, passed, report } from '../../compat/report.ts';
import { whole } from '../../src/cli/perf/describe.ts';
import { parseCount, parsePositive, SMALL_HEAP, withinMemoryLimit } from '../figures.ts';
import { Leveret } from '../leveret.ts';
import { Probe } from '../probe/probe.ts';
import { Round, shapeOf } from './round.ts';

const flags = new Command('npm run bench -- soak')
  .option('--minutes <n>', 'how long to start new rounds', parsePositive, 20)
  .option('--seed <n>', 'the seed of the first round', parseCount, 1)
  .option('--broker-args <flags>', `Node's flags for Leveret, such as "--cpu-prof"`, '')
  .parse()
  .opts<{ minutes: number; seed: number; brokerArgs: string }>();
await report(outcomes());

async function* outcomes(): AsyncGenerator<Outcome> {
  const leveret = await Leveret.start([SMALL_HEAP, ...(flags.brokerArgs.match(/\S+/g) ?? [])]);
  const probe = new Probe();
  const endMs = performance.now() + flags.minutes * 60_000;
  const totals = { rounds: 0, copies: 0, peakMiB: 0, stallMs: 0 };
  probe.follow(() => ({ pid: leveret.pid, url: leveret.url, hasEventLoop: true }));
  try {
    for (; performance.now() < endMs; totals.rounds++) {
      const [seed, startMs] = [flags.seed + totals.rounds, performance.now()];
      console.error(`Seed ${seed}: ${JSON.stringify(shapeOf(seed))}`);
      totals.copies += await new Round(leveret, shapeOf(seed)).run();
      const { peakMiB, stallMs } = await probe.read();
      console.error(
        `  ${whole(performance.now() - startMs)} ms; peak ${whole(peakMiB)} MiB; stall ${whole(stallMs)} ms`,
      );
      totals.peakMiB = Math.max(totals.peakMiB, peakMiB);
      totals.stallMs = Math.max(totals.stallMs, stallMs);
    }
  } finally {
    probe.close();
    await leveret.stop();
  }
  const { rounds, copies, peakMiB, stallMs } = totals;
  yield passed(`all ${whole(copies)} copies of ${rounds} rounds arrived; the longest stall was ${whole(stallMs)} ms`);
  yield withinMemoryLimit('the broker', peakMiB);
  yield leveret.errors.length === 0
    ? passed('no error was logged')
    : failed('errors were logged', leveret.errors.join('\n'));
}
