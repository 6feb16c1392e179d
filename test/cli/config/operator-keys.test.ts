// Keys that change what an operator gets.
import { connect } from 'amqplib';
import { expect, test } from 'vitest';
import { loadConfiguration } from '../../../src/cli/config/configuration.ts';
import { configuredStage, folderWith, operatedStage } from '../../support/operated.ts';

const FREE_PORTS = { host: '127.0.0.1', port: 0, httpPort: 0 };

test('trace_vhosts switches on the firehose of a stored vhost, and of one that is created later', async () => {
  const flags = { ...FREE_PORTS, dataDir: folderWith({}) };
  const start = async (args: string) =>
    operatedStage((await loadConfiguration(flags, { RABBITMQ_SERVER_START_ARGS: args })).options);
  await (await start('-rabbit trace_vhosts []')).close();
  const broker = await start('-rabbit trace_vhosts [<<\\"/\\">>,<<\\"barn\\">>]');
  for (const vhost of ['barn', 'shed']) await broker.api('PUT', `/vhosts/${vhost}`, {});
  const model = (await connect(broker.urlFor('guest', { password: 'guest' }))).on('error', () => {});
  const channel = await model.createConfirmChannel();
  await channel.assertQueue('copies');
  await channel.bindQueue('copies', 'amq.rabbitmq.trace', 'publish.#');
  channel.publish('amq.fanout', '', Buffer.from('bale'));
  await channel.waitForConfirms();

  expect(await channel.get('copies')).toMatchObject({ fields: { routingKey: 'publish.amq.fanout' } });
  expect(await broker.api('GET', '/vhosts/barn')).toMatchObject({ tracing: true });
  expect(await broker.api('GET', '/vhosts/shed')).toMatchObject({ tracing: false });
});

test.each([
  ['/figures', '/figures'],
  ['farm/figures/', '/farm/figures'],
  ['/', ''],
])('prometheus.path = %s moves the pages of the metrics port', async (given, path) => {
  const broker = await configuredStage(`prometheus.tcp.port = 0\nprometheus.path = ${given}`);
  const { listeners } = await broker.api('GET', '/overview');
  const { port } = listeners.find(({ protocol }: { protocol: string }) => protocol === 'http/prometheus');
  const statusOf = async (page: string) => (await fetch(`http://127.0.0.1:${port}${page}`)).status;

  for (const page of ['', '/per-object', '/detailed']) expect(await statusOf(path + page)).toBe(200);
  expect(await statusOf('/metrics')).toBe(404);
  expect((await fetch(`${broker.httpUrl}/metrics`)).status).toBe(200);
});

test('a prometheus.path that is a pattern stops the start', async () => {
  await expect(configuredStage('prometheus.path = /:any')).rejects.toThrow('prometheus.path must be a path');
});
