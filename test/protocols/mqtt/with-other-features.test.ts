import { describe, expect, test } from 'vitest';
import { lineOf, parseLine } from '../../../src/core/toolbox/line-format.ts';
import { admit } from '../../../src/message/admission.ts';
import { RETRY_DELAY_MS } from '../../../src/storage/journal/journal.ts';
import { stompStage } from '../stomp/support.ts';
import { LASTING, mqttStage, withMqtt } from './support.ts';

test.each(['CC', 'BCC'])('a user property named %s stops neither an import nor a shovel', async (name) => {
  const broker = await mqttStage();
  const amqp = await broker.client();
  for (const queue of ['from', 'to']) await amqp.assertQueue(queue);
  await amqp.bindQueue('from', 'amq.topic', 't');
  await (await broker.dial()).publish('t', 'm', { properties: { userProperties: { [name]: 'DE' } } });
  const vhost = broker.core.vhost('/');

  const { message } = (await vhost.anyQueue('from').browse(0).next()).value;
  const imported = admit(parseLine(lineOf(message, { vhost: '/' }), 'to').submission, 0);
  const value = { 'src-uri': 'amqp://', 'src-queue': 'from', 'dest-uri': 'amqp://', 'dest-queue': 'to' };
  await broker.api('PUT', '/parameters/shovel/%2F/s', { value });

  expect(imported.bytes).toEqual(message.bytes);
  await expect.poll(() => vhost.anyQueue('to').readyCount).toBe(1);
  expect((await amqp.take('to')).properties.headers).toMatchObject({ [name]: 'DE' });
});

test('a message that a subscriber refuses is dead-lettered with its properties, and not retained again', async () => {
  const broker = await mqttStage();
  const definition = { 'dead-letter-exchange': 'amq.topic', 'dead-letter-routing-key': 'dead' };
  await broker.api('PUT', '/policies/%2F/p', { pattern: '^mqtt-subscription-device', definition });
  const [device, watcher] = [await broker.dial({ clientId: 'device', ...LASTING }), await broker.dial()];
  await Promise.all([device.subscribe('t'), watcher.subscribe('dead')]);
  const properties = { userProperties: { a: ['1', '2'] } };
  await device.retain('t', 'm', { properties });

  device.send({ cmd: 'puback', messageId: (await device.next('publish')).messageId, reasonCode: 0x80 });

  expect(await watcher.next()).toMatchObject({ topic: 'dead', properties });
  expect(await broker.retained('#')).toEqual(['t=m']);
});

const bothStage = async () => withMqtt(await stompStage({ mqttPort: 0 }));
const DURABLE = { destination: '/topic/t', id: 's', durable: true, 'auto-delete': false };

/** Each connects a client with a subscription that lasts. */
const CLIENTS = {
  async MQTT(broker) {
    const client = await broker.dial({ clientId: 'c', ...LASTING });
    await client.subscribe('t');
    return {
      send: (body: string) => client.post('t', body),
      answer: () => client.next('puback'),
      unread: () => client.rest(),
      receive: async () => String((await client.next('publish')).payload),
      closed: () => client.next('closed'),
    };
  },
  async STOMP(broker) {
    const client = await broker.stomp();
    await client.call('SUBSCRIBE', { ...DURABLE, ack: 'client' });
    return {
      send: (body: string) => client.write('SEND', { destination: '/topic/t', persistent: true, receipt: 'r' }, body),
      answer: () => client.next('RECEIPT'),
      unread: () => client.call('BEGIN', { transaction: 'ping' }).then(() => client.frames),
      receive: async () => String((await client.next('MESSAGE')).body),
      closed: () => client.closed,
    };
  },
};

describe.each(Object.entries(CLIENTS))('%s', (_, connect) => {
  test('a publish is not answered while writes fail, and is once they work again', async () => {
    const broker = await bothStage();
    const client = await connect(broker);
    broker.engine.writeError = new Error('no space left');

    client.send('m');
    expect(await client.receive()).toBe('m');
    await broker.advance(RETRY_DELAY_MS);
    expect(await client.unread()).toEqual([]);

    broker.engine.writeError = undefined;
    await broker.advance(RETRY_DELAY_MS);
    await client.answer();
  });

  test('a client goes with its vhost, and finds nothing old in a new one of that name', async () => {
    const broker = await bothStage();
    const before = await connect(broker);
    before.send('old');
    await before.answer();

    await broker.api('DELETE', '/vhosts/%2F');
    await before.closed();
    await broker.api('PUT', '/vhosts/%2F');

    const after = await connect(broker);
    after.send('new');
    expect(await after.receive()).toBe('new');
  });
});
