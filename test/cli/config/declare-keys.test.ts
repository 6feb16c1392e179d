// Keys that change what a client may declare or open.
import { connect } from 'amqplib';
import { expect, test } from 'vitest';
import { loadConfiguration } from '../../../src/cli/config/configuration.ts';
import { configuredStage, fileWith, folderWith, operatedStage } from '../../support/operated.ts';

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

const NO_STREAMS = 'queue_types.stream.enabled = false\nexchange_types.local_random.enabled = false';
const STREAM = { arguments: { 'x-queue-type': 'stream' } };

test('a type that is switched off is refused to clients, the API and imports', async () => {
  const broker = await configuredStage(`${NO_STREAMS}\nqueue_types.quorum.enabled = true`);
  const model = await connectTo(broker);
  const closed = new Promise((resolve) => model.once('error', resolve));
  const channel = await model.createChannel();
  await channel.assertQueue('oats', { arguments: { 'x-queue-type': 'quorum' } });
  const [noQueue, noExchange] = [
    "of type 'rabbit_stream_queue'",
    'x-local-random exchange is disabled by configuration',
  ];
  const load = (definitions: object) => broker.api('POST', '/definitions', definitions);

  await expect(channel.assertQueue('hay', STREAM)).rejects.toThrow();
  expect(String(await closed)).toMatch(new RegExp(`541 .*${noQueue}`));
  await expect((await channelOn(broker)).assertExchange('any', 'x-local-random')).rejects.toThrow(noExchange);
  await expect(broker.api('PUT', '/queues/%2F/hay', { durable: true, ...STREAM })).rejects.toThrow(
    /^400 Cannot declare/,
  );
  await expect(load({ queues: [{ name: 'hay', vhost: '/', ...STREAM }] })).rejects.toThrow(noQueue);
  await expect(load({ exchanges: [{ name: 'any', vhost: '/', type: 'x-local-random' }] })).rejects.toThrow(noExchange);
});

test('what was stored before its type was switched off keeps working', async () => {
  const flags = { dataDir: folderWith({}), host: '127.0.0.1', port: 0, httpPort: 0 };
  const start = async (conf: string) => {
    const { options } = await loadConfiguration({ ...flags, config: fileWith('rabbitmq.conf', conf) }, {});
    const broker = await operatedStage(options);
    const channel = await channelOn(broker);
    await channel.assertQueue('hay', STREAM);
    await channel.assertExchange('any', 'x-local-random');
    await channel.bindQueue('hay', 'any', '');
    return { broker, channel };
  };
  await (await start('')).broker.close();
  const { broker, channel } = await start(NO_STREAMS);
  await broker.api('POST', '/definitions', await broker.api('GET', '/definitions'));
  await channel.prefetch(1);
  channel.publish('any', '', Buffer.from('bale'));

  const text = await new Promise((resolve) =>
    channel.consume('hay', (message) => resolve(message?.content.toString()), {
      arguments: { 'x-stream-offset': 'first' },
    }),
  );
  expect(text).toBe('bale');
});

test('with relaxed checks, a client that knows only classic queues may declare a quorum queue', async () => {
  const broker = await configuredStage('quorum_queue.property_equivalence.relaxed_checks_on_redeclaration = true');
  const declare = async (name: string, type: string | undefined, options = {}) =>
    (await channelOn(broker)).assertQueue(name, {
      maxLength: 5,
      arguments: type && { 'x-queue-type': type },
      ...options,
    });
  await declare('hay', 'quorum');
  await declare('oats', 'classic');

  await declare('hay', undefined);
  await declare('hay', 'classic', { durable: false, autoDelete: true, exclusive: true, maxPriority: 5 });
  await expect(declare('hay', 'classic', { maxLength: 6 })).rejects.toThrow("inequivalent arg 'x-max-length'");
  await expect(declare('hay', 'quorum', { autoDelete: true })).rejects.toThrow("inequivalent arg 'auto_delete'");
  await expect(declare('hay', 'stream')).rejects.toThrow("inequivalent arg 'x-queue-type'");
  await expect(declare('oats', 'quorum')).rejects.toThrow("inequivalent arg 'x-queue-type'");
  expect(await broker.api('GET', '/queues/%2F/hay')).toMatchObject({ type: 'quorum', exclusive: false });
});

test('the channels of a deleted vhost no longer count towards channel_max_per_node', async () => {
  const broker = await configuredStage('channel_max_per_node = 1\nleveret.vhosts = barn');
  const channel = await channelOn(broker, 'barn');
  const closed = new Promise((resolve) => channel.once('close', resolve));
  await broker.api('DELETE', '/vhosts/barn');
  await closed;

  expect(await (await channelOn(broker)).assertQueue('hay')).toMatchObject({ queue: 'hay' });
});
