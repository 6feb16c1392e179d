import { inspect } from 'node:util';
import { expect, test } from 'vitest';
import { SERVICE_PASSWORD } from '../../../compat/logins/servers.ts';
import { connectRhea, textOf } from '../../../compat/protocols/amqp10/client.ts';
import { filters, frame, message, receiverFrame, senderFrame } from '../../../compat/protocols/amqp10/wire.ts';
import { amqp } from '../../../src/message/amqp10/value.ts';
import { SASL_HEADER } from '../../../src/protocols/amqp10/frames.ts';
import { httpStage, oauth2Stage, scoped, signer } from '../../auth/backends/support.ts';
import { CA, secureBroker } from '../../server/transports/secure-broker.ts';
import { configuredStage, operatedStage } from '../../support/operated.ts';
import { as, rheaFor, wireFor } from './support.ts';

const TEMPORARY = { dynamic: true, capabilities: ['temporary-queue'] };

test("a wrong password, a foreign vhost and a user's limit each refuse the client, and the log says why", async () => {
  const broker = await operatedStage();
  await broker.addUser('ann');
  await broker.api('PUT', '/vhosts/shop');
  await broker.api('PUT', '/user-limits/ann/max-connections', { value: 1 });

  await expect(rheaFor(broker, { password: 'wrong' })).rejects.toThrow('unauthorized-access');
  await expect(rheaFor(broker, { ...as('ann'), hostname: 'vhost:shop' })).rejects.toThrow('disconnected');
  const first = await rheaFor(broker, as('ann'));
  await expect(rheaFor(broker, as('ann'))).rejects.toThrow('disconnected');
  await broker.api('DELETE', '/users/ann');

  await expect(first.failed).rejects.toThrow('amqp:internal-error: Connection forced');
  expect(JSON.stringify(broker.logs)).toMatch(/Login refused.*vhost 'shop'.*limit/);
});

test('a missing permission ends the session, and leaves no queue behind', async () => {
  const broker = await operatedStage();
  await (await broker.client()).assertQueue('theirs');
  await broker.addUser('ann', { configure: '^amq.(dyn|gen)', write: '^amq.(topic|gen)', read: '^amq.(topic|gen)' });
  await broker.api('PUT', '/topic-permissions/%2F/ann', { exchange: 'amq.topic', write: '^ann', read: '^ann' });
  const attempts = [
    (ann) => ann.sender('/queues/theirs'),
    (ann) => ann.receiver('/queues/theirs'),
    (ann) => ann.receiver(TEMPORARY),
    (ann) => ann.receiver('/topic/bob'),
    (ann) => ann.request('PUT', '/queues/new', {}),
    (ann) => ann.request('DELETE', '/queues/theirs/messages'),
    async (ann) => (await ann.sender()).send({ to: '/queues/theirs', body: '' }),
    async (ann) =>
      (await ann.sender('/exchanges/amq.topic/ann')).send({ message_annotations: { 'x-cc': ['bob'] }, body: '' }),
    async (ann) => (await ann.sender('/exchanges/amq.topic/ann')).send({ user_id: 'ann\0', body: '' }),
  ];

  for (const attempt of attempts)
    await expect(attempt(await rheaFor(broker, as('ann')))).rejects.toThrow('amqp:unauthorized-access');

  expect([...broker.core.vhost('/').queues.keys()]).toEqual(['theirs']);
});

test('frames are carried out once and in order while a login server decides', async () => {
  const { broker } = await httpStage();
  const client = await rheaFor(broker, { username: 'ann', password: SERVICE_PASSWORD });
  const replies = await client.receiver(TEMPORARY);
  const { send } = await client.sender();
  const long = 'x'.repeat(300_000);

  await Promise.all([long, 'short'].map((body) => send({ to: replies.link.source.address, body })));

  expect([textOf((await replies.next()).message), textOf((await replies.next()).message)]).toEqual([long, 'short']);
  expect((await client.request('PUT', '/queues/ann.q', {})).status).toBe(201);
  expect(broker.core.vhost('/').queues.size).toBe(2);
});

test('a new token replaces the permissions, and a bad one closes the connection', async () => {
  const broker = await oauth2Stage();
  const client = await rheaFor(broker, { username: 'x', password: signer.token(scoped('read:*/*')) });

  expect((await client.request('PUT', '/auth/tokens', Buffer.from(signer.token(scoped('configure:*/*'))))).status).toBe(
    204,
  );

  expect((await client.request('PUT', '/queues/q', {})).status).toBe(201);
  await expect(client.request('PUT', '/auth/tokens', Buffer.from('a.b.c'))).rejects.toThrow('unauthorized-access');
});

