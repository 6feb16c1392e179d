// Wherever the broker can know that a proxy stands before it, a client does not count as one on loopback.
import { once } from 'node:events';
import { request } from 'node:http';
import { connect } from 'node:net';
import type { Duplex } from 'node:stream';
import mqttPacket from 'mqtt-packet';
import { expect, test } from 'vitest';
import WebSocket, { createWebSocketStream } from 'ws';
import { frameOf } from '../../compat/protocols/stomp/wire.ts';
import { method } from '../../compat/wire-client.ts';
import { PROTOCOL_HEADER } from '../../src/protocols/amqp091/codec/frame-parser.ts';
import { FrameWriter } from '../../src/protocols/amqp091/codec/frame-writer.ts';
import { socketUrlOf } from '../server/transports/browser-client.ts';
import { configuredStage } from '../support/operated.ts';

const GUEST = { authorization: `Basic ${btoa('guest:guest')}` };
const POLLING = { interval: 2, timeout: 10_000 };
const FORWARDED = { 'x-forwarded-for': '203.0.113.7' };
/** More than Node keeps of one request. */
const FILLERS = Object.fromEntries(Array.from({ length: 1100 }, (_, index) => [`h${index}`, '']));

const PROXY_PREAMBLES = [
  Buffer.from('PROXY TCP4 203.0.113.7 127.0.0.1 50000 5672\r\n'),
  Buffer.from('0d0a0d0a000d0a515549540a2111000ccb0071077f000001c3501628', 'hex'),
];

function amqpLogin() {
  const frames = new FrameWriter(8192);
  frames.method(0, method('connection.start-ok', { mechanism: 'PLAIN', response: Buffer.from('\0guest\0guest') }));
  frames.method(0, method('connection.tune-ok', { channelMax: 1, frameMax: 8192 }));
  frames.method(0, method('connection.open', { virtualHost: '/' }));
  return Buffer.concat([PROTOCOL_HEADER, ...frames.take()]);
}

/** The MQTT and STOMP clients name no user, and so log in as `guest`. */
const LOGINS = {
  amqp: amqpLogin(),
  mqtt: mqttPacket.generate({ cmd: 'connect', clientId: 'sensor' }),
  stomp: frameOf('CONNECT'),
};

const everyPort = () =>
  configuredStage('leveret.web_mqtt = true\nleveret.web_stomp = true', { LEVERET_METRICS_PORT: '0' });
type Configured = Awaited<ReturnType<typeof everyPort>>;

const portOf = ({ listeners }: Configured, protocol: string) =>
  listeners.all.find((listener) => listener.protocol === protocol).port;

/** Sends the bytes, and waits until the broker has opened a session, refused the login or hung up. */
async function getsSession(broker: Configured, stream: Duplex, bytes: Buffer) {
  stream.on('error', () => {}).resume();
  stream.write(bytes);
  const hasSession = () => broker.core.clients.sessions.size > 0;
  const isRefused = () => stream.readableEnded || broker.logs.some(({ msg }) => msg === 'Login refused');
  await expect.poll(() => hasSession() || isRefused() || stream.destroyed, POLLING).toBe(true);
  const isLetIn = hasSession();
  stream.destroy();
  await expect.poll(() => broker.core.clients.connections.size, POLLING).toBe(0);
  return isLetIn;
}

async function statusOf(port: number, path: string, headers: object) {
  const [response] = await once(request({ host: '127.0.0.1', port, path, headers, agent: false }).end(), 'response');
  return response.resume().statusCode;
}

test.each(Object.keys(LOGINS))('over %s, guest cannot log in after a preamble of the PROXY protocol', async (name) => {
  const broker = await everyPort();
  const isLetIn = (...parts: Buffer[]) =>
    getsSession(broker, connect(portOf(broker, name), '127.0.0.1'), Buffer.concat(parts));

  for (const preamble of PROXY_PREAMBLES) expect(await isLetIn(preamble, LOGINS[name])).toBe(false);
  expect(await isLetIn(LOGINS[name])).toBe(true);
});

test.each(
  Object.keys(LOGINS).flatMap((name) => [
    { name, through: 'no proxy', headers: {}, isLetIn: true },
    { name, through: 'a proxy', headers: FORWARDED, isLetIn: false },
    { name, through: 'a proxy, with many headers', headers: { ...FILLERS, ...FORWARDED }, isLetIn: false },
  ]),
)('over WebSocket and $name, through $through, guest is let in: $isLetIn', async ({ name, headers, isLetIn }) => {
  const broker = await everyPort();
  const url = name === 'amqp' ? socketUrlOf(broker) : broker.listeners.urlOf(`web-${name}`);
  // The headers are added last, as a proxy's are.
  const finishRequest = (upgrade) => {
    for (const [header, value] of Object.entries(headers)) upgrade.setHeader(header, value);
    upgrade.setHeader('connection', 'Upgrade').end();
  };
  const socket = new WebSocket(url, name === 'stomp' ? 'v12.stomp' : name, { finishRequest });

  expect(await getsSession(broker, createWebSocketStream(socket), LOGINS[name])).toBe(isLetIn);
});

test("the API and the metrics port refuse guest behind each proxy's header", async () => {
  const broker = await everyPort();
  const areOpen = async (headers: object) => {
    const first = { host: 'localhost', ...GUEST };
    const statuses = [
      await statusOf(portOf(broker, 'http'), '/api/whoami', { ...first, ...headers }),
      await statusOf(portOf(broker, 'metrics'), '/metrics/per-object', { ...first, ...headers }),
    ];
    return statuses.map((status) => status === 200);
  };
  const names = `forwarded via x-forwarded x-forwarded-host forwarded-for x-original-forwarded-for x-real-ip client-ip
    true-client-ip x-cluster-client-ip fly-client-ip x-azure-clientip cf-connecting-ip x-envoy-external-address cdn-loop`;

  expect(await areOpen({ 'user-agent': 'curl', 'x-reason': 'a test' })).toEqual([true, true]);
  for (const name of names.split(/\s+/)) expect(await areOpen({ [name]: '203.0.113.7' }), name).toEqual([false, false]);
  expect(await areOpen({ ...FILLERS, ...FORWARDED })).toEqual([false, false]);
});
