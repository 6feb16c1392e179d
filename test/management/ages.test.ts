import { describe, expect, test } from 'vitest';
import { STARVED_MEMORY } from '../support/manual-broker.ts';
import { MEMORY_SETTINGS, numbered, PERSISTENT, scratchFolder } from '../support/stage.ts';
import { type ApiStage, apiStage } from './api.ts';

/** An answer waits only a second for the disk, so on a loaded machine it may take a second one. */
const expectQueue = (api: ApiStage, fields: object) =>
  expect.poll(() => api.get('/queues/%2F/jobs'), { timeout: 20_000 }).toMatchObject(fields);
const ages = (ready: number, unacked: number) => ({ oldest_ready_age_ms: ready, oldest_unacked_age_ms: unacked });

describe.each(MEMORY_SETTINGS)('with $memory', ({ options }) => {
  test.each([{ 'x-max-priority': 9 }, { 'x-queue-type': 'quorum' }])(
    'the ages follow the oldest messages of a queue with %j, whatever is delivered next',
    async (given) => {
      const api = await apiStage(options);
      const client = await api.client();
      await client.assertQueue('jobs', { arguments: given });
      await expectQueue(api, ages(0, 0));
      await client.send('jobs', 'first');
      await api.advance(1000);
      await client.send('jobs', 'second');
      await api.advance(1000);
      await client.send('jobs', 'urgent', { priority: 9 });
      await api.advance(1000);
      await expectQueue(api, ages(3000, 0));

      const urgent = await client.take('jobs');
      await api.advance(500);
      const [first, second] = [await client.take('jobs'), await client.take('jobs')];
      await api.advance(500);
      await expectQueue(api, ages(0, 1000));

      client.nack(second);
      await expectQueue(api, ages(3000, 1000));
      client.nack(first);
      client.ack(urgent);
      await expectQueue(api, ages(4000, 0));
      await client.purgeQueue('jobs');
      await expectQueue(api, ages(0, 0));
    },
  );

  test('head_message_timestamp counts an unacknowledged message too', async () => {
    const api = await apiStage(options);
    const client = await api.client();
    await client.assertQueue('jobs');
    await expectQueue(api, { head_message_timestamp: null });
    for (const timestamp of [100, 200]) await client.send('jobs', 'job', { ...PERSISTENT, timestamp });
    await client.send('jobs', 'undated');
    const first = await client.take('jobs');
    await expectQueue(api, { head_message_timestamp: 100 });
    client.ack(first);
    await expectQueue(api, { head_message_timestamp: 200 });
    client.ack(await client.take('jobs'));
    await expectQueue(api, { messages: 1, head_message_timestamp: null });
  });
});

test("a dead letter's age starts in its new queue", async () => {
  const api = await apiStage();
  const client = await api.client();
  await client.assertQueue('jobs');
  await client.assertQueue('wait', { messageTtl: 2000, deadLetterExchange: '', deadLetterRoutingKey: 'jobs' });
  await client.send('wait', 'job');
  await api.advance(2500);
  await expectQueue(api, ages(500, 0));
});

async function restartedWithBacklog() {
  const api = await apiStage({ dataDir: scratchFolder() });
  const client = await api.client();
  await client.assertQueue('jobs');
  await client.send(
    'jobs',
    numbered(2000).map((text) => text.padEnd(2000)),
  );
  await api.advance(7000);
  await api.restart();
  await api.engine.idle();
  return api;
}

test('after a restart the age is known from the head alone, and the messages stay as they were', async () => {
  const api = await restartedWithBacklog();
  await expectQueue(api, { ...ages(7000, 0), messages_ready: 2000 });
  expect((await api.get('/queues/%2F/jobs')).messages_ram).toBeLessThan(100);
  const { content, fields } = await (await api.client()).take('jobs');
  expect([content.toString().trim(), fields.redelivered]).toEqual(['0', false]);
});

test('while the disk hangs, monitors are answered without the age', async () => {
  const api = await restartedWithBacklog();
  api.engine.reads.shut();
  const [[queue], { text }] = await Promise.all([api.get('/queues'), api.ask('GET /metrics')]);
  expect(queue).toMatchObject({ messages_ready: 2000 });
  expect(queue).not.toHaveProperty('oldest_ready_age_ms');
  expect(text).toContain('rabbitmq_queue_messages_ready 2000');
  expect(text).not.toContain('oldest_ready');

  api.engine.reads.open();
  await expectQueue(api, ages(7000, 0));
  expect((await api.ask('GET /metrics')).text).toContain('leveret_queue_oldest_ready_age_seconds 7\n');
});

