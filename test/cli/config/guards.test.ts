// A setting that guards access is obeyed, or stops the start.
import { symlinkSync } from 'node:fs';
import { get } from 'node:http';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { loadConfiguration } from '../../../src/cli/config/configuration.ts';
import type { Environment } from '../../../src/server/config/conf-file.ts';
import { pathOf } from '../../server/transports/secure-broker.ts';
import {
  configuredStage,
  fileWith,
  folderWith,
  operatedStage,
  PASSWORD,
  SAVED_FORMS,
  userWith,
} from '../../support/operated.ts';

const read = (conf: string, env: Environment = {}) =>
  loadConfiguration({ config: fileWith('rabbitmq.conf', conf) }, env);
const certificateUnder = (prefix: string) =>
  `${prefix}.certfile = ${pathOf('server')}\n${prefix}.keyfile = ${pathOf('key')}`;

/** Returns a function that starts a broker with a configuration, always on the same store. */
function storeToRestart() {
  const flags = { dataDir: folderWith({}), host: '127.0.0.1', port: 0, httpPort: 0 };
  return async (conf: string) =>
    operatedStage((await loadConfiguration({ ...flags, config: fileWith('rabbitmq.conf', conf) }, {})).options);
}

describe('the default user', () => {
  test.each([
    ['default_user_tags.management = true', ['management']],
    ['default_user_tags.monitoring = true\ndefault_user_tags.impersonator = false', ['monitoring']],
    ['', ['administrator']],
  ])('with %j has the tags %j', async (conf, tags) => {
    const broker = await configuredStage(conf);

    expect(await broker.api('GET', '/whoami')).toMatchObject({ tags });
  });

  test('may have a password that looks like the address of a Kubernetes service', async () => {
    const { options } = await loadConfiguration({}, { RABBITMQ_DEFAULT_PASS: 'tcp://moss' });

    expect(options.defaultUser?.password).toBe('tcp://moss');
  });

  test.each<[string, Environment, string]>([
    ['', { RABBITMQ_DEFAULT_USER: 'ada', RABBITMQ_DEFAULT_PASS: '' }, 'RABBITMQ_DEFAULT_PASS is empty'],
    ['', { RABBITMQ_DEFAULT_PASS_FILE: '' }, 'RABBITMQ_DEFAULT_PASS_FILE is empty'],
    ['', { RABBITMQ_PASSWORD: '' }, 'RABBITMQ_PASSWORD is empty'],
    ['', { RABBITMQ_PASSWORD_FILE: '' }, 'RABBITMQ_PASSWORD_FILE is empty'],
    ['default_pass =', {}, 'rabbitmq.conf:1: default_pass must not be empty'],
    ['default_pass = $(SECRET)', { SECRET: '' }, 'rabbitmq.conf:1: default_pass must not be empty'],
  ])('gets no empty password from %j %j', async (conf, env, cause) => {
    await expect(read(conf, env)).rejects.toThrow(cause);
  });

  test('gets no empty password from a file, and may get one from a file beside an empty variable', async () => {
    const fromFile = (content: string) =>
      loadConfiguration({}, { RABBITMQ_PASSWORD: '', RABBITMQ_PASSWORD_FILE: fileWith('pass', content) });

    await expect(fromFile('\n')).rejects.toThrow('RABBITMQ_PASSWORD_FILE names an empty file');
    expect((await fromFile(PASSWORD)).options.defaultUser?.password).toBe(PASSWORD);
  });

  test("with a name alone has the password 'guest', as in RabbitMQ, and a warning", async () => {
    const { options, notes } = await loadConfiguration({}, { RABBITMQ_DEFAULT_USER: 'ada' });

    expect(options.defaultUser).toMatchObject({ username: 'ada', password: 'guest' });
    expect(notes).toEqual([expect.stringMatching(/^RABBITMQ_DEFAULT_USER: .*'guest'/)]);
  });

  const ORIGINS = {
    loopback: { isLoopback: true },
    private: { isLoopback: false, isPrivate: true },
    public: { isLoopback: false },
  };
  async function originsOf(broker, password: string) {
    const admitted: string[] = [];
    for (const [name, origin] of Object.entries(ORIGINS))
      if ('user' in (await broker.core.logins.logIn({ username: 'ada', password }, origin))) admitted.push(name);
    return admitted.join(' ');
  }

  test.each([
    ['', 'loopback'],
    ['loopback_users.guest = private', 'loopback private'],
    ['loopback_users = none', 'loopback private public'],
    ['loopback_users.ada = false', 'loopback private public'],
    ['loopback_users.ada = true\nloopback_users.guest = false', 'loopback'],
    ['default_pass = guest', 'loopback private public'],
  ])("with the password 'guest' and %j logs in from: %s", async (conf, origins) => {
    expect(await originsOf(await configuredStage(`default_user = ada\n${conf}`), 'guest')).toBe(origins);
  });

  test('is limited by the password that it has, whatever default_pass says by now', async () => {
    const broker = await configuredStage(`default_user = ada\ndefault_pass = ${PASSWORD}`);
    expect(await originsOf(broker, PASSWORD)).toBe('loopback private public');

    await broker.api('PUT', '/users/ada', { password: 'guest', tags: 'administrator' }, `ada:${PASSWORD}`);

    expect(await originsOf(broker, 'guest')).toBe('loopback');
    const headers = { authorization: `Basic ${btoa('ada:guest')}`, 'x-forwarded-for': '192.0.2.1' };
    expect((await fetch(`${broker.httpUrl}/api/whoami`, { headers })).status).toBe(401);
  });

  test.each([
    ['', 403],
    ['default_pass = guest', 200],
  ])("with the password 'guest' and %j gets %i under a public host name", async (conf, status) => {
    const { httpUrl } = await configuredStage(`default_user = ada\n${conf}`);
    const options = { auth: 'ada:guest', headers: { host: 'mq.example.com' } };

    const answer = new Promise((resolve) =>
      get(`${httpUrl}/api/whoami`, options, (response) => resolve(response.resume().statusCode)),
    );

    expect(await answer).toBe(status);
  });

  test('stays limited when default_user is deleted, until the configuration lifts the limit', async () => {
    const start = storeToRestart();
    for (const [conf, origins] of [
      ['default_user = ada\nloopback_users.ada = false', 'loopback private public'],
      ['', 'loopback'],
      ['default_user = bob', 'loopback'],
      ['loopback_users.ada = private', 'loopback private'],
      ['default_user = ada\ndefault_pass = guest', 'loopback private public'],
    ] as const) {
      const broker = await start(conf);
      expect(await originsOf(broker, 'guest'), conf).toBe(origins);
      await broker.close();
    }
  });

  test('with a name alone stops the start beside definitions without users, where RabbitMQ creates nobody', async () => {
    const beside = (definitions: string) =>
      read(`default_user = ada\nload_definitions = ${fileWith('load.json', definitions)}`);

    await expect(beside('{"queues": []}')).rejects.toThrow(/rabbitmq.conf:1: .*Set default_pass/);
    expect((await beside(userWith('weaver'))).notes).toEqual([]);
  });

  test('is not given every right that default_permissions leaves out', async () => {
    await expect(read('default_permissions.read = ^public')).rejects.toThrow(
      'default_permissions.read needs default_permissions.configure and default_permissions.write too',
    );
  });
});

