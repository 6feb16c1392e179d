import { expect, test } from 'vitest';
import { startBroker } from '../../src/server/index.ts';
import type { KeyValue } from '../../src/storage/engine.ts';
import { FORMAT_KEY, segmentPartOf } from '../../src/storage/format/keys.ts';
import { sealRecord } from '../../src/storage/format/record.ts';
import { PART_BYTES } from '../../src/storage/queues/body-records.ts';
import { asStream, inGroup, offsetOf, readerOf } from '../core/stream/readers.ts';
import { DEFAULT_VHOST, durableStage, numbered, recordsIn, scratchFolder, textOf } from '../support/stage.ts';
import { damage, edit, healthOf, inArea, NAMES_THE_REPAIR, remove, storeCommand } from './damaging.ts';

async function stageWithJobs(bodies: string[]) {
  const broker = await durableStage({ httpPort: 0 });
  const client = await broker.client();
  await client.assertQueue('jobs');
  for (const body of bodies) await client.send('jobs', body);
  return { broker, client };
}

test.each([
  ['segment', 'victim'],
  ['large body', 'victim'.repeat(10_000)],
  ['first part of a body', `victim${'.'.repeat(2 * PART_BYTES)}`],
  ['later part of a body', `${'.'.repeat(PART_BYTES)}victim${'.'.repeat(PART_BYTES)}`],
])('a damaged %s is reported and never delivered, and the rest is served', async (_, victim) => {
  const { broker } = await stageWithJobs(['before', victim, 'after']);

  await broker.restart(damage(broker.dataDir, ([, value]) => value.includes('victim')));

  expect(await (await broker.client()).drainTexts('jobs')).toEqual(['before', 'after']);
  expect(broker.logs).toContainEqual(
    expect.objectContaining({ level: 'error', msg: expect.stringMatching('checksum') }),
  );
  expect(await healthOf(broker)).toEqual({ status: 503, reason: expect.stringMatching(NAMES_THE_REPAIR) });
  await broker.restart(() => storeCommand('repair', broker.dataDir));
  expect(await healthOf(broker)).toEqual({ status: 200 });
  expect(await (await broker.client()).depth('jobs')).toBe(0);
  expect(await broker.recordCount('messages', 'bodies'), 'only the index').toBe(1);
});

test('a damaged message at the head is logged once, however often monitoring reads it', async () => {
  const { broker } = await stageWithJobs(['victim'.repeat(10_000), 'after']);
  await broker.restart(damage(broker.dataDir, ([, value]) => value.includes('victim')));

  const headers = { authorization: `Basic ${btoa('guest:guest')}` };
  for (const path of ['/metrics/per-object', '/api/queues/%2F/jobs', '/metrics/per-object'])
    expect(await (await fetch(new URL(path, broker.httpUrl), { headers })).text()).toContain('jobs');

  expect(broker.logs.filter(({ msg }) => String(msg).includes('checksum'))).toHaveLength(1);
});

test('damaged acks bring their messages back rather than lose others', async () => {
  const { broker, client } = await stageWithJobs([]);
  const inOneSegment = await broker.wire();
  await inOneSegment.call(1, 'tx.select');
  for (const body of numbered(3)) inOneSegment.publish(1, { routingKey: 'jobs' }, body, { deliveryMode: 2 });
  await inOneSegment.call(1, 'tx.commit');
  await client.send('jobs', 'later');
  client.ack(await client.take('jobs'));
  await client.depth('jobs');

  await broker.restart(damage(broker.dataDir, ([key]) => segmentPartOf(key) === 'ackState'));

  expect(await (await broker.client()).drainTexts('jobs')).toEqual([...numbered(3), 'later']);
});

test("a damaged index is worked out again from the queue's segments", async () => {
  const { broker, client } = await stageWithJobs(numbered(4));
  client.ack(await client.take('jobs'));
  await client.depth('jobs');

  await broker.restart(damage(broker.dataDir, ([key]) => key.equals(DEFAULT_VHOST.index(1))));

  const after = await broker.client();
  expect(await after.depth('jobs')).toBe(3);
  await after.send('jobs', '4');
  expect(await after.drainTexts('jobs')).toEqual(numbered(4, 1));
});

