// How a version and its deprecated features are chosen, and what each then reports and refuses.
import { once } from 'node:events';
import { describe, expect, test } from 'vitest';
import { VERSION_NAMES } from '../../../src/core/version/versions.ts';
import { startBroker } from '../../../src/server/index.ts';
import { kit } from '../../support/kit.ts';
import { configuredStage, fileWith, operatedStage } from '../../support/operated.ts';
import { runLeveret } from '../../support/process.ts';
import { numbered, stage } from '../../support/stage.ts';
import { as } from './support.ts';

const reported = (client) => client.model.connection.serverProperties.version;
const permitting = (version: string, feature: string, value?: boolean) =>
  configuredStage(
    `leveret.rabbitmq_version = ${version}\n${value === undefined ? '' : `deprecated_features.permit.${feature} = ${value}`}`,
  );
const succeeds = (attempt: Promise<unknown>) =>
  attempt.then(
    () => true,
    () => false,
  );

test.each([
  ['3.13', '3.13.7'],
  ['4.2', '4.2.5'],
  ['4.3', '4.3.5'],
])('%s is reported as %s to clients and tools', async (name, release) => {
  const broker = await configuredStage('', { LEVERET_RABBITMQ_VERSION: name });
  expect(reported(await broker.client())).toBe(release);
  expect(await broker.api('GET', '/overview')).toMatchObject({ rabbitmq_version: release, product_version: release });
  expect(await broker.api('GET', '/definitions')).toMatchObject({ rabbit_version: release });
  expect(await (await fetch(`${broker.httpUrl}/metrics`)).text()).toContain(`rabbitmq_version="${release}"`);
  const flags = (await broker.api('GET', '/feature-flags')).map((flag) => flag.name);
  expect(flags.includes('rabbitmq_4.3.0')).toBe(name === '4.3');
});

test('the flag wins over the file, and the command without a broker reads the variable', async () => {
  const config = fileWith('rabbitmq.conf', 'leveret.rabbitmq_version = 3.13');
  const { lines } = await runLeveret(['config', '--config', config, '--rabbitmq-version', '4.3']).ended;
  expect(lines[0]).toMatch(/^leveret\.rabbitmq_version = 4\.3 /);
  const env = { LEVERET_RABBITMQ_VERSION: '3.13', RABBITMQ_DEFAULT_PASS_FILE: '/missing' };
  expect((await runLeveret(['ctl', 'version'], undefined, env).ended).lines).toEqual(['3.13.7']);
});

test("a test broker's option wins over its configuration, which still permits features", async () => {
  const conf = 'leveret.rabbitmq_version = 3.13\ndeprecated_features.permit.transient_nonexcl_queues = true';
  const { client } = await kit({ config: fileWith('rabbitmq.conf', conf), rabbitmqVersion: '4.3' });
  expect(reported(client)).toBe('4.3.5');
  expect(await client.assertQueue('jobs', { durable: false })).toMatchObject({ queue: 'jobs' });
});

test('an unknown version stops the start, and names the choices', async () => {
  await expect(configuredStage('leveret.rabbitmq_version = 3.12')).rejects.toThrow(/3\.13.*4\.2.*4\.3/);
  await expect(startBroker({ rabbitmqVersion: 4.3 })).rejects.toThrow("must be one of '3.13', '4.2', '4.3'");
});

