import { expect, test } from 'vitest';
import {
  bodyOf,
  checkDepth,
  consumeAll,
  declareAll,
  FANOUT,
  fanOutTo,
  namesOf,
  publishAll,
} from '../../bench/overload/shape.ts';
import { loadStage } from '../support/load.ts';

const MIB = 2 ** 20;
const TO_Q = { routingKey: 'q' };

test('a small body that goes to many queues is written once', async () => {
  const broker = await loadStage();
  const client = await broker.load();
  await fanOutTo(client, 200);
  const before = broker.engine.writtenBytes;

  await publishAll(client, 20, FANOUT, bodyOf(4000));

  expect((broker.engine.writtenBytes - before) / (200 * 20)).toBeLessThan(200);
});

test('deleting ten times the queues that share bodies writes about ten times as much', async () => {
  async function bytesToDelete(width: number) {
    const broker = await loadStage();
    const client = await broker.load();
    const queues = await fanOutTo(client, width);
    await publishAll(client, 10, FANOUT, bodyOf(10_000));
    const before = broker.engine.writtenBytes;
    for (const queue of queues) {
      await client.call('queue.delete', { queue });
      await broker.engine.idle();
    }
    expect(await broker.recordCount('bodies', 'releases')).toBe(0);
    return broker.engine.writtenBytes - before;
  }

  expect((await bytesToDelete(200)) / (await bytesToDelete(20))).toBeLessThan(12);
});

test('a large body that waits in many queues is read once, and is in memory once', async () => {
  const broker = await loadStage();
  const before = await broker.load();
  const queues = await fanOutTo(before, 20);
  await publishAll(before, 1, FANOUT, bodyOf(MIB));
  await broker.restart();

  const peakBytes = await broker.peakOf(
    () => broker.store.budget.heldBytes,
    async () => consumeAll(await broker.load(), queues, queues.length),
  );

  expect(peakBytes).toBeLessThan(1.1 * MIB);
  expect(broker.engine.readBytes).toBeLessThan(1.1 * MIB);
});

test('many backlogs that are read at once share the budget', async () => {
  const broker = await loadStage({ totalEntries: 5000 });
  const before = await broker.load();
  const queues = await fanOutTo(before, 100);
  await publishAll(before, 1000, FANOUT, bodyOf(16));
  await broker.restart();

  const peakEntries = await broker.peakOf(
    () => broker.store.budget.entries.inWindows,
    async () => consumeAll(await broker.load(), queues, 100 * queues.length, 1),
  );

  expect(peakEntries).toBeGreaterThan(100);
  expect(peakEntries).toBeLessThan(2 * 5000);
});

test('a consumer with no prefetch must ack before it gets more, and others are still served', async () => {
  const broker = await loadStage({ takenEntries: 1000 });
  const [greedy, modest] = [await broker.load(), await broker.load()];
  await declareAll(greedy, ['q', 'other']);
  for (const routingKey of ['q', 'other']) await publishAll(greedy, 3000, { routingKey }, bodyOf(16));

  await greedy.call('basic.consume', { queue: 'q', consumerTag: 'greedy' });
  await consumeAll(modest, ['other'], 3000, 10);

  expect(greedy.delivered).toBeGreaterThan(900);
  expect(greedy.delivered).toBeLessThanOrEqual(1000);
  expect(broker.logs.filter(({ level }) => level === 'warn')).toMatchObject([{ queue: 'q', consumer: 'greedy' }]);
  greedy.onDelivery = ({ method: { deliveryTag } }) => greedy.send('basic.ack', { deliveryTag });
  greedy.send('basic.ack', { deliveryTag: greedy.delivered, multiple: true });
  await greedy.until(() => greedy.delivered === 3000);
});

test('hundreds of consumers with no prefetch hold little more than the limit together', async () => {
  const broker = await loadStage({ takenEntries: 1000 });
  const client = await broker.load();
  const queues = await fanOutTo(client, 300);
  await publishAll(client, 20, FANOUT, bodyOf(16));

  await client.sendAll(queues, 'basic.consume', (queue) => ({ queue, consumerTag: queue }));
  await client.call('basic.qos', {});

  expect(client.delivered).toBeGreaterThan(1000);
  expect(client.delivered).toBeLessThanOrEqual(1.5 * 1000 + queues.length);
});

test('however many queues have ready messages, a consumer gets its prefetch', async () => {
  const broker = await loadStage({ totalEntries: 100, takenEntries: 200 });
  const client = await broker.load();
  const [queue] = await fanOutTo(client, 200);
  for (let count = 0; count < 20; count++) await publishAll(client, 1, FANOUT, bodyOf(16));

  await client.call('basic.qos', { prefetchCount: 20 });
  await client.call('basic.consume', { queue });
  await broker.engine.idle();
  await client.call('basic.qos', {});

  expect(client.delivered).toBe(20);
});

