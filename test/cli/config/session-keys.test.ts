// Keys that change what a logged-in client gets.
import { hostname } from 'node:os';
import { connect } from 'amqplib';
import { expect, test } from 'vitest';
import { configuredStage } from '../../support/operated.ts';

async function channelOn(conf: string, env = {}) {
  const broker = await configuredStage(conf, env);
  const model = (await connect(broker.urlFor('guest', { password: 'guest' }))).on('error', () => {});
  const channel = await model.createConfirmChannel();
  await channel.assertQueue('bales');
  return channel;
}

test.each([true, false])(
  'interceptors with overwrite = %s note when and where a message arrived',
  async (overwrite) => {
    const keys = ['timestamp', 'routing_node'].map(
      (name) => `message_interceptors.incoming.set_header_${name}.overwrite`,
    );
    const channel = await channelOn(keys.map((key) => `${key} = ${overwrite}`).join('\n'));
    const own = { timestamp: 5, headers: { timestamp_in_ms: 6, 'x-routed-by': 'me', kept: 1 } };
    channel.sendToQueue('bales', Buffer.from('bare'), { headers: { kept: 1 } });
    channel.sendToQueue('bales', Buffer.from('own'), own);
    await channel.waitForConfirms();
    const [bare, stamped] = [await channel.get('bales'), await channel.get('bales')].map(
      ({ properties }) => properties,
    );

    expect(bare.headers).toMatchObject({ 'x-routed-by': `rabbit@${hostname().split('.')[0]}`, kept: 1 });
    expect(bare.timestamp).toBe(Math.floor(bare.headers.timestamp_in_ms / 1000));
    expect(stamped).toMatchObject(overwrite ? { timestamp: bare.timestamp, headers: bare.headers } : own);
  },
);

test('default_consumer_prefetch holds a consumer that sets no prefetch', async () => {
  const channel = await channelOn('', { RABBITMQ_SERVER_START_ARGS: '-rabbit default_consumer_prefetch {false,2}' });
  for (const text of 'abcde') channel.sendToQueue('bales', Buffer.from(text));
  await channel.waitForConfirms();
  let count = 0;
  await new Promise((resolve) => channel.consume('bales', () => ++count === 2 && resolve(undefined)));

  expect(await channel.checkQueue('bales')).toMatchObject({ messageCount: 3 });
});

test('initial_frame_max admits a login that is over the usual 8 KiB', async () => {
  const password = 'p'.repeat(10_000);
  const broker = await configuredStage(`default_pass = ${password}\ninitial_frame_max = 16384`);
  const client = await broker.logIn('guest', { password });

  expect(await client.assertQueue('bales')).toMatchObject({ queue: 'bales' });
});
