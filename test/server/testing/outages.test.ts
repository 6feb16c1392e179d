import { once } from 'node:events';
import { createServer } from 'node:net';
import { connect } from 'amqplib';
import { expect, test, vi } from 'vitest';
import { deadLettersTo, kit } from '../../support/kit.ts';
import { clientFor, textOf } from '../../support/stage.ts';

const closing = (model) => new Promise((resolve) => model.once('close', resolve));
const definitions = { queues: [{ name: 'jobs' }, { name: 'log', arguments: { 'x-queue-type': 'stream' } }] };

test('a stopped broker refuses connections, and starts on the same port with what is durable', async () => {
  const { broker, client, texts } = await kit({ definitions, httpPort: 0 });
  await client.send('jobs', 'kept');
  await client.send('jobs', 'transient', { persistent: false });
  const closed = closing(client.model);

  await broker.stop();
  await broker.stop();

  expect(await closed).toMatchObject({ code: 320 });
  await expect(clientFor(broker.url)).rejects.toMatchObject({ code: 'ECONNREFUSED' });
  await expect(broker.publish('', 'jobs', 'x')).rejects.toMatchObject({ code: 320 });
  expect((await fetch(`${broker.httpUrl}/health`)).status).toBe(503);
  const waiting = broker.waitForMessage('jobs');
  await broker.start();
  const again = await clientFor(broker.url);
  await broker.start();
  await again.send('jobs', 'later');
  expect([await texts('jobs'), (await waiting).text]).toEqual([['kept', 'later'], 'kept']);
  expect((await fetch(`${broker.httpUrl}/health`)).status).toBe(200);
});

test('what expires during a stop is dead-lettered at the start', async () => {
  const { broker, client } = await kit({ definitions });
  await client.assertQueue('brief', { messageTtl: 1000, ...deadLettersTo('jobs') });
  await client.send('brief', 'late');

  await broker.stop();
  await broker.clock.advance(1000);
  await broker.start();

  expect((await broker.waitForMessage('jobs')).text).toBe('late');
});

test('a start says that its port was taken meanwhile, and can be tried again', async () => {
  const { broker } = await kit();
  await broker.stop();
  const squatter = createServer().listen(broker.port, '127.0.0.1');
  await once(squatter, 'listening');

  await expect(broker.start()).rejects.toThrow(`The AMQP port ${broker.port} is in use`);

  await once(squatter.close(), 'close');
  await broker.start();
  await expect(clientFor(broker.url)).resolves.toBeDefined();
});

test.each(['reset', 'restart'])('a %s also ends a stop', async (step) => {
  const { broker } = await kit({ definitions });
  await broker.stop();
  await expect(broker.start({ vhost: '/' })).rejects.toThrow('the whole broker is stopped');

  await broker[step]();

  expect(await (await clientFor(broker.url)).depth('jobs')).toBe(0);
});

test('a crash says no goodbye, and only what was stored survives it', async () => {
  const { broker, client, texts } = await kit({ definitions });
  for (const queue of ['jobs', 'log']) await client.send(queue, 'confirmed');
  await client.send('jobs', 'transient', { persistent: false });
  const closed = closing(client.model);
  const unconfirmed = Promise.allSettled(['jobs', 'log'].map((queue) => broker.publish('', queue, 'unconfirmed')));

  await broker.faults.crash();

  expect(await closed).not.toMatchObject({ code: 320 });
  expect(await unconfirmed).toMatchObject([{ status: 'rejected' }, { status: 'rejected' }]);
  expect(await broker.peek('jobs')).toMatchObject([{ text: 'confirmed', redelivered: true }]);
  expect(await texts('log')).toEqual(['confirmed']);
  for (const queue of ['jobs', 'log']) {
    const lost = broker.waitForMessage(queue, { match: ({ text }) => text !== 'confirmed', timeoutMs: 20 });
    await expect(lost).rejects.toThrow('No matching message');
  }
  await (await clientFor(broker.url)).send('jobs', 'later');
  await broker.restart();
  expect(await texts('jobs')).toEqual(['confirmed', 'later']);
});

test('a crash loses an ack that was not stored yet, and a restart does not', async () => {
  const { broker, texts } = await kit({ definitions });
  const ackAndThen = async (outage) => {
    await broker.publish('', 'jobs', 'x');
    for await (const job of broker.consume('jobs')) {
      job.ack();
      await outage();
    }
    return texts('jobs');
  };

  expect(await ackAndThen(broker.restart)).toEqual([]);
  expect(await ackAndThen(broker.faults.crash)).toEqual(['x']);
});

test.each(['unfreezeConnections', 'clear'])('nothing passes a frozen connection until %s', async (undo) => {
  const { broker, client, texts } = await kit({ definitions });
  await client.assertQueue('inbox');
  const onDelivery = vi.fn();
  await client.consume('inbox', onDelivery);

  await broker.faults.freezeConnections();
  const sent = client.send('jobs', 'from the frozen client');
  await (await clientFor(broker.url)).send('inbox', 'to the frozen client');

  expect([await texts('jobs'), onDelivery.mock.calls]).toEqual([[], []]);
  await Promise.all([broker.faults[undo](), sent]);
  expect(await texts('jobs')).toEqual(['from the frozen client']);
  expect(textOf(onDelivery.mock.calls[0][0])).toBe('to the frozen client');
});

test('both ends of a frozen connection give up by their own heartbeats', async () => {
  const { broker } = await kit({ definitions });
  const connection = await connect(`${broker.url}?heartbeat=1`);
  await broker.publish('', 'jobs', 'held');
  await (await connection.createChannel()).get('jobs');
  const failed = once(connection, 'error');

  await broker.faults.freezeConnections();

  expect(await broker.waitForSettlement('jobs', { timeoutMs: 20_000 })).toMatchObject({ outcome: 'requeued' });
  expect((await failed)[0].message).toBe('Heartbeat timeout');
});

test('a wait for a consumer passes over a frozen one', async () => {
  const { broker, client } = await kit({ definitions });
  await client.consume('jobs', () => {});

  await broker.faults.freezeConnections();

  await expect(broker.waitForConsumer('jobs', { timeoutMs: 1 })).rejects.toThrow('got no consumer');
  await (await clientFor(broker.url)).consume('jobs', () => {});
  await expect(broker.waitForConsumer('jobs')).resolves.toBeUndefined();
});

test('a frozen client hears that it was closed only when it is unfrozen', async () => {
  const { broker, client, texts } = await kit({ definitions });
  const onClose = vi.fn();
  const closed = closing(client.model.on('close', onClose));
  await broker.faults.freezeConnections();

  await broker.faults.closeConnections();

  await texts('jobs');
  expect(onClose).not.toHaveBeenCalled();
  await broker.faults.unfreezeConnections();
  expect(await closed).toMatchObject({ code: 320 });
});

test.each([
  ['drop', (broker) => broker.faults.dropConnections()],
  ['crash', (broker) => broker.faults.crash()],
  ['restart', (broker) => broker.restart()],
  ['reset of its vhost', (broker) => broker.reset({ vhost: '/' })],
  ['close', (broker) => broker.close()],
])('a %s ends a frozen connection', async (_, end) => {
  const { broker, client } = await kit();
  const closed = closing(client.model);
  await broker.faults.freezeConnections();

  await end(broker);

  expect(await closed).toBeInstanceOf(Error);
});
