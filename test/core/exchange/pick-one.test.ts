import { expect, test } from 'vitest';
import { numbered, stage } from '../../support/stage.ts';

async function spread(type: string, keys: string[], queues = ['a', 'b', 'c']) {
  const client = await (await stage({ rabbitmqVersion: '4.3' })).client();
  await client.assertExchange('work', type);
  for (const queue of queues) {
    await client.assertQueue(queue);
    await client.bindQueue(queue, 'work', '');
  }
  for (const key of keys) client.publish('work', key, Buffer.from(key));
  await client.waitForConfirms();
  return [await client.drainTexts('a'), await client.drainTexts('b'), await client.drainTexts('c')];
}

test('x-local-random gives each message to one queue, and one key to all of them', async () => {
  const shares = await spread('x-local-random', Array(300).fill('same'));
  expect(shares.flat()).toHaveLength(300);
  for (const share of shares) expect(share).not.toEqual([]);
});

test('x-local-random refuses a binding key', async () => {
  const client = await (await stage()).client();
  await client.assertExchange('work', 'x-local-random');
  await client.assertQueue('a');
  await expect(client.bindQueue('a', 'work', 'k')).rejects.toThrow("Non empty binding 'k' key not permitted");
});

test('x-modulus-hash gives each key to one queue, whatever the order of binding', async () => {
  const shares = await spread('x-modulus-hash', numbered(60));
  expect(shares.flat()).toHaveLength(60);
  for (const share of shares) expect(share.length).toBeGreaterThan(10);
  expect(await spread('x-modulus-hash', numbered(60), ['c', 'a', 'b'])).toEqual(shares);
});
