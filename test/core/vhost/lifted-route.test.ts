import { expect, test } from 'vitest';
import { STARVED_MEMORY } from '../../support/manual-broker.ts';
import { operatedStage } from '../../support/operated.ts';

test('a message that was rejected under a policy is dead-lettered, though the policy goes while it is read', async () => {
  const broker = await operatedStage({ settings: { memory: STARVED_MEMORY } });
  const client = await broker.client();
  for (const queue of ['jobs', 'dead']) await client.assertQueue(queue);
  const definition = { 'dead-letter-exchange': '', 'dead-letter-routing-key': 'dead' };
  await broker.api('PUT', '/policies/%2F/jobs', { pattern: '^jobs$', definition });
  await client.send('jobs', 'poison');
  const message = await client.take('jobs');
  await client.send('dead', 'earlier');
  await broker.advance(0);

  broker.engine.reads.shut();
  client.reject(message, false);
  await expect.poll(() => broker.core.vhost('/').anyQueue('jobs').unacked.count, { interval: 1 }).toBe(0);
  await broker.api('DELETE', '/policies/%2F/jobs');
  broker.engine.reads.open();
  await broker.advance(0);

  expect(await client.drainTexts('dead')).toEqual(['earlier', 'poison']);
});
