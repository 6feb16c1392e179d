// Who gets in, how many, and what becomes of them when their rights change.
import { once } from 'node:events';
import { describe, expect, test } from 'vitest';
import { WireClient } from '../../compat/wire-client.ts';
import { field, tableOf } from '../../src/message/field.ts';
import { PROTOCOL_HEADER } from '../../src/protocols/amqp091/codec/frame-parser.ts';
import { configuredStage, operatedStage, PASSWORD, userWith } from '../support/operated.ts';

const withAda = () => operatedStage({ definitions: { ...userWith('ada'), queues: [{ vhost: '/', name: 'jobs' }] } });

const notAllowed = (text: string) => `"replyCode":530,"replyText":"NOT_ALLOWED - ${text}"`;

async function greeted(url: string) {
  const client = await WireClient.dial(url);
  client.socket.write(PROTOCOL_HEADER);
  return Object.assign(client, { start: (await client.expect(0, 'connection.start')).method });
}

test('a vhost is closed to a user without a permission for it, even an administrator', async () => {
  const broker = await operatedStage({ vhosts: ['vault'] });
  await broker.addUser('ada', {}, ['administrator']);

  await expect(WireClient.open(broker.urlFor('ada', { vhost: 'vault' }))).rejects.toThrow(
    notAllowed("access to vhost 'vault' refused for user 'ada'"),
  );
});

test('only the listed mechanisms are offered, and ANONYMOUS can be switched off', async () => {
  const offerOf = async (conf: string) => (await greeted((await configuredStage(conf)).url)).start.mechanisms;

  expect(await offerOf('auth_mechanisms.1 = AMQPLAIN\nauth_mechanisms.2 = EXTERNAL')).toBe('AMQPLAIN');
  expect(await offerOf('anonymous_login_user = none')).toBe('PLAIN AMQPLAIN');
});

test("ANONYMOUS stops working when guest's password changes", async () => {
  const broker = await operatedStage();
  const clientProperties = tableOf({
    capabilities: field.table(tableOf({ authentication_failure_close: field.boolean(true) })),
  });
  const logIn = async () =>
    (await (await greeted(broker.url)).call(0, 'connection.start-ok', { mechanism: 'ANONYMOUS', clientProperties }))
      .method;
  expect(await logIn()).toMatchObject({ name: 'connection.tune' });

  await broker.api('PUT', '/users/guest', { password: PASSWORD, tags: [] });

  expect(await logIn()).toMatchObject({ replyCode: 403 });
});

describe('limits', () => {
  test.each([
    ['/vhost-limits/%2F', "access to vhost '/' refused for user 'ada': connection limit (1) is reached"],
    ['/user-limits/ada', "connection refused for user 'ada': user connection limit (1) is reached"],
  ])('%s/max-connections holds until one leaves, or it is lifted', async (path, text) => {
    const broker = await withAda();
    const open = () => WireClient.open(broker.urlFor('ada'));
    await broker.api('PUT', `${path}/max-connections`, { value: 1 });
    const first = await open();

    await expect(open()).rejects.toThrow(notAllowed(text));

    await first.close();
    await open();
    await expect(open()).rejects.toThrow('530');
    await broker.api('PUT', `${path}/max-connections`, { value: -1 });
    await expect(open()).resolves.toBeDefined();
  });

  test("a user's channels are counted over all connections, however they end", async () => {
    const broker = await withAda();
    await broker.api('PUT', '/user-limits/ada/max-channels', { value: 1 });
    const open = () => WireClient.open(broker.urlFor('ada'));
    const openChannel = async (client: WireClient) => (await client.call(1, 'channel.open')).method;
    const [first, second, third] = [await open(), await open(), await open()];
    await openChannel(first);

    expect(await openChannel(second)).toMatchObject({
      name: 'connection.close',
      replyCode: 530,
      replyText:
        "NOT_ALLOWED - number of channels opened for user 'ada' has reached the maximum allowed user limit of (1)",
    });

    await first.call(1, 'basic.get', { queue: 'absent' });
    first.send(1, 'channel.close-ok');
    expect(await openChannel(first)).toMatchObject({ name: 'channel.open-ok' });
    await first.close();
    expect(await openChannel(third)).toMatchObject({ name: 'channel.open-ok' });
    expect(await openChannel(await open())).toMatchObject({ replyCode: 530 });
  });

  test('a vhost at its limit of queues still lets them be declared again', async () => {
    const broker = await withAda();
    await broker.api('PUT', '/vhost-limits/%2F/max-queues', { value: 1 });
    const ada = await broker.logIn('ada');

    await ada.assertQueue('jobs');
    await expect(ada.assertQueue('more')).rejects.toThrow(
      "PRECONDITION_FAILED - cannot declare queue 'more': queue limit in vhost '/' (1) is reached",
    );
  });
});

