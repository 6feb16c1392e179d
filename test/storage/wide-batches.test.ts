// A batch for many queues is cut in several turns, and clients go on between them.
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Message } from 'amqplib';
import { expect, test, vi } from 'vitest';
import { bodyOf, checkDepth, FANOUT, fanOutTo, namesOf, publishAll } from '../../bench/overload/shape.ts';
import { loadStage } from '../support/load.ts';
import { textOf } from '../support/stage.ts';

const RECORDS_PER_TURN = 10;
const WIDTH = 300;

const slowCutStage = () => loadStage({ unitsPerTurn: 8 * RECORDS_PER_TURN });

test.each([16, 9000])('%i bytes for many queues become records in turns, and are stored together', async (bytes) => {
  const broker = await slowCutStage();
  const client = await broker.load();
  await fanOutTo(client, WIDTH);
  const [puts, before] = [vi.spyOn(broker.store.journal, 'putLater'), broker.engine.batches.length];
  const putsSinceLastTurn = () => puts.mock.calls.splice(0).length;

  const peak = await broker.peakOf(putsSinceLastTurn, () => publishAll(client, 1, FANOUT, bodyOf(bytes)));

  expect(peak).toBeGreaterThan(0);
  expect(peak).toBeLessThan(2 * RECORDS_PER_TURN);
  expect(broker.engine.batches.length - before).toBe(1);
  await broker.crash();
  for (const queue of ['q0', `q${WIDTH - 1}`]) await checkDepth(await broker.load(), queue, 1);
});

test('a cut ends although every source changes again in each turn', async () => {
  const { journal } = (await slowCutStage()).store;
  const sources = namesOf(WIDTH).map((name) => ({ writeChanges: () => journal.delete(Buffer.from(name)) }));
  const markAll = () => sources.map((source) => journal.markDirty(source));
  markAll();
  const { ticket } = journal;

  let turns = 0;
  for (; journal.ticket === ticket && turns < WIDTH; turns++) await nextTurn().then(markAll);

  expect(turns).toBeLessThanOrEqual(WIDTH / RECORDS_PER_TURN + 1);
});

test.each([
  { answer: 'ack', bytes: 16, left: 0 },
  { answer: 'ack', bytes: 9000, left: 0 },
  { answer: 'nack', bytes: 16, left: 1 },
  { answer: 'nack', bytes: 9000, left: 1 },
] as const)('$answer amid a cut is stored, for a message of $bytes bytes', async ({ answer, bytes, left }) => {
  const broker = await slowCutStage();
  const [client, publisher, body] = [await broker.client(), await broker.load(), 'x'.repeat(bytes)];
  // With no delivery limit, a quorum queue stores a returned message anew, at its back.
  await client.assertQueue('first', { arguments: { 'x-queue-type': 'quorum', 'x-delivery-limit': -1 } });
  await client.bindQueue('first', FANOUT.exchange, '');
  await fanOutTo(publisher, WIDTH);
  const { journal } = broker.store;
  const { consumerTag } = await client.consume('first', (message) => {
    void client.cancel(consumerTag);
    client[answer](message as Message);
  });
  await broker.engine.idle();
  const { ticket } = journal;

  await publishAll(publisher, 1, FANOUT, Buffer.from(body));

  // An ack joins the batch. A requeue waits for the cut to end, and so needs a second one.
  expect([journal.ticket - ticket, broker.core.vhost('/').anyQueue('first').unacked.count]).toEqual([1 + left, 0]);
  await publisher.sendAll(namesOf(WIDTH), 'queue.delete', (queue) => ({ queue }));
  await broker.engine.idle();
  await broker.crash();

  expect((await (await broker.client()).drain('first')).map(textOf)).toEqual(Array(left).fill(body));
  expect(await broker.recordCount('bodies')).toBe(0);
});

test('a reject that has waited for a cut goes on, although the batch then cannot be written', async () => {
  const broker = await slowCutStage();
  const [client, publisher] = [await broker.client(), await broker.load()];
  await client.assertQueue('dead');
  await client.assertQueue('jobs', { deadLetterExchange: '', deadLetterRoutingKey: 'dead' });
  await client.send('jobs', 'rejected');
  const taken = await client.take('jobs');
  await fanOutTo(publisher, WIDTH);
  await broker.engine.idle();
  broker.engine.writeError = new Error('no space left');
  publisher.publish(FANOUT, bodyOf(9 * 2 ** 20));
  while (!broker.store.journal.isPreparingBatch) await nextTurn();

  client.reject(taken, false);

  expect(await client.depth('dead')).toBe(1);
  expect(broker.store.journal.congested).toBe(true);
});
