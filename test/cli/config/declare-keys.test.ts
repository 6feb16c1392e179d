// Keys that change what a client may declare or open.
import { connect } from 'amqplib';
import { expect, test } from 'vitest';
import { loadConfiguration } from '../../../src/cli/config/configuration.ts';
import { configuredStage, fileWith, type operatedStage } from '../../support/operated.ts';

type Stage = Awaited<ReturnType<typeof operatedStage>>;

const connectTo = async (broker: Stage, vhost = '/') =>
  (await connect(broker.urlFor('guest', { password: 'guest', vhost }))).on('error', () => {});
const channelOn = async (broker: Stage, vhost = '/') =>
  (await (await connectTo(broker, vhost)).createChannel()).on('error', () => {});

test('cluster_queue_limit counts the queues of all vhosts, and a deletion makes room', async () => {
  const broker = await configuredStage('cluster_queue_limit = 2\nleveret.vhosts = barn');
  const [here, there] = [await channelOn(broker), await channelOn(broker, 'barn')];
  await here.assertQueue('hay');
  await there.assertQueue('oats');

  await expect(there.assertQueue('rye')).rejects.toThrow(
    "PRECONDITION_FAILED - cannot declare queue 'rye': queue limit in cluster (2) is reached",
  );
  await here.assertQueue('hay');
  await here.deleteQueue('hay');
  await here.assertQueue('rye');
});

test('cluster_exchange_limit counts the built-in exchanges too', async () => {
  const channel = await channelOn(await configuredStage('cluster_exchange_limit = 9'));
  await channel.assertExchange('hay', 'direct');
  await channel.assertExchange('hay', 'direct');

  await expect(channel.assertExchange('rye', 'direct')).rejects.toThrow(
    "PRECONDITION_FAILED - cannot declare exchange 'rye' in vhost '/': exchange limit of 9 is reached",
  );
});

test.each([
  ['queues', 'cluster_queue_limit = 1', 'queue limit in cluster (1)', {}],
  ['exchanges', 'cluster_exchange_limit = 17', 'exchange limit of 17', { type: 'direct' }],
])('an import of too many %s changes nothing', async (section, conf, reason, fields) => {
  const broker = await configuredStage(conf);
  const items = ['/', 'barn'].map((vhost) => ({ name: 'hay', vhost, ...fields }));
  const load = (count: number) =>
    broker.api('POST', '/definitions', { vhosts: [{ name: 'barn' }], [section]: items.slice(0, count) });

  await expect(load(2)).rejects.toThrow(reason);
  expect(await broker.api('GET', '/vhosts')).toHaveLength(1);
  await load(1);
  await load(1);
  expect(await broker.api('GET', `/${section}/%2F/hay`)).toMatchObject({ name: 'hay' });
});

test.each(['cluster_queue_limit', 'cluster_exchange_limit'])('%s stops the start of a cluster node', async (key) => {
  const read = (value: string) =>
    loadConfiguration({ config: fileWith('rabbitmq.conf', `${key} = ${value}`), store: 'postgres://127.0.0.1/x' }, {});

  await expect(read('50')).rejects.toThrow(`${key} cannot be used with --store`);
  expect((await read('infinity')).notes).toEqual([]);
});

test('channel_max_per_node counts the open channels of all connections', async () => {
  const broker = await configuredStage('channel_max_per_node = 2');
  const [first, second] = [await connectTo(broker), await connectTo(broker)];
  await (await first.createChannel()).close();
  await first.createChannel();
  await second.createChannel();
  const closed = new Promise((resolve) => second.once('error', resolve));

  await expect(second.createChannel()).rejects.toThrow();
  expect(String(await closed)).toMatch(/530 .* on node 'rabbit@.*' has reached the maximum allowed limit of \(2\)/);
  await first.createChannel();
});
