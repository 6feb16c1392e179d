import { join, resolve } from 'node:path';
import { connect } from 'amqplib';
import { describe, expect, test } from 'vitest';
import { type Flags, loadConfiguration } from '../../../src/cli/config/configuration.ts';
import type { Environment } from '../../../src/server/config/conf-file.ts';
import { configuredStage, fileWith, folderWith, SAVED_FORMS } from '../../support/operated.ts';
import { runLeveret } from '../../support/process.ts';

const read = (conf: string | Buffer, env: Environment = {}, flags: Flags = {}) =>
  loadConfiguration({ config: fileWith('rabbitmq.conf', conf), ...flags }, env);

const WORKSHOP = `# For the workshop's machines.
default_user=joiner
  default_pass   = $(SHOP_SECRET)
default_vhost = bench   # the only one
cluster_name = 'atelier #2 côté cour'

heartbeat = 7
channel_max = 9
frame_max = 16384
max_message_size = 100
default_queue_type = quorum
disk_free_limit.absolute = 2MB
cluster_formation.peer_discovery_backend = dns
tcp_listen_options.sndbuf = 196608
`;
const SECRET = { SHOP_SECRET: 'dove#tail' };

test('a client meets what the file says', async () => {
  const broker = await configuredStage(WORKSHOP, SECRET);
  const login = { password: 'dove#tail', vhost: 'bench' };
  const model = await connect(broker.urlFor('joiner', login));
  model.on('error', () => {});
  const client = await broker.logIn('joiner', login);
  await client.assertQueue('planks');

  expect(model.connection).toMatchObject({ heartbeat: 7, channelMax: 9, frameMax: 16_384 });
  expect(model.connection.serverProperties.cluster_name).toBe('atelier #2 côté cour');
  expect(await broker.api('GET', '/queues', undefined, 'joiner:dove#tail')).toMatchObject([{ type: 'quorum' }]);
  await expect(broker.client()).rejects.toThrow('403');
  await client.send('planks', 'x'.repeat(100));
  await expect(client.send('planks', 'x'.repeat(101))).rejects.toThrow('channel closed');
  await model.close();
});

test.each(SAVED_FORMS)('a file saved with %s means the same', async (_, save) => {
  const [clean, saved] = [await read(WORKSHOP, SECRET), await read(save(WORKSHOP), SECRET)];

  expect([saved.options, saved.notes]).toEqual([clean.options, clean.notes]);
});

test('another encoding is harmless in a comment, and refused in a value', async () => {
  const latin1 = (text: string) => Buffer.from(text, 'latin1');

  expect((await read(latin1('# é\nheartbeat = 3 # é'))).options.settings?.heartbeatSeconds).toBe(3);
  await expect(read(latin1('\ndefault_pass = é'))).rejects.toThrow('rabbitmq.conf:2: this is not UTF-8');
  await expect(read(Buffer.from('heartbeat = 3', 'utf16le'))).rejects.toThrow('rabbitmq.conf:1: this is not UTF-8');
});

test('keys that mean nothing here are named in one note', async () => {
  expect((await read(WORKSHOP, SECRET)).notes).toEqual([
    'These settings have no effect here: cluster_formation.peer_discovery_backend, tcp_listen_options.sndbuf',
  ]);
});

