import { join } from 'node:path';
import { connect } from 'amqplib';
import { describe, expect, test } from 'vitest';
import { loadConfiguration } from '../../../src/cli/config/configuration.ts';
import { entriesOfErlangFile } from '../../../src/server/config/erlang/entries.ts';
import { pathOf } from '../../server/transports/secure-broker.ts';
import { fileWith, folderWith, operatedStage, SAVED_FORMS, userWith } from '../../support/operated.ts';

const LOCAL = { memory: true, host: '127.0.0.1', port: 0, httpPort: 0 };
const readFolder = (files, flags = {}) => loadConfiguration(flags, { LEVERET_CONFIG_DIR: folderWith(files) });
const readRabbit = (settings: string) => readFolder({ 'rabbitmq.config': `[{rabbit, [${settings}]}].` });
const linesOf = (terms: string) => entriesOfErlangFile(terms, 'f').map(({ key, value }) => `${key} = ${value}`);

test('a client meets what rabbitmq.config says', async () => {
  const definitions = fileWith('d.json', { ...userWith('weaver'), queues: [{ name: 'threads', vhost: '/' }] });
  const terms = `[{rabbitmq_management, [{load_definitions, ${JSON.stringify(definitions)}}]}, {rabbit, [{heartbeat, 15}]}].`;
  const broker = await operatedStage((await readFolder({ 'rabbitmq.config': terms }, LOCAL)).options);
  const model = await connect(broker.urlFor('weaver'));

  expect(model.connection.heartbeat).toBe(15);
  expect(await (await model.createChannel()).checkQueue('threads')).toMatchObject({ queue: 'threads' });
  await expect(broker.logIn('guest', { password: 'guest' })).rejects.toThrow('403');
  await model.close();
});

const TERMS = `%% The mill's broker
[ {rabbit,
   [ {tcp_listeners, [5673, {"127.0.0.2", 5674}, {{0,0,0,0,0,0,0,1}, 5675, inet6}]}  % three
   , {ssl_listeners, [5671]}
   , {ssl_options, [{certfile, ${JSON.stringify(pathOf('server'))}}, {keyfile, ${JSON.stringify(pathOf('key'))}},
                    {versions, ['tlsv1.2']},
                    {ciphers, [{ecdhe_rsa, aes_256_gcm, aead, sha384}, {rsa, aes_128_cbc, sha256}, "AES256-SHA"]}]}
   , {default_user, <<"tissé"/utf8>>}, {default_pass, <<"50% \\"wool\\" " "$(x)">>}
   , {default_user_tags, [management]}, {default_permissions, [<<"^a">>, <<"^b">>, <<"^c\\\\.">>]}
   , {loopback_users, [<<"root">>]}, {auth_mechanisms, ['PLAIN']}
   , {vm_memory_high_watermark, {absolute, "1024MiB"}}, {disk_free_limit, 2_000_000}
   , {channel_max, 16#ff}, {consumer_timeout, undefined}, {server_properties, [{<<"site">>, longstr, <<"mill">>}]}
   , {permit_deprecated_features, #{global_qos => false}}
   ]}
, {rabbitmq_management, [{listener, [{port, 8080}, {ip, "127.0.0.3"}]}, {cors_allow_origins, ["*"]}]}
, {rabbitmq_shovel, [{shovels, []}]}
].
`;
const CONF = `listeners.tcp.1 = 5673
listeners.tcp.2 = 127.0.0.2:5674
listeners.tcp.3 = 0:0:0:0:0:0:0:1:5675
listeners.ssl.1 = 5671
ssl_options.certfile = ${pathOf('server')}
ssl_options.keyfile = ${pathOf('key')}
ssl_options.versions.1 = tlsv1.2
ssl_options.ciphers.1 = ECDHE-RSA-AES256-GCM-SHA384
ssl_options.ciphers.2 = AES128-SHA256
ssl_options.ciphers.3 = AES256-SHA
default_user = tissé
default_pass = $(<pass)
default_user_tags.management = true
default_permissions.configure = ^a
default_permissions.write = ^b
default_permissions.read = ^c\\.
loopback_users.guest = false
loopback_users.root = true
auth_mechanisms.1 = PLAIN
vm_memory_high_watermark.absolute = 1024MiB
disk_free_limit.absolute = 2MB
channel_max = 255
consumer_timeout = infinity
server_properties.site = mill
deprecated_features.permit.global_qos = false
management.tcp.port = 8080
management.tcp.ip = 127.0.0.3
management.cors.allow_origins.1 = *
`;

test.each([['no change', (text) => text], ...SAVED_FORMS])(
  'terms saved with %s mean what rabbitmq.conf does',
  async (_, save) => {
    const fromTerms = await readFolder({ 'rabbitmq.config': save(TERMS) });
    const fromConf = await readFolder({ 'rabbitmq.conf': CONF, pass: '50% "wool" $(x)' });

    expect([fromTerms.options, fromTerms.notes]).toEqual([fromConf.options, []]);
  },
);