test('queues count against the budget until they are deleted', async () => {
  const broker = await loadStage();
  const client = await broker.load();
  const queues = await fanOutTo(client, 30);
  expect(broker.store.budget.entries.queues).toBe(30);

  await client.sendAll(queues, 'queue.delete', (queue) => ({ queue }));

  expect(broker.store.budget.entries.queues).toBe(0);
});

/** Each queue's message is in a segment of its own, whose deletion waits for the store. */
async function withConsumersAheadOfTheStore(settings = {}) {
  const broker = await loadStage({ batchUpdates: 20 });
  const client = await broker.load();
  const queues = await declareAll(client, namesOf(100), settings);
  await client.sendAll(queues, 'queue.bind', (queue) => ({ queue, ...FANOUT }));
  await publishAll(client, 1, FANOUT, bodyOf(16));
  broker.engine.writes.shut();
  for (const queue of queues) await client.call('basic.consume', { queue, noAck: true });
  return { broker, client };
}

test('deliveries wait while the store lags behind with their updates', async () => {
  const { broker, client } = await withConsumersAheadOfTheStore();
  const deliveredMeanwhile = client.delivered;

  broker.engine.writes.open();

  expect(deliveredMeanwhile).toBeGreaterThan(20);
  expect(deliveredMeanwhile).toBeLessThan(30);
  await client.until(() => client.delivered === 100);
});

test.each([{ 'x-max-length': 5 }, { 'x-max-length': 5, 'x-overflow': 'reject-publish' }, { 'x-message-ttl': 1000 }])(
  'deliveries do not wait for the store from a queue with %j',
  async (settings) => {
    const { broker, client } = await withConsumersAheadOfTheStore(settings);
    const deliveredMeanwhile = client.delivered;

    broker.engine.writes.open();

    expect(deliveredMeanwhile).toBe(100);
  },
);

test('deliveries that wait for the store go on if its writes fail', async () => {
  const { broker, client } = await withConsumersAheadOfTheStore();

  broker.engine.writeError = new Error('No space left on device');
  broker.engine.writes.open();

  await client.until(() => client.delivered === 100);
  expect(broker.store.journal.isFailing).toBe(true);
  broker.engine.writeError = undefined;
});

test('messages that greedy consumers gave back can be taken again, and leave room for other queues', async () => {
  const broker = await loadStage({ takenEntries: 10_000 });
  const client = await broker.load();
  for (const queue of await declareAll(client, ['a', 'b', 'c', 'other'])) {
    await publishAll(client, 11_000, { routingKey: queue }, bodyOf(16));
  }
  async function takeAndLeave(queue: string) {
    const greedy = await broker.load();
    await greedy.call('basic.consume', { queue });
    await broker.engine.idle();
    await greedy.close();
    return greedy.delivered;
  }
  for (const queue of ['a', 'b', 'c']) await takeAndLeave(queue);

  expect(await takeAndLeave('other')).toBeGreaterThan(100);
  expect(await takeAndLeave('a')).toBe(10_000);
});

test('a get is refused while its channel holds too many messages, and they return', async () => {
  const broker = await loadStage({ takenEntries: 20 });
  const [client, other] = [await broker.client(), await broker.load()];
  await declareAll(other, ['q']);
  await publishAll(other, 30, TO_Q, bodyOf(16));
  for (let count = 0; count < 20; count++) await client.take('q');

  await expect(client.take('q')).rejects.toThrow('too many messages are unacknowledged, 20 of them on this channel');

  await checkDepth(other, 'q', 30);
});

test('the evicted messages of rejects in shuffled order are read many at a time', async () => {
  const broker = await loadStage({ totalBytes: 4 * MIB });
  const [client, count, bytes] = [await broker.load(), 5000, 2000];
  await declareAll(client, ['q'], { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'dead' });
  await declareAll(client, ['dead']);
  await publishAll(client, count, TO_Q, bodyOf(bytes));
  await client.call('basic.consume', { queue: 'q' });
  await client.until(() => client.delivered === count);
  const before = broker.engine.readBytes;

  await client.repeat(count, (number) => client.send('basic.reject', { deliveryTag: 1 + ((number * 3091) % count) }));
  await client.depthOf('q');

  await checkDepth(client, 'dead', count);
  // A segment holds 64 of them, and reading one for each reject would take 64 times their size.
  expect((broker.engine.readBytes - before) / (count * bytes)).toBeLessThan(24);
});