test.each([{}, { 'x-single-active-consumer': true }, { 'x-queue-type': 'quorum' }])(
  'consumer_capacity falls while messages wait for a full consumer, with %j',
  async (given) => {
    const api = await apiStage();
    const client = await api.client();
    await client.assertQueue('jobs', { arguments: given });
    await expectQueue(api, { consumer_capacity: 0 });
    await client.prefetch(1);
    await client.consume('jobs', () => {});
    await api.advance(7500);
    await expectQueue(api, { consumer_capacity: 1 });
    await client.send('jobs', numbered(2));
    await api.advance(2500);
    await expectQueue(api, { consumer_capacity: 0.5, consumer_utilisation: 0.5 });
    await api.advance(5000);
    await expectQueue(api, { consumer_capacity: 0 });
    await client.purgeQueue('jobs');
    await api.advance(5000);
    await expectQueue(api, { consumer_capacity: 1 });
  },
);

test('the figures about memory count the messages that are there', async () => {
  const api = await apiStage();
  const client = await api.client();
  await client.assertQueue('jobs');
  await client.send('jobs', ['one', 'two', 'three']);
  await client.take('jobs');
  const inMemory = { messages_ram: 3, messages_ready_ram: 2, messages_unacknowledged_ram: 1, message_bytes_ram: 11 };
  await expectQueue(api, inMemory);
  expect((await api.get('/queues/%2F/jobs')).memory).toBeGreaterThan(11);
  client.ackAll();
  await client.purgeQueue('jobs');
  await expectQueue(api, { memory: 0, messages_ram: 0 });
});

test('a scrape leaves idle queues on disk, so that they take no share of the memory from busy ones', async () => {
  const api = await restartedWithBacklog();
  await expectQueue(api, { ...ages(7000, 0), messages_ram: 0, memory: 0 });
  const { readCount } = api.engine;
  await api.ask('GET /metrics');
  expect([api.store.budget.entries.activeWindows, api.engine.readCount]).toEqual([0, readCount]);
});

test('a head that was read from disk is forgotten once it is taken or purged', async () => {
  const api = await apiStage({ dataDir: scratchFolder(), settings: { memory: STARVED_MEMORY } });
  const filler = await api.client();
  await filler.assertQueue('jobs');
  for (const text of numbered(8)) {
    await filler.send('jobs', text);
    await api.advance(1000);
  }
  await api.restart();
  const client = await api.client();
  for (const ageMs of [8000, 7000, 6000, 5000]) {
    await expectQueue(api, ages(ageMs, 0));
    await client.get('jobs', { noAck: true });
  }
  await expectQueue(api, ages(4000, 0));
  await client.purgeQueue('jobs');
  await client.send('jobs', numbered(8));
  await api.advance(500);
  await expectQueue(api, ages(500, 0));
});

async function restartedWithLargeHead() {
  const api = await apiStage({ dataDir: scratchFolder() });
  const client = await api.client();
  await client.assertQueue('jobs');
  await client.send('jobs', 'x'.repeat(8 * 2 ** 20), { ...PERSISTENT, timestamp: 100 });
  await api.advance(7000);
  await api.restart();
  await api.engine.idle();
  return api;
}

test('only the start of a large message is read for its age', async () => {
  const api = await restartedWithLargeHead();
  await expectQueue(api, { ...ages(7000, 0), head_message_timestamp: 100 });
  expect(api.engine.readBytes).toBeLessThan(2 ** 20);
});

test('the age is known while the disk is full', async () => {
  const api = await restartedWithLargeHead();
  const client = await api.client();
  api.engine.writeError = new Error('no space left on device');
  client.sendToQueue('jobs', Buffer.from('unwritten'), PERSISTENT, () => {});
  await expect.poll(() => api.store.journal.isFailing).toBe(true);
  await expectQueue(api, ages(7000, 0));
});

test('transient messages of an earlier run do not count as the head', async () => {
  const api = await apiStage({ dataDir: scratchFolder(), settings: { memory: STARVED_MEMORY } });
  const client = await api.client();
  await client.assertQueue('jobs');
  await client.send('jobs', numbered(20), {});
  await api.advance(1000);
  await client.send('jobs', 'kept');
  await api.advance(1000);
  await api.restart();
  await expectQueue(api, { ...ages(1000, 0), messages_ready: 1 });
});

test('the ages follow the clock of a vhost that is advanced alone', async () => {
  const api = await apiStage({ testControls: 'manual', dev: true });
  const client = await api.client();
  await client.assertQueue('jobs');
  await client.send('jobs', numbered(2));
  await client.take('jobs');
  await api.must('POST /api/dev/clock/advance', { ms: 5000, vhost: '/' });
  await expectQueue(api, ages(5000, 5000));
});
