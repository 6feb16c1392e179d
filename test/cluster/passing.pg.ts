import { randomBytes } from 'node:crypto';
import { connect } from 'node:net';
import { AMQPWebSocketClient } from '@cloudamqp/amqp-client/amqp-websocket-client';
import { expect, onTestFinished, test, vi } from 'vitest';
import WebSocket from 'ws';
import { NodeTransport, Unreachable } from '../../src/cluster/node-transport.ts';
import { silentLogger } from '../../src/runtime/logger.ts';
import { answersOn, hastyLogin } from '../support/hasty-client.ts';
import { userWith } from '../support/operated.ts';
import { pipe } from '../support/pipe.ts';
import { twoNodes } from './support/nodes.ts';

test('the owner knows a client by its own name and address', async () => {
  const { a, b } = await twoNodes();
  const client = await b.client();
  const { localPort } = client.connection.stream;

  expect(await a.api('GET', '/connections')).toMatchObject([
    { node: 'a@here', user: 'guest', peer_port: localPort, port: b.port, client_properties: { product: 'amqplib' } },
  ]);
  await client.disconnect();
  await expect.poll(() => [a.broker.clients.connections.size, b.cluster?.relayedCount]).toEqual([0, 0]);
});

test('guest stays loopback-only, though the hop is on loopback', async () => {
  const { a, b } = await twoNodes({ definitions: userWith('ann') });
  const fromAfar = (user: string, password: string) => {
    const [near, far] = pipe();
    b.listeners.amqp.accept(far, { name: 'afar', isLoopback: false });
    near.write(hastyLogin(user, password));
    return answersOn(near);
  };
  const [guest, ann] = [fromAfar('guest', 'guest'), fromAfar('ann', 'clover-7')];

  await expect.poll(() => ann).toContain('channel.open-ok');
  expect(guest).toEqual(['connection.start']);
  expect([...a.broker.clients.connections].map(({ peer }) => peer)).toEqual([{ name: 'afar', isLoopback: false }]);
});

test.each([0, 3, 13, 20])(
  'frames sent behind connection.open arrive, with the last %i bytes held back',
  async (late) => {
    const { b } = await twoNodes();
    const bytes = hastyLogin('guest', 'guest');
    const socket = connect(b.port, '127.0.0.1');
    onTestFinished(() => void socket.destroy());
    const answers = answersOn(socket);

    socket.write(bytes.subarray(0, bytes.length - late));
    await expect.poll(() => answers).toContain('connection.open-ok');
    socket.write(bytes.subarray(bytes.length - late));

    await expect.poll(() => answers.slice(2)).toEqual(['connection.open-ok', 'channel.open-ok', 'channel.open-ok']);
  },
);

test('large bodies from several clients at once arrive intact', async () => {
  const { b } = await twoNodes();
  const echo = async (queue: string) => {
    const [client, body] = [await b.client(), randomBytes(6_000_000)];
    await client.assertQueue(queue);
    client.sendToQueue(queue, body, { persistent: true });
    return (await client.receive(queue, 1))[0].content.equals(body);
  };
  expect(await Promise.all(['x', 'y', 'z'].map(echo))).toEqual([true, true, true]);
});

test('a WebSocket client is passed through too', async () => {
  const { a, b } = await twoNodes();
  vi.stubGlobal('WebSocket', WebSocket);
  onTestFinished(() => void vi.unstubAllGlobals());
  const client = await new AMQPWebSocketClient(
    `${b.httpUrl?.replace('http', 'ws')}/ws`,
    '/',
    'guest',
    'guest',
  ).connect();
  await (await client.channel()).queueDeclare('by-websocket');
  await client.close();
  expect(a.broker.vhost('/').queues.has('by-websocket')).toBe(true);
});

test("the cluster's port serves no one without the secret", async () => {
  const { a } = await twoNodes();
  const address = a.cluster?.transport.ownAddress as string;
  const question = { method: 'GET', path: '/api/users', timeoutMs: 5000 };
  const plain = connect(Number(address.split(':')[1]), '127.0.0.1').on('error', () => {});
  const heard: Buffer[] = [];
  plain.on('data', (chunk) => heard.push(chunk)).write('GET /api/users HTTP/1.1\r\nHost: a\r\n\r\n');

  await new Promise((resolve) => plain.once('close', resolve));
  await expect(new NodeTransport(randomBytes(32), silentLogger).ask(address, question)).rejects.toThrow(Unreachable);

  expect(Buffer.concat(heard).toString()).not.toContain('HTTP');
  expect(a.logs.filter(({ msg }) => String(msg).includes('A stranger was turned away'))).toHaveLength(2);
  expect(await a.cluster?.transport.ask(address, question)).toMatchObject({ status: 200 });
});
