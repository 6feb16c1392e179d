import { describe, expect, test } from 'vitest';
import { DEFAULT_MEMORY_LIMITS } from '../../../src/storage/journal/memory-limits.ts';
import { kit } from '../../support/kit.ts';
import { operatedStage } from '../../support/operated.ts';
import { MEMORY_SETTINGS, numbered, textOf } from '../../support/stage.ts';
import { as, countsOf, quorum, retrying, versionedStage } from './support.ts';

describe.each(MEMORY_SETTINGS)('a delayed retry, with $memory,', ({ options }) => {
  async function withJob(declaration = retrying()) {
    const broker = await versionedStage('4.3', options);
    const client = await broker.client();
    await client.assertQueue('jobs', declaration);
    await client.send('jobs', 'job');
    /** Returns the job, and then says how long it was away. */
    const waitAfter = async (how: 'reject' | 'nack') => {
      const job = await client.take('jobs');
      if (how === 'reject') client.reject(job, true);
      else client.nack(job);
      let waitedMs = 0;
      for (; (await client.depth('jobs')) === 0 && waitedMs < 5000; waitedMs += 100) await broker.advance(100);
      return waitedMs;
    };
    return { broker, client, waitAfter };
  }

  test.each([
    ['all', 'reject', [600, 1200, 1500, 1500]],
    ['all', 'nack', [600, 600]],
    ['failed', 'reject', [600, 1200]],
    ['failed', 'nack', [0, 0]],
    ['returned', 'reject', [0, 0]],
    ['returned', 'nack', [600, 600]],
    ['disabled', 'reject', [0]],
  ] as const)('of type %s makes each %s wait %j ms', async (type, how, expected) => {
    const { waitAfter } = await withJob(retrying(type));
    for (const ms of expected) expect(await waitAfter(how)).toBe(ms);
  });

  test('stays at its minimum if it has no maximum', async () => {
    const { waitAfter } = await withJob(quorum({ 'x-delayed-retry-type': 'all', 'x-delayed-retry-min': 300 }));
    expect([await waitAfter('reject'), await waitAfter('reject')]).toEqual([300, 300]);
  });

  test('lets later messages pass, and comes before them once it is due', async () => {
    const { broker, client } = await withJob();
    await client.send('jobs', ['second', 'third']);
    client.reject(await client.take('jobs'), true);
    const second = await client.take('jobs');
    await broker.advance(600);
    expect(countsOf([second, ...(await client.drain('jobs'))])).toEqual(['second 0/0', 'job 1/1', 'third 0/0']);
  });

  test.each(['restart', 'crash'] as const)('keeps its time and its counts across a %s', async (ending) => {
    const { broker, client, waitAfter } = await withJob();
    await waitAfter('nack');
    await waitAfter('reject');
    client.reject(await client.take('jobs'), true);
    await client.depth('jobs');
    await broker.advance(1000);

    await broker[ending]();
    await broker.restart();

    const later = await broker.client();
    await broker.advance(199);
    expect(await later.drain('jobs')).toEqual([]);
    await broker.advance(1);
    expect(countsOf(await later.drain('jobs'))).toEqual(['job 3/2']);
  });

  test('does not put off a dead letter at the delivery limit', async () => {
    const toDead = { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'dead' };
    const { client, waitAfter } = await withJob(retrying('all', { 'x-delivery-limit': 1, ...toDead }));
    await client.assertQueue('dead');
    await waitAfter('reject');
    client.reject(await client.take('jobs'), true);
    expect(await client.drainTexts('dead')).toEqual(['job']);
  });

  test.each(['purgeQueue', 'deleteQueue'] as const)('is removed for good by %s', async (remove) => {
    const { broker, client } = await withJob();
    client.reject(await client.take('jobs'), true);
    await client[remove]('jobs');
    await client.assertQueue('jobs', retrying());
    await broker.advance(1000);
    expect(await client.depth('jobs')).toBe(0);
    expect(broker.core.vhost('/').budget.entries.taken).toBe(0);
    await broker.restart();
    expect(await (await broker.client()).depth('jobs')).toBe(0);
  });
});

