import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { WireClient } from '../../../compat/wire-client.ts';
import { Connection } from '../../../src/protocols/amqp091/connection.ts';
import { isLoopback, listen } from '../../../src/runtime/listening.ts';
import { startManualBroker } from '../../support/manual-broker.ts';
import { clientFor, stage } from '../../support/stage.ts';

test.each([
  ['guest:hunter2', 'the password is wrong'],
  ['mallory:hunter2', 'there is no such user'],
])('the refused login %s is logged with its cause, and without its password', async (credentials, cause) => {
  const broker = await stage();

  await expect(clientFor(broker.url.replace('guest:guest', credentials))).rejects.toThrow('403');

  expect(broker.logs).toContainEqual(expect.objectContaining({ msg: 'Login refused', cause }));
  expect(JSON.stringify(broker.logs)).not.toContain('hunter2');
});

test('guest may not come from another machine', async () => {
  const { broker, close } = await startManualBroker();
  onTestFinished(close);
  const stranger = { name: 'elsewhere', isLoopback: false };
  const listener = await listen({ host: '127.0.0.1', port: 0, protocol: 'AMQP' }, () =>
    createServer((socket) => new Connection(socket, stranger, broker)),
  );
  onTestFinished(listener.stop);

  await expect(clientFor(`amqp://${listener.authority}`)).rejects.toThrow('403');
});

test('loopback is known in all its forms', () => {
  const addresses = [
    '127.0.0.1',
    '127.9.9.9',
    '::1',
    '::ffff:127.0.0.1',
    '192.0.2.127',
    '::ffff:192.0.2.1',
    '::12',
    '',
  ];
  expect(addresses.filter(isLoopback)).toEqual(addresses.slice(0, 4));
});

test('channel, connection and header errors are each logged with their cause', async () => {
  const broker = await stage();
  const client = await broker.wire();
  await client.call(1, 'basic.get', { queue: 'nowhere' });
  await client.call(2, 'basic.qos');
  const browser = connect(Number(new URL(broker.url).port), '127.0.0.1').resume();
  await once(browser.end('GET / HTTP/1.1\r\n\r\n'), 'close');

  expect(broker.logs.filter(({ level }) => level === 'warn')).toMatchObject([
    { channel: 1, code: 404, cause: "NOT_FOUND - no queue 'nowhere' in vhost '/'" },
    { channel: 2, code: 504, cause: "CHANNEL_ERROR - expected 'channel.open'" },
    { msg: expect.stringContaining('does not speak AMQP') },
  ]);
});

test('connections beyond the limit are turned away, until one leaves', async () => {
  const broker = await stage({ settings: { maxConnections: 1 } });
  const first = await broker.wire();

  await expect(WireClient.open(broker.url)).rejects.toThrow('closed the socket');

  await first.close();
  await expect.poll(() => WireClient.open(broker.url), { interval: 1 }).toBeInstanceOf(WireClient);
});
