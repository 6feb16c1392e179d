import { expect, test } from 'vitest';
import { durableStage, numbered } from '../../support/stage.ts';

async function delayedStage(durable = true) {
  const broker = await durableStage();
  const client = await broker.client();
  const declare = () =>
    client.assertExchange('later', 'x-delayed-message', { durable, arguments: { 'x-delayed-type': 'topic' } });
  await declare();
  await client.assertQueue('due');
  await client.bindQueue('due', 'later', 'ring.#');
  const delay = (bodies: string[], delayMs: unknown) => {
    for (const body of bodies) {
      client.publish('later', 'ring', Buffer.from(body), {
        persistent: true,
        mandatory: true,
        headers: { 'x-delay': delayMs },
      });
    }
    return client.waitForConfirms();
  };
  return { broker, client, delay, declare };
}

test('messages arrive in the order that they are due', async () => {
  const { broker, client, delay } = await delayedStage();
  await delay(['first'], 1000);
  await broker.advance(800);
  await delay(['second'], 500);
  await delay(['overtaking'], 100);

  const arrivals = [];
  for (const ms of [99, 1, 99, 1, 299, 1]) {
    await broker.advance(ms);
    arrivals.push(await client.drainTexts('due'));
  }

  expect(arrivals).toEqual([[], ['overtaking'], [], ['first'], [], ['second']]);
});

test.each([
  [undefined, 0],
  [0, 0],
  [-5, 0],
  ['soon', 0],
  ['250', 250],
  [250.7, 250],
  [40 * 86_400_000, 40 * 86_400_000],
])('x-delay %j holds a message for %i ms', async (header, delayMs) => {
  const { broker, client, delay } = await delayedStage();
  await delay(['m'], header);
  if (delayMs > 0) await broker.advance(delayMs - 1);
  expect(await client.depth('due')).toBe(delayMs > 0 ? 0 : 1);

  await broker.advance(1);

  expect((await client.take('due')).properties.headers?.['x-delay']).toBe(delayMs > 0 ? -delayMs : header);
});

test('they wait on disk, outlive a crash, and are released once', async () => {
  const { broker, delay } = await delayedStage();
  await delay(numbered(2500), 1000);
  await delay(['much later'], 60_000);
  expect(broker.store.budget.heldBytes).toBe(0);

  await broker.crash(() => broker.clock.advance(1000));
  await broker.engine.idle();
  await broker.crash();
  await broker.advance(59_000);

  const client = await broker.client();
  expect(await client.depth('due')).toBe(2501);
  expect((await client.receive('due', 2501)).map(({ content }) => String(content))).toEqual([
    ...numbered(2500),
    'much later',
  ]);
});

test('they go with their exchange', async () => {
  const { broker, client, delay, declare } = await delayedStage();
  await delay(['m'], 1000);
  await client.deleteExchange('later');
  await declare();
  await client.bindQueue('due', 'later', '#');

  await broker.advance(1000);

  expect(await client.depth('due')).toBe(0);
  expect(await broker.recordCount('messages', 'sweeps')).toBe(0);
});

test('those of a transient exchange go at a restart', async () => {
  const { broker, delay } = await delayedStage(false);
  await delay(['m'], 1000);
  await broker.restart();
  expect(await broker.recordCount('messages', 'sweeps')).toBe(0);
});

test.each([[{}], [{ 'x-delayed-type': 'nonsense' }], [{ 'x-delayed-type': 'x-delayed-message' }]])(
  'the arguments %j are refused',
  async (exchangeArguments) => {
    const { client } = await delayedStage();
    const declared = client.assertExchange('bad', 'x-delayed-message', { arguments: exchangeArguments });
    await expect(declared).rejects.toThrow(/406.*x-delayed-type/);
  },
);
