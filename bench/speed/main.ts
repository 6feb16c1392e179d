// Compares Leveret's speed with RabbitMQ's. Progress goes to standard error, and the tables to standard output.
import { writeFileSync } from 'node:fs';
import { Argument, Command, Option } from 'commander';
import { startRabbitMQ } from '../../compat/rabbitmq.ts';
import { messageOf } from '../../compat/report.ts';
import { rounded, whole } from '../../src/cli/perf/describe.ts';
import { WORKLOADS } from '../../src/cli/perf/workloads.ts';
import { parseCount, parsePositive } from '../figures.ts';
import { Leveret } from '../leveret.ts';
import { chartOf } from './chart.ts';
import { type ComparedBroker, Comparison, progress, type Sizes, WARM_UP_SECONDS } from './comparison.ts';
import { footprintOf } from './footprint.ts';
import {
  AMQPLIB_WORKLOADS,
  BROKER_NAMES,
  type BrokerName,
  DEFAULTS_WORKLOADS,
  LATENCY_WORKLOADS,
  PARTS,
  type Part,
} from './plan.ts';
import { hardware, type SpeedResults, speedRatio, tablesOf } from './tables.ts';
import { timeTestBroker } from './test-broker.ts';
import { unwrittenShare } from './unwritten.ts';

interface Flags extends Sizes {
  readonly only?: string;
  readonly brokerArgs?: string;
  readonly write?: true;
}

const CHART = new URL('../../docs/performance.svg', import.meta.url);

const program = new Command('npm run bench --')
  .addArgument(new Argument('[part...]', 'what to measure (default: all)').choices(PARTS))
  .option('--seconds <n>', 'time that a round measures', parsePositive, 2)
  .option('--rounds <n>', 'rounds to take the median of', parseCount, 3)
  .option('--extra-rounds <n>', 'the same, for quorum, crowd, latency and amqplib', parseCount, 1)
  .option('--messages <n>', 'size of the fill and the drain', parseCount, 1_000_000)
  .option('--window <n>', 'in-flight window, instead of searching for the best', parseCount)
  .addOption(new Option('--only <broker>', 'run one broker').choices(BROKER_NAMES.map((name) => name.toLowerCase())))
  .option('--broker-args <flags>', `Node's flags for Leveret, such as "--cpu-prof --trace-gc"`)
  .addOption(new Option('--write', 'draw docs/performance.svg').conflicts('only'))
  .parse();
const flags = program.opts<Flags>();
const parts: readonly Part[] = program.args.length > 0 ? (program.args as Part[]) : PARTS;
const names = BROKER_NAMES.filter((name) => !flags.only || flags.only === name.toLowerCase());
const results: SpeedResults = {
  throughput: new Map(),
  latency: new Map(),
  unwritten: new Map(),
  footprint: {},
  testBroker: [],
};

try {
  if (parts.some((part) => !['unwritten', 'footprint', 'test-broker'].includes(part))) await compareBrokers();
  if (parts.includes('unwritten') && names.includes('Leveret')) await measureUnwritten();
  if (parts.includes('footprint')) await measureFootprints();
  if (parts.includes('test-broker')) results.testBroker.push(...(await timeTestBroker()));
  if (flags.write) drawChart();
} catch (error) {
  console.error(`The benchmark stopped early: ${messageOf(error)}`);
  process.exitCode = 1;
}
console.log(`\n${tablesOf(results)}`);
console.log(`A round measures ${flags.seconds} s, after ${WARM_UP_SECONDS} s of warm-up.`);
console.log(`Rounds in each median: ${flags.rounds}, or ${flags.extraRounds} for quorum, crowd, latency and amqplib.`);
if (results.throughput.has('fill')) console.log(`Fill and drain ran once, with ${whole(flags.messages)} messages.`);
console.log(`Hardware: ${hardware()}.`);

async function compareBrokers(): Promise<void> {
  const brokers = new Map<BrokerName, ComparedBroker>();
  try {
    const nodeArgs = flags.brokerArgs?.match(/\S+/g) ?? [];
    for (const name of names) brokers.set(name, await (name === 'Leveret' ? Leveret.start(nodeArgs) : startRabbitMQ()));
    const comparison = new Comparison(brokers, flags);
    for (const part of parts) await measurePart(comparison, part);
  } finally {
    await Promise.all([...brokers.values()].map((broker) => broker.stop()));
  }
}

async function measurePart(comparison: Comparison, part: Part): Promise<void> {
  const { throughput, latency } = results;
  switch (part) {
    case 'unwritten':
    case 'footprint':
    case 'test-broker':
      return; // These parts start their own brokers.
    case 'fill':
    case 'drain':
      if (throughput.has(part)) return;
      for (const [name, rounds] of Object.entries(await comparison.fillAndDrain())) throughput.set(name, rounds);
      return;
    case 'latency':
      for (const workload of LATENCY_WORKLOADS) {
        const [rate, rounds] = await comparison.latency(workload);
        latency.set(`${workload}, at ${whole(rate)} a second`, rounds);
      }
      return;
    case 'quiet':
      latency.set('a quiet connection beside a busy one', await comparison.throughput(part));
      return;
    case 'amqplib':
      for (const workload of AMQPLIB_WORKLOADS) {
        const label = `${workload}, through amqplib`;
        throughput.set(label, await comparison.throughAmqplib('amqplib-load.ts', workload, label));
      }
      return;
    case 'amqplib-defaults':
      for (const workload of DEFAULTS_WORKLOADS) {
        throughput.set(workload, await comparison.throughAmqplib('amqplib-defaults.ts', workload));
      }
      return;
    default:
      throughput.set(part, await comparison.throughput(part));
      if (part === 'round-trip') latency.set(part, await comparison.throughput(part));
  }
}

async function measureUnwritten(): Promise<void> {
  for (const workload of ['durable', 'durable-small', 'durable-backlog'] as const) {
    const share = await unwrittenShare(workload, results.throughput.get(workload)?.Leveret?.[0]?.window);
    results.unwritten.set(workload, share);
    progress(workload, 'Leveret', `${rounded(share * 100)}% never written`);
  }
}

async function measureFootprints(): Promise<void> {
  for (let round = 0; round < flags.rounds; round++) {
    for (const name of names) {
      const footprint = await footprintOf(name);
      results.footprint[name] = [...(results.footprint[name] ?? []), footprint];
      progress('footprint', name, `open after ${whole(footprint.startMs)} ms; ${whole(footprint.idleMiB)} MiB idle`);
    }
  }
}

function drawChart(): void {
  const bars = [...results.throughput].flatMap(([name, rounds]) => {
    const ratio = speedRatio(rounds);
    return ratio && name in WORKLOADS ? { name, ratio } : [];
  });
  if (bars.length === 0) throw new Error("none of the generator's workloads was run, so there is no chart to draw");
  writeFileSync(CHART, chartOf(bars));
}
