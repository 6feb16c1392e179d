// Formats the results as Markdown.
import { availableParallelism, cpus, release, totalmem, type } from 'node:os';
import { RABBITMQ_VERSION } from '../../compat/rabbitmq.ts';
import { rounded, whole } from '../../src/cli/perf/describe.ts';
import type { Result } from '../../src/cli/perf/run.ts';
import { median, table } from '../figures.ts';
import type { Rounds } from './comparison.ts';
import type { Footprint } from './footprint.ts';
import { BROKER_NAMES, type ByBroker } from './plan.ts';

export interface SpeedResults {
  readonly throughput: Map<string, Rounds>;
  readonly latency: Map<string, Rounds>;
  readonly unwritten: Map<string, number>;
  readonly footprint: ByBroker<Footprint[]>;
  readonly testBroker: { readonly name: string; readonly ms: number }[];
}

type Pair = [leveret: number | undefined, rabbitMQ: number | undefined];

const BUSY_CORES = 0.8;

function medians<T>(rounds: ByBroker<T[]>, figure: (round: T) => number | undefined): Pair {
  return BROKER_NAMES.map(
    (name) => rounds[name] && median(rounds[name].flatMap((round) => figure(round) ?? [])),
  ) as Pair;
}

const quotient = ([a, b]: Pair): number | undefined => (a === undefined || b === undefined ? undefined : a / b);
const cell = (value: number | undefined, show = rounded): string => (value === undefined ? '' : show(value));
const cells = (pair: Pair, show = rounded): string[] => pair.map((value) => cell(value, show));
const rate = (result: Result): number => result.perSecond;

export const speedRatio = (rounds: Rounds): number | undefined => quotient(medians(rounds, rate));

/** Whether the generator kept a core nearly full against Leveret, and worked harder than Leveret did. */
function isGeneratorTheLimit({ Leveret }: Rounds): boolean {
  if (!Leveret) return false;
  const coresOf = (key: 'generatorMicros' | 'brokerMicros'): number =>
    median(Leveret.map((result) => ((result[key] ?? 0) * result.perSecond) / 1e6));
  return coresOf('generatorMicros') >= Math.max(BUSY_CORES, coresOf('brokerMicros'));
}

export function tablesOf({ throughput, latency, unwritten, footprint, testBroker }: SpeedResults): string {
  const sections: Record<string, string[][]> = {
    'Messages a second': [
      ['Workload', ...BROKER_NAMES, 'Ratio'],
      ...[...throughput].map(([name, rounds]) => [
        name,
        ...cells(medians(rounds, rate), whole),
        cell(speedRatio(rounds)),
      ]),
    ],
    'CPU time for each message, in µs, and the in-flight window': [
      [
        'Workload',
        ...BROKER_NAMES,
        'Generator on Leveret',
        'Generator is the limit',
        ...BROKER_NAMES.map((name) => `${name}'s window`),
      ],
      ...[...throughput].map(([name, rounds]) => [
        name,
        ...cells(medians(rounds, (result) => result.brokerMicros)),
        cell(medians(rounds, (result) => result.generatorMicros)[0]),
        isGeneratorTheLimit(rounds) ? 'yes' : '',
        ...cells(
          medians(rounds, (result) => (name === 'drain' ? undefined : result.window)),
          whole,
        ),
      ]),
    ],
    'From publish to delivery, in ms': [
      ['Workload', ...['p50', 'p99'].flatMap((share) => BROKER_NAMES.map((name) => `${name} ${share}`))],
      ...[...latency].map(([name, rounds]) => [
        name,
        ...cells(medians(rounds, (result) => result.latency?.p50Ms)),
        ...cells(medians(rounds, (result) => result.latency?.p99Ms)),
      ]),
    ],
    'Durable messages that Leveret settles before writing them': [
      ['Workload', 'Share'],
      ...[...unwritten].map(([name, share]) => [name, `${(share * 100).toFixed(1)}%`]),
    ],
    'Footprint, against RabbitMQ with its management plugin': footprintRows(footprint),
    'The test broker': [['Step', 'Median, ms'], ...testBroker.map(({ name, ms }) => [name, rounded(ms)])],
  };
  return Object.entries(sections)
    .filter(([, rows]) => rows.length > 1)
    .map(([title, rows]) => `### ${title}\n\n${table(rows)}\n`)
    .join('\n');
}

function footprintRows(footprint: SpeedResults['footprint']): string[][] {
  if (Object.keys(footprint).length === 0) return [];
  const start = medians(footprint, (round) => round.startMs);
  const idle = medians(footprint, (round) => round.idleMiB);
  const timesSooner = quotient([start[1], start[0]]);
  return [
    ['Figure', ...BROKER_NAMES, 'Ratio'],
    ['Spawn to first open channel, ms', ...cells(start, whole), cell(timesSooner)],
    ['Idle RSS, MiB', ...cells(idle), cell(quotient(idle))],
  ];
}

export function hardware(): string {
  return (
    `${availableParallelism()} cores of ${cpus()[0]?.model}, ${whole(totalmem() / 2 ** 30)} GiB of memory, ` +
    `${type()} ${release()}, Node ${process.versions.node}, RabbitMQ ${RABBITMQ_VERSION}`
  );
}