describe('precedence', () => {
  const files = {
    'rabbitmq.conf': 'listeners.tcp.default = 1001\nheartbeat = 1\nchannel_max = 1',
    'conf.d/20-later.conf': 'listeners.tcp.default = 1003',
    'conf.d/10-earlier.conf': 'listeners.tcp.default = 1002\nheartbeat = 2',
    'conf.d/30-off.conf.bak': 'listeners.tcp.default = 9',
  };

  test.each([
    ['the last file of conf.d', {}, {}, 1003],
    ["RabbitMQ's variable", { RABBITMQ_NODE_PORT: '1004' }, {}, 1004],
    ["Leveret's variable", { RABBITMQ_NODE_PORT: '1004', LEVERET_PORT: '1005' }, {}, 1005],
    ['the flag', { LEVERET_PORT: '1005' }, { port: 1006 }, 1006],
    ["the file, over a Kubernetes service's address", { LEVERET_PORT: 'tcp://192.0.2.1:5672' }, {}, 1003],
  ])('the port comes from %s', async (_, env, flags, port) => {
    const { options } = await loadConfiguration({ config: join(folderWith(files), 'rabbitmq.conf'), ...flags }, env);

    expect(options.listeners.filter(({ protocol }) => protocol === 'amqp')).toMatchObject([{ port }]);
    expect(options.settings).toMatchObject({ heartbeatSeconds: 2, channelMax: 1 });
  });

  test.each<[string, (folder: string) => [Flags, Environment]]>([
    ['--config with the folder', (folder) => [{ config: folder }, {}]],
    ['LEVERET_CONFIG', (folder) => [{}, { LEVERET_CONFIG: join(folder, 'rabbitmq.conf') }]],
    ['LEVERET_CONFIG_DIR', (folder) => [{}, { LEVERET_CONFIG_DIR: folder }]],
    [
      'RABBITMQ_CONFIG_FILE without the extension',
      (folder) => [{}, { RABBITMQ_CONFIG_FILE: join(folder, 'rabbitmq') }],
    ],
    [
      "RABBITMQ_CONFIG_FILE outside the image's folder",
      (folder) => [{}, { LEVERET_CONFIG_DIR: folder, RABBITMQ_CONFIG_FILE: fileWith('own.conf', 'channel_max = 1') }],
    ],
  ])('%s finds the file and conf.d', async (_, naming) => {
    const { options } = await loadConfiguration(...naming(folderWith(files)));

    expect(options.settings).toMatchObject({ heartbeatSeconds: 2, channelMax: 1 });
  });

  test("the default user's variables win over the file", async () => {
    const env = { RABBITMQ_DEFAULT_USER: 'turner', RABBITMQ_DEFAULT_PASS: 'lathe', RABBITMQ_DEFAULT_VHOST: 'shed' };
    const { options } = await read(WORKSHOP, { ...SECRET, ...env });

    expect(options).toMatchObject({
      defaultUser: { username: 'turner', password: 'lathe' },
      settings: { defaultVhost: 'shed' },
    });
  });

  test.each([
    ['leveret.memory = true', { LEVERET_DATA_DIR: 'kept' }, {}, resolve('kept')],
    ['leveret.data_dir = kept', { LEVERET_MEMORY: '1' }, {}, undefined],
    ['', { LEVERET_MEMORY: '1', LEVERET_DATA_DIR: 'kept' }, {}, undefined],
    ['', { LEVERET_MEMORY: '1' }, { dataDir: 'kept' }, resolve('kept')],
  ])('between memory and a folder, the higher layer decides: %j %j %j', async (conf, env, flags, dataDir) => {
    expect((await read(conf, env, flags)).options.dataDir).toBe(dataDir);
  });

  test('an included file counts where it is included, and may not include itself', async () => {
    const folder = folderWith({
      'main.conf': 'heartbeat = 1\ninclude parts/*.conf\nchannel_max = 3',
      'parts/a.conf': 'heartbeat = 2\nchannel_max = 2',
      'loop.conf': 'include loop.conf',
    });

    const { options } = await loadConfiguration({ config: join(folder, 'main.conf') }, {});

    expect(options.settings).toMatchObject({ heartbeatSeconds: 2, channelMax: 3 });
    await expect(loadConfiguration({ config: join(folder, 'loop.conf') }, {})).rejects.toThrow('include each other');
  });
});

test.each([
  ['load_definitions = /etc/my defs.json', {}],
  ['management.load_definitions = /etc/my defs.json', {}],
  ['definitions.import_backend = local_filesystem\ndefinitions.local.path = /etc/my defs.json', {}],
  ['load_definitions = other.json', { LEVERET_DEFINITIONS: '/etc/my defs.json' }],
  [
    '',
    { RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: '+S 2:2 -rabbitmq_management load_definitions "/etc/my defs.json" +A 8' },
  ],
  ['', { RABBITMQ_SERVER_START_ARGS: `-rabbit load_definitions '"/etc/my defs.json"'` }],
])('definitions are named by %j %j', async (conf, env) => {
  expect((await read(conf, env)).options.definitions).toBe('/etc/my defs.json');
});

test.each([
  ['512', 512],
  ['2kB', 2000],
  ['2k', 2048],
  ['3MB', 3e6],
  ['3MiB', 3 * 2 ** 20],
  ['1.5GB', 1.5e9],
])('the size %s is %i bytes', async (size, bytes) => {
  const { options } = await read(`vm_memory_high_watermark.absolute = ${size}`);

  expect(options.settings?.memoryWatermark).toEqual({ bytes });
});

test('listeners keep their addresses, unless --host gives one for all', async () => {
  const conf = 'listeners.tcp.1 = 192.0.2.1:5673\nlisteners.tcp.2 = ::1:5673\nmanagement.tcp.port = 8080';
  const places = async (flags: Flags) =>
    (await read(conf, {}, flags)).options.listeners.map(({ host, port }) => [host, port]);

  expect(await places({})).toEqual([
    ['192.0.2.1', 5673],
    ['::1', 5673],
    [undefined, 8080],
  ]);
  expect(await places({ host: 'here' })).toEqual([
    ['here', 5673],
    ['here', 8080],
  ]);
});

