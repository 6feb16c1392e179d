// What only MQTT can say stays with a message that the broker carries from one queue to another.
import { expect, test } from 'vitest';
import { bareSectionsOf } from '../../../src/message/amqp10/outgoing.ts';
import { Property } from '../../../src/message/amqp10/sections.ts';
import { toolboxStage } from '../../core/toolbox/stage.ts';
import { PASSWORD } from '../../support/operated.ts';
import { LASTING, withMqtt } from './support.ts';

const SESSION = 'mqtt-subscription-deviceqos1';
const PROPERTIES = {
  payloadFormatIndicator: true,
  contentType: 'tëxt',
  responseTopic: 'answers/1',
  correlationData: Buffer.from([0xff, 0]),
  userProperties: { z: ['1', '2'], a: 'base64:AA==' },
};

/** A retained message of the topic `t` waits in the queue `t`. `device` subscribes to that topic only afterwards. */
async function parked() {
  const stage = await toolboxStage({ t: {} }, { mqttPort: 0 });
  const broker = withMqtt(stage.broker);
  await stage.client.bindQueue('t', 'amq.topic', 't');
  await (await broker.dial()).retain('t', 'm', { properties: PROPERTIES });
  await stage.client.unbindQueue('t', 'amq.topic', 't');
  const device = await broker.dial({ clientId: 'device', ...LASTING });
  device.send({ cmd: 'subscribe', messageId: 1, subscriptions: [{ topic: 't', qos: 1, rap: true, rh: 2 }] });
  await device.next('suback');
  const shovel = (more = {}) => {
    const value = { 'src-uri': 'amqp://', 'src-queue': 't', 'dest-uri': 'amqp://', ...more };
    return broker.api('PUT', '/parameters/shovel/%2F/s', { value });
  };
  return { ...stage, broker, device, shovel };
}

const TO_TOPIC = { 'dest-exchange': 'amq.topic' };

const WAYS = {
  'an export and an import': async ({ exportOf, importText }) =>
    importText((await exportOf('t')).join('\n'), `?queue=${SESSION}`),
  'a move': ({ run }) => run({ action: 'move', queue: 't', to: SESSION }),
  'a copy': ({ run }) => run({ action: 'copy', queue: 't', to: SESSION }),
  async 'a replay'({ broker, client, run }) {
    await client.assertQueue('dead');
    const definition = { 'dead-letter-exchange': '', 'dead-letter-routing-key': 'dead' };
    await broker.api('PUT', '/policies/%2F/p', { pattern: '^t$', definition });
    client.reject(await client.get('t'), false);
    await expect.poll(async () => (await client.checkQueue('dead')).messageCount).toBe(1);
    await run({ action: 'replay', queue: 'dead', to: SESSION });
  },
  'a shovel': ({ shovel }) => shovel(TO_TOPIC),
  'a shovel that adds headers': ({ shovel }) => shovel({ ...TO_TOPIC, 'dest-add-forward-headers': true }),
};

test.each(Object.entries(WAYS))('%s keeps the properties and the retain flag', async (_, carry) => {
  const stage = await parked();

  await carry(stage);

  const { topic, retain, properties } = await stage.device.next('publish');
  expect({ topic, retain, properties }).toEqual({ topic: 't', retain: true, properties: PROPERTIES });
});

test('federation from a local upstream keeps the properties', async () => {
  const { broker, device } = await parked();

  await broker.api('PUT', '/parameters/federation-upstream/%2F/u', { value: { uri: 'amqp://', queue: 't' } });
  await broker.api('PUT', '/policies/%2F/p', { pattern: SESSION, definition: { 'federation-upstream': 'u' } });

  expect((await device.next('publish')).properties).toEqual(PROPERTIES);
});

test("a shovel's own properties take the place of the publisher's", async () => {
  const { device, shovel } = await parked();

  await shovel({ ...TO_TOPIC, 'dest-publish-properties': { content_type: 'a/b', correlation_id: 'c' } });

  const expected = { ...PROPERTIES, contentType: 'a/b', correlationData: Buffer.from('c') };
  expect((await device.next('publish')).properties).toEqual(expected);
});

test('after a shovel to a queue, AMQP 1.0 is not told to answer to the default exchange', async () => {
  const { broker, client, shovel } = await parked();
  await client.assertQueue('to');

  await shovel({ 'dest-queue': 'to' });

  const queue = broker.core.vhost('/').anyQueue('to');
  await expect.poll(() => queue.readyCount).toBe(1);
  const { message } = (await queue.browse(0).next()).value;
  expect(bareSectionsOf(message).properties[Property['reply-to']]).toBe(null);
});

test('a file shows them in a form that can be edited', async () => {
  const { device, exportOf, importText } = await parked();
  const line = JSON.parse((await exportOf('t'))[0]);
  expect(line.mqtt).toEqual({
    retain: true,
    payload_format: 1,
    content_type: 'tëxt',
    response_topic: 'answers/1',
    correlation_data: expect.stringMatching(/\/wA=$/),
    user_properties: [
      ['z', '1'],
      ['z', '2'],
      ['a', 'base64:AA=='],
    ],
  });

  await importText(JSON.stringify({ ...line, queue: SESSION, mqtt: { user_properties: [['k', 'v']] } }));

  const { retain, properties } = await device.next('publish');
  expect([retain, properties]).toEqual([false, { userProperties: { k: 'v' } }]);
});

test('what a subscriber could not be sent is refused, with its cause', async () => {
  const { importText } = await toolboxStage({ q: {} });
  const long = 'x'.repeat(65_535);

  for (const [mqtt, cause] of [
    [['retain'], 'mqtt must be an object'],
    [{ retian: true }, 'retain'],
    [{ content_type: 'a\0' }, 'mqtt.content_type must be Unicode without a null'],
    [{ response_topic: '\udc80' }, 'mqtt.response_topic must be Unicode'],
    [{ correlation_data: `${long}x` }, 'mqtt.correlation_data must take at most 65535 bytes'],
    [{ user_properties: [['a', 'b', 'c']] }, 'must be a list of a name and a value'],
    [{ user_properties: [[long, long]] }, 'the limit is 131072'],
    [{ delayed_will: true, will_ttl_ms: -1 }, 'mqtt.will_ttl_ms must be a whole number'],
  ]) {
    await expect(importText(JSON.stringify({ queue: 'q', payload: '', mqtt }))).rejects.toThrow(cause);
  }
});

test.each([
  ['guest:guest', ['gone=m']],
  [`ann:${PASSWORD}`, []],
])('a delayed will that %s imports leaves %j retained', async (login, retained) => {
  const { broker: stage, client, exportOf, importText } = await toolboxStage({}, { mqttPort: 0 });
  const broker = withMqtt(stage);
  await broker.addUser('ann', {}, ['management']);
  const will = { topic: 'gone', payload: 'm', retain: true, properties: { willDelayInterval: 10 } };
  await (await broker.dial({ clientId: 'c', ...LASTING, will })).leave();
  await expect.poll(() => exportOf('mqtt-will-c')).toHaveLength(1);
  const [line] = await exportOf('mqtt-will-c');
  await client.purgeQueue('mqtt-will-c');
  const watcher = await broker.dial();
  await watcher.subscribe('gone');

  await importText(line, '', login);
  await broker.advance(10_000);

  expect(await watcher.receive()).toEqual(['gone=m']);
  expect(await broker.retained('gone')).toEqual(retained);
});
