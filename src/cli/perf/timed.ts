import { Flow } from './flow.ts';
import type { Latency } from './latency-recorder.ts';
import { startMeter, type Throughput } from './meter.ts';
import type { Route } from './route.ts';
import type { Session } from './session.ts';
import type { Traffic } from './workloads.ts';

export interface ClientPair {
  readonly route: Route;
  readonly traffic: Traffic;
}

export interface TimedOptions {
  readonly seconds: number;
  readonly warmUpSeconds: number;
  readonly brokerPid?: number | undefined;
}

export interface TimedResult extends Throughput {
  /** Counts the whole run, including its warm-up. */
  readonly published?: number;
  readonly latency?: Latency | undefined;
}

/** Runs a flow for each pair, then waits until every message is consumed. Only the last pair's latency is reported. */
export async function runTimed(
  session: Session,
  clientPairs: ClientPair[],
  { seconds, warmUpSeconds, brokerPid }: TimedOptions,
): Promise<TimedResult> {
  const flows: Flow[] = [];
  for (const { route, traffic } of clientPairs) flows.push(await Flow.open(session, route, traffic));
  const sum = (count: 'published' | 'consumed' | 'unconfirmed' | 'undelivered'): number =>
    flows.reduce((total, flow) => total + flow[count], 0);
  const runFor = (duration: number): Promise<void> => {
    const endMs = performance.now() + duration * 1000;
    const before = flows.map((flow) => flow.consumed);
    return session.until(
      () => performance.now() >= endMs && flows.every((flow, index) => flow.consumed !== before[index]),
    );
  };
  session.status = () =>
    `${sum('published')} published, ${sum('unconfirmed')} not confirmed, ${sum('undelivered')} not delivered`;

  const latencyRecorder = flows.at(-1)?.latencyRecorder;
  let throughput: Throughput;
  try {
    for (const flow of flows) flow.start();
    // A standing backlog has been built once the first message is consumed.
    await runFor(0);
    await runFor(warmUpSeconds);
    latencyRecorder?.reset();
    const consumedBefore = sum('consumed');
    const stopMeter = startMeter(brokerPid);
    await runFor(seconds);
    throughput = stopMeter(sum('consumed') - consumedBefore);
  } finally {
    for (const flow of flows) flow.stop();
  }
  await session.until(() => flows.every((flow) => flow.undelivered === 0 && flow.unconfirmed === 0));
  await Promise.all(flows.map((flow) => flow.close()));
  return { ...throughput, published: sum('published'), latency: latencyRecorder?.latency() };
}
