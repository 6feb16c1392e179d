// Confirmed traffic whose every stored state can be told from one that never existed.
import { statSync } from 'node:fs';
import { expect } from 'vitest';
import type { Store } from '../../../src/storage/store.ts';
import { asStream } from '../../core/stream/readers.ts';
import { clientFor, numbered, PERSISTENT, stage, textOf } from '../../support/stage.ts';
import { problemsIn } from '../../support/store-check.ts';
import { backupOf, onNextSnapshot, restored } from './backing-up.ts';

const ROUND = 4;
const PAGES = 4;

/** Every fifth is large enough to be stored once for all its queues. */
const bodyOf = (number: number | string) => `${number} `.padEnd(Number(number) % 5 === 0 ? 9000 : 40, '.');
const bodiesUpTo = (count: number) => numbered(count).map(bodyOf);

/**
 * Each message goes to a classic queue, a quorum queue and a stream at once. When a round is confirmed, its number goes
 * to a second vhost. Meanwhile a worker rejects the classic queue's messages, which moves them to `done`.
 */
async function trafficOn(url: string) {
  const [publisher, worker, shop] = await Promise.all([url, url, `${url}/shop`].map(clientFor));
  await publisher.assertQueue('work', { deadLetterExchange: '', deadLetterRoutingKey: 'done' });
  await publisher.assertQueue('quorum', { arguments: { 'x-queue-type': 'quorum' } });
  await publisher.assertQueue('stream', asStream());
  await publisher.assertQueue('done');
  for (const queue of ['work', 'quorum', 'stream']) await publisher.bindQueue(queue, 'amq.fanout', '');
  await shop.assertQueue('rounds');

  const counts = { sent: 0, confirmed: 0, rounds: 0, moved: 0 };
  const publish = async () => {
    for (const _ of numbered(ROUND))
      publisher.publish('amq.fanout', '', Buffer.from(bodyOf(counts.sent++)), PERSISTENT);
    await publisher.waitForConfirms();
    counts.confirmed = counts.sent;
    await shop.send('rounds', String(counts.rounds));
    counts.rounds++;
  };
  const work = async () => {
    for (const _ of numbered(ROUND - 1)) worker.reject(await worker.take('work'), false);
    // A durable declare is answered when all before it is stored.
    await worker.assertQueue(`after ${counts.moved}`);
    await worker.deleteQueue(`after ${counts.moved}`);
    counts.moved += ROUND - 1;
  };
  await publish();
  return { counts, round: () => Promise.all([publish(), work()]) };
}

async function contentsOf(dataDir: string) {
  const broker = await stage({ dataDir });
  const [client, shop] = await Promise.all([broker.url, `${broker.url}/shop`].map(clientFor));
  const all = async (from: typeof client, queue: string) => {
    const depth = await from.depth(queue);
    return depth === 0 ? [] : (await from.receive(queue, depth)).map(textOf);
  };
  const [done, work, quorum] = [await all(client, 'done'), await all(client, 'work'), await all(client, 'quorum')];
  const contents = { done, work, quorum, stream: await client.depth('stream'), rounds: await all(shop, 'rounds') };
  await broker.close();
  return contents;
}

/** The broker needs a vhost `shop`. A round of traffic is under way at each snapshot, and ends before each page. */
export async function expectSoundBackups(broker: { url: string; httpUrl?: string; store: Store }, backups: number) {
  const { counts, round } = await trafficOn(broker.url);
  let pageBytes = 4096;
  for (const _ of numbered(backups)) {
    const before = { ...counts };
    let running = round();
    onNextSnapshot(broker.store, async (page) => {
      if (page > 2 * PAGES) return undefined;
      await running;
      running = round();
      return { records: 1024, bytes: pageBytes };
    });
    const file = await backupOf(broker);
    await running;
    pageBytes = Math.ceil(statSync(file).size / PAGES);
    expect(counts.rounds - before.rounds, 'the rounds during the backup').toBeGreaterThan(3);

    const dataDir = await restored(file);
    expect(await problemsIn(dataDir)).toEqual([]);
    const { done, work, quorum, stream, rounds } = await contentsOf(dataDir);
    expect(quorum).toEqual(bodiesUpTo(stream));
    expect([...done, ...work]).toEqual(quorum);
    expect(rounds).toEqual(numbered(rounds.length));
    expect(stream).toBeGreaterThanOrEqual(Math.max(before.confirmed, ROUND * rounds.length));
    expect(stream, 'nothing from after the snapshot').toBeLessThanOrEqual(before.sent + ROUND);
    expect(rounds.length).toBeGreaterThanOrEqual(before.rounds);
    expect(done.length).toBeGreaterThanOrEqual(before.moved);
  }
}
