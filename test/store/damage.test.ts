import { expect, test } from 'vitest';
import { startBroker } from '../../src/index.ts';
import type { Engine, KeyValue } from '../../src/store/engines/engine.ts';
import { LevelEngine } from '../../src/store/engines/level-engine.ts';
import { FORMAT_KEY, segmentPartOf } from '../../src/store/keys.ts';
import { sealRecord } from '../../src/store/record.ts';
import { asStream, offsetOf, readerOf } from '../stream/readers.ts';
import { DEFAULT_VHOST, durableStage, numbered, recordsIn, scratchFolder, textOf } from '../support/stage.ts';

async function edit(dataDir: string, change: (engine: Engine) => Promise<void>) {
  const engine = await LevelEngine.open(dataDir);
  await change(engine);
  await engine.close();
}

/** Flips one bit in the first record that matches. */
const damage = (dataDir: string, matches: (record: KeyValue) => boolean) => () =>
  edit(dataDir, async (engine) => {
    const [key, value] = (await recordsIn(engine)).find(matches) as KeyValue;
    value[value.length - 1] ^= 1;
    await engine.write([{ type: 'put', key, value }]);
  });

async function stageWithJobs(bodies: string[]) {
  const broker = await durableStage();
  const client = await broker.client();
  await client.assertQueue('jobs');
  for (const body of bodies) await client.send('jobs', body);
  return { broker, client };
}

test.each([
  ['segment', 'victim'],
  ['large body', 'victim'.repeat(10_000)],
])('a damaged %s is reported and never delivered, and the rest is served', async (_, victim) => {
  const { broker } = await stageWithJobs(['before', victim, 'after']);

  await broker.restart(damage(broker.dataDir, ([, value]) => value.includes('victim')));

  expect(await (await broker.client()).drainTexts('jobs')).toEqual(['before', 'after']);
  expect(broker.logs).toContainEqual(
    expect.objectContaining({ level: 'error', msg: expect.stringMatching('checksum') }),
  );
  await broker.restart();
  expect(await (await broker.client()).depth('jobs')).toBe(0);
  expect(await broker.recordCount('messages', 'bodies'), 'only the index').toBe(1);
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

  await broker.restart(damage(broker.dataDir, ([key]) => segmentPartOf(key) === 'marks'));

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
  ['a newer format', FORMAT_KEY, 'The data is in storage format 2, and this Leveret reads up to 1'],
  ["another program's database", Buffer.from('users!1'), "holds another program's data"],
])('%s is refused by name, and left as it is', async (_, key, message) => {
  const dataDir = scratchFolder();
  const value = sealRecord(key, (writer) => writer.long(2));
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
