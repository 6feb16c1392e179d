import { expect, test } from 'vitest';
import { STARVED_MEMORY } from '../../../support/manual-broker.ts';
import { stage } from '../../../support/stage.ts';

test('a get that waits for the disk takes nothing with it when its connection is closed for an error', async () => {
  // Only the head is in memory. A delivery stays there, so it is ready at once when it comes back.
  const broker = await stage({ settings: { memory: { ...STARVED_MEMORY, totalBytes: 1_000_000 } } });
  const [careless, next] = [await broker.wire(), await broker.client()];
  await next.assertQueue('jobs');
  await next.send('jobs', ['1', '2', '3']);
  await broker.engine.idle();
  broker.engine.reads.shut();
  await careless.call(1, 'basic.get', { queue: 'jobs' });

  careless.send(1, 'basic.get', { queue: 'jobs' });
  careless.sendFrame(9, 0);
  await careless.expect(0, 'connection.close');
  broker.engine.reads.open();

  expect(await next.drainTexts('jobs')).toEqual(['1', '2', '3']);
});
