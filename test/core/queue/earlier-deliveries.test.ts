import { describe, expect, test } from 'vitest';
import { STARVED_MEMORY } from '../../support/manual-broker.ts';
import { durableStage, MEMORY_SETTINGS, numbered, textOf } from '../../support/stage.ts';

describe.each(MEMORY_SETTINGS)('a quorum queue, with $memory,', ({ options }) => {
  async function withTaken(count: number, given = {}) {
    const broker = await durableStage(options);
    const client = await broker.client();
    await client.assertQueue('dead');
    const toDead = { deadLetterExchange: '', deadLetterRoutingKey: 'dead' };
    await client.assertQueue('jobs', { ...toDead, arguments: { 'x-queue-type': 'quorum', ...given } });
    await client.send('jobs', numbered(count + 1));
    const taken = [];
    while (taken.length < count) taken.push(await client.take('jobs'));
    return { broker, client, taken };
  }

  const countsOf = (messages) =>
    messages.map((message) => `${textOf(message)}: ${message.properties.headers?.['x-delivery-count'] ?? 0}`);

  test.each(['restart', 'crash'] as const)('keeps the order of return across a %s', async (ending) => {
    const { broker, client, taken } = await withTaken(4);
    for (const index of [2, 0, 3]) client.reject(taken[index], true);
    await client.depth('jobs');
    await broker.engine.idle();

    await broker[ending]();
    await broker.restart();

    expect(countsOf(await (await broker.client()).drain('jobs'))).toEqual(['2: 1', '0: 1', '3: 1', '1: 1', '4: 0']);
  });

  test('dead-letters a message that is with a consumer at each crash, once it passes its delivery limit', async () => {
    const { broker } = await withTaken(1, { 'x-delivery-limit': 2 });
    for (const expected of ['0: 1', '0: 2', '1: 0']) {
      await broker.engine.idle();
      await broker.crash();
      expect(countsOf([await (await broker.client()).take('jobs')])).toEqual([expected]);
    }

    const [letter] = await (await broker.client()).drain('dead');
    expect(letter.properties.headers?.['x-death']).toMatchObject([{ reason: 'delivery_limit' }]);
  });
});

test('a message that is over its delivery limit, and still being read at a crash, is dead-lettered after it', async () => {
  const broker = await durableStage({ settings: { memory: STARVED_MEMORY } });
  const client = await broker.client();
  await client.assertQueue('dead');
  const given = { 'x-queue-type': 'quorum', 'x-delivery-limit': 0 };
  await client.assertQueue('jobs', { deadLetterExchange: '', deadLetterRoutingKey: 'dead', arguments: given });
  await client.send('jobs', 'job');
  const job = await client.take('jobs');
  await broker.engine.idle();
  broker.engine.reads.shut();
  client.reject(job, true);
  await expect.poll(() => broker.core.vhost('/').anyQueue('jobs').unacked.count).toBe(0);
  await broker.store.journal.flush();
  expect(broker.core.vhost('/').anyQueue('dead').readyCount).toBe(0);

  await broker.crash();

  const later = await broker.client();
  expect([await later.drainTexts('jobs'), await later.drainTexts('dead')]).toEqual([[], ['job']]);
});
