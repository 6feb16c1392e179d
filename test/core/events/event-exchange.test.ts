import { expect, test } from 'vitest';
import { MAX_TABLE_DEPTH } from '../../../src/message/table.ts';
import { configuredStage, operatedStage } from '../../support/operated.ts';
import { durableStage, numbered, stage } from '../../support/stage.ts';
import { keysOf, listenTo } from './support.ts';

const ON = { settings: { eventVhost: '/' } };
const headersOf = (events) => events.map(({ properties }) => properties.headers);

test('there is no event exchange unless it is asked for, and then only in its vhost', async () => {
  const exchangesIn = async (conf: string) =>
    (await (await configuredStage(`leveret.vhosts = ops\n${conf}`)).api('GET', '/exchanges'))
      .filter(({ name }) => name === 'amq.rabbitmq.event')
      .map(({ vhost }) => vhost);
  expect(await exchangesIn('')).toEqual([]);
  expect(await exchangesIn('leveret.event_exchange = true')).toEqual(['/']);
  expect(await exchangesIn('event_exchange.vhost = ops')).toEqual(['ops']);
});

test("a client's life is told in order, with its user and its vhost", async () => {
  const broker = await operatedStage(ON);
  await broker.api('PUT', '/vhosts/shop', {});
  await broker.addUser('ann');
  await broker.permit('ann', {}, 'shop');
  const take = await listenTo(broker, 'event');

  const client = await broker.logIn('ann', { vhost: 'shop' });
  await client.assertExchange('orders', 'topic');
  await client.assertQueue('jobs', { maxLength: 5 });
  await client.bindQueue('jobs', 'orders', 'new');
  await client.consume('jobs', () => {}, { consumerTag: 'worker' });
  await client.deleteQueue('jobs');
  await client.deleteExchange('orders');
  await client.disconnect();

  const [login, ...events] = await take();
  expect(login).toMatchObject({
    fields: { routingKey: 'user.authentication.success' },
    properties: { deliveryMode: 2 },
  });
  expect(keysOf(events)).toEqual([
    ...['connection.created', 'channel.created', 'exchange.created', 'queue.created', 'binding.created'],
    ...['consumer.created', 'binding.deleted', 'consumer.deleted', 'queue.deleted', 'exchange.deleted'],
    ...['channel.closed', 'connection.closed'],
  ]);
  for (const headers of headersOf(events))
    expect(headers).toMatchObject({ vhost: 'shop', user_who_performed_action: 'ann' });
  expect(headersOf(events)[3]).toMatchObject({ name: 'jobs', durable: true, arguments: { 'x-max-length': 5 } });
});

test('no event holds a password, good or bad', async () => {
  const broker = await operatedStage(ON);
  const take = await listenTo(broker, 'event', 'user.#');
  await broker.api('PUT', '/users/ann', { password: 'secret-1', tags: 'management' });
  await broker.api('PUT', '/users/ann', { password: 'secret-2', tags: 'management' });
  await expect(broker.logIn('ann', { password: 'secret-3' })).rejects.toThrow('403');

  const events = await take();
  expect(keysOf(events)).toEqual([
    'user.created',
    'user.tags.set',
    'user.password.changed',
    'user.authentication.failure',
  ]);
  expect(JSON.stringify(headersOf(events))).not.toMatch(/secret|hash/);
});

test('what the broker does by itself is told as its own', async () => {
  const broker = await stage(ON);
  const take = await listenTo(broker, 'event', 'queue.deleted');
  await (await broker.client()).assertQueue('idle', { expires: 1000 });
  await broker.advance(1000);
  expect(headersOf(await take())).toMatchObject([{ name: 'idle', user_who_performed_action: 'rmq-internal' }]);
});

test('under an alarm only the alarm is told, and the log says once that the rest is dropped', async () => {
  let isShort = false;
  const gauges = [{ reason: 'low on disk', shortage: async () => (isShort ? {} : undefined) }];
  const broker = await stage({ ...ON, gauges });
  const client = await broker.client();
  const take = await listenTo(broker, 'event');
  for (isShort of [true, false]) {
    await broker.core.alarms.measure();
    for (const name of numbered(2)) await client.assertQueue(`${isShort}-${name}`);
  }
  const events = await take();
  expect(keysOf(events)).toEqual(['alarm.set', 'alarm.cleared', 'queue.created', 'queue.created']);
  expect(headersOf(events)[0]).toMatchObject({ source: 'disk' });
  expect(broker.logs.filter(({ msg }) => String(msg).includes('dropped'))).toHaveLength(1);
});

test('definitions may bind to it at the first start, and a restart tells nothing anew', async () => {
  const definitions = {
    vhosts: [{ name: 'ops' }],
    queues: [{ vhost: 'ops', name: 'events' }],
    bindings: [
      {
        vhost: 'ops',
        source: 'amq.rabbitmq.event',
        destination: 'events',
        destination_type: 'queue',
        routing_key: 'queue.#',
      },
    ],
  };
  const settings = { eventVhost: 'ops' };
  const broker = await durableStage({ settings, definitions });
  const told = () => broker.core.vhost('ops').anyQueue('events').readyCount;
  await (await broker.client()).assertQueue('jobs');
  await broker.engine.idle();
  expect(told()).toBe(1);
  await broker.restart();
  await broker.engine.idle();
  expect(told()).toBe(1);

  // Its stored binding must not count as damage once events are off.
  await broker.restart(async () => Object.assign(settings, { eventVhost: undefined }));
  await (await broker.client()).assertQueue('more');
  await broker.engine.idle();
  expect([told(), broker.core.checkHealth()]).toEqual([1, undefined]);
});

test('arguments that are nested to the limit harm no one', async () => {
  const broker = await stage(ON);
  const client = await broker.client();
  const take = await listenTo(broker, 'event', 'queue.created');
  let deep = {};
  for (let depth = 2; depth < MAX_TABLE_DEPTH; depth++) deep = { deep };
  await client.assertQueue('deep', { arguments: { deep } });
  await client.assertQueue('plain');
  expect(headersOf(await take()).at(-1)).toMatchObject({ name: 'plain' });
});

test("an import's events name the user who asked for it", async () => {
  const broker = await operatedStage(ON);
  const take = await listenTo(broker, 'event', '*.created');

  await broker.api('POST', '/definitions', { vhosts: [{ name: 'shop' }], queues: [{ vhost: 'shop', name: 'jobs' }] });

  const events = await take();
  expect(keysOf(events)).toEqual(expect.arrayContaining(['vhost.created', 'queue.created']));
  expect(new Set(headersOf(events).map((headers) => headers.user_who_performed_action))).toEqual(new Set(['guest']));
});
