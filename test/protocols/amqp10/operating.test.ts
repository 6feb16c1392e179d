import rhea from 'rhea';
import { expect, test } from 'vitest';
import WebSocket from 'ws';
import { textOf } from '../../../compat/protocols/amqp10/client.ts';
import {
  BEGIN,
  filters,
  frame,
  make,
  message,
  receiverFrame,
  senderFrame,
} from '../../../compat/protocols/amqp10/wire.ts';
import { RHEA_PATTERNS } from '../../../compat/protocols/amqp10/with-rhea.ts';
import { DEFAULT_MEMORY_LIMITS } from '../../../src/storage/journal/memory-limits.ts';
import { kit } from '../../support/kit.ts';
import { operatedStage } from '../../support/operated.ts';
import { numbered } from '../../support/stage.ts';
import { rheaFor, wireFor } from './support.ts';

const credit = (handle: number, count: number) => frame('flow', { ...BEGIN, handle, 'link-credit': count });

test.each(['work queue', 'rpc'])('rhea does its everyday work: %s', async (pattern) => {
  await expect(RHEA_PATTERNS[pattern](await rheaFor(await operatedStage()))).resolves.toBeUndefined();
});

test('the API and the metrics show a client by its protocol', async () => {
  const broker = await operatedStage();
  const client = await rheaFor(broker, { container_id: 'shop', properties: { connection_name: 'orders' } });
  await client.request('PUT', '/queues/q', {});
  await (await client.sender('/queues/q')).send('x');
  await (await client.receiver('/queues/q')).next();
  const metrics = await (await fetch(`${broker.httpUrl}/metrics`)).text();

  expect(await broker.api('GET', '/connections')).toMatchObject([
    { protocol: 'AMQP 1-0', container_id: 'shop', client_properties: { connection_name: 'orders' } },
  ]);
  expect(await broker.api('GET', '/consumers')).toMatchObject([{ queue: { name: 'q' }, ack_required: true }]);
  expect(metrics).toContain('rabbitmq_global_messages_received_total{protocol="amqp10"} 1\n');
});

test('it is served over WebSocket', async () => {
  const broker = await operatedStage();
  const details = rhea.websocket_connect(WebSocket)(`${broker.httpUrl.replace('http', 'ws')}/ws`, ['amqp'], {});
  const client = await rheaFor(broker, { connection_details: details });
  await client.request('PUT', '/queues/q', {});

  expect(await (await client.sender('/queues/q')).send('x'.repeat(500_000))).toBe('accepted');
  expect(await broker.api('GET', '/connections')).toMatchObject([{ protocol: 'Web AMQP 1-0' }]);
  await client.close();
});

test("the kit's clock, trace and faults reach these clients", async () => {
  const { broker, client: amqp091 } = await kit();
  await amqp091.assertQueue('q');
  const client = await rheaFor(broker);
  const { send } = await client.sender('/queues/q');
  await send({ ttl: 60_000, body: 'x' });

  await broker.clock.advance(60_000);
  await broker.faults.nackPublishes(1);

  expect(JSON.stringify(await broker.trace())).toMatch(/published.*expired/);
  expect([await send('refused'), await send('kept')]).toEqual(['rejected', 'accepted']);
  const worker = await client.receiver('/queues/q');
  await worker.next();
  await broker.faults.cancelConsumers('q');
  await expect(client.failed).rejects.toThrow('detach-forced');
  expect(await amqp091.depth('q')).toBe(1);
});

test("an alarm closes the session's window, and the same connection still receives and settles", async () => {
  const { broker, client } = await kit();
  await client.assertQueue('q');
  const wire = wireFor(broker);
  const transfer = frame('transfer', { handle: 0, 'delivery-id': 0, settled: true }, message('x'));
  wire.write(senderFrame(0, '/queues/q'));
  await wire.next('flow');
  await broker.faults.blockPublishers();

  wire.write(transfer);
  expect((await wire.next('flow')).number(1)).toBe(0);
  wire.write(
    receiverFrame(1, '/queues/q'),
    credit(1, 1),
    frame('disposition', { role: true, first: 0, state: make('accepted') }),
  );
  await wire.next('disposition');
  await broker.faults.unblockPublishers();
  expect((await wire.next('flow')).number(1)).toBe(400);

  await broker.faults.blockPublishers();
  wire.write(transfer);
  await wire.next('flow');
  wire.write(...Array(401).fill(transfer));
  expect(await wire.errorIn('end')).toContain('window-violation');
});

