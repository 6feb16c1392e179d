import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { certificatePath, startWebServer } from './servers.ts';
import { ALL_OK, LOGIN_REFUSED, type Setup, SOME_REFUSED, VHOST_REFUSED } from './setup.ts';
import { ALL_SCOPES, signerOf } from './tokens.ts';
import { type Broker, basic, declare, type Step, updateSecret, usualSteps, visit, visitApi } from './visits.ts';

const SHORT_LIFE_SECONDS = 5;

const inSeconds = (seconds: number): number => Math.floor(Date.now() / 1000) + seconds;
const scoped = (...scopes: string[]) => ({ scope: scopes.map((scope) => `rabbitmq.${scope}`) });
const everyRight = (pattern: string) => scoped(...['configure', 'write', 'read'].map((right) => `${right}:${pattern}`));
const withToken =
  (password: string, steps = usualSteps('ann')) =>
  (broker: Broker) =>
    visit(broker, { username: 'ignored', password }, steps);
const bearing = (token: string) => (broker: Broker) => visitApi(broker, `Bearer ${token}`, 'ann');

export async function oauth2Setup(folder: string): Promise<Setup> {
  const [{ token, pem }, published, stranger] = [signerOf('file', 'RS256'), signerOf('web'), signerOf('file', 'RS256')];
  const provider = await startWebServer(({ path }) => {
    const discovery = { issuer: provider.url, jwks_uri: `${provider.url}/keys` };
    return JSON.stringify(path === '/keys' ? { keys: [published.jwk] } : discovery);
  }, {});
  writeFileSync(join(folder, 'signer.pem'), pem);
  const outliving = (then: Step[]) => (broker: Broker) => {
    const exp = inSeconds(SHORT_LIFE_SECONDS);
    return withToken(token({ exp }), [declare(''), () => sleep(exp * 1000 + 500 - Date.now()), ...then])(broker);
  };
  const refused = {
    expired: token({ exp: inSeconds(-5) }),
    'wrong audience': token({ aud: 'billing' }),
    'no audience': token({ aud: undefined }),
    'two resource servers': token({ aud: ['rabbitmq', 'second'] }),
    'wrong key': stranger.token(),
    'unknown key id': token({}, { kid: 'other' }),
    'alg: none': token({}, { alg: 'none' }),
    'the public key as a shared secret': token({}, { alg: 'HS256' }),
    'no JWT': 'a.b.c',
  };
  const good = {
    good: token(),
    'a key of the JWKS': published.token(),
    'the default key': token({}, { kid: undefined }),
    'no expiry': token({ exp: undefined }),
    'a list of audiences': token({ aud: ['billing', 'rabbitmq'] }),
    'scopes in one string': token({ scope: ALL_SCOPES.join(' ') }),
    'an alias': token({ scope: 'everything' }),
    'an alias in a nested claim': token({ scope: undefined, realm_access: { roles: ['api://all'] } }),
    'scopes by resource server': token({
      scope: [],
      extra: { rabbitmq: ['configure:*/*', 'write:*/*/*', 'read:*/*/*'] },
    }),
    "Keycloak's permissions": token({ scope: [], authorization: { permissions: [{ scopes: ALL_SCOPES }] } }),
    'a second resource server': token({ aud: 'second', scope: ALL_SCOPES.map((s) => s.replace('rabbitmq.', '2/')) }),
  };
  const narrow = {
    'narrow names': token(everyRight('%2F/ann.*')),
    'no routing keys': token(everyRight('*/*')),
    'narrow routing keys': token(everyRight('*/*/ann.*')),
    'a variable': token(everyRight('*/*/{sub}.*')),
    'stars within': token(everyRight('*/a*n.*o*/*')),
    'no write': token(scoped('configure:*/*', 'read:*/*/*')),
    'a preferred name': token({ ...scoped('configure:*/ann.*'), user_name: 'Ann Lee' }),
    'none of the preferred names': token({ ...scoped('configure:*/ann.*'), sub: undefined, client_id: 'robot' }),
  };
  const homeless = {
    'another vhost': token(everyRight('shop/*')),
    'another prefix': token({ scope: ['billing.read:*/*'] }),
    'only a tag': token(scoped('tag:administrator')),
  };
  const casesOf = (tokens: Record<string, string>, expected: RegExp): Setup['cases'] =>
    Object.entries(tokens).map(([name, each]) => [name, expected, withToken(each)]);
  const manager = token(scoped('tag:management', 'configure:%2F/ann.*', 'write:%2F/*/ann.*'));
  const renewing = (secret: string) => withToken(token(), [updateSecret(secret), declare('ann.new'), declare('')]);
  return {
    name: 'OAuth 2',
    plugins: ['rabbitmq_auth_backend_oauth2'],
    conf: [
      'auth_backends.1 = oauth2',
      'auth_backends.2 = internal',
      ...[
        'resource_server_id = rabbitmq',
        `signing_keys.file = ${join(folder, 'signer.pem')}`,
        'default_key = file',
        `issuer = ${provider.url}`,
        `https.cacertfile = ${certificatePath('ca')}`,
        'preferred_username_claims.1 = user_name',
        'preferred_username_claims.2 = sub',
        'additional_scopes_key = realm_access.roles extra',
        `scope_aliases.everything = ${ALL_SCOPES.join(' ')}`,
        'scope_aliases.1.alias = api://all',
        `scope_aliases.1.scope = ${ALL_SCOPES.join(' ')}`,
        'resource_servers.1.id = second',
        'resource_servers.1.scope_prefix = 2/',
      ].map((line) => `auth_oauth2.${line}`),
    ],
    cases: [
      ...casesOf(good, ALL_OK),
      ...casesOf(refused, LOGIN_REFUSED),
      ...casesOf(narrow, SOME_REFUSED),
      ...casesOf(homeless, VHOST_REFUSED),
      ['a stored user', ALL_OK, (broker) => visit(broker, { username: 'guest', password: 'guest' }, usualSteps('a'))],
      ['expiry on an open connection', SOME_REFUSED, outliving([declare('')])],
      ['update-secret after expiry', ALL_OK, outliving([updateSecret(token()), declare('')])],
      ['update-secret narrows', SOME_REFUSED, renewing(token(everyRight('*/ann.*')))],
      ['update-secret with the wrong key', /530/, renewing(stranger.token())],
      ['update-secret with alg: none', /530/, renewing(refused['alg: none'])],
      ['update-secret for another user', /530/, renewing(token({ sub: 'bob' }))],
      ['bearer: a manager', /whoami: 200 ann management/, bearing(manager)],
      ['bearer: an administrator', /users: 200/, bearing(token(scoped('tag:administrator', 'read:shop/*')))],
      ['bearer: no tag', /whoami: 401/, bearing(token())],
      [
        'a token as a basic password',
        /whoami: 200/,
        (at) => visitApi(at, basic({ username: '', password: manager }), 'ann'),
      ],
      ...Object.entries({
        expired: token({ ...scoped('tag:management'), exp: inSeconds(-5) }),
        'wrong audience': token({ ...scoped('tag:management'), aud: 'billing' }),
        'wrong key': stranger.token(scoped('tag:management')),
        'alg: none': token(scoped('tag:management'), { alg: 'none' }),
      }).map(([name, each]): Setup['cases'][number] => [`bearer: ${name}`, /whoami: 401/, bearing(each)]),
    ],
    close: provider.close,
  };
}
