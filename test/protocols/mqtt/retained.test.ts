import { Readable } from 'node:stream';
import { expect, test } from 'vitest';
import { nextTurn } from '../../../src/runtime/real-time.ts';
import { LevelEngine } from '../../../src/storage/engines/level-engine.ts';
import { MemoryEngine } from '../../../src/storage/engines/memory-engine.ts';
import { restoreBackup } from '../../../src/storage/maintenance/backup/restore.ts';
import { repairStore } from '../../../src/storage/repair/repair.ts';
import { kit } from '../../support/kit.ts';
import { DEFAULT_VHOST, numbered } from '../../support/stage.ts';
import { problemsIn } from '../../support/store-check.ts';
import { dial, durableMqttStage, loginOf, mqttStage, retainedAt } from './support.ts';

test('a filter gets the retained messages that it matches', async () => {
  const broker = await mqttStage();
  const client = await broker.dial();
  for (const topic of ['a', 'a/b', 'a/b/c', 'a/é', 'ab/b', 'a-/b', '/b']) await client.retain(topic, '1');
  const topicsOf = async (filter: string) => (await broker.retained(filter)).map((text) => text.slice(0, -2));

  expect(await topicsOf('a/#')).toEqual(['a', 'a/b', 'a/b/c', 'a/é']);
  expect(await topicsOf('+/b')).toEqual(['/b', 'a-/b', 'a/b', 'ab/b']);
  expect(await topicsOf('a/+/c')).toEqual(['a/b/c']);
  expect(await topicsOf('/+')).toEqual(['/b']);
  expect(await topicsOf('#')).toHaveLength(7);
});

test('a retained message is acknowledged only after the sync, and survives a crash', async () => {
  const broker = await durableMqttStage();
  const client = await broker.dial();
  await client.retain('removed', 'old');
  await client.retain('removed', '');
  await client.retain('kept', 'safe', { properties: { userProperties: { a: ['1', '2'] } } });
  broker.engine.writes.shut();
  client.post('unsafe', 'lost', { retain: true });
  expect(await client.rest()).toEqual([]);

  await broker.crash();

  expect(await broker.retained('#')).toEqual(['kept=safe']);
  const later = await broker.dial();
  await later.subscribe('kept');
  expect(await later.next()).toMatchObject({ retain: true, properties: { userProperties: { a: ['1', '2'] } } });
});

test('many are read only as fast as their subscriber answers, and a newer value comes after the older', async () => {
  const broker = await mqttStage();
  const publisher = await broker.dial();
  for (const number of numbered(2000, 1000)) publisher.post(`t/${number}`, 'x'.repeat(1000), { retain: true });
  for (let answered = 0; answered < 2000; answered++) await publisher.next('puback');
  await publisher.retain('t/last', 'old');
  const bytesBefore = broker.engine.readBytes;

  const subscriber = await broker.dial({ properties: { receiveMaximum: 3 } });
  await subscriber.subscribe('t/#');
  await broker.advance(0);
  await publisher.publish('t/last', 'new');
  const first = await subscriber.rest();

  expect(first).toHaveLength(3);
  expect(broker.engine.readBytes - bytesBefore).toBeLessThan(100_000);
  for (const { messageId } of first) subscriber.send({ cmd: 'puback', messageId });
  expect((await subscriber.receive(1999)).slice(-2)).toEqual(['t/last=old', 't/last=new']);
});

test('a filter that reads many takes turns, also in a store that never waits', async () => {
  const broker = await mqttStage();
  const publisher = await broker.dial();
  for (const number of numbered(5000)) publisher.post(`${number}/t`, 'm', { retain: true, qos: 0 });
  await publisher.retain('z/last', 'm');
  let hasRead = false;
  const read = async () => {
    for await (const _ of broker.core.vhost('/').retained.matching('*.none'));
    hasRead = true;
  };

  const reading = read();
  await nextTurn();

  expect(hasRead).toBe(false);
  await reading;
});

test('a large one is in memory once for all its subscribers, and its successor is not taken for it', async () => {
  const broker = await durableMqttStage();
  const publisher = await broker.dial();
  const read = async (key: string) => {
    for await (const [message] of broker.core.vhost('/').retained.matching(key)) return message.bytes;
  };
  await publisher.retain('firmware', '1'.repeat(100_000));
  const [first, second] = await Promise.all([read('firmware'), read('#')]);

  await publisher.retain('firmware', '2'.repeat(100_000));

  expect(first.buffer === second.buffer).toBe(true);
  expect(await broker.retained('firmware')).toEqual([`firmware=${'2'.repeat(100_000)}`]);
});

test('an unsubscribe ends the sending of retained messages', async () => {
  const broker = await mqttStage();
  const client = await broker.dial({ properties: { receiveMaximum: 1 } });
  for (const topic of ['r/1', 'r/2']) await client.retain(topic, 'm');
  await client.subscribe(['r/#', 'live']);
  const { messageId } = await client.next('publish');

  client.send({ cmd: 'unsubscribe', messageId: 9, unsubscriptions: ['r/#'] });
  await client.publish('live', 'm');
  client.send({ cmd: 'puback', messageId });

  expect(await client.receive()).toEqual(['live=m']);
});

