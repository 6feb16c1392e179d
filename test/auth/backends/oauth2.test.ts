import { createHmac, randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { certificatePath } from '../../../compat/logins/servers.ts';
import { signerOf } from '../../../compat/logins/tokens.ts';
import { SAVED_FORMS } from '../../support/operated.ts';
import { errorOn, oauth2Keys, oauth2Stage, scoped, signer, stageWith, webServer } from './support.ts';

const HOUR_MS = 3_600_000;
const inHours = (hours: number) => Math.floor((Date.now() + hours * HOUR_MS) / 1000);
const { token } = signer;

test.each([
  ['the token has expired', token({ exp: inHours(-1) })],
  ['not valid yet', token({ nbf: inHours(1) })],
  ['exp is not a number', token({ exp: 'never' })],
  ['names no resource server', token({ aud: 'billing' })],
  ['signature is wrong', signerOf('main').token()],
  ["no key has the token's kid", token({}, { kid: 'other' })],
  ['has no kid', token({}, { kid: undefined })],
  ['algorithm is not allowed', token({}, { alg: 'none' })],
  ['algorithm is not allowed', token({}, { alg: 'HS256' })],
  ['not a JWT', 'a.b.c'],
])('a token is refused over AMQP and HTTP, and the log says: %s (%#)', async (cause, secret) => {
  const broker = await oauth2Stage();

  await expect(broker.withToken(secret)).rejects.toThrow('403');
  expect(broker.lastCause()).toContain(cause);
  broker.logs.length = 0;
  expect((await broker.bearing(secret)).status).toBe(401);
  expect(broker.lastCause()).toContain(cause);
  expect(JSON.stringify(broker.logs)).not.toContain(secret);
});

test('an algorithm that is not listed is refused', async () => {
  const broker = await oauth2Stage('auth_oauth2.algorithms.1 = RS256');

  await expect(broker.withToken(token())).rejects.toThrow('403');
});

test('scopes decide vhosts, names and routing keys', async () => {
  const broker = await oauth2Stage();
  const narrow = token(scoped('configure:%2F/ann.*', 'write:%2F/amq.topic/{sub}.*', 'read:%zz/*'));
  await broker.api('PUT', '/vhosts/shop');
  const [first, second] = [await broker.withToken(narrow), await broker.withToken(narrow)];

  await first.assertQueue('ann.jobs');
  first.publish('amq.topic', 'ann.made', Buffer.from(''));
  await first.waitForConfirms();
  first.publish('amq.topic', 'bob.made', Buffer.from(''));

  expect(await errorOn(first)).toContain("write access to topic 'bob.made'");
  await expect(second.assertQueue('bob.jobs')).rejects.toThrow("refused for user 'ann'");
  await expect(broker.withToken(narrow, 'shop')).rejects.toThrow('ConnectionClose');
});

test('a star in a claim is no wildcard', async () => {
  const client = await (await oauth2Stage()).withToken(token({ sub: '*', ...scoped('configure:*/{sub}.jobs') }));

  await client.assertQueue('*.jobs');
  await expect(client.assertQueue('bob.jobs')).rejects.toThrow('403');
});

describe('on an open connection', () => {
  test('expiry stops the consumers and all else, until a new token comes', async () => {
    const broker = await oauth2Stage();
    const client = await broker.withToken(token());
    await client.assertQueue('jobs');
    await client.consume('jobs', () => {});
    const stopped = errorOn(client);

    await broker.advance(2 * HOUR_MS);
    expect(await stopped).toContain("read access to queue 'jobs'");
    const channel = (await client.model.createChannel()).on('error', () => {});
    await expect(channel.assertQueue('jobs')).rejects.toThrow('403');

    await client.model.updateSecret(Buffer.from(token({ exp: inHours(5) })), 'renewal');
    expect(await (await client.model.createChannel()).assertQueue('jobs')).toMatchObject({ consumerCount: 0 });
  });

  test('a token stays expired when the clock is set back', async () => {
    const broker = await oauth2Stage();
    const startMs = broker.clock.nowMs();
    const client = await broker.withToken(signer.token({ exp: startMs / 1000 + 30 }));
    await broker.advance(31_000);

    broker.clock.nowMs = () => startMs;

    await expect(client.assertQueue('q')).rejects.toThrow('ACCESS_REFUSED');
  });

  test('a token that is renewed in time lasts until the new expiry', async () => {
    const broker = await oauth2Stage();
    const client = await broker.withToken(token());
    await client.assertQueue('jobs');
    await client.consume('jobs', () => {});
    const stopped = errorOn(client);

    await client.model.updateSecret(Buffer.from(token({ exp: inHours(3) })), 'renewal');
    await broker.advance(2 * HOUR_MS);
    expect(await client.assertQueue('jobs')).toMatchObject({ consumerCount: 1 });
    await broker.advance(2 * HOUR_MS);
    expect(await stopped).toContain('403');
  });

  test('a narrower token stops a consumer that it does not allow', async () => {
    const client = await (await oauth2Stage()).withToken(token());
    await client.assertQueue('jobs');
    await client.consume('jobs', () => {});
    const stopped = errorOn(client);

    await client.model.updateSecret(Buffer.from(token(scoped('write:*/*'))), 'renewal');
    expect(await stopped).toContain('read access');
  });

  test.each([
    ['for another user', token({ sub: 'bob' })],
    ['has expired', token({ exp: inHours(-1) })],
    ['no access to vhost', token(scoped('read:shop/*'))],
    ['longer than', token({ padding: 'x'.repeat(40_000) })],
  ])('a new token closes the connection if the log says: %s', async (cause, secret) => {
    const broker = await oauth2Stage();
    const client = await broker.withToken(token());
    const closed = errorOn(client.model);

    client.model.updateSecret(Buffer.from(secret), 'renewal').catch(() => {});
    expect(await closed).toMatch(/530.*New secret was refused/);
    expect(broker.logs.find(({ msg }) => msg === 'New secret refused')?.cause).toContain(cause);
  });
});

test("a bearer token has its tags, and sees its user's own connections", async () => {
  const broker = await oauth2Stage('management.disable_basic_auth = true');
  await Promise.all([broker.withToken(token()), broker.withToken(token({ sub: 'bob' }))]);
  const get = async (path: string) => (await broker.bearing(token(scoped('tag:management')), path)).json();

  expect(await get('/whoami')).toEqual({ name: 'ann', tags: ['management'], is_internal_user: false });
  expect(await get('/connections')).toMatchObject([{ user: 'ann' }]);
  expect(await get('/users')).toMatchObject({ reason: 'Not administrator user' });
  await expect(broker.api('GET', '/whoami')).rejects.toThrow('401');
});

test("a stored user's limit holds for tokens of that name, and its deletion closes them", async () => {
  const broker = await oauth2Stage();
  await broker.addUser('ann');
  await broker.api('PUT', '/user-limits/ann/max-connections', { value: 1 });
  const client = await broker.withToken(token());
  const closed = new Promise((resolve) => client.model.once('close', resolve));

  await expect(broker.withToken(token())).rejects.toThrow('ConnectionClose');
  await broker.api('DELETE', '/users/ann');
  expect(String(await closed)).toContain("user 'ann' is deleted");
});

describe('a key file', () => {
  test.each(SAVED_FORMS)('may be saved with %s', async (_, save) => {
    const broker = await stageWith('auth_backends.1 = oauth2', ...oauth2Keys(save(signer.pem)));

    expect(await (await broker.withToken(token())).assertQueue('jobs')).toMatchObject({ queue: 'jobs' });
  });

  test('may hold a shared secret as a JWK', async () => {
    const secret = randomBytes(32);
    const jwk = JSON.stringify({ kty: 'oct', k: secret.toString('base64url') });
    const broker = await stageWith('auth_backends.1 = oauth2', ...oauth2Keys(jwk));
    const content = token({}, { alg: 'HS256' }).replace(/\.[^.]*$/, '');

    const client = await broker.withToken(
      `${content}.${createHmac('sha256', secret).update(content).digest('base64url')}`,
    );
    expect(await client.assertQueue('jobs')).toMatchObject({ queue: 'jobs' });
  });

  test('that holds no key, or is missing, stops the start', async () => {
    await expect(stageWith('auth_backends.1 = oauth2', ...oauth2Keys('sesame'))).rejects.toThrow(
      /conf:3: auth_oauth2.signing_keys.main: \S+ must hold a public key/,
    );
    await expect(oauth2Stage('auth_oauth2.signing_keys.old = absent.pem')).rejects.toThrow('absent.pem does not exist');
  });
});

describe('a JWKS', () => {
  async function withProvider(trust = `auth_oauth2.https.cacertfile = ${certificatePath('ca')}`) {
    const keys = [{ kty: 'unheard of' }, signer.jwk];
    const provider = await webServer(
      ({ path }) => JSON.stringify(path === '/keys' ? { keys } : { jwks_uri: `${provider.url}/keys` }),
      {},
    );
    const conf = ['auth_backends.1 = oauth2', 'auth_oauth2.resource_server_id = rabbitmq', trust];
    const broker = await stageWith(...conf, `auth_oauth2.issuer = ${provider.url}/realm/`);
    return { broker, provider, keys };
  }

  test('is found through the issuer, and fetched once for many logins', async () => {
    const { broker, provider } = await withProvider();
    expect(provider.questions).toEqual([]);

    await Promise.all([1, 2, 3].map(() => broker.withToken(token())));
    await expect(broker.withToken(token({}, { kid: 'other' }))).rejects.toThrow('403');
    expect(provider.questions.map(({ path }) => path)).toEqual(['/realm/.well-known/openid-configuration', '/keys']);
  });

  test('gains a new key, and loses one that is withdrawn', async () => {
    const { broker, keys } = await withProvider();
    const [next, last] = [signerOf('next'), signerOf('last')];
    await broker.withToken(token());

    keys.push(next.jwk);
    await broker.advance(5000);
    await broker.withToken(next.token());
    keys.splice(0, Infinity, last.jwk);
    await broker.advance(300_000);
    await expect(broker.withToken(token())).rejects.toThrow('403');
  });

  test('that cannot be fetched in time leaves the known keys in use', async () => {
    const { broker, provider } = await withProvider();
    await broker.withToken(token());
    provider.answer = () => {};
    await broker.advance(300_000);

    const login = broker.withToken(token());
    await expect.poll(() => provider.questions.length, { timeout: 10_000 }).toBe(3);
    await broker.advance(4000);
    await login;
    await expect(broker.withToken(token({}, { kid: 'other' }))).rejects.toThrow('403');
    expect(broker.lastCause()).toContain('no answer in 4000 ms');
  });

  test.each([
    ['did not answer with JSON', '<html>'],
    ['larger than', ' '.repeat(2 ** 21)],
    ['no jwks_uri with https', '{"jwks_uri": "http://127.0.0.1:1/keys"}'],
  ])('refuses logins if the log says: %s', async (cause, body) => {
    const { broker, provider } = await withProvider();
    provider.answer = () => body;

    await expect(broker.withToken(token())).rejects.toThrow('403');
    expect(broker.lastCause()).toContain(cause);
  });

  test('is not taken from a server that is not trusted', async () => {
    const { broker, provider } = await withProvider('');

    await expect(broker.withToken(token())).rejects.toThrow('403');
    expect(broker.lastCause()).toContain('certificate');
    expect(provider.questions).toEqual([]);
  });
});
