import { expect, test } from 'vitest';
import { operatedStage } from '../../support/operated.ts';
import { numbered, scratchFolder } from '../../support/stage.ts';

const TO_DEAD = { 'dead-letter-exchange': '', 'dead-letter-routing-key': 'dead' };

test('an import is stored in one batch, however large it is and with a new vhost in it', async () => {
  const broker = await operatedStage();
  await broker.advance(0);
  const before = broker.engine.batches.length;

  await broker.api('POST', '/definitions', {
    users: [{ name: 'ada', password: 'x', tags: [] }],
    vhosts: [{ name: 'shop' }],
    queues: numbered(3000).map((name) => ({ vhost: 'shop', name })),
  });

  expect(broker.engine.batches.length - before).toBe(1);
});

test('of two policies in one import, the one that makes room holds before the one that dead-letters', async () => {
  const broker = await operatedStage();
  const client = await broker.client();
  for (const queue of ['jobs', 'dead']) await client.assertQueue(queue);
  await client.send('jobs', numbered(100));
  await broker.api('PUT', '/policies/%2F/dead', { pattern: '^dead$', definition: { 'max-length': 1 } });

  await broker.api('POST', '/definitions/%2F', {
    policies: [
      { name: 'dead', pattern: '^dead$', definition: { 'max-length': 1000 } },
      { name: 'jobs', pattern: '^jobs$', definition: { 'max-length': 10, ...TO_DEAD } },
    ],
  });

  expect([await client.depth('jobs'), await client.depth('dead')]).toEqual([10, 90]);
});

test('a vhost that could not be stored is not there, then or after a restart, and can be created again', async () => {
  const broker = await operatedStage({ dataDir: scratchFolder() });
  const names = async () => (await broker.api('GET', '/vhosts')).map(({ name }) => name);
  broker.engine.writeError = new Error('No space left on device');

  const failure = await broker.api('PUT', '/vhosts/shop').catch(String);
  broker.engine.writeError = undefined;
  await broker.advance(1000);
  expect(await names()).toEqual(['/']);
  await broker.restart();

  expect(await names()).toEqual(['/']);
  expect(failure).toMatch(/503 The vhost is not created.*No space left/);
  await broker.api('PUT', '/vhosts/shop');
  expect(await names()).toEqual(['/', 'shop']);
});
