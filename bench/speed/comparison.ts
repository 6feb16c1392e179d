// The brokers take turns in each round, so that a change in the machine's speed affects both.
import { fileURLToPath } from 'node:url';
import { describeResult, whole } from '../../src/cli/perf/describe.ts';
import type { Result } from '../../src/cli/perf/run.ts';
import type { WorkloadName } from '../../src/cli/perf/workloads.ts';
import { median } from '../figures.ts';
import { type BrokerProcess, generateLoad, type PerfFlags, runForJson } from '../generator.ts';
import { untilQuiet } from '../process-stats.ts';
import { type BrokerName, type ByBroker, MAIN_WORKLOADS, WINDOWS } from './plan.ts';

export interface ComparedBroker extends BrokerProcess {
  restart(): Promise<void>;
  stop(): Promise<void>;
}

export interface Sizes {
  readonly seconds: number;
  readonly rounds: number;
  /** The number of rounds for workloads that are not among `MAIN_WORKLOADS`. */
  readonly extraRounds: number;
  readonly messages: number;
  /** If set, the search for the best window is skipped. */
  readonly window?: number;
}

/** One result for each round. */
export type Rounds = ByBroker<Result[]>;

export const WARM_UP_SECONDS = 0.5;
const TRIAL: PerfFlags = { seconds: 0.5, 'warm-up': 0.3 };
const TRIAL_MESSAGES = 50_000;
const BACKLOG_QUEUE = 'backlog';

export class Comparison {
  private readonly completed = new Map<WorkloadName, Rounds>();

  constructor(
    private readonly brokers: Map<BrokerName, ComparedBroker>,
    private readonly sizes: Sizes,
  ) {}

  async throughput(workload: WorkloadName): Promise<Rounds> {
    const rounds = this.completed.get(workload) ?? (await this.atBestWindows(workload));
    this.completed.set(workload, rounds);
    return rounds;
  }

  /** Measures latency at half of RabbitMQ's top rate, or half of Leveret's when it runs alone. */
  async latency(workload: WorkloadName): Promise<[rate: number, Rounds]> {
    const { RabbitMQ, Leveret = [] } = await this.throughput(workload);
    const rate = Math.ceil(median((RabbitMQ ?? Leveret).map((result) => result.perSecond)) / 2);
    const flags = { ...this.timing, rate };
    return [
      rate,
      await this.inTurn(`${workload} at ${whole(rate)}/s`, (broker) => generateLoad(broker, workload, flags)),
    ];
  }

  /** Runs only one round, because it takes long. */
  async fillAndDrain(): Promise<{ fill: Rounds; drain: Rounds }> {
    const flags = { messages: this.sizes.messages, queue: BACKLOG_QUEUE };
    const [fill, drain]: [Rounds, Rounds] = [{}, {}];
    for (const [name, broker] of this.brokers) {
      const window = await this.bestWindow(name, broker, 'fill');
      fill[name] = [await this.once('fill', name, () => generateLoad(broker, 'fill', { ...flags, window }))];
      await broker.restart();
      drain[name] = [await this.once('drain', name, () => generateLoad(broker, 'drain', flags))];
    }
    return { fill, drain };
  }

  /** `program` is a file in this folder that puts the load on through amqplib. */
  throughAmqplib(program: string, workload: string, label = workload): Promise<Rounds> {
    const file = fileURLToPath(new URL(program, import.meta.url));
    const timing = [WARM_UP_SECONDS, this.sizes.seconds].map(String);
    return this.inTurn(label, ({ url, pid }) =>
      runForJson([...process.execArgv, file, url, workload, String(pid), ...timing]),
    );
  }

  private get timing(): PerfFlags {
    return { seconds: this.sizes.seconds, 'warm-up': WARM_UP_SECONDS };
  }

  private async atBestWindows(workload: WorkloadName): Promise<Rounds> {
    const windows: ByBroker<number | undefined> = {};
    for (const [name, broker] of this.brokers) windows[name] = await this.bestWindow(name, broker, workload);
    return this.inTurn(workload, (broker, name) =>
      generateLoad(broker, workload, { ...this.timing, window: windows[name] }),
    );
  }

  private async bestWindow(
    name: BrokerName,
    broker: ComparedBroker,
    workload: WorkloadName,
  ): Promise<number | undefined> {
    const windows = WINDOWS[workload];
    if (!windows) return undefined;
    const trial = { ...TRIAL, messages: Math.min(TRIAL_MESSAGES, this.sizes.messages) };
    // This warms the broker up, so that the first window is not judged on cold code.
    await generateLoad(broker, workload, trial);
    if (this.sizes.window) return this.sizes.window;
    const trials: Result[] = [];
    for (const window of windows) trials.push(await generateLoad(broker, workload, { ...trial, window }));
    const rates = trials.map(({ window, perSecond }) => `${whole(window)}: ${whole(perSecond)}/s`);
    progress(workload, name, `windows tried: ${rates.join('; ')}`);
    return trials.reduce((best, next) => (next.perSecond > best.perSecond ? next : best)).window;
  }

  private async inTurn(
    label: string,
    run: (broker: ComparedBroker, name: BrokerName) => Promise<Result>,
  ): Promise<Rounds> {
    const rounds: Rounds = {};
    const count = MAIN_WORKLOADS.includes(label) ? this.sizes.rounds : this.sizes.extraRounds;
    for (let round = 0; round < count; round++) {
      for (const [name, broker] of this.brokers) {
        rounds[name] = [...(rounds[name] ?? []), await this.once(label, name, () => run(broker, name))];
      }
    }
    return rounds;
  }

  private async once(label: string, name: BrokerName, run: () => Promise<Result>): Promise<Result> {
    await untilQuiet([...this.brokers.values()].map((broker) => broker.pid));
    const result = await run();
    progress(label, name, describeResult(result));
    return result;
  }
}

export function progress(label: string, broker: BrokerName, text: string): void {
  console.error(`${whole(process.uptime()).padStart(4)} s  ${label.padEnd(20)} ${broker.padEnd(9)}${text}`);
}