test('locked operator policies can be repeated by an import, but neither added nor changed', async () => {
  const limiting = (name: string, length: number) => ({
    parameters: [
      { vhost: '/', component: 'operator_policy', name, value: { pattern: '', definition: { 'max-length': length } } },
    ],
  });
  const conf = `management.restrictions.operator_policy_changes.disabled = true
    load_definitions = ${fileWith('load.json', limiting('cap', 5))}`;
  const start = storeToRestart();
  await (await start(conf)).close();
  const broker = await start(conf.split('\n')[0] as string);
  const before = await broker.api('GET', '/definitions');

  await expect(broker.api('DELETE', '/operator-policies/%2F/cap')).rejects.toThrow('405');
  for (const path of ['/definitions', '/definitions/%2F']) {
    await expect(broker.api('POST', path, limiting('cap', 6))).rejects.toThrow(/^405 .*'cap' in vhost '\/'/);
    await expect(broker.api('POST', path, limiting('other', 5))).rejects.toThrow(/^405 .*'other'/);
    await broker.api('POST', path, limiting('cap', 5));
    await broker.api('POST', path, before);
  }
  expect(await broker.api('GET', '/definitions')).toEqual(before);
});

describe("Bitnami's variables", () => {
  const WEAVER = { RABBITMQ_USERNAME: 'weaver', RABBITMQ_PASSWORD: PASSWORD };

  test.each<[string, () => Environment, string]>([
    ['a name and a password', () => WEAVER, 'weaver'],
    ['a password alone', () => ({ RABBITMQ_PASSWORD: PASSWORD }), 'user'],
    [
      "a password beside the official image's name",
      () => ({ RABBITMQ_PASSWORD: PASSWORD, RABBITMQ_DEFAULT_USER: 'ada' }),
      'ada',
    ],
    [
      'files',
      () => ({
        RABBITMQ_USERNAME_FILE: fileWith('name', 'weaver\n'),
        RABBITMQ_PASSWORD_FILE: fileWith('pass', PASSWORD),
      }),
      'weaver',
    ],
  ])('with %s make that user, and no guest', async (_, env, name) => {
    const broker = await configuredStage('', { ...env(), RABBITMQ_VHOST: 'mill', RABBITMQ_VHOSTS: 'shed yard' });

    for (const vhost of ['mill', 'shed', 'yard']) await broker.logIn(name, { vhost });
    expect(await broker.api('GET', '/users', undefined, `${name}:${PASSWORD}`)).toMatchObject([{ name }]);
  });

  test('may name guest without a password', async () => {
    const broker = await configuredStage('', { RABBITMQ_USERNAME: 'guest' });

    expect(await broker.api('GET', '/whoami')).toMatchObject({ name: 'guest' });
  });

  test('name definitions, whose users take the place of guest', async () => {
    const RABBITMQ_DEFINITIONS_FILE = fileWith('load.json', userWith('ada'));
    const broker = await configuredStage('', { RABBITMQ_LOAD_DEFINITIONS: 'yes', RABBITMQ_DEFINITIONS_FILE });

    await broker.logIn('ada');
    await expect(broker.client()).rejects.toThrow('403');
  });

  test('keep the console and the user on loopback', async () => {
    const env = { ...WEAVER, RABBITMQ_MANAGEMENT_BIND_IP: '127.0.0.1', RABBITMQ_MANAGEMENT_ALLOW_WEB_ACCESS: 'false' };
    const { options } = await read('leveret.default_host = 0.0.0.0', env);

    expect(options.listeners).toContainEqual({ protocol: 'http', host: '127.0.0.1', port: 15672 });
    expect(options.settings?.loopbackUsers).toMatchObject({ weaver: 'loopback' });
  });

  test.each([
    [{ RABBITMQ_USERNAME: 'weaver' }, 'RABBITMQ_USERNAME needs RABBITMQ_PASSWORD'],
    [{ ...WEAVER, RABBITMQ_DEFAULT_PASS: 'other' }, 'RABBITMQ_PASSWORD and RABBITMQ_DEFAULT_PASS differ'],
    [{ RABBITMQ_PASSWORD_FILE: 'absent' }, 'RABBITMQ_PASSWORD_FILE: the value cannot be taken from its file'],
    [{ RABBITMQ_ENABLE_LDAP: 'yes' }, 'RABBITMQ_ENABLE_LDAP: Leveret does not support auth_backends.1'],
    [{ RABBITMQ_SSL_CERT_FILE: 'server.pem' }, 'RABBITMQ_SSL_CERT_FILE is not read. Put the setting in rabbitmq.conf'],
    [{ RABBITMQ_HASHED_PASSWORD: 'x' }, 'RABBITMQ_HASHED_PASSWORD is not read'],
    [{ RABBITMQ_CONF_FILE: 'absent.conf' }, 'absent.conf does not exist'],
  ])('%j stop the start', async (env, cause) => {
    await expect(loadConfiguration({}, env)).rejects.toThrow(cause);
  });
});

