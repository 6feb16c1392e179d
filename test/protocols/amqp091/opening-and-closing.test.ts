// Rules that AMQP 0-9-1 shares with the other protocols, from a socket's arrival to its close.
import { expect, onTestFinished, test } from 'vitest';
import { WireClient } from '../../../compat/wire-client.ts';
import { PROTOCOL_HEADER } from '../../../src/protocols/amqp091/codec/frame-parser.ts';
import { FrameType } from '../../../src/protocols/amqp091/codec/generated/protocol.ts';
import { httpStage } from '../../auth/backends/support.ts';
import { stage } from '../../support/stage.ts';

async function dial(url: string) {
  const client = await WireClient.dial(url);
  onTestFinished(() => void client.socket.destroy());
  return client;
}

async function greeted(url: string) {
  const client = await dial(url);
  client.socket.write(PROTOCOL_HEADER);
  await client.expect(0, 'connection.start');
  return client;
}

test('a client that sends more than 256 frames before its login is dropped', async () => {
  const broker = await stage();
  const client = await greeted(broker.url);

  for (let count = 0; count < 257; count++) client.sendFrame(FrameType.heartbeat, 0);

  const refusal = expect.objectContaining({ level: 'warn', cause: expect.stringContaining('before it has logged in') });
  await expect.poll(() => broker.logs, { interval: 2, timeout: 10_000 }).toContainEqual(refusal);
  await broker.advance(3000);
  await client.until(() => client.closed);
});

test('a client that has not logged in cannot pile up answers to its closes', async () => {
  const client = await greeted((await stage()).url);

  for (let count = 0; count < 300; count++) client.send(0, 'connection.close');
  await client.until(() => client.inbox.length >= 256);
  client.socket.end();

  await client.until(() => client.closed);
  expect(client.inbox).toHaveLength(256);
});

test('a client is not dropped for silence while it waits, unread, for a login back end', async () => {
  const { broker, service, asked } = await httpStage();
  const held = [];
  service.answer = ({ path }, response) => (path === '/vhost' ? void held.push(response) : 'allow');
  const client = await dial(`amqp://ann:any@${new URL(broker.url).host}`);
  const loggingIn = client.login({ tune: { heartbeat: 1 } });
  await expect.poll(() => asked('/vhost'), { interval: 2, timeout: 10_000 }).toBe(1);

  await broker.advance(5000);
  held[0].end('allow');

  await loggingIn;
  expect((await client.call(1, 'channel.open')).method.name).toBe('channel.open-ok');
});

test.each([
  ['stored', undefined, { name: 'connection.close-ok' }],
  ['not stored', new Error('File too large'), { name: 'connection.close', replyCode: 506 }],
])('a client whose close meets a stop still hears that its work is %s', async (_, writeError, answer) => {
  const broker = await stage();
  const client = await broker.wire();
  await client.call(1, 'queue.declare', { queue: 'jobs', durable: true });
  broker.engine.writes.shut();
  client.publish(1, { routingKey: 'jobs' }, 'last', { deliveryMode: 2 });
  client.send(0, 'connection.close');
  await expect.poll(() => broker.core.clients.sessions.size, { interval: 2, timeout: 10_000 }).toBe(0);

  const stopping = broker.core.stop();
  broker.engine.writeError = writeError;
  broker.engine.writes.open();

  expect((await client.take()).method).toMatchObject(answer);
  await client.until(() => client.closed);
  await stopping;
  broker.engine.writeError = undefined;
});
