import { describe, expect, test } from 'vitest';
import { apiStage } from '../../management/api.ts';
import { storeCommand } from '../../storage/damaging.ts';
import { durableStage, MEMORY_SETTINGS, numbered, textOf } from '../../support/stage.ts';

const QUORUM = { 'x-queue-type': 'quorum' };
const AT_LEAST_ONCE = { ...QUORUM, 'x-dead-letter-strategy': 'at-least-once', 'x-overflow': 'reject-publish' };
const FULL_AT_ONE = { maxLength: 1, arguments: { 'x-overflow': 'reject-publish' } };
const LONGEST_RETRY_MS = 180_000;

type Client = Awaited<ReturnType<Awaited<ReturnType<typeof durableStage>>['client']>>;

async function rejectAll(client: Client, bodies: string[]) {
  await client.send('jobs', bodies);
  for (const _ of bodies) client.reject(await client.take('jobs'), false);
  await client.depth('jobs');
}

async function declareTarget(client: Client, queue: string, options = {}) {
  await client.assertQueue(queue, options);
  await client.bindQueue(queue, 'amq.fanout', '');
}

describe.each(MEMORY_SETTINGS)('with $memory, a dead letter', ({ options }) => {
  async function withDeadLetters(bodies: string[], prepare?: (client: Client) => Promise<unknown>) {
    const broker = await durableStage(options);
    const client = await broker.client();
    await client.assertQueue('jobs', { deadLetterExchange: 'amq.fanout', arguments: AT_LEAST_ONCE });
    await prepare?.(client);
    await rejectAll(client, bodies);
    await broker.engine.idle();
    return { broker, client };
  }

  test('waits for a queue that is declared later, and dies only once', async () => {
    const { broker, client } = await withDeadLetters(['job']);
    await broker.advance(3 * LONGEST_RETRY_MS);

    await declareTarget(client, 'dead');
    await broker.advance(LONGEST_RETRY_MS);

    const letters = await client.drain('dead');
    expect(letters.map(textOf)).toEqual(['job']);
    expect(letters[0].properties.headers?.['x-death']).toMatchObject([{ queue: 'jobs', reason: 'rejected', count: 1 }]);
    expect(broker.logs.filter(({ level }) => level === 'warn')).toMatchObject([{ queue: 'jobs' }]);
  });

  test('is tried again only on the queue that refused it', async () => {
    const { broker, client } = await withDeadLetters(['job'], async (client) => {
      await declareTarget(client, 'open');
      await declareTarget(client, 'full', FULL_AT_ONE);
      await client.send('full', 'in the way');
    });
    await broker.advance(LONGEST_RETRY_MS);
    expect(await client.drainTexts('full')).toEqual(['in the way']);

    await broker.advance(LONGEST_RETRY_MS);

    expect(await client.drainTexts('full')).toEqual(['job']);
    expect(await client.drainTexts('open')).toEqual(['job']);
  });

  test.each(['restart', 'crash'] as const)('outlasts a %s, among many and in order', async (ending) => {
    const bodies = [...numbered(100), 'large'.repeat(5000)];
    const { broker } = await withDeadLetters(bodies);

    await broker[ending](async () => expect(await storeCommand('check', broker.dataDir)).toMatchObject({ code: 0 }));
    const client = await broker.client();
    await broker.engine.idle();
    await declareTarget(client, 'dead');
    await broker.advance(LONGEST_RETRY_MS);

    expect(await client.drainTexts('dead')).toEqual(bodies);
    await broker.restart();
    await broker.advance(LONGEST_RETRY_MS);
    expect(await (await broker.client()).drainTexts('dead')).toEqual([]);
    expect(await broker.recordCount('bodies', 'releases')).toBe(0);
  });

  test('outlasts a purge, and goes with its queue', async () => {
    const { broker, client } = await withDeadLetters(numbered(40));
    expect(await client.purgeQueue('jobs')).toEqual({ messageCount: 0 });
    await declareTarget(client, 'dead');
    await broker.advance(LONGEST_RETRY_MS);
    expect(await client.deleteQueue('dead')).toEqual({ messageCount: 40 });
    await rejectAll(client, ['large'.repeat(5000), ...numbered(40)]);

    await client.deleteQueue('jobs');
    await declareTarget(client, 'dead');
    await broker.crash();
    await broker.advance(LONGEST_RETRY_MS);

    expect(await (await broker.client()).depth('dead')).toBe(0);
    expect(await broker.recordCount('bodies', 'releases', 'sweeps')).toBe(0);
  });
});

test('a queue that accepted many dead letters at once does not get them again', async () => {
  const broker = await durableStage();
  const client = await broker.client();
  await client.assertQueue('jobs', { deadLetterExchange: 'amq.fanout', arguments: AT_LEAST_ONCE });
  await declareTarget(client, 'open');
  await declareTarget(client, 'full', { ...FULL_AT_ONE, maxLength: 0 });
  await client.send('jobs', numbered(100));
  for (const _ of numbered(100)) await client.take('jobs');

  client.nackAll(false);
  await client.deleteQueue('full');
  await broker.advance(LONGEST_RETRY_MS);

  expect(await client.drainTexts('open')).toEqual(numbered(100));
});

test('a policy turns the retries on, and the dead letters go when it is removed', async () => {
  const broker = await apiStage();
  const client = await broker.client();
  const definition = {
    'dead-letter-exchange': 'amq.fanout',
    'dead-letter-strategy': 'at-least-once',
    overflow: 'reject-publish',
  };
  await client.assertQueue('jobs', { arguments: QUORUM });
  await broker.put('/policies/%2F/safe', { pattern: '^jobs$', definition });
  await rejectAll(client, ['one', 'two']);
  expect(await broker.get('/queues/%2F/jobs')).toMatchObject({
    ...{ messages: 2, messages_ready: 0 },
    ...{ messages_dlx: 2, message_bytes_dlx: 6 },
  });

  await broker.must('DELETE /api/policies/%2F/safe');
  await broker.engine.idle();

  expect(await broker.get('/queues/%2F/jobs')).toMatchObject({ messages: 0, messages_dlx: 0 });
});
