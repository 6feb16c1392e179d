// npm run compat -- kill [--kills N] [--move-kills N]
// Kills Leveret in mid-traffic, several times over one folder, then checks for every message that it confirmed.
// It then does the same in the middle of moves from one queue to another.
// The page cache outlives a process, so this shows that a confirm follows the write, not that it follows the sync.

import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { connect } from 'amqplib';
import { type Program, PYTHON, prerequisite } from '../program.ts';
import { survivesKills as otherProtocolsSurviveKills } from '../protocols/run.ts';
import { failed, messageOf, type Outcome, passed, report } from '../report.ts';
import { inScratchDir } from '../target.ts';
import { withLeveret } from './broker.ts';
import { survivesKillsInMoves } from './moves.ts';
import { EXCHANGE, fastPublishers, type Publisher, slowPublishers } from './publishers.ts';

const QUEUE = 'orders';
const DEFAULT_KILLS = 3;
const CONSUMERS = 3;
const SLOW_CONFIRMS_BEFORE_KILL = 50;
const FAST_CONFIRMS_BEFORE_KILL = 1000;

// The topology is declared only once, so later rounds also check that it has survived.
async function declareTopology(url: string): Promise<void> {
  const connection = await connect(url);
  const channel = await connection.createChannel();
  await channel.assertExchange(EXCHANGE, 'fanout', { durable: true });
  await channel.assertQueue(QUEUE, { durable: true });
  await channel.bindQueue(QUEUE, EXCHANGE, '');
  await connection.close();
}

/** Returns each client's name with the bodies that were confirmed to it. */
async function publishAndKill(url: string, leveret: Program, round: number): Promise<[string, string[]][]> {
  const stops: string[] = [];
  const publishUntil = async (publishers: Record<string, Publisher>, confirms: number) => {
    const started = Object.entries(publishers).map(([client, publish]) => {
      const label = `${client}, kill ${round}`;
      const { confirmed, stopped } = publish(url, label);
      const cause = stopped.then(() => 'it reached its limit', messageOf);
      return { client, confirmed, stopped: cause.then((text) => stops.push(`${label} stopped too soon: ${text}`)) };
    });
    while (stops.length === 0 && started.some(({ confirmed }) => confirmed().length < confirms)) await sleep(10);
    return started;
  };

  // Fast publishers start last, or they would pile up messages while the slow ones start. All run until the kill.
  const running = [
    ...(await publishUntil(slowPublishers, SLOW_CONFIRMS_BEFORE_KILL)),
    ...(await publishUntil(fastPublishers, FAST_CONFIRMS_BEFORE_KILL)),
  ];
  const earlyStop = stops[0];
  await leveret.stop('SIGKILL');
  await Promise.all(running.map(({ stopped }) => stopped));
  if (earlyStop) throw new Error(earlyStop);
  return running.map(({ client, confirmed }) => [client, confirmed()]);
}

/** Empties the queue through competing consumers, and returns the bodies that each received. */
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
      // On this channel, the reply that no message is ready comes after every delivery.
      while ((await channel.checkQueue(QUEUE)).messageCount > 0) await sleep(50);
      return share;
    }),
  );
  await Promise.all(connections.map((connection) => connection.close()));
  return shares;
}

function* judge(kills: number, confirmed: Map<string, string[]>, shares: string[][]): Generator<Outcome> {
  const deliveries = shares.flat();
  const received = new Set(deliveries);
  const check = (name: string, fault: string | false) => (fault ? failed(name, fault) : passed(name));

  for (const [client, bodies] of confirmed) {
    const lost = bodies.filter((body) => !received.has(body));
    yield check(
      `${client}: all ${bodies.length} confirmed messages arrived intact after ${kills} kills`,
      lost.length > 0 && `${lost.length} did not, starting with: ${lost[0]?.slice(0, 60)}`,
    );
  }
  const repeats = deliveries.length - received.size;
  yield check(`none of the ${received.size} messages arrived twice`, repeats > 0 && `${repeats} repeats`);
  const sizes = shares.map((share) => share.length);
  yield check(`the consumers shared the work: ${sizes.join(', ')}`, sizes.includes(0) && 'one received nothing');
}

/** This runner takes no URL: it kills the broker, so it starts its own. */
function killsAskedFor(option: 'kills' | 'move-kills'): number {
  const { values } = parseArgs({ options: { kills: { type: 'string' }, 'move-kills': { type: 'string' } } });
  const kills = Number(values[option] ?? DEFAULT_KILLS);
  if (!Number.isInteger(kills) || kills < 0) throw new Error(`--${option} takes a whole number, or 0 for none`);
  return kills;
}

async function* survivesKills(dataDir: string, kills: number): AsyncGenerator<Outcome> {
  await prerequisite('amqp-publish', ['amqp-publish', '--help']);
  await prerequisite('pika', [...PYTHON, '-c', 'import pika']);

  const confirmed = new Map<string, string[]>();
  for (let round = 1; round <= kills; round++) {
    await withLeveret(dataDir, async ({ url, leveret }) => {
      if (round === 1) await declareTopology(url);
      for (const [client, bodies] of await publishAndKill(url, leveret, round)) {
        confirmed.set(client, (confirmed.get(client) ?? []).concat(bodies));
      }
    });
    if (round % 10 === 0) console.log(`${round} of ${kills} kills`);
  }
  yield* judge(kills, confirmed, await withLeveret(dataDir, ({ url }) => consumeAll(url)));
  yield* otherProtocolsSurviveKills(kills);
}

async function* outcomes(folder: string): AsyncGenerator<Outcome> {
  const [kills, moveKills] = [killsAskedFor('kills'), killsAskedFor('move-kills')];
  if (kills > 0) yield* survivesKills(join(folder, 'traffic'), kills);
  if (moveKills > 0) yield* survivesKillsInMoves(join(folder, 'moves'), moveKills);
}

await report(inScratchDir(outcomes));
