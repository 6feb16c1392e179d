import { connect } from 'node:net';
import { expect, test } from 'vitest';
import { kit } from '../../support/kit.ts';
import { numbered } from '../../support/stage.ts';
import { dial, LASTING, mqttStage } from './support.ts';

test('a QoS 0 subscriber that does not read holds no publisher up, and keeps only its newest messages', async () => {
  const broker = await mqttStage({ mqtt: { maxQos0Backlog: 2 } });
  const [subscriber, publisher] = [await broker.dial({ clientId: 's' }), await broker.dial()];
  await subscriber.subscribe('t', 0);
  subscriber.socket.pause();

  for (let count = 0; count < 300; count++) await publisher.publish('t', Buffer.alloc(100_000));
  await publisher.publish('t', 'last');

  const [{ output }] = broker.core.clients.remoteSessions;
  expect(output.unsentBytes).toBeLessThan(500_000);
  expect(broker.core.vhost('/').anyQueue('mqtt-subscription-sqos0').readyCount).toBe(2);
  subscriber.socket.resume();
  while (String((await subscriber.next('publish')).payload) !== 'last');
});

test('a low limit on packets does not make a QoS 0 subscriber lose messages that wait briefly', async () => {
  const broker = await mqttStage({ mqtt: { maxPacketBytes: 1000 } });
  const [subscriber, publisher] = [await broker.dial(), await broker.dial()];
  broker.engine.reads.shut();
  await subscriber.subscribe('t', 0);

  for (let count = 0; count < 3; count++) await publisher.publish('t', Buffer.alloc(600));
  broker.engine.reads.open();
  await publisher.publish('t', 'last');

  const sizes: number[] = [];
  while (sizes.at(-1) !== 4) sizes.push((await subscriber.next('publish')).payload.length);
  expect(sizes).toEqual([600, 600, 600, 4]);
});

test.each([
  ['is too long', 'x'.repeat(256)],
  ['is empty', ''],
  ['has a null', 'a\0b'],
])('a topic that %s is refused', async (_, topic) => {
  const broker = await mqttStage();
  const client = await broker.dial();

  expect(await client.subscribe([topic, 'x'.repeat(255)])).toEqual([0x8f, 1]);
  client.post(topic, 'm');

  expect(await client.next()).toMatchObject({ cmd: 'disconnect', reasonCode: 0x90 });
});

test('a client id must fit into the name of a queue', async () => {
  const broker = await mqttStage();

  for (const clientId of ['x'.repeat(234), 'a\nb'])
    expect((await broker.dial({ clientId })).connack.reasonCode).toBe(0x85);
  expect(await (await broker.dial({ clientId: 'x'.repeat(233) })).subscribe('t')).toEqual([1]);
});

test('too many properties, or too large a SUBSCRIBE, close the connection', async () => {
  const broker = await mqttStage();
  const [publisher, subscriber] = [await broker.dial(), await broker.dial()];

  publisher.post('t', 'm', { properties: { userProperties: { a: numbered(3).map(() => 'x'.repeat(50_000)) } } });
  subscriber.socket.write(Buffer.of(0x82, 0x81, 0x80, 0x08));

  for (const client of [publisher, subscriber]) expect(await client.next()).toMatchObject({ reasonCode: 0x95 });
});

test("a session's subscriptions and a vhost's queues are limited", async () => {
  const broker = await mqttStage();
  await broker.api('PUT', '/vhost-limits/%2F/max-queues', { value: 1 });
  const client = await broker.dial({ protocolVersion: 4 });
  await client.subscribe('first');

  expect(await (await broker.dial()).subscribe('t')).toEqual([0x97]);
  expect((await client.subscribe(numbered(10_000))).slice(-2)).toEqual([1, 0x80]);
});

test('a publisher with more unanswered messages than there are packet ids is not read until the sync', async () => {
  const broker = await mqttStage();
  const client = await broker.dial({ protocolVersion: 4 });
  const [{ channels, flow, vhost }] = broker.core.clients.remoteSessions;
  const { publishing } = [...channels][0];
  const packet = Buffer.of(0x32, 5, 0, 1, 0x74, 0, 1);
  vhost.setTracing(false);
  client.socket.removeAllListeners('data');
  broker.engine.writes.shut();

  client.post('t', 'm', { retain: true });
  client.socket.write(Buffer.alloc(66_000 * packet.length, packet));

  await expect.poll(() => publishing.unconfirmedCount, { timeout: 20_000 }).toBeGreaterThan(65_535);
  expect([publishing.unconfirmedCount, flow.isYielding]).toEqual([65_536, true]);
  broker.engine.writes.open();
  await expect.poll(() => publishing.unconfirmedCount).toBe(0);
});

test('a client that sends no CONNECT in time is dropped', async () => {
  const broker = await mqttStage({ mqtt: { loginTimeoutMs: 500 } });
  const socket = connect(broker.mqttPort, '127.0.0.1').on('error', () => {});
  socket.resume().write(Buffer.of(0x10, 0x7f));
  await expect.poll(() => broker.core.clients.connections.size).toBe(1);

  await Promise.all([new Promise((resolve) => socket.on('close', resolve)), broker.advance(500)]);

  expect(broker.logs).toContainEqual(expect.objectContaining({ cause: 'the handshake took too long' }));
});

test('an alarm blocks a publisher, and subscribers go on', async () => {
  const { broker } = await kit({ mqttPort: 0 });
  const [publisher, subscriber] = [await dial(broker.mqttPort), await dial(broker.mqttPort)];
  await subscriber.subscribe('t');
  await broker.faults.blockPublishers();
  await publisher.publish('t', 'first');
  publisher.post('t', 'second');

  expect([await subscriber.receive(), await subscriber.rest()]).toEqual([['t=first'], []]);
  await broker.faults.unblockPublishers();
  expect(await subscriber.receive()).toEqual(['t=second']);
});

test("the kit's faults, clock and trace apply", async () => {
  const { broker, texts } = await kit({ mqttPort: 0 });
  const will = { topic: 't', payload: 'gone', qos: 1 };
  const client = await dial(broker.mqttPort, { clientId: 'c', ...LASTING, will });
  await client.subscribe('t');

  await broker.faults.nackPublishes(1);
  client.post('elsewhere', 'm', { qos: 0 });
  expect(await client.publish('t', 'refused')).toBe(0x83);
  await broker.faults.holdConfirms();
  client.post('t', 'held');
  expect((await client.rest()).map(({ cmd }) => cmd)).toEqual(['publish']);
  await broker.faults.releaseConfirms();
  await client.next('puback');
  await broker.faults.dropConnections();
  await client.next('closed');

  expect(await texts('mqtt-subscription-cqos1')).toEqual(['held', 'gone']);
  expect(broker.trace()).toContainEqual(
    expect.objectContaining({ kind: 'delivered', queue: 'mqtt-subscription-cqos1' }),
  );
  await broker.clock.advance(3_600_000);
  expect((await dial(broker.mqttPort, { clientId: 'c', ...LASTING })).connack.sessionPresent).toBe(false);
});

test('the metrics count MQTT under its version', async () => {
  const broker = await mqttStage();
  await (await broker.dial({ protocolVersion: 4 })).publish('t', 'm');

  const headers = { authorization: `Basic ${btoa('guest:guest')}` };
  const metrics = await (await fetch(`${broker.httpUrl}/metrics`, { headers })).text();

  expect(metrics).toContain('rabbitmq_global_messages_received_total{protocol="mqtt311"} 1');
});