describe.each(VERSION_NAMES.flatMap((name) => [undefined, true, false].map((value) => ({ name, value }))))(
  '$name with a deprecated feature set to $value',
  ({ name, value }) => {
    const isPermitted = value ?? name !== '4.3';

    test('transient_nonexcl_queues', async () => {
      const broker = await permitting(name, 'transient_nonexcl_queues', value);
      const client = await broker.client();
      await client.assertQueue('mine', { durable: false, exclusive: true });
      const closed = once(client.model, 'error');
      expect(await succeeds(client.assertQueue('jobs', { durable: false }))).toBe(isPermitted);
      if (!isPermitted) expect(String(await closed)).toMatch(/541 .* Feature `transient_nonexcl_queues` is deprecated/);
      expect(await succeeds(broker.api('PUT', '/queues/%2F/put', { durable: false }))).toBe(isPermitted);
      await broker.api('POST', '/definitions', { queues: [{ vhost: '/', name: 'imported', durable: false }] });
      expect(await succeeds(broker.api('GET', '/queues/%2F/imported'))).toBe(isPermitted);
    });

    test('global_qos', async () => {
      const client = await (await permitting(name, 'global_qos', value)).client();
      await client.prefetch(1, true);
      for (const queue of ['a', 'b']) {
        await client.assertQueue(queue);
        await client.send(queue, numbered(2));
        await client.consume(queue, () => {});
      }
      expect([await client.depth('a'), await client.depth('b')]).toEqual([1, isPermitted ? 2 : 1]);
    });

    test('queue_master_locator, which 3.13 has not deprecated', async () => {
      const broker = await permitting(name, 'queue_master_locator', value);
      const policy = { pattern: '.*', definition: { 'queue-master-locator': 'min-masters' } };
      const declaration = { arguments: { 'x-queue-master-locator': 'min-masters' } };
      expect(await succeeds(broker.api('PUT', '/policies/%2F/old', policy))).toBe(isPermitted || name === '3.13');
      expect(await succeeds((await broker.client()).assertQueue('a', declaration))).toBe(
        isPermitted || name === '3.13',
      );
    });

    test('classic_queue_mirroring, which only 3.13 has', async () => {
      const broker = await permitting(name, 'classic_queue_mirroring', value);
      const policy = { pattern: '.*', definition: { 'ha-mode': 'exactly', 'ha-params': 2 } };
      expect(await succeeds(broker.api('PUT', '/policies/%2F/ha', policy))).toBe(isPermitted && name === '3.13');
    });
  },
);

test.each(VERSION_NAMES)('%s and three # in a topic binding, from a client and in an import', async (name) => {
  const broker = await operatedStage(as(name));
  const binding = { vhost: '/', source: 'amq.topic', destination: 'amq.fanout', destination_type: 'exchange' };
  const imported = broker.api('POST', '/definitions', { bindings: [{ ...binding, routing_key: '#.#.#' }] });
  expect(await succeeds(imported)).toBe(name !== '4.3');
  const client = await broker.client();
  await client.bindExchange('amq.fanout', 'amq.topic', '#.a.#');
  const outcome = await client.bindExchange('amq.fanout', 'amq.topic', '#.a.#.b.#').then(() => 'ok', String);
  expect(outcome).toContain(name === '4.3' ? "'#.a.#.b.#' uses 3 '#' wildcards, at most 2 are allowed" : 'ok');
});

test.each(VERSION_NAMES)('%s and a passive declare without a permission', async (name) => {
  const broker = await operatedStage(as(name));
  await broker.addUser('ann', { configure: '^$', write: '^$', read: '^readable$' });
  for (const queue of ['readable', 'closed']) await (await broker.client()).assertQueue(queue);
  const asAnn = () => broker.logIn('ann');
  await (await asAnn()).checkQueue('readable');
  expect(await succeeds((await asAnn()).checkQueue('closed'))).toBe(name !== '4.3');
  expect(await succeeds((await asAnn()).checkExchange('amq.topic'))).toBe(name !== '4.3');
});

test.each([
  ['3.13', [false, false]],
  ['4.2', [true, false]],
  ['4.3', [true, true]],
] as const)('%s has x-local-random and x-modulus-hash: %j', async (name, expected) => {
  const broker = await stage(as(name));
  const has = async (type: string) => succeeds((await broker.client()).assertExchange(type, type));
  expect([await has('x-local-random'), await has('x-modulus-hash')]).toEqual(expected);
});

test('a delayed exchange cannot route as a type that the version lacks', async () => {
  const { client } = await kit({ rabbitmqVersion: '4.2' });
  const declaring = client.assertExchange('later', 'x-delayed-message', {
    arguments: { 'x-delayed-type': 'x-modulus-hash' },
  });
  await expect(declaring).rejects.toThrow("'x-delayed-type' must be an existing exchange type");
});
