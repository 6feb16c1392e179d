// Many queues, bindings and connections at once: at full size and at a tenth, to see how the cost grows.
import { Command } from 'commander';
import { type Outcome, passed, report } from '../../compat/report.ts';
import { rounded, whole } from '../../src/cli/perf/describe.ts';
import { cpuMicrosOf } from '../../src/cli/perf/meter.ts';
import { parseCount, peak, table, withinLimit } from '../figures.ts';
import { Leveret } from '../leveret.ts';
import { memoryMiB } from '../process-stats.ts';
import { BINDINGS_PER_QUEUE, LargeTopology, QUEUES_PER_CONNECTION } from './large-topology.ts';

const FACTOR = 10;

interface Phase {
  readonly name: string;
  readonly wallMs: number;
  readonly cpuMs: number;
  /** Memory at the end of the phase, above that of the empty broker. */
  readonly addedMiB: number;
}

const program = new Command('npm run bench -- scale')
  .option(
    '--queues <n>',
    'queues at full size; there are ten times as many bindings and half as many connections',
    parseCount,
    10_000,
  )
  .parse();
const { queues } = program.opts<{ queues: number }>();
const STEP = FACTOR * QUEUES_PER_CONNECTION;
if (queues % STEP !== 0) program.error(`error: --queues must be a multiple of ${STEP}`);
await report(outcomes());

async function* outcomes(): AsyncGenerator<Outcome> {
  const tenth = await measure(queues / FACTOR);
  const full = await measure(queues);
  const pairs = full.map((phase, index) => [tenth[index] as Phase, phase] as const);
  const columns = ['ms', 'broker CPU, ms', 'RssAnon added, MiB'].flatMap((unit) => [`Tenth: ${unit}`, `Full: ${unit}`]);
  const rows = pairs.map((pair) => [
    pair[0].name,
    ...(['wallMs', 'cpuMs', 'addedMiB'] as const).flatMap((figure) => pair.map((phase) => whole(phase[figure]))),
  ]);
  console.log(`\n${table([['Phase', ...columns], ...rows])}\n`);

  yield passed(`${describe(queues)} work together, before and after a restart`);
  const growth = (what: string, ratio: number): Outcome =>
    withinLimit(`${what} grows ${rounded(ratio)} times`, ratio, FACTOR);
  const cpuMs = (phases: Phase[]): number => phases.reduce((sum, phase) => sum + phase.cpuMs, 0);
  const peakMiB = (phases: Phase[]): number => peak(phases.map((phase) => phase.addedMiB));
  yield growth('CPU time', cpuMs(full) / cpuMs(tenth));
  yield growth('memory', peakMiB(full) / peakMiB(tenth));
  for (const [small, large] of pairs) {
    yield growth(`the time to ${large.name}`, large.wallMs / small.wallMs);
  }
}

async function measure(size: number): Promise<Phase[]> {
  console.error(describe(size));
  const leveret = await Leveret.start();
  const emptyMiB = memoryMiB(leveret.pid, 'RssAnon');
  const topology = new LargeTopology(leveret, size);
  const steps: Record<string, () => Promise<void>> = {
    declare: () => topology.declare(),
    bind: () => topology.bind(),
    connect: () => topology.connect(),
    'exchange messages': () => topology.exchangeMessages(),
    disconnect: () => topology.disconnect(),
    restart: () => leveret.restart(),
    'connect again': () => topology.connect(),
    'exchange messages again': () => topology.exchangeMessages(),
    'disconnect again': () => topology.disconnect(),
    delete: () => topology.delete(),
  };
  const phases: Phase[] = [];
  try {
    for (const [name, step] of Object.entries(steps)) {
      const before = { pid: leveret.pid, cpuMicros: cpuMicrosOf(leveret.pid), ms: performance.now() };
      await step();
      const wallMs = performance.now() - before.ms;
      const cpuMs = (cpuMicrosOf(leveret.pid) - (leveret.pid === before.pid ? before.cpuMicros : 0)) / 1000;
      phases.push({ name, wallMs, cpuMs, addedMiB: memoryMiB(leveret.pid, 'RssAnon') - emptyMiB });
      console.error(`  ${name}: ${whole(wallMs)} ms`);
    }
  } finally {
    await leveret.stop();
  }
  return phases;
}

function describe(size: number): string {
  const [bindings, connections] = [size * BINDINGS_PER_QUEUE, size / QUEUES_PER_CONNECTION].map(whole);
  return `${whole(size)} queues, ${bindings} bindings and ${connections} connections`;
}