describe('the start is stopped', () => {
  test.each([
    ['chanel_max = 5', "there is no setting chanel_max. Did you mean 'channel_max'?"],
    ['listener.tcp.default = 1', "there is no setting listener.tcp.default. Did you mean 'listeners.tcp.default'?"],
    ['ssl_options.verfy = verify_peer', "there is no setting ssl_options.verfy. Did you mean 'ssl_options.verify'?"],
    ['heartbeat = soon', "heartbeat must be a whole number from 0 to 65535, not 'soon'"],
    ['disk_free_limit.absolute = lots', 'disk_free_limit.absolute must be a size such as 512MiB'],
    ['default_permissions.read = (', "default_permissions.read '(' is not a usable regular expression"],
    ['default_pass = $(UNSET)', 'the environment variable UNSET is not set'],
    ['definitions.import_backend = https', 'definitions.import_backend must be local_filesystem'],
  ])('by %s, with its line', async (line, error) => {
    await expect(read(`# first\n${line}`)).rejects.toThrow(`rabbitmq.conf:2: ${error}`);
  });

  test.each([
    ['auth_backends.1', 'ldap', 'internal'],
    ['credential_validator.validation_backend', 'other', 'rabbit_credential_validator_accept_everything'],
    ['proxy_protocol', 'true', 'false'],
    ['management.disable_basic_auth', 'true', 'false'],
    ['ssl_options.crl_check', 'peer', 'false'],
  ])('by %s = %s, which would protect, and not by %s', async (key, protective, harmless) => {
    await expect(read(`${key} = ${protective}`)).rejects.toThrow(`Leveret does not support ${key}, and will not start`);
    expect((await read(`${key} = ${harmless}`)).notes).toEqual([]);
  });

  test.each([
    [{ RABBITMQ_DEFAULT_PASS_FILE: '/run/secrets/pass' }, 'RABBITMQ_DEFAULT_PASS_FILE is not read'],
    [{ RABBITMQ_SERVER_START_ARGS: '-rabbit auth_backends [ldap]' }, 'less protection'],
    [{ LEVERET_PORT: '70000' }, 'LEVERET_PORT: leveret.port must be a whole number'],
    [{ RABBITMQ_CONFIG_FILE: 'absent.conf' }, 'absent.conf does not exist'],
  ])('by %j', async (env, error) => {
    await expect(loadConfiguration({}, env)).rejects.toThrow(error);
  });

  test.each(SAVED_FORMS)('by protection in Erlang terms, saved with %s', async (_, save) => {
    const folder = folderWith({ 'advanced.config': save('[{rabbit, [\n{auth_backends, [ldap]}]}].') });

    await expect(loadConfiguration({}, { LEVERET_CONFIG_DIR: folder })).rejects.toThrow(
      'advanced.config:2: Leveret does not support auth_backends.1',
    );
  });

  test.each([
    ['default_pass: sesame', {}],
    ['default_pas = sesame', {}],
    ['default_pass = encrypted:sesame', {}],
    ['ssl_options.psk_identity = sesame', {}],
    ['', { RABBITMQ_SERVER_START_ARGS: '-rabbit default_pass <<sesame>>' }],
  ])('by %j %j, without quoting the secret', async (conf, env) => {
    await expect(read(conf, env)).rejects.toThrow(/^(?!.*sesame)/s);
  });
});

test('missing plugins get a note', async () => {
  const folder = folderWith({ enabled_plugins: '[rabbitmq_management,rabbitmq_stream].' });

  expect((await loadConfiguration({}, { LEVERET_CONFIG_DIR: folder })).notes).toEqual([
    'Leveret does not have these plugins: rabbitmq_stream',
  ]);
});

test('a setting that asks for what always holds is shown with its value, as one that is obeyed', async () => {
  const folder = folderWith({
    'rabbitmq.conf': 'proxy_protocol = false',
    'advanced.config': '[{rabbit, [{default_consumer_prefetch, {false, 250}}]}].',
  });

  const { entries, notes } = await loadConfiguration({}, { LEVERET_CONFIG_DIR: folder });

  expect(entries).toMatchObject([
    { key: 'proxy_protocol', value: 'false', hasEffect: true },
    { key: 'default_consumer_prefetch.global', value: 'false', hasEffect: true },
    { key: 'default_consumer_prefetch.count', value: '250', hasEffect: true },
  ]);
  expect(notes).toEqual([]);
});

test("leveret config prints the user's own keys with their sources, and no secrets", async () => {
  const file = fileWith('a.conf', `${WORKSHOP}auth_ldap.dn_lookup_bind.password = $(SHOP_SECRET)`);
  const env = { ...SECRET, RABBITMQ_DEFAULT_VHOST: 'lathe' };
  const { code, lines } = await runLeveret(['config', '--config', file, '--port', '5680'], undefined, env).ended;

  expect(code).toBe(0);
  expect(lines.map((line) => line.replace(/ +# /, ' # '))).toEqual(
    expect.arrayContaining([
      `default_user = joiner # ${file}:2`,
      `default_pass = (hidden) # ${file}:3`,
      `tcp_listen_options.sndbuf = (hidden) # ${file}:14 (no effect)`,
      'default_vhost = lathe # RABBITMQ_DEFAULT_VHOST',
      'leveret.port = 5680 # the command line',
      '# Listeners: amqp on loopback port 5680, http on loopback port 15672',
    ]),
  );
  expect(lines.join('\n')).not.toContain(SECRET.SHOP_SECRET);
});
