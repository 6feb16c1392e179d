// `waitForMessage` must not let a wrong program pass its test.
import { expect, test, vi } from 'vitest';
import { kit } from '../../support/kit.ts';
import { numbered } from '../../support/stage.ts';

const BRIEFLY = { timeoutMs: 20 };

test('after a restart, only the messages that survived it count', async () => {
  const { broker, client } = await kit();
  await client.assertQueue('jobs');
  await client.assertQueue('fleeting', { durable: false });
  await client.assertQueue('log', { arguments: { 'x-queue-type': 'stream' } });
  await client.send('jobs', ['taken', 'kept']);
  await client.get('jobs', { noAck: true });
  for (const queue of ['jobs', 'log']) await client.send(queue, 'transient', { persistent: false });
  await client.send('fleeting', 'persistent');

  await broker.restart();

  expect((await broker.waitForMessage('jobs')).text).toBe('kept');
  expect((await broker.waitForMessage('log')).text).toBe((await broker.peek('log'))[0].text);
  for (const queue of ['jobs', 'fleeting'])
    await expect(broker.waitForMessage(queue, BRIEFLY)).rejects.toThrow('No message reached');
});

test.each(['classic', 'quorum', 'stream'])('what was deleted with a %s queue does not count', async (type) => {
  const { broker, client } = await kit();
  const declare = () => client.assertQueue('jobs', { arguments: { 'x-queue-type': type } });
  await declare();
  await client.send('jobs', 'old');

  await client.deleteQueue('jobs');
  await expect(broker.waitForMessage('jobs', BRIEFLY)).rejects.toThrow('There is no such queue');
  await declare();
  await expect(broker.waitForMessage('jobs', BRIEFLY)).rejects.toThrow('No message reached');

  await client.send('jobs', 'new');
  expect((await broker.waitForMessage('jobs')).text).toBe('new');
});

test('what was purged does not count, but what a consumer took before does', async () => {
  const { broker, client } = await kit();
  await client.assertQueue('jobs');
  await client.send('jobs', ['taken', 'purged']);
  await client.take('jobs');

  await client.purgeQueue('jobs');

  expect((await broker.waitForMessage('jobs')).text).toBe('taken');
  await expect(broker.waitForMessage('jobs', BRIEFLY)).rejects.toThrow('No message reached');
});

test('what the consumer of an auto-delete queue took counts after it has gone', async () => {
  const { broker, client } = await kit();
  await client.assertQueue('replies', { autoDelete: true });
  await client.send('replies', 'x');
  await client.receive('replies', 1);
  await client.disconnect();

  expect((await broker.waitForMessage('replies')).text).toBe('x');
});

test('an async match is awaited, and two waits never get the same message', async () => {
  const { broker, client } = await kit();
  await client.assertQueue('jobs');
  await client.send('jobs', ['a', 'b', 'c']);
  const wait = (match) => broker.waitForMessage('jobs', { match, ...BRIEFLY });

  await expect(wait(async () => false)).rejects.toThrow('3 reached it and did not match');
  await expect(wait(() => Promise.reject(new Error('bad match')))).rejects.toThrow('bad match');
  await expect(wait(() => new Promise(() => {}))).rejects.toThrow('No matching message');
  const both = await Promise.all([1, 2].map(() => wait(async ({ text }) => text !== 'a')));
  expect(both.map(({ text }) => text)).toEqual(['b', 'c']);
});

test('each of 5,000 waits looks only at the message that it takes', async () => {
  const { broker, client } = await kit({ definitions: { queues: [{ name: 'jobs' }] } });
  const bodies = numbered(5000);
  const match = vi.fn(() => true);
  const waits = Promise.all(bodies.map(() => broker.waitForMessage('jobs', { match, timeoutMs: 60_000 })));

  await client.send('jobs', bodies);

  expect((await waits).map(({ text }) => text)).toEqual(bodies);
  expect(match).toHaveBeenCalledTimes(bodies.length);
});
