import { expect, test } from 'vitest';
import { STARVED_MEMORY } from '../../support/manual-broker.ts';
import { durableStage, stage } from '../../support/stage.ts';

const PAGED = { settings: { memory: STARVED_MEMORY } };
const HOUR_MS = 3_600_000;
const WAITING = { messageTtl: 1000, expires: 2000, deadLetterExchange: '', deadLetterRoutingKey: 'due' };

test('a queue that expires outlasts its messages, though the clock was set back before a restart', async () => {
  const broker = await durableStage(PAGED);
  const before = await broker.client();
  await before.assertQueue('due');
  await before.assertQueue('waiting', WAITING);
  await before.send('waiting', 'retry');

  await broker.restart(() => broker.clock.advance(-HOUR_MS));
  await broker.advance(HOUR_MS + WAITING.expires);

  const after = await broker.client();
  expect(await after.drainTexts('due')).toEqual(['retry']);
  await expect(after.checkQueue('waiting')).rejects.toThrow(/NOT_FOUND/);
});

test('it does so too if the clock is set back while they are being read', async () => {
  const broker = await stage(PAGED);
  const client = await broker.client();
  await client.assertQueue('due');
  await client.assertQueue('waiting', WAITING);
  await broker.advance(1);
  await client.send('waiting', ['first', 'second', 'third']);

  broker.engine.reads.shut();
  await broker.clock.advance(HOUR_MS);
  await broker.clock.advance(-HOUR_MS);
  broker.engine.reads.open();
  await broker.advance(WAITING.expires);

  expect(await client.drainTexts('due')).toEqual(['first', 'second', 'third']);
});

test('a publish does not keep a queue from expiring', async () => {
  const broker = await stage();
  const client = await broker.client();
  await client.assertQueue('waiting', WAITING);
  await broker.advance(WAITING.expires - 1);
  await client.send('waiting', 'late');

  await broker.advance(1);

  await expect(client.checkQueue('waiting')).rejects.toThrow(/NOT_FOUND/);
});
