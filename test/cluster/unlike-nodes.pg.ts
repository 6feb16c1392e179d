import { expect, test } from 'vitest';
import { as, countsOf, quorum } from '../core/version/support.ts';
import { emptyStore, startNode } from './support/nodes.ts';
import { PROTOCOLS } from './support/protocols.ts';

test.each(['MQTT', 'STOMP'])('an owner that has no port for %s serves the clients of a node that has', async (name) => {
  const store = await emptyStore();
  const owner = await startNode(store, 'a');
  const other = await startNode(store, 'b', { mqttPort: 0, stompPort: 0 });
  await owner.api('PUT', '/queues/%2F/jobs', { durable: true });

  const client = await PROTOCOLS[name](other, 'jobs');
  await client.send('relayed');

  expect([await client.hold(), owner.owned()]).toEqual(['relayed', ['/']]);
});

test.each([
  [[], { mqttPort: 0, mqtt: {} }],
  [['leveret.rabbitmq_version'], as('3.13')],
  [['deprecated_features.*'], as('4.2', { global_qos: false })],
  [['mqtt.*', 'stomp.*'], { mqtt: { exchange: 'devices' }, stomp: { defaultPassword: 'secret' } }],
])('a node that joins names the settings in which it differs: %j', async (settings, options) => {
  const store = await emptyStore();
  await startNode(store, 'a');

  const { logs } = await startNode(store, 'b', options);

  const warnings = logs.filter(({ msg }) => msg.includes('other settings'));
  expect(warnings).toMatchObject(settings.length > 0 ? [{ level: 'warn', node: 'a', settings }] : []);
});

test("a vhost has its owner's version, and keeps its messages when it moves to another", async () => {
  const store = await emptyStore();
  const [old, heir] = [await startNode(store, 'a', as('3.13')), await startNode(store, 'b', as('4.3'))];
  const client = await heir.client();
  await client.assertQueue('transient', { durable: false });
  await client.assertQueue('jobs', quorum());
  await client.send('jobs', 'job');
  for (let returns = 0; returns < 25; returns++) client.nack(await client.take('jobs'));
  await client.take('jobs');

  await old.close();

  const later = await heir.client();
  expect(countsOf(await later.drain('jobs'))).toEqual(['job 26/26']);
  await expect(later.assertQueue('transient', { durable: false })).rejects.toThrow();
});