test('a consumer that rejects a whole backlog is held back, and goes on when its retries are due', async () => {
  const memory = { ...DEFAULT_MEMORY_LIMITS, takenEntries: 40 };
  const broker = await versionedStage('4.3', { settings: { memory } });
  const client = await broker.client();
  await client.assertQueue('jobs', retrying());
  await client.send('jobs', numbered(300));
  const acked: string[] = [];
  await client.prefetch(1);
  await client.consume('jobs', (job) => {
    if (!job?.fields.redelivered) return client.reject(job, true);
    acked.push(textOf(job));
    client.ack(job);
  });
  const untilQuiet = async () => {
    for (let before = -1; before !== broker.core.counter.total('deliver'); await client.depth('jobs'))
      before = broker.core.counter.total('deliver');
  };

  await untilQuiet();
  expect(await client.depth('jobs')).toBe(260);
  for (let round = 0; round < 20 && acked.length < 300; round++) {
    await broker.advance(600);
    await untilQuiet();
  }
  expect(acked).toEqual(numbered(300));
});

test('a policy sets it, and the HTTP API counts and shows what waits', async () => {
  const broker = await operatedStage(as('4.3'));
  const definition = { 'delayed-retry-type': 'failed', 'delayed-retry-min': 600 };
  await broker.api('PUT', '/policies/%2F/retry', { pattern: '.*', definition });
  const client = await broker.client();
  await client.assertQueue('jobs', quorum());
  await client.send('jobs', 'job');
  client.reject(await client.take('jobs'), true);
  await client.depth('jobs');

  const counts = { messages: 1, messages_ready: 0, messages_unacknowledged: 0, messages_delayed: 1 };
  expect(await broker.api('GET', '/queues/%2F/jobs')).toMatchObject(counts);
  expect((await broker.api('GET', '/queues/%2F/jobs/messages')).items).toMatchObject([{ state: 'delayed' }]);
});

test('earlier versions ignore the arguments, and refuse the policy keys', async () => {
  const broker = await operatedStage();
  const client = await broker.client();
  await client.assertQueue('jobs', retrying('sometimes'));
  await client.assertQueue('other', retrying());
  await client.send('other', 'job');
  client.reject(await client.take('other'), true);
  expect(await client.depth('other')).toBe(1);
  const policy = { pattern: '.*', definition: { 'delayed-retry-min': 600 } };
  await expect(broker.api('PUT', '/policies/%2F/retry', policy)).rejects.toThrow('not recognised');
});

test('one advance of a test broker runs all the retries, and clearMessages drops those that wait', async () => {
  const { broker, client, texts } = await kit({ rabbitmqVersion: '4.3' });
  await client.assertQueue('jobs', retrying('all', { 'x-delivery-limit': 3 }));
  const seen: string[] = [];
  await client.consume('jobs', (job) => {
    seen.push(...countsOf([job]));
    client.reject(job, true);
  });
  await client.send('jobs', 'job');
  await broker.clock.advance(60_000);
  expect(seen).toEqual(['job 0/0', 'job 1/1', 'job 2/2', 'job 3/3']);

  await client.send('jobs', 'late');
  await broker.waitForSettlement('jobs', { match: ({ text }) => text === 'late' });
  expect(await broker.peek('jobs')).toMatchObject([{ state: 'delayed' }]);
  await broker.clearMessages();
  await broker.clock.advance(60_000);
  expect([await texts('jobs'), seen.length]).toEqual([[], 5]);
});

test('browsing and deleting count the messages that wait for a retry', async () => {
  const broker = await operatedStage(as('4.3'));
  const client = await broker.client();
  await client.assertQueue('jobs', retrying());
  await client.send('jobs', 'job');
  client.reject(await client.take('jobs'), true);
  await client.depth('jobs');

  expect(await broker.api('GET', '/queues/%2F/jobs/messages')).toMatchObject({ total: 1 });
  expect(await client.deleteQueue('jobs')).toEqual({ messageCount: 1 });
});

test('retries do not hold back a no-ack consumer while the broker is at its limit', async () => {
  const memory = { ...DEFAULT_MEMORY_LIMITS, takenEntries: 100 };
  const broker = await versionedStage('4.3', { settings: { memory } });
  const [client, greedy] = [await broker.client(), await broker.client()];
  await client.assertQueue('jobs', retrying());
  await client.send('jobs', numbered(8));
  for (let taken = 0; taken < 8; taken++) client.reject(await client.take('jobs'), true);
  await greedy.assertQueue('other');
  await greedy.send('other', numbered(200));
  await greedy.consume('other', () => {});
  await greedy.depth('other');

  await client.send('jobs', 'fresh');
  await client.consume('jobs', () => {}, { noAck: true });

  expect(await client.depth('jobs')).toBe(0);
});
