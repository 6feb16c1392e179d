// Moves a tenth of a deep queue by a filter, while consumers go on, on that queue and on another.
import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { rounded, whole } from '../../src/cli/perf/describe.ts';
import { parseCount, peak, table } from '../figures.ts';
import { Leveret } from '../leveret.ts';
import { LoadClient } from '../load-client.ts';
import { memoryMiB, untilQuiet, watchingMemory } from '../process-stats.ts';
import { consumeSlowly, SteadyTraffic } from './traffic.ts';

const [SOURCE, TARGET, OTHER] = ['dead', 'orders', 'other'];
const BODY_BYTES = 256;
const BASELINE_MS = 3000;
/** How far from the head and from the end the replayed messages are. */
const MARGIN = 10;

const { sizes } = new Command('npm run bench -- toolbox')
  .option('--sizes <list>', 'the depths of the queue', (text) => text.split(',').map(parseCount), [250_000, 1_000_000])
  .parse()
  .opts<{ sizes: number[] }>();

const columns: Record<string, string>[] = [];
for (const size of sizes) columns.push(await measure(size));
console.log(table(Object.keys(columns[0] ?? {}).map((name) => [name, ...columns.map((column) => column[name] ?? '')])));

async function measure(size: number): Promise<Record<string, string>> {
  const leveret = await Leveret.start();
  try {
    console.error(`Filling with ${whole(size)} messages`);
    await fill(leveret.url, size);
    // After a restart, the peak is the job's and not the fill's.
    await leveret.restart();
    await untilQuiet([leveret.pid]);

    const [slow, other] = [await consumeSlowly(leveret.url, SOURCE), await SteadyTraffic.start(leveret.url, OTHER)];
    await sleep(BASELINE_MS / 3);
    const [, alone] = await other.during(() => sleep(BASELINE_MS));
    const [beforeMiB, consumedBefore] = [memoryMiB(leveret.pid, 'RssAnon'), slow.delivered];
    const move = { action: 'move', queue: SOURCE, to: TARGET, where: ['body.error=timeout'] };
    const [[job, beside], samples] = await watchingMemory(leveret.pid, () => other.during(() => runJob(leveret, move)));
    const consumed = slow.delivered - consumedBefore;
    await Promise.all([slow.close(), other.stop()]);

    const left = (await post(leveret, `/queues/%2F/${SOURCE}/search`, { count: 1 })).total;
    return {
      [`Messages of ${BODY_BYTES} B`]: whole(size),
      Moved: whole(job.done),
      'The move, s': rounded(job.ms / 1000),
      'For each message examined, µs': rounded((1000 * job.ms) / job.examined),
      'RssAnon before, MiB': whole(beforeMiB),
      'Peak RssAnon during, MiB': whole(peak(samples)),
      'Consumed from the same queue meanwhile': whole(consumed),
      'Other queue without the job, messages a second': whole(alone.perSecond),
      'Other queue with the job, messages a second': whole(beside.perSecond),
      'Worst latency without the job, ms': rounded(alone.worstMs),
      'Worst latency with the job, ms': rounded(beside.worstMs),
      'Replay of one id near the head, ms': rounded(await replayMs(leveret, MARGIN)),
      'Replay of one id near the end, ms': rounded(await replayMs(leveret, left - MARGIN)),
    };
  } finally {
    await leveret.stop();
  }
}

async function fill(url: string, size: number): Promise<void> {
  const client = await LoadClient.open(url);
  for (const queue of [SOURCE, TARGET, OTHER]) await client.call('queue.declare', { queue, durable: true });
  await client.repeat(size, (order) => {
    const json = JSON.stringify({ order, error: order % 10 === 0 ? 'timeout' : 'declined' });
    client.publish({ routingKey: SOURCE }, Buffer.from(json.padEnd(BODY_BYTES)));
  });
  await client.untilConfirmed();
  await client.close();
}

async function replayMs(leveret: Leveret, offset: number): Promise<number> {
  const { items } = await post(leveret, `/queues/%2F/${SOURCE}/search`, { offset, count: 1 });
  const { ms, done } = await runJob(leveret, { action: 'replay', queue: SOURCE, to: TARGET, ids: [items[0].id] });
  if (done !== 1) throw new Error(`the message at ${offset} was not replayed`);
  return ms;
}

async function runJob(leveret: Leveret, request: object): Promise<{ ms: number; examined: number; done: number }> {
  const startMs = performance.now();
  let job = await post(leveret, '/jobs/%2F', { ...request, wait: 30_000 });
  while (job.state === 'running') job = await call(leveret, `/jobs/%2F/${job.id}?wait=30000`);
  if (job.state !== 'done') throw new Error(`the job stopped: ${job.reason}`);
  return { ...job, ms: performance.now() - startMs };
}

function post(leveret: Leveret, route: string, body: object) {
  return call(leveret, route, { method: 'POST', body: JSON.stringify(body) });
}

async function call({ httpUrl }: Leveret, route: string, request: RequestInit = {}) {
  const headers = { authorization: `Basic ${btoa('guest:guest')}` };
  const response = await fetch(`${httpUrl}/api${route}`, { ...request, headers });
  const text = await response.text();
  if (!response.ok) throw new Error(`${route} was answered with ${text}`);
  return JSON.parse(text);
}
