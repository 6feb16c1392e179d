import { expect, test } from 'vitest';
import { stage } from '../support/stage.ts';

const BUG = new Error('a bug');
const reported = { level: 'error', msg: 'Internal error', err: BUG };
const fail = () => {
  throw BUG;
};

test('an error in a timer is logged, and other timers still fire', async () => {
  const broker = await stage();
  const client = await broker.client();
  await client.assertQueue('jobs', { messageTtl: 2000 });
  await client.send('jobs', 'expiring');
  for (const clock of [broker.core.clocks.message, broker.core.clocks.monotonic]) clock.at(clock.nowMs() + 1000, fail);

  await broker.advance(2000);

  expect(broker.logs.filter(({ level }) => level === 'error')).toEqual([reported, reported]);
  expect(await client.depth('jobs')).toBe(0);
});

test('an error in one that waits for a batch is logged, and the others get their confirms', async () => {
  const broker = await stage();
  const client = await broker.client();
  await client.assertQueue('jobs');
  const { journal } = broker.store;
  broker.engine.writes.shut();
  journal.addBacklog(0);
  journal.onSynced(journal.ticket, fail);
  const confirmed = client.send('jobs', 'safe');
  await client.depth('jobs');

  broker.engine.writes.open();

  await confirmed;
  expect(broker.logs).toContainEqual(reported);
});

test('an error while a batch is cut stops all confirms and fails the health check', async () => {
  const broker = await stage({ httpPort: 0 });
  const client = await broker.wire();
  await client.call(1, 'queue.declare', { queue: 'jobs', durable: true });
  await client.call(1, 'confirm.select');

  broker.store.journal.markDirty({ writeChanges: fail });
  client.publish(1, { routingKey: 'jobs' }, 'unsafe', { deliveryMode: 2 });
  await broker.advance(5000);

  expect(broker.logs).toContainEqual(reported);
  expect((await fetch(`${broker.httpUrl}/health`)).status).toBe(503);
  await expect(broker.close()).rejects.toThrow('an internal error has stopped all writes');
  await client.until(() => client.closed);
  expect(client.inbox.map(({ method }) => method.name)).not.toContain('basic.ack');
});
