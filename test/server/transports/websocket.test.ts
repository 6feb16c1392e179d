import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { WebSocket } from 'ws';
import { loadConfiguration } from '../../../src/cli/config/configuration.ts';
import { configuredStage, fileWith, operatedStage } from '../../support/operated.ts';
import { browserClient, socketUrlOf } from './browser-client.ts';
import { CA, pathOf, secureBroker, showing } from './secure-broker.ts';

test('messages of any size pass between a WebSocket client and a TCP client', async () => {
  const broker = await operatedStage();
  const [page, worker] = [await browserClient(socketUrlOf(broker)), await broker.client()];
  const bodies = [0, 1, 8184, 8185, 300_000].map((size) => randomBytes(size).toString('hex').slice(size));
  const channel = await page.channel();
  await channel.confirmSelect();
  for (const queue of ['up', 'down']) await channel.queueDeclare(queue);

  for (const body of bodies) await channel.basicPublish('', 'up', body);
  await worker.send('down', await worker.drainTexts('up'));
  const received: unknown[] = [];
  await channel.basicConsume('down', {}, (message) => void received.push(message.bodyToString()));

  await expect.poll(() => received.length, { interval: 1 }).toBe(bodies.length);
  expect(received).toEqual(bodies);
  await page.close();
});

test('a wrong password is refused as over TCP', async () => {
  const broker = await operatedStage();

  await expect(browserClient(socketUrlOf(broker), {}, 'wrong')).rejects.toThrow('ACCESS_REFUSED');
});

test('a page that vanishes gives back its deliveries', async () => {
  const broker = await operatedStage();
  const [page, worker] = [await browserClient(socketUrlOf(broker)), await broker.client()];
  await worker.assertQueue('jobs');
  await worker.send('jobs', 'paint');
  await (await page.channel()).basicGet('jobs', { noAck: false });

  (Reflect.get(page, 'socket') as WebSocket).terminate();

  expect(await worker.receive('jobs', 1)).toMatchObject([{ fields: { redelivered: true } }]);
});

test('over HTTPS it is held to the rules for client certificates', async () => {
  const broker = await secureBroker({ verify: 'verify_peer' });
  const url = `wss://127.0.0.1:${broker.httpsPort}`;

  const page = await browserClient(url, { ...CA, ...showing('hare') });

  expect(await (await page.channel()).queueDeclare('sealed')).toMatchObject({ name: 'sealed' });
  await expect(browserClient(url, { ...CA, ...showing('forged') })).rejects.toBeDefined();
  await page.close();
});

test.each([
  [{ origin: 'http://localhost:5173' }, 'opened'],
  [{ origin: 'https://shop.example' }, 'opened'],
  [{ origin: 'https://stranger.example' }, 'Unexpected server response: 403'],
  [{ origin: 'http://localhost.stranger.example' }, 'Unexpected server response: 403'],
  [{ host: 'rabbitmq.shop' }, 'opened'],
  [{ origin: 'null' }, 'Unexpected server response: 403'],
  [{ origin: 'http://rebound.example', host: 'rebound.example' }, 'Unexpected server response: 403'],
])('a page that sends %o: %s', async (headers, outcome) => {
  const broker = await configuredStage('management.cors.allow_origins.1 = https://shop.example');
  const socket = new WebSocket(socketUrlOf(broker), 'amqp', { headers });

  const opening = once(socket, 'open').then(() => 'opened');

  expect(await opening.catch((error) => error.message)).toBe(outcome);
  socket.terminate();
});

test('close() tells clients why, and ends sockets that never spoke', async () => {
  const broker = await operatedStage();
  const page = await browserClient(socketUrlOf(broker));
  const farewell = new Promise((resolve) => (page.onerror = resolve));
  const mute = new WebSocket(socketUrlOf(broker));
  await once(mute, 'open');
  const ended = once(mute, 'close');

  await broker.close();

  expect(String(await farewell)).toContain('CONNECTION_FORCED');
  await ended;
});

test("an offer of another protocol, which Java's HTTP client makes unasked, is passed over", async () => {
  const broker = await operatedStage();
  const headers = { connection: 'Upgrade', upgrade: 'h2c', 'content-type': 'application/json' };
  const call = request(`${broker.httpUrl}/api/queues/%2F/orders`, { method: 'PUT', auth: 'guest:guest', headers });

  const [response] = await once(call.end('{"durable":true}'), 'response');

  expect([response.statusCode, await text(response)]).toEqual([201, '']);
  expect(await broker.api('GET', '/queues/%2F/orders')).toMatchObject({ durable: true });
});

const certificatesUnder = (prefix: string) =>
  Object.entries({ certfile: 'server', keyfile: 'key', cacertfile: 'ca' }).map(
    ([key, name]) => `${prefix}.${key} = ${pathOf(name)}`,
  );
const ONLY_AMQPS = ['listeners.tcp = none', 'listeners.ssl.default = 0', ...certificatesUnder('ssl_options')];
const PLAIN_HTTP = 'management.tcp.port = 0';
const HTTPS = ['management.ssl.port = 0', ...certificatesUnder('management.ssl')];

test.each([
  ['AMQP needs TLS', [...ONLY_AMQPS, PLAIN_HTTP], 403],
  ['AMQP needs a certificate, and HTTPS does not', [...ONLY_AMQPS, 'ssl_options.verify = verify_peer', ...HTTPS], 403],
  ['it is turned off', ['listeners.tcp.default = 0', PLAIN_HTTP, 'leveret.websocket = false'], 403],
  ['AMQP needs TLS, and it is turned on', [...ONLY_AMQPS, PLAIN_HTTP, 'leveret.websocket = true'], 101],
])('a WebSocket obeys the listeners when %s', async (_, lines, status) => {
  const config = fileWith('rabbitmq.conf', lines.join('\n'));
  const broker = await operatedStage(
    (await loadConfiguration({ config, memory: true, host: '127.0.0.1' }, {})).options,
  );
  const socket = new WebSocket(socketUrlOf(broker), CA).on('error', () => {});

  const answered = await new Promise((resolve) => {
    socket.on('upgrade', ({ statusCode }) => resolve(statusCode));
    socket.on('unexpected-response', (_, { statusCode }) => resolve(statusCode));
  });
  socket.terminate();

  expect(answered).toBe(status);
});

test('a WebSocket is no way around an AMQP listener that is kept to loopback', async () => {
  const config = fileWith('rabbitmq.conf', 'leveret.default_host = 0.0.0.0\nlisteners.tcp.default = 127.0.0.1:5672');

  const { listeners } = (await loadConfiguration({ config }, {})).options;

  expect(listeners).toContainEqual(expect.objectContaining({ protocol: 'http', refusesWebSocket: true }));
});

test('a client that sends much before it logs in is dropped', async () => {
  const broker = await operatedStage();
  const socket = new WebSocket(socketUrlOf(broker), 'amqp');
  await once(socket, 'open');

  socket.on('error', () => {}).send(Buffer.alloc(2 ** 20), { fin: false });

  await new Promise((resolve) => socket.on('close', resolve));
  expect(broker.logs).toContainEqual(expect.objectContaining({ cause: 'it sent too much before logging in' }));
});
