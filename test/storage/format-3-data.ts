// What the fixture `format-3` holds beside the sample data: one of each thing that this format adds.
import { expect } from 'vitest';
import { textOf } from '../../compat/protocols/amqp10/client.ts';
import { eventually, LOCAL } from '../links/support.ts';
import { QUORUM, rheaFor } from '../protocols/amqp10/support.ts';
import { dial } from '../protocols/mqtt/support.ts';

const USER_PROPERTIES = { properties: { userProperties: { room: ['hall', 'attic'] } } };
const NUMBERS = { body: [1, 2], message_id: 7, durable: true };

/** The broker is an operated stage with MQTT. */
export async function fillAdditions(broker): Promise<void> {
  await (await dial(broker.mqttPort)).retain('home/light', 'on', USER_PROPERTIES);

  const rhea = await rheaFor(broker);
  await rhea.request('PUT', '/queues/sections', QUORUM);
  const { send } = await rhea.sender('/queues/sections');
  await Promise.all([send('annotated'), send(NUMBERS)]);
  const worker = await rhea.receiver('/queues/sections', { credit_window: 0 });
  worker.link.add_credit(1);
  (await worker.next()).delivery.modified({ delivery_failed: true, message_annotations: { 'x-why': 'busy' } });
  await rhea.request('GET', '/queues/sections');
  await rhea.close();

  await broker.api('PUT', '/parameters/shovel/%2F/s', { value: LOCAL });
  await broker.api('PUT', '/queues/%2F/imported', { durable: true });
  await broker.api('POST', '/import/%2F?queue=imported&revision=0', { until: 41 });
}

export async function expectAdditions(broker): Promise<void> {
  const subscriber = await dial(broker.mqttPort);
  await subscriber.subscribe('home/#');
  expect(await subscriber.next('publish')).toMatchObject({ topic: 'home/light', retain: true, ...USER_PROPERTIES });

  const receiver = await (await rheaFor(broker)).receiver('/queues/sections');
  const [{ message: annotated }, { message: numbers }] = [await receiver.next(), await receiver.next()];
  expect([textOf(annotated), annotated.message_annotations['x-why']]).toEqual(['annotated', 'busy']);
  expect(numbers).toMatchObject(NUMBERS);

  const client = await broker.client();
  await eventually(() => broker.api('GET', '/links')).toMatchObject([{ name: 's', state: 'running' }]);
  await client.send(LOCAL['src-queue'], 'shovelled');
  await eventually(() => client.drainTexts(LOCAL['dest-queue'])).toEqual(['shovelled']);

  const { checkpoint } = await broker.api('GET', '/import/%2F?queue=imported');
  expect(checkpoint).toMatchObject({ revision: 1, note: '{"until":41}' });
}
