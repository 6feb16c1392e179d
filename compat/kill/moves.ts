// Kills the broker while a job moves the even-numbered messages of one queue to another, and then reads both queues.
import { deepStrictEqual } from 'node:assert';
import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Channel, connect } from 'amqplib';
import { check, failed, type Outcome, passed } from '../report.ts';
import { type Running, withLeveret } from './broker.ts';

const [SOURCE, TARGET] = ['source', 'target'];
const NUMBERS = Array.from({ length: 10_000 }, (_, number) => number);
const EVEN = NUMBERS.filter((number) => number % 2 === 0);
/** The rate makes the move last half a second, so that a kill can fall into it. */
const MOVE = { action: 'move', queue: SOURCE, to: TARGET, where: ['type=even'], rate: 2 * EVEN.length };

/** A few bodies are large enough to be stored apart from their queue. */
const bodyOf = (number: number): string => `${number};`.repeat(number % 500 === 0 ? 30_000 : 20);

export async function* survivesKillsInMoves(dataDir: string, kills: number): AsyncGenerator<Outcome> {
  const movedCounts: number[] = [];
  // Each start but the first examines the last kill, and each but the last prepares the next.
  for (let round = 0; round <= kills; round++) {
    const found = await withLeveret(dataDir, async (running) => {
      const queues = round > 0 ? await drainBoth(running.url) : undefined;
      if (round < kills) await moveAWhile(running);
      return queues;
    });
    if (!found) continue;
    const moved = found.target.length;
    movedCounts.push(moved);
    yield await check(`kill ${round}, with ${moved} of ${EVEN.length} moved: each message once, and in order`, () => {
      const left = NUMBERS.filter((number) => number % 2 === 1 || number >= 2 * moved);
      deepStrictEqual(found, { source: left, target: EVEN.slice(0, moved) });
    });
  }
  const inMidMove = movedCounts.filter((moved) => moved > 0 && moved < EVEN.length).length;
  const name = `${inMidMove} of ${kills} kills fell into a move`;
  yield inMidMove > 0 ? passed(name) : failed(name, 'so nothing was shown');
}

async function moveAWhile({ url, httpUrl }: Running): Promise<void> {
  const connection = await connect(url);
  const channel = await connection.createConfirmChannel();
  for (const queue of [SOURCE, TARGET]) await channel.assertQueue(queue, { durable: true });
  for (const number of NUMBERS)
    channel.sendToQueue(SOURCE, Buffer.from(bodyOf(number)), { persistent: true, type: number % 2 ? 'odd' : 'even' });
  await channel.waitForConfirms();
  await connection.close();

  const response = await fetch(`${httpUrl}/api/jobs/%2F`, {
    method: 'POST',
    headers: { authorization: `Basic ${btoa('guest:guest')}` },
    body: JSON.stringify({ ...MOVE, wait: randomInt(100, 450) }),
  });
  if (!response.ok) throw new Error(`the move was refused: ${await response.text()}`);
}

async function drainBoth(url: string): Promise<{ source: number[]; target: number[] }> {
  const connection = await connect(url);
  const channel = await connection.createChannel();
  const queues = { source: await drain(channel, SOURCE), target: await drain(channel, TARGET) };
  await connection.close();
  return queues;
}

/** Returns the messages' numbers, with NaN for a damaged body. */
async function drain(channel: Channel, queue: string): Promise<number[]> {
  const numbers: number[] = [];
  const { consumerTag } = await channel.consume(
    queue,
    (message) => {
      const body = String(message?.content);
      const number = Number.parseInt(body, 10);
      numbers.push(body === bodyOf(number) ? number : Number.NaN);
    },
    { noAck: true },
  );
  // On this channel, the reply that no message is ready comes after every delivery.
  while ((await channel.checkQueue(queue)).messageCount > 0) await sleep(20);
  await channel.cancel(consumerTag);
  return numbers;
}