describe('a file', () => {
  test.each(['rabbitmq.conf', 'conf.d', 'advanced.config', 'rabbitmq-env.conf'])(
    'stops the start if %s is a broken link',
    async (name) => {
      const folder = folderWith({});
      symlinkSync(join(folder, 'unmounted'), join(folder, name), 'junction');

      await expect(loadConfiguration({}, { LEVERET_CONFIG_DIR: folder })).rejects.toThrow(`${name} does not exist`);
    },
  );

  test.each(SAVED_FORMS)('is passed over if it sets nothing, saved with %s', async (_, save) => {
    const folder = folderWith({
      'rabbitmq.config': save('%% {loopback_users, []}\n[\n  {rabbit, [ ]}\n].\n'),
      'advanced.config': save('[].\n'),
      'rabbitmq-env.conf': save('#!/bin/sh\n\n# NODE_PORT=5672\n'),
    });

    expect((await loadConfiguration({}, { LEVERET_CONFIG_DIR: folder })).notes).toEqual([]);
  });
});

test.each([
  'http_dispatch.auth_backends.1 = ldap',
  'management.oauth_enabled = true',
  'management.oauth_disable_basic_auth = true',
  'management.login_session_timeout = 5',
  'management.listener.ssl_opts.crl_check = true',
  'tcp_listen_options.ip = 127.0.0.1',
])('%s stops the start, with what to do', async (line) => {
  await expect(read(line)).rejects.toThrow(new RegExp(`does not support ${line.split(' ')[0]}, .* asks for\\. \\w`));
});