test("a setting in advanced.config replaces all of rabbitmq.conf's lines for it", async () => {
  const { options } = await readFolder({
    'rabbitmq.conf': 'listeners.tcp.default = 1\nvm_memory_high_watermark.absolute = 1GB\nheartbeat = 3',
    'advanced.config': '[{rabbit, [{tcp_listeners, [{"127.0.0.1", 2}]}, {vm_memory_high_watermark, 0.5}]}].',
  });

  expect(options.listeners.map(({ port }) => port)).toEqual([2, 15672]);
  expect(options.settings).toMatchObject({ memoryWatermark: { share: 0.5 }, heartbeatSeconds: 3 });
});

test.each([
  ['RABBITMQ_CONFIG_FILE', 'own.config', 'own.config'],
  ['RABBITMQ_CONFIG_FILE', 'own.config', 'own'],
  ['RABBITMQ_ADVANCED_CONFIG_FILE', 'own', 'own'],
])('%s finds %s by the name %s', async (variable, name, given) => {
  const env = { [variable]: join(folderWith({ [name]: '[{rabbit, [{heartbeat, 15}]}].' }), given) };

  expect((await loadConfiguration({}, env)).options.settings?.heartbeatSeconds).toBe(15);
});

test("the login back ends' settings get the names of rabbitmq.conf", () => {
  const terms = `[{rabbit, [{auth_backends, [rabbit_auth_backend_cache, {rabbit_auth_backend_oauth2, rabbit_auth_backend_internal}]}]},
    {rabbitmq_auth_backend_cache, [{cached_backend, rabbit_auth_backend_http}]},
    {rabbitmq_auth_backend_http, [{http_method, post}]},
    {rabbitmq_auth_backend_oauth2, [{extra_scopes_source, <<"roles">>}, {scope_aliases, #{<<"a.b">> => [<<"x">>, <<"y">>]}},
      {key_config, [{jwks_url, <<"https://localhost/k">>}, {cacertfile, "ca.pem"},
        {signing_keys, #{<<"one">> => {pem_file, "one.pem"}, <<"two">> => {map, #{<<"kty">> => <<"oct">>}}}}]}]}].`;

  expect(linesOf(terms)).toEqual([
    'auth_backends.1 = cache',
    'auth_backends.2.authn = oauth2',
    'auth_backends.2.authz = internal',
    'auth_cache.cached_backend = http',
    'auth_http.http_method = post',
    'auth_oauth2.additional_scopes_key = roles',
    'auth_oauth2.scope_aliases.1.alias = a.b',
    'auth_oauth2.scope_aliases.1.scope = x y',
    'auth_oauth2.jwks_url = https://localhost/k',
    'auth_oauth2.https.cacertfile = ca.pem',
    'auth_oauth2.signing_keys.one = one.pem',
    'auth_oauth2.inline_signing_keys.two = {"kty":"oct"}',
  ]);
});

test('settings for Erlang and for absent plugins are named in one note', async () => {
  const terms = `[{kernel, [{inet_dist_use_interface, {127,0,0,1}}]}, {rabbitmq_stream, [{initial_credits, 50000}]},
    {rabbit, [{channel_tick_interval, 500}, {tcp_listen_options, [binary, {linger, {true, 0}}]}]}].`;

  expect((await readFolder({ 'advanced.config': terms })).notes).toEqual([
    'These settings have no effect here: erlang.kernel.inet_dist_use_interface, erlang.rabbitmq_stream.initial_credits, ' +
      'channel_tick_interval, tcp_listen_options.binary, tcp_listen_options.linger',
  ]);
});

describe('the start is stopped, with the line and without the secret,', () => {
  test.each([
    ['{default_pass, <<"sesame">>},', 'A comma may not follow the last item'],
    ['{default_pass, <<"sesame">>} {a, b}', 'expected a comma or ]'],
    ['{default_pass, "sesame}', 'the end of this quoted text'],
    ['{default_pass, “sesame”}', 'straight double quotes'],
    ['{default_pass, os:getenv("sesame")}', 'expected a comma or }'],
    ['# sesame', 'Comments start with %'],
    ['{default_pass, {sesame, a}}', 'default_pass must be text'],
    ['{default_pass, [sesame]}', 'there is no setting default_pass.1'],
    ['{default_pass, []}', 'default_pass must not be empty'],
    ['sesame', 'must be a list like'],
    ['{auth_mechanisms, []}', 'a list that is not empty'],
    ['{ssl_options, [{verify_fun, {fun m:f/3, sesame}}]}', 'does not support ssl_options.verify_fun'],
    ['{credential_validator, [{min_length, 30}]}', 'less protection'],
    ['{tcp_listen_options, [{ip, {127,0,0,1}}]}', 'does not support tcp_listen_options.ip'],
    ['{default_consumer_prefetch, {true, 5}}', 'Write {false, COUNT}'],
    ['['.repeat(100_000), 'nested more than 64 deep'],
  ])('by mistake %#', async (settings, cause) => {
    const { message } = await readRabbit(`\n${settings}`).catch((error) => error);

    expect(message).toContain('rabbitmq.config:2: ');
    expect(message).toContain(cause);
    expect(message).not.toContain('sesame');
  });
});

