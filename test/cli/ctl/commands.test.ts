import { once } from 'node:events';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runTool } from '../../../src/cli/ctl/program.ts';
import { clientFor, numbered, scratchFolder } from '../../support/stage.ts';
import { ctl, ctlStage, hiddenStage, must } from './support.ts';

test('a set-up script makes a user who can work in a new vhost, until the password is changed', async () => {
  const api = await ctlStage();
  await must('add_vhost shop', 'add_user ann secret', 'set_user_tags ann monitoring');
  await must('set_permissions -p shop ann ^ann .* .*', 'authenticate_user ann secret');
  const url = `${api.url.replace('guest:guest', 'ann:secret')}/shop`;
  await (await clientFor(url)).assertQueue('ann-jobs');
  expect((await ctl('list_users -s')).lines).toEqual(['ann\t[monitoring]', 'guest\t[administrator]']);
  expect((await ctl('list_permissions -p shop')).lines).toEqual([
    'Listing permissions for vhost "shop" ...',
    'user\tconfigure\twrite\tread',
    'ann\t^ann\t.*\t.*',
  ]);

  await must('change_password ann -- -better', 'authenticate_user ann -- -better');
  await expect(clientFor(url)).rejects.toThrow('403');
  expect(await api.get('/users/ann')).toMatchObject({ tags: ['monitoring'] });
});

test('list_queues has the columns that tell a stuck queue, and leaves empty those that mean nothing here', async () => {
  const api = await ctlStage();
  const client = await api.client();
  await client.assertQueue('jobs', { exclusive: true });
  await client.send('jobs', numbered(2), { timestamp: 77 });
  await client.prefetch(1);
  await client.consume('jobs', () => {}, { exclusive: true });
  await api.advance(10_000);
  const stuck = 'name head_message_timestamp consumer_utilisation oldest_ready_age_ms oldest_unacked_age_ms';
  expect((await ctl(`list_queues -s ${stuck}`)).lines).toEqual(['jobs\t77\t0\t10000\t10000']);

  const [{ name }] = await api.get('/connections');
  expect(await ctl('list_queues -s owner_pid disk_reads exclusive_consumer_pid')).toEqual({
    code: 0,
    lines: [`${name}\t\t${name} (1)`],
    errors: 'Note: Leveret has no value for disk_reads',
  });
});

test('queues are listed, limited by a policy, purged and deleted', async () => {
  const client = await (await ctlStage()).client();
  await client.assertQueue('jobs');
  await client.send('jobs', numbered(5));
  await must('set_policy short ^jobs {"max-length":3} --priority -1 --apply-to queues');
  expect((await ctl('list_queues -q name messages policy')).lines).toEqual([
    'name\tmessages\tpolicy',
    'jobs\t3\tshort',
  ]);
  expect(JSON.parse((await ctl('list_queues --formatter json')).lines.join(''))).toEqual([
    { name: 'jobs', messages: 3 },
  ]);

  expect((await ctl('delete_queue jobs --if-empty')).code).toBe(69);
  await must('purge_queue jobs', 'delete_queue jobs --if-empty');
  expect((await ctl('list_queues -s')).lines).toEqual([]);
});

test("a queue's name cannot forge a row or steer the terminal", async () => {
  const client = await (await ctlStage()).client();
  await client.assertQueue('a\t9\u001b[2J');
  expect((await ctl('list_queues -s')).lines).toEqual(['a\\t9\\033[2J\t0']);
});

test('a connection is closed by what list_connections calls its pid', async () => {
  const closed = once((await (await ctlStage()).client()).model, 'close');
  const [pid] = (await ctl('list_connections -s pid')).lines;
  expect((await ctl(['close_connection', pid, 'moving house'])).code).toBe(0);
  expect((await closed)[0].message).toContain('moving house');
});

test('definitions are exported to a private file, and bring back what was deleted', async () => {
  const api = await ctlStage();
  const file = join(scratchFolder(), 'definitions.json');
  await api.put('/queues/%2F/jobs', { durable: true });
  await must(`export_definitions ${file}`, 'delete_queue jobs', `import_definitions ${file}`);
  expect(await api.get('/queues')).toMatchObject([{ name: 'jobs' }]);
  expect(JSON.parse(readFileSync(file, 'utf8')).users).toMatchObject([{ name: 'guest' }]);
  if (process.platform !== 'win32') expect(statSync(file).mode & 0o777).toBe(0o600);
});