test.each([
  ['', {}, { guest: 'loopback' }],
  ['loopback_users.guest = false\nloopback_users.root = true', {}, { root: 'loopback' }],
  ['default_pass = guest', {}, { guest: 'loopback' }],
  ['loopback_users.root = true\nloopback_users = none', {}, {}],
  ['loopback_users = none\nloopback_users.root = true', {}, { root: 'loopback' }],
  ['', { RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: '-rabbit loopback_users []' }, {}],
])('with %j %j, the loopback users are %j', async (conf, env, users) => {
  expect((await read(conf, env)).options.settings?.loopbackUsers).toEqual(users);
});

test.each([
  ['a certificate for HTTPS without a port', certificateUnder('management.ssl'), ['amqp 5672', 'http 15671 TLS']],
  [
    'a certificate for the metrics without a port',
    certificateUnder('prometheus.ssl'),
    ['amqp 5672', 'http 15672', 'metrics 15691 TLS'],
  ],
  [
    'a metrics listener of none',
    'prometheus.tcp.port = 1\nprometheus.tcp.listener = none',
    ['amqp 5672', 'http 15672'],
  ],
])('%s opens no plain port in its place', async (_, conf, expected) => {
  const { listeners } = (await read(conf)).options;

  expect(listeners.map(({ protocol, port, tls }) => `${protocol} ${port}${tls ? ' TLS' : ''}`)).toEqual(expected);
});

describe('Erlang terms', () => {
  const readTerms = (terms: string) => loadConfiguration({ config: fileWith('rabbitmq.config', terms) }, {});

  test.each([
    ['[{rabbitmq, [{default_pass, <<"moss">>}]}].', 'rabbit'],
    ['[{rabbitmq_managment, [{listener, [{ip, "127.0.0.1"}]}]}].', 'rabbitmq_management'],
  ])('stop the start if a guard is under a misspelt application: %s', async (terms, meant) => {
    await expect(readTerms(terms)).rejects.toThrow(`Did you mean '${meant}'?`);
  });

  test('name no definitions with none, which is the default written out', async () => {
    const { options } = await readTerms('[{rabbitmq_management, [{load_definitions, none}]}].');

    expect(options.definitions).toBeUndefined();
  });
});
