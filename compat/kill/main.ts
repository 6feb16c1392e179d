// npm run compat:kill
// Kills Leveret in mid-traffic, several times over one folder, then demands every message that it confirmed.
// The page cache outlives a process, so this shows that a confirm follows the write, not that it follows the sync.
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { connect } from 'amqplib';
import { Program, PYTHON, prerequisite } from '../program.ts';
import { failed, messageOf, type Outcome, passed, report } from '../report.ts';
import { inScratchDir } from '../target.ts';
import { EXCHANGE, publishers } from './publishers.ts';

const CLI = fileURLToPath(new URL('../../src/cli/main.ts', import.meta.url));
const QUEUE = 'orders';
const KILLS = 3;
const CONSUMERS = 3;
const CONFIRMS_BEFORE_KILL = 300;

/** Runs `work` against the command-line broker, which is then killed. Its time limit bounds the work too. */
async function withLeveret<T>(dataDir: string, work: (url: string, leveret: Program) => Promise<T>): Promise<T> {
  const flags = ['--host', '127.0.0.1', '--port', '0', '--http-port', '0', '--data-dir', dataDir];
  const leveret = new Program([process.execPath, '--import', import.meta.resolve('tsx'), CLI, 'start', ...flags]);
  try {
    const [readyLine] = await leveret.prints(/^\{.*"Leveret is ready.*\}$/m);
    return await work(JSON.parse(readyLine).url, leveret);
  } finally {
    await leveret.stop('SIGKILL');
  }
}

// Declared once only: later rounds depend on the topology having survived as well.
async function declareTopology(url: string): Promise<void> {
  const connection = await connect(url);
  const channel = await connection.createChannel();
  await channel.assertExchange(EXCHANGE, 'fanout', { durable: true });
  await channel.assertQueue(QUEUE, { durable: true });
  await channel.bindQueue(QUEUE, EXCHANGE, '');
  await connection.close();
}

/** Gives each publisher's label with the bodies that were confirmed to it. */
async function publishAndKill(url: string, leveret: Program, round: number): Promise<[string, string[]][]> {
  const stops: string[] = [];
  const running = Object.entries(publishers).map(([client, publish]) => {
    const label = `${client}, kill ${round}`;
    const { confirmed, stopped } = publish(url, label);
    const cause = stopped.then(() => 'it reached its limit', messageOf);
    return { label, confirmed, stopped: cause.then((text) => stops.push(`${label} stopped before the kill: ${text}`)) };
  });

  while (stops.length === 0 && running.some(({ confirmed }) => confirmed().length < CONFIRMS_BEFORE_KILL)) {
    await sleep(50);
  }
  const earlyStop = stops[0];
  await leveret.stop('SIGKILL');
  await Promise.all(running.map(({ stopped }) => stopped));
  if (earlyStop) throw new Error(earlyStop);
  return running.map(({ label, confirmed }) => [label, confirmed()]);
}

/** Empties the queue through competing consumers, and gives the bodies that each received. */
async function consumeAll(url: string): Promise<string[][]> {
  const connections = await Promise.all(Array.from({ length: CONSUMERS }, () => connect(url, { noDelay: true })));
  const channels = await Promise.all(connections.map((connection) => connection.createChannel()));
  // A broken connection shows as a rejection of the next call on its channel.
  for (const emitter of [...connections, ...channels]) emitter.on('error', () => {});

  const shares = await Promise.all(
    channels.map(async (channel) => {
      const share: string[] = [];
      await channel.prefetch(50);
      await channel.consume(QUEUE, (message) => {
        if (!message) return;
        share.push(message.content.toString());
        channel.ack(message);
      });
      // The answer that nothing is ready follows, on this channel, every delivery that was made to it.
      while ((await channel.checkQueue(QUEUE)).messageCount > 0) await sleep(50);
      return share;
    }),
  );
  await Promise.all(connections.map((connection) => connection.close()));
  return shares;
}

function* judge(confirmed: [string, string[]][], shares: string[][]): Generator<Outcome> {
  const deliveries = shares.flat();
  const received = new Set(deliveries);
  const check = (name: string, fault: string | false) => (fault ? failed(name, fault) : passed(name));

  for (const [label, bodies] of confirmed) {
    const lost = bodies.filter((body) => !received.has(body));
    yield check(
      `${label}: all ${bodies.length} confirmed messages arrived intact`,
      lost.length > 0 && `${lost.length} did not, starting with: ${lost[0]?.slice(0, 60)}`,
    );
  }
  const repeats = deliveries.length - received.size;
  yield check(`none of the ${received.size} messages arrived twice`, repeats > 0 && `${repeats} repeats`);
  const sizes = shares.map((share) => share.length);
  yield check(`the consumers shared the work: ${sizes.join(', ')}`, sizes.includes(0) && 'one received nothing');
}

async function* survivesKills(dataDir: string): AsyncGenerator<Outcome> {
  if (process.argv.length > 2) throw new Error('this runner kills the broker, so it takes no URL and starts its own');
  await prerequisite('amqp-publish', ['amqp-publish', '--help']);
  await prerequisite('pika', [...PYTHON, '-c', 'import pika']);

  const confirmed: [string, string[]][] = [];
  for (let round = 1; round <= KILLS; round++) {
    await withLeveret(dataDir, async (url, leveret) => {
      if (round === 1) await declareTopology(url);
      confirmed.push(...(await publishAndKill(url, leveret, round)));
    });
  }
  yield* judge(confirmed, await withLeveret(dataDir, consumeAll));
}

await report(inScratchDir(survivesKills));
