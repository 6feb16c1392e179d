import { expect, test } from 'vitest';
import { DEFAULT_MEMORY_LIMITS } from '../../src/storage/journal/memory-limits.ts';
import { durableStage, numbered } from '../support/stage.ts';

test('purged messages stay away when a stop comes before they are swept, and the queue is published to', async () => {
  const broker = await durableStage({ settings: { memory: { ...DEFAULT_MEMORY_LIMITS, windowBytes: 64 * 1024 } } });
  const padded = (texts: string[]) => texts.map((text) => text.padEnd(4096));
  let client = await broker.client();
  await client.assertQueue('jobs');
  await client.send('jobs', padded(numbered(2000)));
  for (let count = 0; count < 20; count++) await client.take('jobs');
  await broker.advance(0);
  broker.engine.reads.shut();
  await client.purgeQueue('jobs');

  await broker.restart();
  broker.engine.reads.shut();
  client = await broker.client();
  await client.send('jobs', 'new');
  const reading = client.drainTexts('jobs');
  broker.engine.writes.shut();
  broker.engine.reads.open();

  expect((await reading).map((text) => text.trim())).toEqual([...numbered(20), 'new']);
});
