import { describe, expect, onTestFinished, test } from 'vitest';
import { httpBackendConf, SERVICE_PASSWORD, shopRules } from '../../../compat/logins/servers.ts';
import { loadConfiguration } from '../../../src/cli/config/configuration.ts';
import { startTestBroker } from '../../../src/server/testing/index.ts';
import { fileWith } from '../../support/operated.ts';
import { clientFor } from '../../support/stage.ts';
import { errorOn, httpStage, oauth2Keys, scoped, signer, stageWith, webServer } from './support.ts';

const read = (...lines: string[]) => loadConfiguration({ config: fileWith('rabbitmq.conf', lines.join('\n')) }, {});

test('a chain goes on after a refusal or a failure, in the order of its numbers', async () => {
  const { broker, service, asked } = await httpStage('auth_backends.10 = internal', 'auth_backends.2 = http');
  await broker.addUser('broken');
  service.questions.length = 0;

  await broker.logIn('broken');
  await broker.client();
  expect(asked('/user')).toBe(2);
  await expect(broker.logIn('nobody')).rejects.toThrow('403');
  expect(broker.lastCause()).toBe('http: the service denies it; internal: there is no such user');
});

test('without internal in the chain, a stored user cannot log in', async () => {
  const broker = await stageWith('auth_backends.1 = rabbit_auth_backend_oauth2', ...oauth2Keys());

  await expect(broker.client()).rejects.toThrow('403');
  await expect(broker.api('GET', '/whoami')).rejects.toThrow('401');
});

test('the HTTP API can have a chain of its own', async () => {
  const { broker } = await httpStage('http_dispatch.auth_backends.1 = internal');

  await broker.known('boss');
  await expect(broker.api('GET', '/whoami', undefined, `boss:${SERVICE_PASSWORD}`)).rejects.toThrow('401');
});

test.each(['ann', 'boss'])('with authz = internal, %s has the stored permissions, as they change', async (name) => {
  const split = ['auth_backends.1.authn = http', 'auth_backends.1.authz = internal', 'auth_backends.2 = internal'];
  const { broker, asked } = await httpStage(...split);
  await expect(broker.known(name)).rejects.toThrow('403');
  await broker.addUser(name);
  const client = await broker.known(name);
  await client.assertQueue('jobs');
  await client.consume('jobs', () => {});
  const [stopped, closed] = [errorOn(client), new Promise((resolve) => client.model.once('close', resolve))];

  await broker.permit(name, { read: '' });
  expect(await stopped).toContain('read access');
  await broker.api('DELETE', `/permissions/%2F/${name}`);
  expect(String(await closed)).toContain('is revoked');
  expect(asked('/resource')).toBe(0);
});

test('a token can prove the name, and the service decide the rest', async () => {
  const split = ['auth_backends.1.authn = oauth2', 'auth_backends.1.authz = http'];
  const { broker, service } = await httpStage(...split, ...oauth2Keys());
  await expect(broker.withToken(signer.token())).rejects.toThrow('403');
  service.answer = (question, response) => (question.path === '/user' ? 'allow' : shopRules(question, response));

  const client = await broker.withToken(signer.token(scoped('configure:*/*')));
  await client.assertQueue('ann.jobs');
  await expect(client.assertQueue('jobs')).rejects.toThrow('403');
});

describe('the configuration', () => {
  const OAUTH2 = [
    'auth_backends.1 = oauth2',
    'auth_oauth2.resource_server_id = a',
    'auth_oauth2.jwks_uri = https://localhost:1',
  ];
  const CACHED = ['auth_backends.2 = cache', 'auth_cache.cached_backend = http'];

  test.each([
    ['auth_backends.3.authz = ldap', 'does not support auth_backends.3.authz'],
    ['auth_backends.first = http', 'there is no setting auth_backends.first'],
    ['auth_cache.cached_backend = ldap', 'does not support auth_cache.cached_backend'],
    ['auth_cache.cached_backend = cache', 'cannot cache itself'],
    ['auth_cache.cache_tll = 5', 'does not support auth_cache.cache_tll'],
    ['auth_oauth2.https.crl_check = peer', 'does not support auth_oauth2.https.crl_check'],
    ['auth_oauth2.resource_server_type = orders', 'does not support auth_oauth2.resource_server_type'],
    ['auth_oauth2.verify_audience = true', 'does not support auth_oauth2.verify_audience'],
    ['auth_oauth2.algorithms.1 = none', 'must be RS256'],
    ['auth_oauth2.jwks_uri = http://localhost:1', 'must be a URL that begins with https://'],
    ['auth_oauth2.default_oauth_provider = absent', "names 'absent'"],
    ['auth_oauth2.scope_aliases.1.alias = admin', 'needs auth_oauth2.scope_aliases.1.scope too'],
    ['auth_http.user_path = localhost/user', 'must be a URL'],
    ['auth_http.ssl_options.psk_identity = me', 'does not support auth_http.ssl_options.psk_identity'],
  ])('stops the start at %s', async (line, error) => {
    await expect(read(...OAUTH2, ...CACHED, line)).rejects.toThrow(new RegExp(`conf:6: .*${error}`));
  });

  test('needs an audience and keys for OAuth 2', async () => {
    await expect(read(...OAUTH2.slice(0, 1))).rejects.toThrow('needs auth_oauth2.resource_server_id');
    await expect(read(...OAUTH2.slice(0, 2))).rejects.toThrow("needs keys for 'a'");
  });

  test('loads no back end that no chain names', async () => {
    const { options } = await read('auth_backends.1 = internal');

    expect(options.loginBackends).toBeUndefined();
    await expect(read('auth_oauth2.resource_server_id = a')).rejects.toThrow('that auth_backends names its back end');
  });

  test('hides a password in a URL', async () => {
    const { entries } = await read(...CACHED, 'auth_http.user_path = http://me:sesame@localhost:1/user');

    expect(JSON.stringify(entries)).toMatch(/^(?!.*sesame).*user_path/);
  });

  test('gives each resource server its own provider', async () => {
    const broker = await stageWith(
      'auth_backends.1 = oauth2',
      ...oauth2Keys(),
      'auth_oauth2.resource_servers.other.oauth_provider_id = second',
      `auth_oauth2.oauth_providers.second.signing_keys.its = ${fileWith('its.pem', signer.pem)}`,
    );
    const claims = { aud: 'other', scope: 'other.read:*/*' };

    await broker.withToken(signer.token(claims, { kid: 'its' }));
    await expect(broker.withToken(signer.token(claims))).rejects.toThrow('403');
  });
});

test("a test broker obeys production's back ends, and its url needs none of their servers or files", async () => {
  const service = await webServer(shopRules);
  const lines = [
    'auth_backends.1 = oauth2',
    'auth_backends.2 = http',
    ...oauth2Keys(),
    ...httpBackendConf(service.url),
  ];
  const config = fileWith('rabbitmq.conf', [...lines, 'auth_oauth2.signing_keys.live = absent.pem'].join('\n'));
  const broker = await startTestBroker({ config, clock: 'manual' });
  onTestFinished(() => broker.close());
  const withToken = (token: string) => clientFor(`amqp://any:${token}@${new URL(broker.url).host}`);

  await (await clientFor(broker.url)).assertQueue('jobs');
  const client = await withToken(signer.token());
  expect(service.questions).toEqual([]);
  await expect(withToken(signer.token({}, { kid: 'live' }))).rejects.toThrow('403');
  await broker.clock.advance(2 * 3_600_000);
  await expect(client.assertQueue('jobs')).rejects.toThrow('403');
});
