import { Command, InvalidArgumentError } from 'commander';
import { errorText } from '../runtime/startup-error.ts';
import { countUpTo } from './counts.ts';

interface PerfFlags {
  readonly seconds: number;
  readonly warmUp: number;
  readonly messages: number;
  readonly window?: number;
  readonly rate?: number;
  readonly queue?: string;
  readonly brokerPid?: number;
  readonly json?: true;
  readonly progress?: true;
}

const MAX_WINDOW = 100_000;
/** Messages are numbered with 32 bits. */
const MAX_COUNT = 2 ** 32 - 1;

export function perfCommand(): Command {
  return new Command('perf')
    .description('measure any AMQP 0-9-1 broker, on queues that are removed afterwards')
    .argument('<url>', 'the broker, as amqp://user:password@host:port/vhost')
    .argument(
      '[workload...]',
      'small, acked, durable, durable-small, fanout, topic, large, round-trip, fill, drain, durable-backlog, quorum, ' +
        'crowd, latency or quiet (default: all)',
    )
    .option('--seconds <n>', 'time to measure each workload for', parseSeconds, 5)
    .option('--warm-up <n>', 'seconds to run before measuring', parseSeconds, 1)
    .option('--messages <n>', 'size of a fill or a drain', countUpTo(MAX_COUNT), 1_000_000)
    .option(
      '--window <n>',
      "most messages in flight for each publisher (default: the workload's)",
      countUpTo(MAX_WINDOW),
    )
    .option('--rate <n>', 'publish this many messages a second, and report their latency', countUpTo(MAX_COUNT))
    .option('--queue <name>', 'fill or drain this queue and keep it, so that a restart can come between')
    .option('--broker-pid <pid>', "also report this process's CPU time (Linux)", countUpTo(MAX_COUNT))
    .option('--json', 'print a line of JSON for each workload')
    .option('--progress', 'print counts to standard error each second')
    .action(perf);
}

async function perf(url: string, names: string[], { json, progress, warmUp, ...flags }: PerfFlags): Promise<void> {
  // These modules are loaded on demand, to keep `leveret start` fast.
  const [{ runWorkload }, { describeResult }, { WORKLOADS, WORKLOAD_NAMES, workloadNamed }] = await Promise.all([
    import('./perf/run.ts'),
    import('./perf/describe.ts'),
    import('./perf/workloads.ts'),
  ]);
  // The first signal leaves time to remove the queues.
  const interruption = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => interruption.abort());
  const onProgress = progress && ((status: string) => console.error(status));
  const options = { ...flags, warmUpSeconds: warmUp, signal: interruption.signal, onProgress };

  let stage = 'perf';
  try {
    for (const workload of names.length > 0 ? names.map(workloadNamed) : WORKLOAD_NAMES) {
      stage = `perf ${workload}`;
      const result = await runWorkload(url, WORKLOADS[workload], options);
      console.log(json ? JSON.stringify({ workload, ...result }) : `${workload.padEnd(16)}${describeResult(result)}`);
    }
  } catch (error) {
    console.error(`leveret ${stage}: ${errorText(error)}`);
    process.exitCode = 1;
  }
}

function parseSeconds(text: string): number {
  if (!/^\d*\.?\d+$/.test(text) || Number(text) > 3600) throw new InvalidArgumentError('Give a number from 0 to 3600.');
  return Number(text);
}
