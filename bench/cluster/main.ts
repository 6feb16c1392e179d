// npm run bench -- cluster: measures failover time, and compares the durable workload with RabbitMQ's quorum queue.
import { connect } from 'amqplib';
import { Command } from 'commander';
import { type NodeProcess, TestCluster } from '../../compat/cluster/test-cluster.ts';
import { until } from '../../compat/cluster/until.ts';
import { startRabbitMQ } from '../../compat/rabbitmq.ts';
import { type Outcome, passed, report } from '../../compat/report.ts';
import { whole } from '../../src/cli/perf/describe.ts';
import type { WorkloadName } from '../../src/cli/perf/workloads.ts';
import { median, parseCount, parsePositive, peak, withinLimit } from '../figures.ts';
import { type BrokerProcess, generateLoad } from '../generator.ts';

/** A client waits 10 s for its vhost's next owner. A node that is asked to stop hands over at once. */
const MAX_FAILOVER_SECONDS = { SIGKILL: 10, SIGTERM: 2 };
const WINDOWS = [500, 1000, 2000, 5000];

const { rounds, seconds } = new Command()
  .option('--rounds <n>', 'for each figure', parseCount, 3)
  .option('--seconds <n>', 'for each run of a workload', parsePositive, 5)
  .parse()
  .opts<{ rounds: number; seconds: number }>();

async function confirmOne(url: string): Promise<boolean> {
  const connection = (await connect(url, { noDelay: true })).on('error', () => {});
  const channel = await connection.createConfirmChannel();
  await channel.assertQueue('probe');
  channel.sendToQueue('probe', Buffer.from('probe'), { persistent: true });
  await channel.waitForConfirms();
  await connection.close();
  return true;
}

async function rolesIn(cluster: TestCluster): Promise<{ owner: NodeProcess; other: NodeProcess }> {
  const owner = await cluster.ownerOf('/');
  return { owner, other: cluster.nodes.find((node) => node !== owner) as NodeProcess };
}

/** Measures from the signal to the next owner's first confirm, as seen by a client of another node. */
async function secondsWithoutService(cluster: TestCluster, signal: 'SIGKILL' | 'SIGTERM'): Promise<number> {
  const { owner, other } = await rolesIn(cluster);
  await confirmOne(other.urlOf('/'));
  const startMs = performance.now();
  await owner.end(signal);
  await until('service is back', () => confirmOne(other.urlOf('/')).catch(() => false));
  const elapsedMs = performance.now() - startMs;
  await owner.start();
  return elapsedMs / 1000;
}

/** Runs each entry at its best window. The entries take turns in each round. */
async function ratesOf(entries: [BrokerProcess, WorkloadName][]): Promise<number[]> {
  const runs = [];
  for (const [broker, workload] of entries) {
    const trials = new Map<number, number>();
    for (const window of WINDOWS) {
      trials.set((await generateLoad(broker, workload, { window, seconds: 1, 'warm-up': 0.5 })).perSecond, window);
    }
    runs.push({ broker, workload, window: trials.get(peak([...trials.keys()])), rates: [] as number[] });
  }
  for (let round = 1; round <= rounds; round++) {
    for (const { broker, workload, window, rates } of runs) {
      rates.push((await generateLoad(broker, workload, { window, seconds })).perSecond);
    }
    console.error(`Round ${round}: ${runs.map(({ rates }) => whole(rates.at(-1) as number)).join('; ')} a second`);
  }
  return runs.map(({ rates }) => median(rates));
}

async function* measure(): AsyncGenerator<Outcome> {
  const cluster = await TestCluster.start(3, { withProxies: false });
  try {
    for (const signal of ['SIGKILL', 'SIGTERM'] as const) {
      const times: number[] = [];
      while (times.length < rounds) times.push(await secondsWithoutService(cluster, signal));
      const figure = `after ${signal}, service is back in ${times.map((time) => time.toFixed(2)).join(', ')} s`;
      yield withinLimit(figure, peak(times), MAX_FAILOVER_SECONDS[signal]);
    }
    const { owner, other } = await rolesIn(cluster);
    const rabbit = await startRabbitMQ();
    const [theirs = 0, direct = 0, passedOn = 0] = await ratesOf([
      [rabbit, 'quorum'],
      [{ url: owner.urlOf('/'), pid: owner.pid }, 'durable'],
      [{ url: other.urlOf('/'), pid: other.pid }, 'durable'],
    ]).finally(() => rabbit.stop());
    const beside = (rate: number): string => `${whole(rate)} a second, ${(rate / theirs).toFixed(1)} times that`;
    yield passed(`RabbitMQ's quorum queue, on one node: ${whole(theirs)} a second`);
    yield passed(`durable, at the owner: ${beside(direct)}`);
    yield passed(`durable, through another node: ${beside(passedOn)}`);
  } finally {
    await cluster.stop();
  }
}

await report(measure());
