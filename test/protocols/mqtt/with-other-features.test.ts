import { expect, test } from 'vitest';
import { lineOf, parseLine } from '../../../src/core/toolbox/line-format.ts';
import { admit } from '../../../src/message/admission.ts';
import { LASTING, mqttStage } from './support.ts';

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