test.each([
  ['a newer format', FORMAT_KEY, 'The data is in storage format 6, and this Leveret reads up to 5'],
  ["another program's database", Buffer.from('users!1'), "holds another program's data"],
])('%s is refused by name, and left as it is', async (_, key, message) => {
  const dataDir = scratchFolder();
  const value = sealRecord(key, (writer) => writer.long(6));
  await edit(dataDir, (engine) => engine.write([{ type: 'put', key, value }]));

  await expect(startBroker({ port: 0, dataDir })).rejects.toThrow(message);

  await edit(dataDir, async (engine) => expect(await recordsIn(engine)).toEqual([[key, value]]));
});

test.each([
  ['segment', ([, value]: KeyValue) => value.includes('victim'), ['before', 'after', 'new']],
  ['state', ([key]: KeyValue) => key.equals(DEFAULT_VHOST.partitionState(1, 0)), ['before', 'victim', 'after', 'new']],
])('a stream with a damaged %s serves the rest, at the same offsets', async (_, matches, texts) => {
  const broker = await durableStage();
  const client = await broker.client();
  await client.assertQueue('events', asStream());
  for (const body of ['before', 'victim', 'after']) await client.send('events', body);

  await broker.restart(damage(broker.dataDir, matches));
  await (await broker.client()).send('events', 'new');

  const messages = await (await readerOf(broker)).news();
  expect(messages.map(textOf)).toEqual(texts);
  expect(messages.slice(-2).map(offsetOf)).toEqual([2, 3]);
});

test.each([
  ['a queue', {}, 'victim'],
  ['a queue, as a large body', {}, 'victim'.repeat(10_000)],
  ['a stream', asStream(), 'victim'],
  ['a stream, as a large body', asStream(), 'victim'.repeat(10_000)],
  ['a queue, as a part of a body', {}, `${'.'.repeat(PART_BYTES)}victim`],
  ['a stream, as a part of a body', asStream(), `${'.'.repeat(PART_BYTES)}victim`],
])('what is missing from %s is counted in the log, and fails the health check', async (_, kind, victim) => {
  const broker = await durableStage({ httpPort: 0 });
  const client = await broker.client();
  await client.assertQueue('events', kind);
  for (const body of ['before', victim, 'after']) await client.send('events', body);

  await broker.restart(remove(broker.dataDir, ([, value]) => value.includes('victim')));

  const reader = await readerOf(broker, 'arguments' in kind ? undefined : {});
  expect(await reader.texts()).toEqual(['before', 'after']);
  expect(broker.logs.filter(({ level }) => level === 'error')).toMatchObject([
    { msg: expect.stringMatching(NAMES_THE_REPAIR), vhost: '/', queue: 'events', count: 1 },
  ]);
  expect(await healthOf(broker)).toMatchObject({ status: 503 });
});

test.each([
  ['a queue', inArea('queues'), 'the record of the queue "events"'],
  ['an exchange', inArea('exchanges'), 'the record of the exchange "orders"'],
  ['a binding', inArea('bindings'), 'the record of a binding'],
  ['a purge', inArea('sweeps'), 'the marker of a purge'],
  ["a stream's group", ([key]: KeyValue) => key.includes('billing'), 'the record with the key'],
  ['a user', ([key]: KeyValue) => key.includes('"user"'), 'the record ["user","guest"]'],
])('a damaged record of %s stops the start until a repair', async (_, matches, named) => {
  const { broker, client } = await stageWithJobs([]);
  await client.assertExchange('orders', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  await client.assertExchange('passing', 'x-delayed-message', {
    durable: false,
    arguments: { 'x-delayed-type': 'fanout' },
  });
  await client.assertQueue('events', asStream());
  await client.bindQueue('events', 'orders', '');
  await readerOf(broker, inGroup('billing'));
  await broker.close();
  await damage(broker.dataDir, matches)();

  const refusal = await startBroker({ port: 0, dataDir: broker.dataDir }).then((started) => started.close(), String);

  expect(refusal).toMatch(NAMES_THE_REPAIR);
  expect(refusal).toContain(named);
  expect((await storeCommand('repair', broker.dataDir)).text).toContain(`Damage: ${named}`);
  await broker.restart();
  expect(await healthOf(broker)).toEqual({ status: 200 });
});

test('a binding whose queue is missing fails the health check', async () => {
  const { broker, client } = await stageWithJobs(['one']);
  await client.bindQueue('jobs', 'amq.fanout', '');

  await broker.restart(remove(broker.dataDir, inArea('queues')));

  expect(await healthOf(broker)).toEqual({ status: 503, reason: expect.stringContaining('of a binding is missing') });
});
