// The contents of the fixtures `released-*` and `format-2` to `format-5`: how a broker was filled, and what a later one must find.
import { expect } from 'vitest';
import { asStream, inGroup, offsetOf } from '../core/stream/readers.ts';
import { clientFor, numbered, PERSISTENT, textOf } from '../support/stage.ts';

const COPIES = numbered(40).map((number) => `copy ${number}`);
const [MEDIUM, LARGE] = ['medium '.repeat(100), 'large '.repeat(2000)];
const DAY_MS = 86_400_000;
const AT_LEAST_ONCE = { 'x-dead-letter-strategy': 'at-least-once', 'x-overflow': 'reject-publish' };

export const SAMPLE_DEFINITIONS = {
  vhosts: [{ name: '/' }, { name: 'shop' }],
  users: ['guest', 'ann'].map((name) => ({ name, password: name, tags: ['administrator'] })),
  permissions: [
    { user: 'guest', vhost: '/', configure: '.*', write: '.*', read: '.*' },
    { user: 'ann', vhost: 'shop', configure: '.*', write: '.*', read: '.*' },
  ],
  policies: [{ vhost: 'shop', name: 'short', pattern: '^orders$', definition: { 'max-length': 2 } }],
};

/** Format 1 has no order of return, and counts a held message as returned only if its channel was closed. */
const inFormat1 = (heldCount: number | undefined) => [
  ['returned last', 1],
  ['returned first', 1],
  ['held', heldCount],
  ['ready', undefined],
];
export const FORMAT_1_QUORUM = { stopped: inFormat1(1), killed: inFormat1(undefined) };

const shopAt = (url: string) => clientFor(`${url.replace('guest:guest', 'ann:ann')}/shop`);

/** It leaves its clients connected, and some messages unacknowledged. */
export async function fill(url: string): Promise<void> {
  const [client, shop] = [await clientFor(url), await shopAt(url)];
  await shop.assertQueue('orders');
  await shop.send('orders', ['1', '2']);

  for (const queue of COPIES) {
    await client.assertQueue(queue);
    await client.bindQueue(queue, 'amq.fanout', '');
  }
  for (const body of [MEDIUM, LARGE]) client.publish('amq.fanout', '', Buffer.from(body), PERSISTENT);
  await client.waitForConfirms();
  await client.purgeQueue(COPIES[0]);

  await client.assertQueue('plain');
  await client.send('plain', ['held', 'acked', 'ready']);
  await client.take('plain');
  client.ack(await client.take('plain'));

  await client.assertQueue('ranked', { maxPriority: 5 });
  for (const priority of [1, 4]) await client.send('ranked', `priority ${priority}`, { ...PERSISTENT, priority });

  const toMissingQueue = { deadLetterExchange: '', deadLetterRoutingKey: 'declared later' };
  await client.assertQueue('quorum', { ...toMissingQueue, arguments: { 'x-queue-type': 'quorum', ...AT_LEAST_ONCE } });
  await client.send('quorum', ['returned last', 'returned first', 'dead', 'held', 'ready']);
  const taken = [];
  while (taken.length < 4) taken.push(await client.take('quorum'));
  for (const index of [1, 0]) client.reject(taken[index], true);
  client.reject(taken[2], false);

  await client.assertQueue('events', asStream());
  await client.send('events', numbered(3));
  await client.prefetch(1);
  await new Promise<void>((resolve) => {
    const onMessage = (message) => (offsetOf(message) < 2 ? client.ack(message) : resolve());
    client.consume('events', onMessage, { arguments: inGroup('billing') });
  });

  await client.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'direct' } });
  await client.assertQueue('late');
  await client.bindQueue('late', 'later', 'key');
  client.publish('later', 'key', Buffer.from('delayed'), { headers: { 'x-delay': 3650 * DAY_MS } });
  await client.waitForConfirms();
}

/** Checks what every format keeps, and takes it. Returns what the quorum queue held, which depends on the format. */
export async function expectWhole(url: string, advance: (ms: number) => Promise<void>) {
  const [client, shop] = [await clientFor(url), await shopAt(url)];
  await shop.send('orders', '3');
  expect(await shop.drainTexts('orders')).toEqual(['2', '3']);
  for (const queue of COPIES)
    expect(await client.drainTexts(queue)).toEqual(queue === COPIES[0] ? [] : [MEDIUM, LARGE]);
  expect(await client.drain('plain')).toMatchObject([
    { content: Buffer.from('held'), fields: { redelivered: true } },
    { content: Buffer.from('ready') },
  ]);
  expect(await client.drainTexts('ranked')).toEqual(['priority 4', 'priority 1']);

  await client.prefetch(10);
  const resumed = new Promise((resolve) => client.consume('events', resolve, { arguments: inGroup('billing') }));
  expect(await resumed).toMatchObject({ content: Buffer.from('2') });
  await client.close();

  const later = await clientFor(url);
  await later.assertQueue('declared later');
  const quorum = (await later.drain('quorum')).map((message) => [
    textOf(message),
    message.properties.headers?.['x-delivery-count'],
  ]);
  await advance(11 * 365 * DAY_MS);
  expect((await later.receive('late', 1)).map(textOf)).toEqual(['delayed']);
  return { quorum, deadLetters: await later.drainTexts('declared later') };
}
