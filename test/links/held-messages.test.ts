import { expect, onTestFinished, test } from 'vitest';
import { PartitionProxy } from '../../compat/cluster/partition-proxy.ts';
import { RemoteEnd } from '../../src/links/ends/remote-end.ts';
import { Forwarder } from '../../src/links/forwarder.ts';
import { obstacleOf } from '../../src/links/obstacles.ts';
import { frameError } from '../../src/message/errors.ts';
import { EMPTY_TABLE } from '../../src/message/field.ts';
import { bodyOf } from '../../src/message/message.ts';
import { parseAmqpUri } from '../../src/protocols/amqp091/client/uri.ts';
import { numbered, scratchFolder } from '../support/stage.ts';
import { eventually, linkStage } from './support.ts';

const quorum = (given = {}) => ({ arguments: { 'x-queue-type': 'quorum', ...given } });
const FULL = { maxLength: 0, overflow: 'reject-publish' };
const TO_NOWHERE = { 'dest-queue': undefined, 'dest-exchange': 'amq.fanout' };

test.each(['3.13', '4.2', '4.3'])(
  'stops and crashes use up no delivery limit of a local queue, as RabbitMQ %s',
  async (rabbitmqVersion) => {
    const host = await linkStage({ dataDir: scratchFolder(), rabbitmqVersion });
    const client = await host.client();
    await client.assertQueue('in', quorum({ 'x-delivery-limit': 0 }));
    await client.assertQueue('out', FULL);
    await client.send('in', numbered(3));
    await host.putShovel();
    for (const stop of [() => host.api('DELETE', '/shovels/vhost/%2F/s/restart'), host.restart, host.crash]) {
      await host.reaches({ pending: 3 });
      await host.store.journal.flush();
      await stop();
    }
    await host.reaches({ pending: 3 });
    await host.api('DELETE', '/shovels/vhost/%2F/s');
    await eventually(() => host.api('GET', '/queues/%2F/in')).toMatchObject({ messages_ready: 3 });
    const left = await (await host.client()).drain('in');
    expect(left.map(({ content, fields }) => `${content} ${fields.redelivered}`)).toEqual([
      '0 true',
      '1 true',
      '2 true',
    ]);
  },
);

test.each(['4.2', '4.3'])("an exchange's messages outlast the ack timeout, as RabbitMQ %s", async (rabbitmqVersion) => {
  const host = await linkStage({ rabbitmqVersion });
  const client = await host.client();
  await client.assertQueue('out', FULL);
  await host.putShovel({ 'src-queue': undefined, 'src-exchange': 'amq.fanout' });
  await host.reaches({ state: 'running' });
  client.publish('amq.fanout', '', Buffer.from('held'));
  await host.reaches({ pending: 1, blocked_status: 'flow' });
  await host.advance(31 * 60_000);
  expect(await host.status()).toMatchObject({ state: 'running', pending: 1 });
});

test.each([
  [1, ['held']],
  [2, ['held', 'held']],
])(
  'a source that is cut twice is left alone until what is held is safe, with a limit of %i',
  async (limit, arrived) => {
    const [host, far] = [await linkStage(), await linkStage()];
    const proxy = await PartitionProxy.to(Number(new URL(far.url).port));
    onTestFinished(() => proxy.close());
    const [source, destination] = [await far.client(), await host.client()];
    await source.assertQueue('in', quorum({ 'x-delivery-limit': limit }));
    await source.send('in', 'held');
    await host.putShovel({
      ...TO_NOWHERE,
      'src-uri': `amqp://127.0.0.1:${proxy.port}?heartbeat=3600&connection_timeout=3600000`,
    });
    for (let returns = 0; returns <= 1; returns++) {
      await eventually(() => host.advance(5000).then(() => host.status())).toMatchObject({ pending: 1 });
      proxy.drop();
      await host.reaches({ state: 'down' });
    }
    await host.advance(100_000);
    expect(await host.status()).toMatchObject({ state: 'down', reason: expect.stringContaining('delivery limit') });

    await destination.assertQueue('out');
    await destination.bindQueue('out', 'amq.fanout', '');
    await eventually(() => host.advance(5000).then(() => far.api('GET', '/queues/%2F/in'))).toMatchObject({
      messages: 0,
      consumers: 1,
    });
    expect(await destination.drainTexts('out')).toEqual(arrived);
  },
);

test.each([
  ['refused', {}],
  ['unroutable', TO_NOWHERE],
])('a message that is %s and kept is not recorded as lost', async (_, shovel) => {
  const host = await linkStage();
  const client = await host.client();
  await client.assertQueue('in');
  await client.assertQueue('out', FULL);
  await client.send('in', 'held');
  await host.putShovel(shovel);
  await host.reaches({ pending: 1, blocked_status: 'flow' });
  expect(await host.api('GET', '/losses/%2F')).toMatchObject({ losses: [] });
});

test('a shovel that feeds itself stops once its forward headers are too large, and keeps the message', async () => {
  const host = await linkStage();
  const client = await host.client();
  // Each round adds the name twice.
  const queue = 'q'.repeat(255);
  await client.assertQueue(queue);
  await client.send(queue, 'round', { headers: { filler: 'x'.repeat(60_000) } });
  await host.putShovel({ 'src-queue': queue, 'dest-queue': queue, 'dest-add-forward-headers': true });
  await host.reaches({ state: 'down', reason: expect.stringContaining('Links may form a loop') });
  expect(await host.api('GET', `/queues/%2F/${queue}`)).toMatchObject({ messages: 1 });
});

test('a message that cannot be read stays at the source, and others pass it', async () => {
  const host = await linkStage();
  const client = await host.client();
  for (const queue of ['in', 'out']) await client.assertQueue(queue);
  await client.send('in', ['odd', 'plain']);
  const dial = () => RemoteEnd.dial(parseAmqpUri(host.url), { name: 'Test link' });
  const [source, destination] = [await dial(), await dial()];
  // Only another broker would deliver such a message.
  const convert = (message) => {
    if (bodyOf(message).toString() === 'odd') throw frameError('nested too deeply');
    return { ...message, routingKey: 'out' };
  };
  const options = { source, convert, ackMode: 'on-confirm', keepsUnroutable: true } as const;
  const forwarder = new Forwarder(options, host.clock, (error) => expect.unreachable(String(error)));
  forwarder.setDestination(destination);
  const { onMessage } = forwarder;
  await source.consume({ queue: 'in', prefetch: 0, noAck: false, arguments: EMPTY_TABLE, onMessage });
  await eventually(() => forwarder.forwardedCount).toBe(1);
  expect(obstacleOf(forwarder, destination)).toContain('nested too deeply');
  await Promise.all([source.close(), destination.close()]);
  expect([await client.drainTexts('in'), await client.drainTexts('out')]).toEqual([['odd'], ['plain']]);
});

test('while the destination cannot write, messages stay at the source and do not multiply', async () => {
  const [host, far] = [await linkStage(), await linkStage()];
  const source = await far.client();
  await host.putShovel({ 'src-uri': `${far.url}?heartbeat=3600` });
  await host.reaches({ state: 'running' });
  host.engine.writeError = new Error('No space left on device');
  await source.send('in', numbered(5));
  await eventually(() => host.core.vhost('/').anyQueue('out').readyCount).toBeGreaterThan(0);
  await host.advance(20_000);
  expect(await far.api('GET', '/queues/%2F/in')).toMatchObject({ messages: 5 });
  host.engine.writeError = undefined;
  await host.reachesInTime({ forwarded: 5 });
  expect(await (await host.client()).drainTexts('out')).toEqual(numbered(5));
});
