import { randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { PART_BYTES } from '../../src/storage/queues/body-records.ts';
import { durableStage, MEMORY_SETTINGS, PERSISTENT } from '../support/stage.ts';

const LARGE = 'x'.repeat(100_000);
/** A body is two records: the message, and its list of holders. */
const ONE_BODY = 2;

describe.each(MEMORY_SETTINGS)('a large body, with $memory', ({ options }) => {
  test('is stored once, and goes with its last holder however each lets go', async () => {
    const broker = await durableStage(options);
    let client = await broker.client();
    for (const queue of ['acked', 'purged', 'deleted', 'last']) {
      await client.assertQueue(queue);
      await client.bindQueue(queue, 'amq.fanout', '');
    }
    client.publish('amq.fanout', '', Buffer.from(LARGE), PERSISTENT);
    await client.waitForConfirms();
    expect(await broker.recordCount('bodies')).toBe(ONE_BODY);

    client.ack(await client.take('acked'));
    await client.purgeQueue('purged');
    await broker.crash();
    client = await broker.client();
    await client.deleteQueue('deleted');
    expect(await broker.recordCount('bodies')).toBe(ONE_BODY);

    expect(await client.drainTexts('last')).toEqual([LARGE]);
    expect(await broker.recordCount('bodies', 'releases', 'sweeps')).toBe(0);
  });

  test('of a transient message is gone after a restart', async () => {
    const broker = await durableStage(options);
    const client = await broker.client();
    await client.assertQueue('durable');
    await client.assertQueue('transient', { durable: false });
    for (const queue of ['durable', 'transient']) await client.send(queue, [LARGE, LARGE, LARGE], {});
    await broker.engine.idle();

    await broker.crash();

    expect(await broker.recordCount('bodies', 'releases', 'sweeps')).toBe(0);
  });
});

test.each([
  [PART_BYTES, 1],
  [PART_BYTES + 1, 2],
  [2 * PART_BYTES, 2],
  [5 * PART_BYTES + 1, 6],
])('a message of %i bytes is stored in %i parts, comes back whole, and leaves nothing', async (bytes, parts) => {
  const broker = await durableStage();
  const publisher = await broker.wire();
  // The properties take three bytes: their flags, and the delivery mode.
  const body = randomBytes(bytes - 3);
  await publisher.call(1, 'queue.declare', { queue: 'jobs', durable: true });
  publisher.publish(1, { routingKey: 'jobs' }, body, { deliveryMode: 2 });
  await publisher.close();

  await broker.crash();

  expect(await broker.recordCount('bodies')).toBe(1 + parts);
  expect((await (await broker.client()).drain('jobs')).map(({ content }) => content.equals(body))).toEqual([true]);
  expect(await broker.recordCount('bodies')).toBe(0);
});
