import { expect, test } from 'vitest';
import { toolboxStage } from '../toolbox/stage.ts';

test('a message that has come back for a job counts as lost when its queue is deleted', async () => {
  const { broker, client, start, finish } = await toolboxStage({ from: {}, to: {} });
  await client.send('from', 'poison');
  const held = await client.take('from');
  const job = await start({ action: 'move', queue: 'from', to: 'to' });
  await broker.engine.idle();
  client.nack(held);

  await client.deleteQueue('from');

  expect(await finish(job)).toMatchObject({ state: 'stopped', done: 0 });
  expect(broker.core.vhost('/').tap.losses.groups).toMatchObject([{ name: 'from', reason: 'deleted', count: 1 }]);
});
