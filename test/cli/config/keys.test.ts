import { connect } from 'amqplib';
import { expect, test } from 'vitest';
import { loadConfiguration } from '../../../src/cli/config/configuration.ts';
import { configuredStage, fileWith } from '../../support/operated.ts';

const read = (conf: string) => loadConfiguration({ config: fileWith('rabbitmq.conf', conf) }, {});

test('with channel_max and frame_max of 0, a client may answer 0', async () => {
  const broker = await configuredStage('channel_max = 0\nframe_max = 0');
  const model = await connect(`${broker.urlFor('guest', { password: 'guest' })}?frameMax=0&channelMax=0`);
  const channel = await model.createConfirmChannel();
  await channel.assertQueue('bales');
  channel.sendToQueue('bales', Buffer.alloc(1_000_000, 7));
  await channel.waitForConfirms();

  expect(await broker.api('GET', '/connections')).toMatchObject([{ channel_max: 65_535 }]);
  expect((await channel.get('bales')).content.equals(Buffer.alloc(1_000_000, 7))).toBe(true);
  await model.close();
});

test.each([
  ['frame_max = 128KB', { frameMax: 131_072 }],
  ['frame_max = 1GB', { frameMax: 16 * 2 ** 20 }],
  ['default_queue_type = rabbit_quorum_queue', { defaultQueueType: 'quorum' }],
  ['ranch_connection_max = 5\nconnection_max = infinity', { maxConnections: 5 }],
])('%j is understood', async (conf, settings) => {
  expect((await read(conf)).options.settings).toMatchObject(settings);
});

test.each([
  ['message_interceptors.outgoing.timestamp.enabled', 'true', 'false'],
  ['log.syslog', 'true', 'false'],
  ['log.connection.file', 'connections.log', 'false'],
])('%s = %s stops the start, and %s does not', async (key, effective, harmless) => {
  await expect(read(`${key} = ${effective}`)).rejects.toThrow(`does not support ${key}, and will not start without it`);
  expect((await read(`${key} = ${harmless}`)).notes).toEqual([]);
});

test.each(['auth_http.user_path', 'auth_oauth2.issuer', 'auth_cache.cache_ttl'])(
  '%s stops the start if no back end reads it',
  async (key) => {
    await expect(read(`${key} = 1`)).rejects.toThrow('that auth_backends names its back end');
  },
);

test("a login back end's keys that only a login page would use get a note", async () => {
  expect((await read('auth_oauth2.oauth_providers.one.token_endpoint = https://localhost/t')).notes).toEqual([
    'These settings have no effect here: auth_oauth2.oauth_providers.one.token_endpoint',
  ]);
});

test.each(['log.file.levle = info', 'log.consol = true', 'message_interceptors.incoming.timestamp.overwrite = true'])(
  'the misspelt %s stops the start',
  async (line) => {
    await expect(read(line)).rejects.toThrow('there is no setting');
  },
);
