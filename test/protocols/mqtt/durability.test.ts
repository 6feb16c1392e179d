import { expect, test } from 'vitest';
import { jumpAwareClock } from '../../../src/runtime/clock.ts';
import { STARVED_MEMORY } from '../../support/manual-broker.ts';
import { ManualClock } from '../../support/manual-clock.ts';
import { numbered } from '../../support/stage.ts';
import { durableMqttStage, LASTING, mqttStage } from './support.ts';

const DEVICE = { clientId: 'device', ...LASTING };
const delayedWill = {
  topic: 'status',
  payload: 'offline',
  qos: 1,
  retain: true,
  properties: { willDelayInterval: 60 },
};

test('a PUBACK and a SUBACK wait for the sync', async () => {
  const broker = await mqttStage();
  const [subscriber, publisher] = [await broker.dial(DEVICE), await broker.dial()];
  let isSubscribed = false;
  broker.engine.writes.shut();

  const subscribed = subscriber.subscribe('t').then(() => (isSubscribed = true));
  await expect.poll(() => broker.core.vhost('/').bindings.size).toBe(1);
  publisher.post('t', 'm');
  expect([await publisher.rest(), isSubscribed]).toEqual([[], false]);

  broker.engine.writes.open();
  await subscribed;
  expect(await publisher.next()).toMatchObject({ cmd: 'puback', reasonCode: 0 });
});

test('while writes hang, a session is resumed and a subscriber gets what is stored', async () => {
  const broker = await mqttStage();
  const device = await broker.dial(DEVICE);
  await device.subscribe('t');
  await device.leave();
  const publisher = await broker.dial();
  await publisher.retain('t', 'stored');
  broker.engine.writes.shut();
  publisher.post('t', 'waiting');

  expect(await (await broker.dial(DEVICE)).receive(2)).toEqual(['t=stored', 't=waiting']);
  expect(await broker.retained('t')).toEqual(['t=stored']);
});

test('while writes hang, a subscriber gets the newest retained messages, and then the others', async () => {
  const broker = await mqttStage();
  const publisher = await broker.dial();
  for (const topic of ['r/kept', 'r/changed', 'r/removed']) await publisher.retain(topic, 'old');
  broker.engine.writes.shut();
  for (const [topic, payload] of Object.entries({ 'r/changed': 'new', 'r/removed': '', other: 'new' }))
    publisher.post(topic, payload, { retain: true });
  await publisher.rest();

  expect(await broker.retained('r/#')).toEqual(['r/changed=new', 'r/kept=old']);
  expect([await broker.retained('r/changed'), await broker.retained('r/removed')]).toEqual([['r/changed=new'], []]);
});

test.each(['restart', 'crash'])("a session, its options and its messages' properties survive a %s", async (stop) => {
  const broker = await durableMqttStage();
  const device = await broker.dial(DEVICE);
  const subscriptions = [{ topic: 'a/+', qos: 1, rap: true }];
  device.send({ cmd: 'subscribe', messageId: 1, subscriptions, properties: { subscriptionIdentifier: 9 } });
  await device.next('suback');
  device.send({ cmd: 'disconnect', properties: { sessionExpiryInterval: 7200 } });
  await device.next('closed');
  const properties = { payloadFormatIndicator: true, userProperties: { a: ['1', '2'] }, messageExpiryInterval: 5000 };
  await (await broker.dial()).retain('a/b', 'x'.repeat(10_000), { properties });

  await broker[stop]();
  await broker.advance(4_000_000);

  const back = await broker.dial(DEVICE);
  expect(back.connack.sessionPresent).toBe(true);
  expect(await back.next()).toMatchObject({
    retain: true,
    properties: { ...properties, messageExpiryInterval: 1000, subscriptionIdentifier: 9 },
  });
});

test.each([
  ['is waiting', true],
  ['is of a client that the stop cuts off', false],
])('a delayed will that %s survives a restart, and is then retained', async (_, leavesFirst) => {
  const broker = await durableMqttStage();
  const device = await broker.dial({ ...DEVICE, will: delayedWill });
  if (leavesFirst) await device.leave();

  await broker.restart();
  const watcher = await broker.dial();
  await watcher.subscribe('status');
  await broker.advance(59_000);
  expect(await watcher.rest()).toEqual([]);
  await broker.advance(1000);

  expect(await watcher.receive()).toEqual(['status=offline']);
  expect(await broker.retained('status')).toEqual(['status=offline']);
});

test('delayed wills are published even if the clock jumps past the end of their sessions', async () => {
  const [wall, elapsed] = [new ManualClock(), new ManualClock()];
  const broker = await mqttStage({ clocks: { message: jumpAwareClock(wall, elapsed) } });
  // Together they are more than one turn's work.
  const will = (topic: string) => ({ ...delayedWill, topic, payload: 'x'.repeat(60_000) });
  for (const topic of numbered(150)) await (await broker.dial({ ...LASTING, will: will(topic) })).leave();

  await wall.advance(7_200_000);
  await elapsed.advance(1000, async () => {});

  await expect.poll(() => broker.core.vhost('/').queues.size).toBe(0);
  expect(await broker.recordCount('retained')).toBe(150);
});

test('a clean start by another connection makes a delayed will due at once', async () => {
  const broker = await mqttStage();
  await broker.dial({ ...DEVICE, will: delayedWill });

  await broker.dial({ clientId: 'device' });

  expect(await broker.retained('status')).toEqual(['status=offline']);
});

test('of many connections that race for one client id, one is left', async () => {
  const broker = await mqttStage();
  await (await broker.dial(DEVICE)).subscribe('t');

  await Promise.all(numbered(20).map((number) => broker.dial({ ...DEVICE, clean: number % 3 === 0 })));

  expect(broker.core.clients.remoteSessions).toHaveLength(1);
});

test('a backlog that is paged out arrives in order, with both QoS mixed', async () => {
  const broker = await mqttStage({ settings: { memory: STARVED_MEMORY } });
  const device = await broker.dial(DEVICE);
  await device.subscribe('t');
  await device.leave();
  const publisher = await broker.dial();
  for (const number of numbered(99)) publisher.post('t', number, { qos: Number(number % 33 === 0) });
  await publisher.publish('t', '99');

  expect(await (await broker.dial(DEVICE)).receive(100)).toEqual(numbered(100).map((number) => `t=${number}`));
});

test('packet ids wrap around, and pass over one that is still in flight', async () => {
  const broker = await mqttStage({ mqtt: { prefetch: 0 } });
  const [subscriber, publisher] = [await broker.dial(), await broker.client()];
  await subscriber.subscribe('t');
  const [{ channels }] = broker.core.clients.remoteSessions;
  const publish = () => publisher.publish('amq.topic', 't', Buffer.from('m'), { persistent: true });
  publish();
  expect((await subscriber.next()).messageId).toBe(1);
  [...channels][0].output.sender.lastPacketId = 0xfffe;

  publish();
  publish();

  expect([(await subscriber.next()).messageId, (await subscriber.next()).messageId]).toEqual([0xffff, 2]);
});
