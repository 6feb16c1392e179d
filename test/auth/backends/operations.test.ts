// Operations that ask several questions, or change something on the way, for users who are not stored.
import { expect, test } from 'vitest';
import { SERVICE_PASSWORD } from '../../../compat/logins/servers.ts';
import { deadLettersTo } from '../../support/kit.ts';
import { PASSWORD } from '../../support/operated.ts';
import { numbered } from '../../support/stage.ts';
import { httpStage, oauth2Stage, scoped, signer } from './support.ts';

/** Fills `boss.dead` with copies of dead letters, as a client that has moved them there would. */
async function withCopies(broker, origins: [exchange: string, key: string][]) {
  const client = await broker.client();
  await client.assertQueue('boss.dead');
  await client.assertQueue('boss.jobs', deadLettersTo('boss.dead'));
  for (const [exchange, key] of origins) {
    const death = { queue: 'boss.jobs', reason: 'rejected', count: 1, exchange, 'routing-keys': [key] };
    client.sendToQueue('boss.dead', Buffer.from(key), { headers: { 'x-death': [death] } });
  }
  await client.waitForConfirms();
  return client;
}

const replayAsBoss = (broker) => broker.api('POST', '/queues/%2F/boss.dead/replay', {}, `boss:${SERVICE_PASSWORD}`);

test('a replay waits for the service, however many keys it must ask about', async () => {
  const { broker } = await httpStage();
  const keys = numbered(300).map((number) => `boss.${number}`);
  const client = await withCopies(
    broker,
    ['ann.1', ...keys].map((key) => ['amq.topic', key]),
  );

  expect(await replayAsBoss(broker)).toEqual({ replayed: 300, skipped: 1 });
  expect(await client.drainTexts('boss.jobs')).toEqual(keys);
});

test('a replay needs a topic permission only for a topic exchange', async () => {
  const { broker } = await httpStage();
  await withCopies(broker, [['amq.direct', 'any']]);

  expect(await replayAsBoss(broker)).toEqual({ replayed: 1, skipped: 0 });
});

test('a replay that is refused on the way is audited with what it has moved', async () => {
  const broker = await oauth2Stage();
  await broker.addUser('ann', {}, ['management']);
  await withCopies(
    broker,
    numbered(20_000).map((key) => ['amq.direct', key]),
  );
  const client = await broker.client();
  const revoked = new Promise((resolve) => void client.consume('boss.jobs', resolve)).then(() =>
    broker.permit('ann', { read: '' }),
  );
  await client.checkQueue('boss.jobs');

  await expect(broker.api('POST', '/queues/%2F/boss.dead/replay', {}, `ann:${PASSWORD}`)).rejects.toThrow('401');

  await revoked;
  const replayed = 20_000 - (await client.depth('boss.dead'));
  expect(broker.logs.find(({ user, msg }) => user === 'ann' && msg === 'Audit')).toMatchObject({
    details: { outcome: 'partial', replayed },
  });
});

test('channels that each declare a server-named queue at once ask one question each', async () => {
  const { broker, asked } = await httpStage();
  const { model } = await broker.known('ann');
  const channels = await Promise.all(numbered(300).map(() => model.createChannel()));

  const declared = await Promise.all(channels.map((channel) => channel.assertQueue('', { exclusive: true })));

  expect(new Set(declared.map(({ queue }) => queue)).size).toBe(300);
  expect(asked('/resource')).toBe(300);
});

test('a stored user whose tag comes from the service gets the rights in a vhost that it creates', async () => {
  const chain = ['auth_backends.1 = internal', 'auth_backends.2.authn = http', 'auth_backends.2.authz = internal'];
  const { broker, service } = await httpStage(...chain);
  await broker.addUser('ann');
  service.answer = () => 'allow administrator';

  await broker.api('PUT', '/vhosts/shop', {}, 'ann:any');

  expect(await broker.api('GET', '/permissions/shop/ann')).toMatchObject({ configure: '.*' });
});

const soon = (look: () => unknown) => expect.poll(look, { interval: 5, timeout: 10_000 });

test('a link stops once the service no longer lets its owner read', async () => {
  const { broker, service } = await httpStage();
  const rules = (mayRead: boolean) => (question) =>
    question.path === '/user'
      ? 'allow policymaker'
      : mayRead || question.fields.permission !== 'read'
        ? 'allow'
        : 'deny';
  const value = { 'src-uri': 'amqp://', 'src-queue': 'in', 'dest-uri': 'amqp://', 'dest-queue': 'out' };
  service.answer = rules(true);
  await broker.api('PUT', '/parameters/shovel/%2F/s', { value }, 'ann:any');
  await soon(() => broker.api('GET', '/links')).toMatchObject([{ state: 'running' }]);

  service.answer = rules(false);
  await broker.advance(30_000);

  await soon(() => broker.api('GET', '/links')).toMatchObject([{ reason: expect.stringContaining('read access') }]);
  expect(broker.core.vhost('/').anyQueue('in').consumerCount).toBe(0);
});

test.each([
  ['its token expires', 'the token has expired'],
  ['its service goes down', 'refused for user'],
])('a move stops when %s, and loses nothing', async (event, reason) => {
  const { broker, service } = event.includes('token') ? { broker: await oauth2Stage() } : await httpStage();
  const claims = { ...scoped('tag:management', 'read:*/*', 'write:*/*'), exp: broker.clock.nowMs() / 1000 + 30 };
  const login = service ? `boss:${SERVICE_PASSWORD}` : `:${signer.token(claims)}`;
  const client = await broker.client();
  for (const queue of ['boss.from', 'boss.to']) await client.assertQueue(queue);
  await client.send('boss.from', numbered(100));
  await broker.api('POST', '/jobs/%2F', { action: 'move', queue: 'boss.from', to: 'boss.to', rate: 1 }, login);
  await soon(() => client.depth('boss.to')).toBe(1);

  service?.close();
  await broker.advance(61_000);

  await soon(() => broker.api('GET', '/jobs/%2F')).toMatchObject([{ reason: expect.stringContaining(reason) }]);
  expect([...(await client.drainTexts('boss.to')), ...(await client.drainTexts('boss.from'))]).toEqual(numbered(100));
});