test('a file of the other format, or in another encoding, is refused with the cause', async () => {
  const latin1 = Buffer.from('% é\n[{rabbit, [{default_pass, "é"}]}].', 'latin1');

  await expect(readFolder({ 'rabbitmq.config': '# a\nheartbeat = 5' })).rejects.toThrow('must end in .conf');
  await expect(readFolder({ 'rabbitmq.config': latin1 })).rejects.toThrow('rabbitmq.config:2: this is not UTF-8');
});

describe('Erlang arguments', () => {
  test.each([
    '-rabbit log_levels [{connection,error}] channel_max 3000',
    '+A 8 -rabbit log [{console, [{level, info}]}] channel_max 3000 -kernel inet_default_connect_options [{nodelay,true}]',
    `"-rabbit tcp_listeners '[{"127.0.0.1",5672}]' -rabbit channel_max 3000"`,
    '-rabbit default_user <<\\"ann\\">> channel_max 3000',
  ])('%s set the channel limit', async (RABBITMQ_SERVER_START_ARGS) => {
    expect((await loadConfiguration({}, { RABBITMQ_SERVER_START_ARGS })).options.settings?.channelMax).toBe(3000);
  });

  test.each([
    ['-rabbit log [] auth_backends [ldap]', 'does not support auth_backends'],
    ['-rabbitmq_trust_store directory "/trusted"', 'does not support trust_store.directory'],
    ['-rabbitmq_shovel shovels [{one,[]}]', 'Static shovels are not read'],
    ['-config /etc/more', 'does not read the file of -config'],
    ['-rabbit log [ auth_backends [ldap]', 'brackets do not match'],
    ['-rabbit log', 'pairs of a key and a value'],
  ])('%s stop the start', async (args, cause) => {
    for (const name of ['ADDITIONAL_ERL', 'START', 'ERL'].map((kind) => `RABBITMQ_SERVER_${kind}_ARGS`)) {
      await expect(loadConfiguration({}, { [name]: args })).rejects.toThrow(new RegExp(`^${name}: .*${cause}`));
    }
  });
});

describe('an encrypted value', () => {
  // RabbitMQ 4.2.5 encrypted `shuttle` with the passphrase `loom`: with its defaults, and as a string with others.
  const PLAIN = 'DGiCw2u7+fkzQ39T96znn+Z3y2We6y1R9dCXDvPvovfuDulBjIoEQqdHE+6jMRlp';
  const STRONG = 'oXEH0GpRW8wDjIL7CIUhTgCC3VDOwgZ4ngxQJ8BF+B/0+OtD9P4SEUK5nixGiL25';
  const withDecoder = (decoder: string, key = 'default_pass') =>
    readFolder({
      'rabbitmq.conf': `${key} = encrypted:${PLAIN}`,
      'advanced.config': `[{rabbit, [{config_entry_decoder, [${decoder}]}]}].`,
    });

  test('is read from rabbitmq.conf, and neither it nor the passphrase is shown', async () => {
    const { options, entries } = await withDecoder('{passphrase, <<"loom">>}');

    expect(options.defaultUser?.password).toBe('shuttle');
    expect(entries.map(({ value }) => value)).toEqual(['(hidden)', '(hidden)']);
  });

  test('is read from terms, with a passphrase in a file', async () => {
    const { options } = await readRabbit(`{default_pass, {encrypted, <<"${STRONG}">>}}, {config_entry_decoder, [
      {passphrase, {file, ${JSON.stringify(fileWith('phrase', 'loom\r\n'))}}},
      {cipher, aes_256_cbc}, {hash, sha512}, {iterations, 1000}]}`);

    expect(options.defaultUser?.password).toBe('shuttle');
  });

  test.each([
    ['{passphrase, <<"lamb">>}', 'default_pass', 'default_pass does not decrypt to a text'],
    ['{passphrase, undefined}', 'default_pass', 'no config_entry_decoder with a passphrase'],
    ['{passphrase, prompt}', 'default_pass', 'does not prompt'],
    ['{passphrase, <<"loom">>}', 'heartbeat', /heartbeat decrypts to a value that it cannot have$/],
  ])('with %s in %s stops the start', async (decoder, key, cause) => {
    await expect(withDecoder(decoder, key)).rejects.toThrow(cause);
  });
});
