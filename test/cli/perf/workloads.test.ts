import { connect } from 'amqplib';
import { expect, onTestFinished, test } from 'vitest';
import { runWorkload } from '../../../src/cli/perf/run.ts';
import { WORKLOAD_NAMES, WORKLOADS, type Workload } from '../../../src/cli/perf/workloads.ts';
import { perfCommand } from '../../../src/cli/perf.ts';
import { startBroker } from '../../../src/server/index.ts';
import { type Tamper, tamperingProxy } from './tampering-proxy.ts';

/** A timed workload then ends as soon as something has passed in each of its stages. */
const BRIEF = { seconds: 0, warmUpSeconds: 0, messages: 3000 };

async function brokerUrl(): Promise<string> {
  const broker = await startBroker({ host: '127.0.0.1', port: 0 });
  onTestFinished(() => broker.close());
  return broker.url;
}

/** Runs a workload through a fault, and returns the complaint. */
async function complaintAbout(
  url: string,
  workload: Workload,
  tamper: Tamper,
  stallTimeoutMs = 10_000,
): Promise<string> {
  const run = runWorkload(await tamperingProxy(url, tamper), workload, { ...BRIEF, messages: 20, stallTimeoutMs });
  return run.then(
    () => 'none',
    (error: Error) => error.message,
  );
}

test.each(WORKLOAD_NAMES)('%s runs to its end, with every message accounted for', async (name) => {
  const workload: Workload = WORKLOADS[name];
  const traffic = { ...workload.traffic, ...(workload.traffic.backlog && { backlog: 3000 }) };

  const result = await runWorkload(await brokerUrl(), { ...workload, traffic }, BRIEF);

  expect(result.messages).toBeGreaterThan(0);
  expect(result.latency !== undefined).toBe(['round-trip', 'latency', 'quiet'].includes(name));
  expect(perfCommand().registeredArguments[1]?.description).toContain(name);
});

test('a named queue keeps its backlog from the fill to the drain, and no longer', async () => {
  const url = await brokerUrl();
  const options = { ...BRIEF, queue: 'kept' };

  await runWorkload(url, WORKLOADS.fill, options);
  await expect(runWorkload(url, WORKLOADS.fill, options)).rejects.toThrow('kept holds 3000 messages before the fill');
  await runWorkload(url, WORKLOADS.drain, options);
  await expect(runWorkload(url, WORKLOADS.drain, options)).rejects.toThrow('kept holds 0 messages before the drain');
});

test('a lost message is noticed', async () => {
  const lose: Tamper = (delivery, number) => (number === 5 ? [] : [delivery]);
  expect(await complaintAbout(await brokerUrl(), WORKLOADS.small, lose)).toMatch(/expected message 5 .*got 6/);
});

test('a repeated message is noticed', async () => {
  const repeat: Tamper = (delivery, number) => (number === 5 ? [delivery, delivery] : [delivery]);
  expect(await complaintAbout(await brokerUrl(), WORKLOADS.acked, repeat)).toMatch(/expected message 6 .*got 5/);
});

test('two messages that change places are noticed', async () => {
  const held: Buffer[] = [];
  const swap: Tamper = (delivery, number) => {
    held.unshift(delivery);
    return number === 5 ? [] : held.splice(0);
  };
  expect(await complaintAbout(await brokerUrl(), WORKLOADS.durable, swap)).toMatch(/expected message 5 .*got 6/);
});

test('the loss of the last message ends in a stall, with the counts', async () => {
  const loseLast: Tamper = (delivery, number) => (number === 19 ? [] : [delivery]);
  expect(await complaintAbout(await brokerUrl(), WORKLOADS.drain, loseLast, 1000)).toBe(
    'stalled for 1 s: 19 of 20 delivered',
  );
});

test.each([
  ['success', (delivery) => [delivery]],
  ['failure', (delivery) => [delivery, delivery]],
] satisfies [string, Tamper][])('the queue is gone after a %s', async (_, tamper) => {
  const url = await brokerUrl();
  let queue = '';
  await complaintAbout(url, WORKLOADS.drain, (delivery) => {
    queue ||= /perf-\w{8}-0/.exec(delivery.toString('latin1'))?.[0] ?? '';
    return tamper(delivery);
  });

  const client = await connect(url);
  const channel = (await client.createChannel()).on('error', () => {});
  await expect(channel.checkQueue(queue)).rejects.toThrow("no queue 'perf-");
  await client.close();
});

test("a refused login is reported in the broker's words", async () => {
  const url = (await brokerUrl()).replace(':guest@', ':wrong@');
  await expect(runWorkload(url, WORKLOADS.small, BRIEF)).rejects.toThrow('403 ACCESS_REFUSED');
});
