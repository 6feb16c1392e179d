// Keys that change what an operator gets.
import { connect } from 'amqplib';
import { expect, test } from 'vitest';
import { loadConfiguration } from '../../../src/cli/config/configuration.ts';
import { folderWith, operatedStage } from '../../support/operated.ts';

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
