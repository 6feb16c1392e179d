// RabbitMQ's rarer commands and options.
import { readFileSync } from 'node:fs';
import { expect, test, vi } from 'vitest';
import { ABSENCES } from '../../../src/cli/ctl/absent-commands.ts';
import { commandNamesOf } from '../../../src/cli/ctl/tools.ts';
import { fileWith } from '../../support/operated.ts';
import { clientFor } from '../../support/stage.ts';
import { ctl, ctlStage, must } from './support.ts';

test('a user with an empty password exists, and cannot log in with it', async () => {
  const api = await ctlStage();

  expect((await ctl(['add_user', 'device', ''])).code).toBe(0);
  await must('set_permissions device .* .* .*');

  await expect(clientFor(api.url.replace('guest:guest', 'device:'))).rejects.toThrow('403');
  expect((await ctl(['authenticate_user', 'device', ''])).code).toBe(65);
});

test('hash_password uses the configured algorithm, with which a bare hash is read', async () => {
  await ctlStage({ settings: { passwordHashing: 'sha512' } });
  const conf = 'password_hashing_module = rabbit_password_hashing_sha512\n';
  vi.stubEnv('RABBITMQ_CONFIG_FILE', fileWith('rabbitmq.conf', conf));

  const [hash] = (await ctl('hash_password secret')).lines;

  await must(`add_user ann ${hash} --pre-hashed-password`, 'authenticate_user ann secret');
});

test("a vhost's metadata changes piece by piece, and a missing vhost is not created", async () => {
  const api = await ctlStage();
  await must('add_vhost shop -d Shop --tags a', 'update_vhost_metadata shop --default-queue-type quorum');
  await must('set_vhost_tags shop b c', 'trace_on -p shop', 'trace_off -p shop');
  await must('update_vhost_metadata shop --protected-from-deletion=true');
  expect(await api.get('/vhosts/shop')).toMatchObject({
    description: 'Shop',
    tags: ['b', 'c'],
    default_queue_type: 'quorum',
  });

  for (const line of ['delete_vhost shop', 'update_vhost_metadata shp', 'set_vhost_tags shp a', 'trace_on -p shp']) {
    expect((await ctl(line)).code, line).toBe(65);
  }
  await must('disable_vhost_deletion_protection shop', 'delete_vhost shop');
  expect((await ctl('list_vhosts -s')).lines).toEqual(['/']);
});

test('parameters are set, listed and cleared', async () => {
  const api = await ctlStage();
  await must('set_parameter vhost-limits limits {"max-queues":2}', 'set_global_parameter shade "blue"');
  await must('set_parameter operator_policy cap {"pattern":"","definition":{"max-length":1}}');
  expect((await ctl('list_parameters -s')).lines).toEqual([
    expect.stringMatching(/^operator_policy\tcap\t/),
    'vhost-limits\tlimits\t{"max-queues":2}',
  ]);
  expect(await api.get('/global-parameters/shade')).toMatchObject({ value: 'blue' });

  await must(
    'clear_parameter vhost-limits limits',
    'clear_parameter operator_policy cap',
    'clear_global_parameter shade',
  );
  expect(await api.get('/parameters')).toEqual([]);
  for (const line of [
    'clear_global_parameter shade',
    'clear_parameter vhost-limits limits',
    'set_parameter odd x {}',
  ]) {
    expect((await ctl(line)).code, line).toBe(69);
  }
});

test('delete_queue -e spares a queue that has messages', async () => {
  const client = await (await ctlStage()).client();
  await client.assertQueue('jobs');
  await client.send('jobs', ['one']);

  expect((await ctl('delete_queue jobs -e')).code).toBe(69);
  expect(await client.drainTexts('jobs')).toEqual(['one']);
});

test('connections are closed up to a limit, and by user', async () => {
  const api = await ctlStage();
  await Promise.all([api.client(), api.client(), api.client()]);

  expect((await ctl('-q close_all_connections --limit 2 --per-connection-delay 1 bye')).lines).toEqual([
    'Closed 2 connections',
  ]);
  await must('close_all_user_connections nobody bye');
  await expect.poll(() => api.get('/connections'), { timeout: 10_000 }).toHaveLength(1);
  await must('close_all_user_connections guest bye');
  await expect.poll(() => api.get('/connections'), { timeout: 10_000 }).toEqual([]);
});

test('--skip-if-unchanged imports a file once', async () => {
  const api = await ctlStage();
  const importOf = (name: string) =>
    `import_definitions --skip-if-unchanged ${fileWith('d.json', JSON.stringify({ queues: [{ vhost: '/', name }] }))}`;

  await must(importOf('jobs'), 'delete_queue jobs', importOf('jobs'), importOf('mail'));

  expect(await api.get('/queues')).toMatchObject([{ name: 'mail' }]);
});

test('lists and figures follow their options', async () => {
  await (await (await ctlStage()).client()).assertQueue('a,"b"');

  expect((await ctl('list_queues --formatter csv')).lines).toEqual(['"name","messages"', '"a,""b""","0"']);
  expect((await ctl('list_queues -s --local name')).lines).toEqual(['a,"b"']);
  expect((await ctl('list_queues -s --offline')).lines).toEqual([]);
  expect((await ctl('status --unit mib')).lines).toContain('Low free disk space watermark: 128.0000 mib');
  expect((await ctl('-q server_version')).lines).toEqual(['4.2.5']);
  await must('await_online_nodes 1', 'restart_vhost', 'check_certificate_expiration --within 2 --unit days');
  expect((await ctl('await_online_nodes 2 -t 0')).code).toBe(69);
});

test.each([
  ['force_boot', 0, 'has nothing to do'],
  ['join_cluster --ram rabbit@other', 64, '--store'],
  ['log_tail -N 5', 64, 'not built'],
  ['export_definitions - --format erlang', 64, 'json'],
  ['--bogus ping', 64, '--bogus'],
])('%s exits %i and says why', async (line, code, cause) => {
  await ctlStage();
  expect(await ctl(line)).toMatchObject({ code, errors: expect.stringContaining(cause) });
});

test('no command is both carried out and absent, and the docs name each that is absent', () => {
  const docs = readFileSync(new URL('../../../docs/ctl-unsupported.md', import.meta.url), 'utf8');
  for (const tool of ['ctl', 'plugins'] as const) {
    const absent = ABSENCES[tool].flatMap(({ names }) => names.split(' '));
    expect(absent.filter((name) => commandNamesOf(tool).includes(name) || !docs.includes(`\`${name}\``))).toEqual([]);
  }
});

test("a Dockerfile may enable one of RabbitMQ's plugins that it does not use", async () => {
  expect((await ctl('enable --offline rabbitmq_management rabbitmq_shovel', 'plugins')).code).toBe(0);
  expect(await ctl('enable rabbitmq_top', 'plugins')).toMatchObject({
    code: 0,
    errors: expect.stringContaining('does not have rabbitmq_top'),
  });
  expect((await ctl('is_enabled rabbitmq_top', 'plugins')).code).toBe(69);
  expect((await ctl('enable rabbitmq_shovl', 'plugins')).code).toBe(70);
  expect((await ctl('list -e -m q_management$', 'plugins')).lines).toEqual(['rabbitmq_management']);
});