test('the configuration limits sessions, links, messages and addresses', async () => {
  const broker =
    await configuredStage(`session_max_per_connection = 2\nlink_max_per_session = 3\nmax_message_size = 1000
    deprecated_features.permit.amqp_address_v1 = false`);
  const wire = wireFor(broker);
  const part = frame('transfer', { handle: 1, 'delivery-id': 0, more: true }, Buffer.alloc(600));

  wire.write(senderFrame(0, 'old'), senderFrame(1, undefined), part, part);

  expect([(await wire.next('open')).number(3), (await wire.next('begin')).number(4)]).toEqual([1, 2]);
  expect(await wire.errorIn('detach')).toContain('is an address of version 1');
  expect(await wire.errorIn('end')).toContain('amqp:link:message-size-exceeded');
});

test('unfinished messages are limited together, and an aborted one is dropped', async () => {
  const broker = await configuredStage('max_message_size = 1000');
  await (await broker.client()).assertQueue('q');
  const wire = wireFor(broker);
  const start = (handle: number) => [
    senderFrame(handle, '/queues/q'),
    frame('transfer', { handle, 'delivery-id': handle, more: true }, message('x'.repeat(900))),
  ];

  wire.write(...start(0), frame('transfer', { handle: 0, aborted: true }), ...[1, 2, 3, 4, 5].flatMap(start));

  expect(await wire.errorIn('end')).toContain('unfinished messages take more than 4000 bytes');
  expect(broker.core.vhost('/').anyQueue('q').readyCount).toBe(0);
});

test('large messages in many frames wait their turn, and idle senders hold up others only briefly', async () => {
  const broker = await operatedStage();
  const client = await broker.client();
  await client.assertQueue('q');
  const whole = message('x'.repeat(1_200_000));
  const part = (index: number) =>
    frame(
      'transfer',
      { handle: 0, 'delivery-id': 0, more: index < 20 },
      whole.subarray(60_000 * index, 60_000 * (index + 1)),
    );
  const wires = Array.from({ length: 6 }, () => wireFor(broker));
  const allButLast = Array.from({ length: 20 }, (_, index) => part(index));

  for (const wire of wires) wire.write(senderFrame(0, '/queues/q'), ...allButLast);

  await expect.poll(() => broker.core.intake.waiting.size, { timeout: 10_000 }).toBe(2);
  await broker.advance(1000);
  await expect.poll(() => broker.core.intake.waiting.size, { timeout: 10_000 }).toBe(0);
  for (const wire of wires) wire.write(part(20));
  for (const wire of wires) await wire.next('disposition');
  expect(await client.depth('q')).toBe(6);
});

test("a connection's links are limited by the size of their attaches", async () => {
  const wire = wireFor(await operatedStage());
  const padded = (handle: number) => senderFrame(handle, undefined, { properties: { pad: 'x'.repeat(120_000) } });

  wire.write(...Array.from({ length: 35 }, (_, handle) => padded(handle)));

  expect(await wire.errorIn('detach')).toContain('attaches may take 4194304 bytes');
});

test('tiny values in an attach are dropped, or counted by what they take in memory', async () => {
  const broker = await operatedStage();
  await (await broker.client()).assertQueue('s', { arguments: { 'x-queue-type': 'stream' } });
  const wire = wireFor(broker);
  const padded = { properties: { pad: amqp.list([amqp.symbol('padding')]) } };
  const filter = filters({ 'rabbitmq:stream-filter': amqp.list(Array(42_000).fill(amqp.string(''))) });

  wire.write(senderFrame(0, '/queues/s', padded), receiverFrame(1, '/queues/s', padded));
  wire.write(receiverFrame(2, { address: '/queues/s', filter }));

  expect(await wire.errorIn('detach')).toContain('attaches may take 4194304 bytes');
  const [{ channels }] = [...broker.core.clients.sessions].slice(-1);
  const links = [...[...channels][0].output.links.values()].map(({ host, queue, subscription, ...kept }) => kept);
  expect([links.length, inspect(links, { depth: 9 }).includes('padding')]).toEqual([2, false]);
});

test("a connection's properties are limited", async () => {
  const broker = await operatedStage();

  await expect(rheaFor(broker, { properties: { pad: 'x'.repeat(17_000) } })).rejects.toThrow('disconnected');

  expect(JSON.stringify(broker.logs)).toContain('the properties of open may take 16384 bytes');
});

test('a frame that is too large is refused by its header', async () => {
  const wire = wireFor(await operatedStage());

  wire.write(Buffer.from('7fffffff02000000', 'hex'));

  expect(await wire.errorIn('close')).toContain('frame size (2147483647 bytes) > maximum frame size (131072 bytes)');
});

test('it is served over TLS', async () => {
  const { amqpsPort } = await secureBroker();
  const client = await connectRhea(amqpsPort, { transport: 'tls', servername: 'localhost', ...CA });

  expect((await client.request('PUT', '/queues/q', {})).status).toBe(201);
  await client.close();
});

test('a broker that imitates 3.13 offers AMQP 0-9-1 in its place', async () => {
  const { socket } = wireFor(await operatedStage({ rabbitmqVersion: '3.13' }));

  const answer = await new Promise<Buffer>((resolve) => socket.once('data', resolve));

  expect([answer.toString('latin1'), answer.length]).toEqual(['AMQP\0\0\x09\x01', SASL_HEADER.length]);
});
