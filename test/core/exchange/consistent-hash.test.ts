import { expect, test } from 'vitest';
import { durableStage, numbered, textOf } from '../../support/stage.ts';

const KEYS = numbered(2000).map((number) => `tenant-${number}`);

async function shardsOf(broker: Awaited<ReturnType<typeof durableStage>>, weights: Record<string, number>) {
  const client = await broker.client();
  await client.assertExchange('spread', 'x-consistent-hash');
  for (const [queue, weight] of Object.entries(weights)) {
    await client.assertQueue(queue);
    await client.bindQueue(queue, 'spread', String(weight));
  }
  for (const key of KEYS) client.publish('spread', key, Buffer.from(key));
  const shards = new Map<unknown, string>();
  for (const queue of Object.keys(weights)) {
    for (const message of await client.receive(queue, await client.depth(queue))) shards.set(textOf(message), queue);
  }
  await client.close();
  return shards;
}

test('keys spread by weight, stay put through a restart, and move only to a new queue', async () => {
  const broker = await durableStage();
  const before = await shardsOf(broker, { a: 1, b: 2 });
  await broker.restart();
  const after = await shardsOf(broker, { c: 1, b: 2, a: 1 });

  const moved = KEYS.filter((key) => before.get(key) !== after.get(key));
  expect(KEYS.filter((key) => before.get(key) === 'b').length / KEYS.length).toBeCloseTo(2 / 3, 1);
  expect(moved.length / KEYS.length).toBeCloseTo(1 / 4, 1);
  expect(new Set(moved.map((key) => after.get(key)))).toEqual(new Set(['c']));
});