describe('on an open connection', () => {
  test('a narrowed permission holds from the next publish', async () => {
    const broker = await withAda();
    const ada = await broker.logIn('ada');
    await ada.send('jobs', 'before');

    await broker.permit('ada', { write: '^other$' });

    await expect(ada.send('jobs', 'after')).rejects.toThrow('channel closed');
    expect(await (await broker.client()).drainTexts('jobs')).toEqual(['before']);
  });

  test('a consumer that may no longer read loses its channel and its deliveries; others go on', async () => {
    const broker = await withAda();
    const [ada, guest] = [await broker.logIn('ada'), await broker.client()];
    const other = await ada.model.createChannel();
    await other.consume((await other.assertQueue('kept')).queue, () => {});
    await guest.send('jobs', 'secret');
    await new Promise((resolve) => ada.consume('jobs', resolve));
    const failed = once(ada, 'error');

    await broker.permit('ada', { read: '^kept$' });

    expect(String(await failed)).toContain("read access to queue 'jobs' in vhost '/' refused for user 'ada'");
    expect(await guest.drainTexts('jobs')).toEqual(['secret']);
    expect(await other.checkQueue('kept')).toMatchObject({ consumerCount: 1 });
  });

  test.each([
    ['/permissions/pasture/ada', "access to vhost 'pasture' is revoked for user 'ada'"],
    ['/users/ada', "user 'ada' is deleted"],
    ['/vhosts/pasture', "vhost 'pasture' is deleted"],
  ])('deleting %s closes it with 320, and no other', async (path, reason) => {
    const broker = await operatedStage({ definitions: userWith('ada', {}, 'pasture') });
    const url = broker.urlFor('ada', { vhost: 'pasture' });
    const [ada, guest] = [await WireClient.open(url), await broker.client()];

    await broker.api('DELETE', path);

    const { method } = await ada.expect(0, 'connection.close');
    expect(method).toMatchObject({ replyCode: 320, replyText: `CONNECTION_FORCED - ${reason}` });
    await expect(WireClient.open(url)).rejects.toThrow(/"replyCode":(403|530)/);
    await expect(guest.checkExchange('amq.topic')).resolves.toBeDefined();
  });

  test('a new password is for the next login', async () => {
    const broker = await withAda();
    const ada = await broker.logIn('ada');

    await broker.api('PUT', '/users/ada', { password: 'newer', tags: [] });

    expect(await ada.depth('jobs')).toBe(0);
    await expect(broker.logIn('ada')).rejects.toThrow('403');
    await expect(broker.logIn('ada', { password: 'newer' })).resolves.toBeDefined();
  });

  test('a login does not pass to a new user of the same name', async () => {
    const broker = await withAda();
    const client = await greeted(broker.url);
    await client.call(0, 'connection.start-ok', { mechanism: 'PLAIN', response: Buffer.from(`\0ada\0${PASSWORD}`) });
    await broker.api('DELETE', '/users/ada');
    await broker.addUser('ada');

    client.send(0, 'connection.tune-ok', { channelMax: 1, frameMax: 8192 });

    expect((await client.call(0, 'connection.open', { virtualHost: '/' })).method).toMatchObject({ replyCode: 530 });
  });
});

test('no secret reaches the log, at any level', async () => {
  const broker = await withAda();
  const { password_hash: hash } = await broker.api('GET', '/users/ada');
  const failing = (attempt: Promise<unknown>) => expect(attempt).rejects.toThrow();

  const ada = await WireClient.open(broker.urlFor('ada'));
  await ada.call(0, 'connection.update-secret', { newSecret: Buffer.from('sesame'), reason: 'routine' });
  await failing(broker.logIn('ada', { password: 'sesame' }));
  await failing(broker.api('GET', '/whoami', undefined, 'ada:sesame'));
  await failing(broker.api('PUT', '/users/bo', { password: 'sesame' }));
  await broker.api('GET', '/auth/hash_password/sesame');
  await broker.api('POST', '/definitions', {
    users: [{ name: 'bo', password: 'sesame', tags: [] }],
    parameters: [{ vhost: '/', component: 'shovel', name: 's', value: { 'src-uri': 'amqp://bo:sesame@far' } }],
  });
  for (const mechanism of ['PLAIN', 'AMQPLAIN', 'UNKNOWN']) {
    const client = await greeted(broker.url);
    client.send(0, 'connection.start-ok', { mechanism, response: Buffer.from('ada\0ada\0sesame') });
    await once(client.socket.end(), 'close');
  }

  const log = JSON.stringify(broker.logs);
  expect(broker.logs.filter(({ level }) => level === 'warn').length).toBeGreaterThanOrEqual(5);
  for (const secret of ['sesame', PASSWORD, hash, btoa('ada:sesame')]) expect(log).not.toContain(secret);
});