test.each([
  ['list_quues', 64, "Did you mean 'list_queues'?"],
  ['add_vhost', 64, 'not enough arguments'],
  ['list_users extra', 64, 'too many arguments'],
  ['ping --bogus', 64, '--bogus'],
  ['list_queues colour', 64, 'colour'],
  ['ping -t soon', 64, '--timeout'],
  ['add_user ann --hunter2', 64, "Put '--' before a password"],
  ['authenticate_user guest hunter2', 65, 'failed to authenticate'],
  ['import_definitions missing.json', 65, 'missing.json'],
  ['set_user_tags nobody', 67, 'does not exist'],
  ['set_vhost_limits null', 69, 'not a JSON object'],
  ['set_policy p ^a {"ttl":1}', 69, 'ttl: not recognised'],
  ['-n other ping', 69, "named 'other'"],
  ['add_user guest hunter2', 70, 'already exists'],
])('%s exits %i and names the cause', async (line, code, cause) => {
  await ctlStage();
  const ending = await ctl(line);
  expect(ending).toMatchObject({ code, errors: expect.stringContaining(cause) });
  expect(JSON.stringify(ending)).not.toContain('hunter2');
});

test('health checks fail until the broker is there, and await_startup waits for it', async () => {
  const api = await hiddenStage();
  expect((await ctl('-q ping')).code).toBe(69);
  const waiting = runTool('ctl', ['await_startup']);
  await api.announce();
  expect(await waiting).toBe(0);

  expect(await ctl('-q ping')).toMatchObject({ code: 0, lines: ['Ping succeeded'] });
  await must('check_running', 'check_port_connectivity', 'check_local_alarms', 'cluster_status');
  expect((await ctl('status')).lines).toContain('RabbitMQ version: 4.2.5');
  await api.close();
  expect((await ctl('check_running')).code).toBe(69);
});

test("with --url it needs no token, and has that user's rights", async () => {
  const api = await hiddenStage();
  await api.put('/users/ann', { password: '100%', tags: 'management' });
  const as = (login: string) => `--url ${api.httpUrl?.replace('//', `//${login}@`)} -s list_users`;
  expect((await ctl(as('guest:guest'))).lines).toHaveLength(2);
  expect(await ctl(as('ann:100%'))).toMatchObject({ code: 69, errors: expect.stringContaining('Not administrator') });
});

test('enabling a plugin succeeds for what is built in, and names what is not', async () => {
  expect((await ctl('enable --offline rabbitmq_management rabbitmq_prometheus', 'plugins')).code).toBe(0);
  expect(await ctl('enable rabbitmq_management rabbitmq_stream', 'plugins')).toMatchObject({
    code: 70,
    errors: expect.stringMatching(/plugins: rabbitmq_stream$/),
  });
});

test("options may stand before or after the command's name, and RabbitMQ's unused ones are accepted", async () => {
  await ctlStage();
  await must('--priority -2 -l set_policy --erlang-cookie x short ^jobs {"max-length":3} -n rabbit --timeout=5');
  expect((await ctl('-q list_policies --no-table-headers')).lines).toEqual([
    '/\tshort\t^jobs\tall\t{"max-length":3}\t-2',
  ]);
  expect((await ctl('--offline enable rabbitmq_management', 'plugins')).code).toBe(0);
});

test("a stream's groups are listed with their lag, reset and deleted", async () => {
  const api = await ctlStage();
  const client = await api.client();
  await client.assertQueue('events', { arguments: { 'x-queue-type': 'stream' } });
  await client.send('events', numbered(3));
  const rows = async () => (await ctl('list_stream_groups -s events')).lines.map((line) => line.trim());

  await must('reset_stream_group events billing 1', 'reset_stream_group events audit 2099-01-01T00:00Z');
  expect(await rows()).toEqual(['billing\t0\t1\t2\t\t0', 'audit\t0\t3\t0\t\t0']);
  await must('delete_stream_group events billing', 'reset_stream_group events audit first 0');
  expect(await rows()).toEqual(['audit\t0\t0\t3\t\t0']);
});

test('a list shows every digit of a 64-bit argument', async () => {
  const api = await ctlStage();
  await api.must('PUT /api/queues/%2F/jobs', '{"durable":true,"arguments":{"tenant":9007199254740993}}');

  expect((await ctl('list_queues -s arguments')).lines.join()).toContain('{"tenant",9007199254740993}');
  expect((await ctl('list_queues --formatter json arguments')).lines.join()).toContain('"long",9007199254740993]');
});
