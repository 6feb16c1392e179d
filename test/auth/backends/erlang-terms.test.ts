import { expect, test } from 'vitest';
import { httpBackendConf, shopRules } from '../../../compat/logins/servers.ts';
import { loadConfiguration } from '../../../src/cli/config/configuration.ts';
import { configuredStage, fileWith } from '../../support/operated.ts';
import { signer, webServer } from './support.ts';

const termsWith = (key: string) => `[{rabbit, [{auth_backends, [rabbit_auth_backend_oauth2]}]},
  {rabbitmq_auth_backend_oauth2, [{resource_server_id, <<"rabbitmq">>},
    {key_config, [{signing_keys, #{<<"main">> => ${key}}}]}]}].`;

test('a signing key may be written out in Erlang terms', async () => {
  const broker = await configuredStage(termsWith(`{pem, <<"${signer.pem}">>}`));
  const client = await broker.logIn('ignored', { password: signer.token() });

  expect(await client.assertQueue('orders')).toMatchObject({ queue: 'orders' });
});

test('such a key is never shown', async () => {
  const config = fileWith('advanced.config', termsWith('{map, #{<<"kty">> => <<"oct">>, <<"k">> => <<"sesame">>}}'));

  expect(JSON.stringify((await loadConfiguration({ config }, {})).entries)).not.toContain('sesame');
});

test('the HTTP back end and its cache mean the same in Erlang terms', async () => {
  const lines = httpBackendConf((await webServer(shopRules)).url);
  const pairs = lines.map((line) => line.replace(/^auth_http\.(\w+) = (.*)$/, '{$1, "$2"}'));
  const terms = `[{rabbit, [{auth_backends, [rabbit_auth_backend_cache]}]}, {rabbitmq_auth_backend_http, [${pairs}]},
    {rabbitmq_auth_backend_cache, [{cached_backend, rabbit_auth_backend_http}, {cache_module_args, []}]}].`;
  const conf = ['auth_backends.1 = cache', 'auth_cache.cached_backend = http', ...lines].join('\n');
  const optionsOf = async (text: string) => (await loadConfiguration({ config: fileWith('own', text) }, {})).options;

  expect(await optionsOf(terms)).toEqual(await optionsOf(conf));
});