test('the budget holds back a receiver with much credit, until it settles', async () => {
  const broker = await operatedStage({ settings: { memory: { ...DEFAULT_MEMORY_LIMITS, takenEntries: 20 } } });
  const client = await broker.client();
  await client.assertQueue('q');
  await client.send('q', numbered(100));
  const worker = await (await rheaFor(broker)).receiver('/queues/q', { credit_window: 2000 });

  await expect
    .poll(() => JSON.stringify(broker.logs), { timeout: 10_000 })
    .toContain('Too many messages are unacknowledged');

  for (const expected of numbered(100)) {
    const { message: received, delivery } = await worker.next();
    expect(textOf(received)).toBe(expected);
    delivery.accept();
  }
});

test("receivers take turns at a session's narrow window", async () => {
  const broker = await operatedStage();
  const client = await broker.client();
  const wire = wireFor(broker);
  const window = (seen: number, size: number) => ({ ...BEGIN, 'next-incoming-id': seen, 'incoming-window': size });
  for (const [handle, queue] of ['a', 'b'].entries()) {
    await client.assertQueue(queue);
    await client.send(queue, Array(4).fill(queue));
    wire.write(receiverFrame(handle, `/queues/${queue}`), frame('flow', { ...window(0, 0), handle, 'link-credit': 9 }));
  }

  wire.write(...[0, 1, 2, 3].map((seen) => frame('flow', window(seen, 1))));

  await expect.poll(() => wire.all('transfer').map(({ performative }) => performative.number(0))).toEqual([0, 1, 0, 1]);
});

test('idle connections get empty frames, and a silent client is closed', async () => {
  const broker = await operatedStage();
  const wire = wireFor(broker, { 'idle-time-out': 10_000 });
  await wire.next('begin');

  await broker.advance(9000);
  await expect.poll(() => wire.all(undefined).length).toBeGreaterThan(0);
  await broker.advance(150_000);

  expect(await wire.errorIn('close')).toContain('idle timeout threshold');
});

test('an SQL filter is refused', async () => {
  const wire = wireFor(await operatedStage());

  wire.write(receiverFrame(0, { address: '/queues/q', filter: filters({ 'amqp:sql-filter': 'a = 1' }) }));

  expect(await wire.errorIn('detach')).toBe('amqp:not-implemented: SQL filter expressions are not supported');
});

test('a disposition whose last id is before its first settles nothing', async () => {
  const broker = await operatedStage();
  const client = await broker.client();
  await client.assertQueue('q');
  await client.send('q', numbered(3));
  const wire = wireFor(broker);
  const backwards = frame('disposition', { role: true, first: 1, last: 0, settled: true, state: make('accepted') });

  wire.write(receiverFrame(0, '/queues/q'), credit(0, 3), backwards, frame('end'));

  expect(await wire.errorIn('end')).toContain('amqp:invalid-field');
  expect(await client.drainTexts('q')).toEqual(numbered(3));
});

test('during an alarm, little is read from a connection that has no receiver', async () => {
  const { broker, client } = await kit();
  await client.assertQueue('q');
  const wire = wireFor(broker);
  const transfer = frame('transfer', { handle: 0, 'delivery-id': 0, settled: true }, message('x'.repeat(100_000)));
  wire.write(senderFrame(0, '/queues/q'));
  await wire.next('flow');
  await broker.faults.blockPublishers();
  wire.write(transfer);
  await wire.next('flow');

  wire.write(...Array(40).fill(transfer));

  await expect.poll(() => client.depth('q'), { timeout: 10_000 }).toBeGreaterThanOrEqual(12);
  for (let turn = 0; turn < 20; turn++) expect(await client.depth('q')).toBe(12);
  await broker.faults.unblockPublishers();
  await expect.poll(() => client.depth('q'), { timeout: 10_000 }).toBe(41);
});
