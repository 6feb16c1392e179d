import { statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { shopRules } from '../../compat/logins/servers.ts';
import { httpStage, oauth2Stage, scoped, signer } from '../auth/backends/support.ts';
import { PASSWORD } from '../support/operated.ts';
import { numbered, scratchFolder, textOf } from '../support/stage.ts';
import { eventually, LOCAL, linkStage } from './support.ts';

const ADA = `ada:${PASSWORD}`;
const RUNNING = { state: 'running' };
const down = (cause: string) => ({ state: 'down', reason: expect.stringContaining(cause) });

async function adasStage(options = {}) {
  const host = await linkStage(options);
  await host.addUser('ada', {}, ['policymaker']);
  await host.api('PUT', '/vhosts/other');
  return host;
}

test("a link has its maker's rights, also after a restart, and loses no message without them", async () => {
  const host = await adasStage({ dataDir: scratchFolder() });
  await host.putShovel({}, ADA);
  await host.reaches({ ...RUNNING, owner: 'ada' });
  await host.permit('ada', { read: '' });
  await host.reaches(down("read access to queue 'in'"));

  await host.permit('ada', { write: '' });
  await host.restart();
  const client = await host.client();
  await client.send('in', 'held');
  await host.reaches(down("write access to exchange 'amq.default'"));
  await host.permit('ada');
  await host.reachesInTime({ ...RUNNING, forwarded: 1 });
  expect(await client.drainTexts('out')).toEqual(['held']);

  await host.api('DELETE', '/permissions/%2F/ada');
  await host.reachesInTime(down('user "ada" may not connect to vhost "/"'));
});

test("a deleted user's link stops, and does not pass to a new user of that name", async () => {
  const host = await adasStage();
  const uri = `amqp://bo:${PASSWORD}@${new URL(host.url).host}`;
  await host.addUser('bo');
  await host.putShovel({ 'src-uri': uri, 'dest-uri': uri }, ADA);
  await host.reaches(RUNNING);
  await host.api('DELETE', '/users/ada');
  await host.addUser('ada', {}, ['policymaker']);
  await host.reachesInTime(down("user 'ada', who made this link, is deleted"));
  expect(JSON.stringify(await host.api('GET', '/parameters', undefined, ADA))).not.toContain('bo:');

  await host.putShovel({}, ADA);
  await host.reaches(RUNNING);
});

test.each([
  ['amqp:///other', 'user "ada" may not connect to vhost "other"'],
  ['amqp://guest@/other', 'user "ada" may not act as user "guest"'],
  ['amqp://guest:guest@/other', 'the login of user "guest" is refused'],
  ['amqps://127.0.0.1:1?cacertfile=ca.pem', 'only an administrator may name a cacertfile'],
  ['amqps://127.0.0.1:1?keyfile=key.pem', 'only an administrator may name a cacertfile'],
])('a policymaker may not use %s', async (uri, cause) => {
  const host = await adasStage();
  await expect(host.putShovel({ 'dest-uri': ['amqp://', uri] }, ADA)).rejects.toThrow(cause);
});

test.each(['guest:guest@', ''])("only an administrator's link is guest through amqp://%sHOST", async (login) => {
  const host = await adasStage();
  const value = { 'dest-uri': `amqp://${login}${new URL(host.url).host}` };
  await host.putShovel(value, ADA);
  await host.reaches(down('Login was refused'));
  await host.putShovel(value);
  await host.reaches(RUNNING);
});

test('a local URI with a login has the rights of that login', async () => {
  const host = await adasStage();
  await host.addUser('bo');
  await host.permit('bo', { configure: '^bo' }, 'other');
  await host.putShovel({ 'dest-uri': `amqp://bo:${PASSWORD}@/other` }, ADA);
  await host.reaches(down("configure access to queue 'out' in vhost 'other' refused for user 'bo'"));
});

test("only an administrator's link may carry another's user-id", async () => {
  const host = await adasStage();
  await host.addUser('bo');
  await host.putShovel({}, ADA);
  await host.reaches(RUNNING);
  await (await host.logIn('bo')).send('in', 'signed', { userId: 'bo' });
  await host.reaches(down("user_id property set to 'bo'"));
  await host.putShovel();
  expect((await (await host.client()).receive('out', 1))[0].properties.userId).toBe('bo');
});

test('an imported link runs in any vhost, while its importer is an administrator', async () => {
  const host = await adasStage();
  await host.addUser('root', {}, ['administrator']);
  const value = { ...LOCAL, 'dest-uri': 'amqp:///other' };
  const parameters = [{ vhost: '/', component: 'shovel', name: 's', value }];
  await host.api('POST', '/definitions', { parameters }, `root:${PASSWORD}`);
  await host.reaches({ ...RUNNING, owner: 'root' });
  await host.api('PUT', '/users/root', { password: PASSWORD, tags: [] });
  await host.reaches(down("user 'root', who imported this link, is no longer an administrator"));
});

test("the HTTP back end is asked about its user's link", async () => {
  const { broker, service } = await httpStage();
  service.answer = (question, response) =>
    question.path === '/user' ? 'allow policymaker' : shopRules(question, response);
  const put = (queue: string) => {
    const value = { ...LOCAL, 'src-queue': queue, 'dest-queue': 'ann.out' };
    return broker.api('PUT', '/parameters/shovel/%2F/s', { value }, 'ann:any');
  };
  const client = await broker.client();
  for (const queue of ['ann.in', 'bob.in', 'ann.out']) await client.assertQueue(queue);
  await put('ann.in');
  await client.send('ann.in', numbered(3));
  expect((await client.receive('ann.out', 3)).map(textOf)).toEqual(numbered(3));
  await put('bob.in');
  await eventually(() => broker.api('GET', '/links')).toMatchObject([down("read access to queue 'bob.in'")]);
});

test.each([
  ['policymaker', 400],
  ['administrator', 201],
])('a token with the tag %s gets %i for a link, which would outlast it', async (tag, status) => {
  const broker = await oauth2Stage();
  const token = signer.token(scoped(`tag:${tag}`, 'read:*/*', 'write:*/*', 'configure:*/*'));
  const request = {
    method: 'PUT',
    headers: { authorization: `Bearer ${token}` },
    body: JSON.stringify({ value: LOCAL }),
  };
  expect((await fetch(`${broker.httpUrl}/api/parameters/shovel/%2F/s`, request)).status).toBe(status);
});

test('a password reaches only its maker, an administrator and an export', async () => {
  const host = await adasStage({ settings: { eventVhost: '/' } });
  await host.addUser('bo', {}, ['policymaker', 'monitoring']);
  const client = await host.client();
  await client.assertQueue('events');
  await client.bindQueue('events', 'amq.rabbitmq.event', '#');
  const address = new URL(host.url).host;
  const uri = `amqp://nobody:sesame@${address}?password=sesame`;
  const shown: unknown[] = [];
  for (const fault of [
    { src_uri: uri },
    { 'src-uri': `nobody:sesame@${address}` },
    { 'src-uri': `amqp://nobody:1/sesame@${address}` },
    { 'src-uri': `${uri}&heartbeat=x` },
    { 'src-uri': { uri } },
    { 'ack-mode': uri },
  ]) {
    shown.push(await host.putShovel(fault, ADA).catch(String));
    const parameters = [{ vhost: '/', component: 'shovel', name: 's', value: { ...LOCAL, ...fault } }];
    await host.api('POST', '/definitions', { parameters });
  }
  expect(shown).toEqual(shown.map(() => expect.stringContaining('400')));
  await host.putShovel({ 'src-uri': uri }, ADA);
  await host.reaches({ ...down('ACCESS_REFUSED'), src_uri: `amqp://${address}` });

  for (const path of ['/links', '/link-parameters', '/shovels']) shown.push(await host.api('GET', path));
  for (const path of ['/parameters', '/parameters/shovel/%2F/s', '/shovels/vhost/%2F/s'])
    shown.push(await host.api('GET', path, undefined, `bo:${PASSWORD}`));
  const events = (await client.drain('events')).map(({ fields, properties }) => [fields.routingKey, properties]);
  expect(events.map(([name]) => name)).toContain('parameter.set');
  expect(JSON.stringify([shown, events, host.logs])).not.toContain('sesame');
  for (const [path, login] of [['/parameters', ADA], ['/parameters'], ['/definitions']])
    expect(JSON.stringify(await host.api('GET', path, undefined, login))).toContain(uri);
});

test.skipIf(process.platform === 'win32')("a new data folder is closed to the machine's other users", async () => {
  const dataDir = join(scratchFolder(), 'data');
  await linkStage({ dataDir });
  expect(statSync(dataDir).mode & 0o007).toBe(0);
});

test("the preview of a queue's deletion counts its links, and names them to those who may see links", async () => {
  const host = await linkStage();
  await host.addUser('bo', {}, ['management']);
  await host.putShovel();
  await host.reaches(RUNNING);
  const linksOf = async (path: string, login?: string) =>
    (await host.api('DELETE', `/consequences/${path}`, undefined, login)).links;
  for (const queue of ['in', 'out'])
    expect(await linksOf(`queues/%2F/${queue}`)).toMatchObject({ items: [{ component: 'shovel', name: 's' }] });
  expect(await linksOf('queues/%2F/in', `bo:${PASSWORD}`)).toEqual({ count: 1, items: [] });
  await (await host.client()).assertExchange('in', 'fanout');
  expect(await linksOf('exchanges/%2F/in')).toEqual({ count: 0, items: [] });
});
