import { once } from 'node:events';
import { expect, test, vi } from 'vitest';
import { kit } from '../../support/kit.ts';
import { clientFor } from '../../support/stage.ts';

const closing = (model) => new Promise((resolve) => model.once('close', resolve));

async function withJobs() {
  const parts = await kit();
  await parts.client.assertQueue('jobs');
  return parts;
}

test('dropped connections hear nothing, and their deliveries go back', async () => {
  const { broker, client } = await withJobs();
  await client.send('jobs', 'held');
  await client.take('jobs');
  const closed = closing(client.model);

  await broker.faults.dropConnections();

  expect(await closed).not.toMatchObject({ code: 320 });
  expect(await broker.peek('jobs')).toMatchObject([{ text: 'held', state: 'ready', redelivered: true }]);
});

test('closed connections get 320 and the reason', async () => {
  const { broker, client } = await withJobs();
  const closed = closing(client.model);
  await broker.faults.closeConnections('maintenance');
  expect(await closed).toMatchObject({ code: 320, message: expect.stringContaining('maintenance') });
});

test('blocked publishers are told, and go on when unblocked', async () => {
  const { broker, client, texts } = await withJobs();
  await broker.faults.blockPublishers('low on disk');
  const blocked = once(client.model, 'blocked');
  client.sendToQueue('jobs', Buffer.from('first'));
  expect(await blocked).toEqual(['low on disk']);
  const sent = client.send('jobs', 'second');
  expect(await texts('jobs')).toEqual(['first']);

  await Promise.all([once(client.model, 'unblocked'), broker.faults.unblockPublishers(), sent]);

  expect(await texts('jobs')).toEqual(['first', 'second']);
});

test("so many publishes are nacked and reach no queue; the test's own are spared", async () => {
  const { broker, client, texts } = await withJobs();
  await broker.faults.nackPublishes(2);

  await broker.publish('', 'jobs', 'own');
  for (const body of ['1', '2']) await expect(client.send('jobs', body)).rejects.toThrow('nacked');
  await client.send('jobs', '3');

  expect(await texts('jobs')).toEqual(['own', '3']);
});

test('held confirms come when they are released, though the message has arrived', async () => {
  const { broker, client, texts } = await withJobs();
  const onConfirm = vi.fn();
  await broker.faults.holdConfirms();
  const sent = client.send('jobs', 'slow').then(onConfirm);
  await broker.waitForMessage('jobs');
  await client.checkQueue('jobs');
  expect([await texts('jobs'), onConfirm.mock.calls]).toEqual([['slow'], []]);

  await broker.faults.releaseConfirms();

  await sent;
  expect(onConfirm).toHaveBeenCalledOnce();
});

test('cancelled consumers are told, and get no more', async () => {
  const { broker, client } = await withJobs();
  const heard = [];
  await client.consume('jobs', (message) => heard.push(message));

  await broker.faults.cancelConsumers('jobs');
  await client.send('jobs', 'later');

  expect(await client.checkQueue('jobs')).toMatchObject({ consumerCount: 0, messageCount: 1 });
  expect(heard).toEqual([null]);
  await expect(broker.faults.cancelConsumers('nowhere')).rejects.toMatchObject({ code: 404 });
});

test('a restart keeps the port and what is durable, and nothing else', async () => {
  const policies = [{ name: 'cap', pattern: '^jobs$', definition: { 'max-length': 2 } }];
  const { broker, client, texts } = await kit({ definitions: { policies } });
  await client.assertQueue('jobs');
  await client.assertQueue('scratch', { durable: false });
  await client.assertQueue('fleeting', { autoDelete: true });
  await client.consume('fleeting', () => {});
  await broker.faults.nackPublishes();
  const closed = closing(client.model);
  await broker.publish('', 'jobs', 'kept');
  await broker.publish('', 'jobs', 'gone', { deliveryMode: 1 });
  await client.take('jobs');

  await broker.restart();

  expect(await closed).toMatchObject({ code: 320 });
  expect(await broker.peek('jobs')).toMatchObject([{ text: 'kept', redelivered: true, state: 'ready' }]);
  await expect(broker.peek('scratch')).rejects.toMatchObject({ code: 404 });
  expect(await texts('fleeting')).toEqual([]);
  await (await clientFor(broker.url)).send('jobs', 'a');
  await broker.publish('', 'jobs', 'b');
  expect(await texts('jobs')).toEqual(['a', 'b']);
});