test('one that has expired is removed when it is next read', async () => {
  const broker = await mqttStage();
  const client = await broker.dial();
  await client.retain('brief', 'm', { properties: { messageExpiryInterval: 5 } });
  await client.retain('lasting', 'm');

  await broker.advance(5000);

  expect(await broker.retained('#')).toEqual(['lasting=m']);
  expect(await broker.recordCount('retained')).toBe(1);
});

test.each([{ topics: 2 }, { bytes: 2500 }])('beyond %j one is refused, also after a restart', async (limits) => {
  const broker = await durableMqttStage();
  const payload = 'x'.repeat(1000);
  const first = await broker.dial();
  for (const topic of ['a', 'b']) await first.retain(topic, payload);
  await broker.restart();
  const { retained, tap } = broker.core.vhost('/');
  Object.assign(retained.usage.limits, limits);
  const client = await broker.dial();
  await client.retain('a', payload);
  await expect.poll(() => retained.usage.sizes.size).toBe(2);

  const reasons = [];
  for (const [topic, body] of [
    ['c', payload],
    ['b', payload],
    ['a', ''],
    ['d', payload],
  ])
    reasons.push(await client.retain(topic, body));

  expect(reasons).toEqual([0x83, 0x10, 0x10, 0x10]);
  expect(tap.losses.groups).toMatchObject([{ reason: 'refused', name: 'amq.retained', count: 1 }]);
  expect(await broker.retained('#')).toEqual([`b=${payload}`, `d=${payload}`]);
});

test('those that have expired make room, though nobody reads them', async () => {
  const broker = await mqttStage();
  broker.core.vhost('/').retained.usage.limits.topics = 2;
  const client = await broker.dial();
  for (const topic of ['renewed', 'brief'])
    await client.retain(topic, 'm', { properties: { messageExpiryInterval: 5 } });
  await client.retain('renewed', 'for ever');
  await broker.advance(5000);

  await client.retain('new', 'm');

  expect(await broker.retained('#')).toEqual(['new=m', 'renewed=for ever']);
});

test('they belong to their vhost, and go with it', async () => {
  const broker = await mqttStage({ vhosts: ['shop'] });
  const inShop = loginOf('shop:guest', 'guest');
  await (await broker.dial()).retain('t', 'of the default');
  await (await broker.dial(inShop)).retain('t', 'of the shop');
  await broker.dial({ will: { topic: 'will', payload: 'm', retain: true } });
  expect(await broker.retained('t', inShop)).toEqual(['t=of the shop']);

  await broker.api('DELETE', '/vhosts/%2F');

  await expect.poll(() => broker.recordCount('retained')).toBe(0);
  expect(await broker.retained('t', inShop)).toEqual(['t=of the shop']);
});

test('they are in a backup', async () => {
  const broker = await mqttStage();
  await (await broker.dial()).retain('t', 'saved');
  const headers = { authorization: `Basic ${btoa('guest:guest')}` };
  const backup = Buffer.from(await (await fetch(`${broker.httpUrl}/api/backup`, { headers })).arrayBuffer());
  const engine = new MemoryEngine();

  await restoreBackup(Readable.from([backup]), engine, () => {});

  expect(await (await mqttStage({ engine })).retained('#')).toEqual(['t=saved']);
});

test('a check names one that is damaged, and a repair keeps the others', async () => {
  const broker = await durableMqttStage();
  const client = await broker.dial();
  for (const topic of ['a/damaged', 'a/whole']) await client.retain(topic, 'm');

  await broker.restart(async () => {
    expect(await problemsIn(broker.dataDir)).toEqual([]);
    const engine = await LevelEngine.open(broker.dataDir);
    await engine.write([
      { type: 'put', key: DEFAULT_VHOST.named('retained', 'a.damaged'), value: Buffer.from('noise') },
    ]);
    await engine.close();
    expect(await problemsIn(broker.dataDir)).toEqual([
      expect.stringContaining('retained message with the routing key "a.damaged"'),
    ]);
    expect(await repairStore(broker.dataDir, () => {})).toContain('a.damaged');
    expect(await problemsIn(broker.dataDir)).toEqual([]);
  });

  expect(await broker.retained('a/#')).toEqual(['a/whole=m']);
});

test.each(['reset', 'clearMessages'])("the test kit's %s removes them", async (call) => {
  const { broker } = await kit({ mqttPort: 0 });
  await (await dial(broker.mqttPort)).retain('t', 'm');
  await dial(broker.mqttPort, { will: { topic: 'will', payload: 'm', retain: true } });

  await broker[call]();

  expect(await retainedAt(broker.mqttPort, '#')).toEqual([]);
});
