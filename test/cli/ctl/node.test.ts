import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { runTool } from '../../../src/cli/ctl/program.ts';
import { fileWith, userWith } from '../../support/operated.ts';
import { startLeveret } from '../../support/process.ts';
import { clientFor, scratchFolder } from '../../support/stage.ts';
import { ctl, ctlStage, must } from './support.ts';

const codeOf = async (line: string) => (await ctl(line)).code;

async function withJob(options = {}) {
  const api = await ctlStage({ dataDir: scratchFolder(), ...options });
  const client = await api.client();
  await client.assertQueue('jobs', { durable: true });
  client.sendToQueue('jobs', Buffer.from('kept'), { persistent: true });
  await client.waitForConfirms();
  return { api, client };
}

describe.each([
  ['an ordinary broker', {}],
  ['one with test controls', { testControls: 'real', dev: true }],
])('%s', (_, options) => {
  test('stop_app closes the clients and the API, and start_app brings back what was stored', async () => {
    const { api, client } = await withJob(options);
    const closed = once(client.model, 'close');

    await must('stop_app', 'stop_app', 'ping', 'is_running');

    expect((await closed)[0].message).toContain('320');
    await expect(api.client()).rejects.toThrow('ECONNREFUSED');
    for (const line of ['GET /health', 'GET /metrics', 'GET /api/users', 'PUT /api/vhosts/x'])
      expect(await api.statusOf(line)).toBe(503);
    expect(await ctl('add_vhost x')).toMatchObject({ code: 64, errors: expect.stringContaining('start_app') });
    expect([await codeOf('check_running'), await codeOf('await_startup -t 0')]).toEqual([69, 69]);

    const waiting = runTool('ctl', ['await_startup']);
    await must('start_app', 'start_app');
    expect(await waiting).toBe(0);
    expect(await (await api.client()).drainTexts('jobs')).toEqual(['kept']);
    for (const line of ['GET /health', 'GET /metrics']) expect(await api.statusOf(line)).toBe(200);
  });

  test('reset needs a stopped application, and then leaves a new broker', async () => {
    const { api } = await withJob(options);
    await must('add_user ann secret', 'add_vhost shop', 'enable_vhost_deletion_protection shop');

    for (const line of ['reset', 'force_reset']) {
      expect(await ctl(line)).toMatchObject({ code: 64, errors: expect.stringContaining('stop_app') });
    }
    expect(await api.get('/queues')).toMatchObject([{ messages: 1 }]);

    await must('stop_app', 'reset', 'start_app');
    expect(await api.get('/definitions')).toMatchObject({
      users: [{ name: 'guest' }],
      vhosts: [{ name: '/' }],
      queues: [],
    });
    expect(await (await api.client()).assertQueue('jobs', { durable: true })).toMatchObject({ messageCount: 0 });
  });
});

test('a process that starts on a store which was reset finds it new', async () => {
  const dataDir = scratchFolder();
  const { api } = await withJob({ dataDir });
  await must('stop_app', 'reset');
  await api.close();

  expect(await (await ctlStage({ dataDir })).get('/definitions')).toMatchObject({
    users: [{ name: 'guest' }],
    queues: [],
  });
});

test('start_app reads the definitions again, and stays stopped while they are broken', async () => {
  const definitions = fileWith('definitions.json', JSON.stringify(userWith('ada')));
  const api = await ctlStage({ definitions, isEmbedded: false, keepsDefaultUser: false });
  await must('stop_app', 'reset');

  writeFileSync(definitions, '{');
  expect(await ctl('start_app')).toMatchObject({ code: 69, errors: expect.stringContaining('is not JSON') });
  await expect(api.client()).rejects.toThrow('ECONNREFUSED');

  writeFileSync(definitions, JSON.stringify(userWith('bea')));
  await must('start_app');
  expect((await ctl('list_users -s')).lines).toEqual([expect.stringMatching(/^bea\t/)]);
});

test.each([
  'stop_app',
  'start_app',
  'reset',
  'shutdown',
  'suspend_listeners',
  'resume_listeners',
  'set_log_level none',
  'set_vm_memory_high_watermark 0',
  'set_disk_free_limit 1',
  'deactivate_free_disk_space_monitoring',
])("%s is refused to an administrator's login", async (line) => {
  const api = await ctlStage();

  const ending = await ctl(`${line} --url ${api.httpUrl?.replace('//', '//guest:guest@')}`);

  expect(ending).toMatchObject({ code: 69, errors: expect.stringContaining('No user may do this') });
  expect(await api.statusOf('GET /health')).toBe(200);
});

test('a stopped application cannot be reset with a login, a wrong token or none', async () => {
  const { api } = await withJob();
  await must('stop_app');

  for (const asking of [{}, { login: null }, { login: null, headers: { authorization: 'Bearer guess' } }]) {
    expect(await api.statusOf('POST /api/node-controls/reset', asking)).toBe(401);
  }

  await must('start_app');
  expect(await api.get('/queues')).toMatchObject([{ messages: 1 }]);
});

test('suspended listeners admit no one new, and those who are in go on', async () => {
  const { api, client } = await withJob();

  await must('suspend_listeners', 'suspend_listeners');
  await expect(api.client()).rejects.toThrow('ECONNREFUSED');
  expect(await client.drainTexts('jobs')).toEqual(['kept']);

  await must('resume_listeners', 'resume_listeners');
  await expect(api.client()).resolves.toBeDefined();
});

test.each([
  ['set_vm_memory_high_watermark 1.5', 65],
  ['set_vm_memory_high_watermark absolute', 64],
  ['set_vm_memory_high_watermark relative 0.5', 64],
  ['set_disk_free_limit plenty', 65],
  ['set_log_level loud', 65],
])('%s exits %i', async (line, code) => {
  await ctlStage();
  expect(await codeOf(line)).toBe(code);
});

async function startProcess(dataDir = scratchFolder(), runDir = scratchFolder()) {
  vi.stubEnv('LEVERET_RUN_DIR', runDir);
  for (const name of ['RABBITMQ_NODENAME', 'LEVERET_HTTP_URL']) vi.stubEnv(name, undefined);
  return startLeveret(['--data-dir', join(dataDir, 'data')], undefined, { LEVERET_RUN_DIR: runDir });
}

test.each([
  ['set_vm_memory_high_watermark 0', 'memory', 'set_vm_memory_high_watermark absolute 8GB'],
  ['set_disk_free_limit 9000TB', 'disk', 'set_disk_free_limit 1MB'],
  ['set_disk_free_limit mem_relative 100000', 'disk', 'deactivate_free_disk_space_monitoring'],
])('%s blocks publishers for %s, until %s', async (raise, resource, clear) => {
  const client = await clientFor((await startProcess()).url);
  await client.assertQueue('jobs');

  await must(raise);
  const blocked = once(client.model, 'blocked');
  client.sendToQueue('jobs', Buffer.from('waits'));
  expect(await blocked).toEqual([`low on ${resource}`]);
  expect((await ctl('-q alarms')).lines).toEqual([expect.stringMatching(new RegExp(resource, 'i'))]);

  await must(clear, 'check_local_alarms');
  await client.waitForConfirms();
  expect(await client.drainTexts('jobs')).toEqual(['waits']);
});

test('after shutdown the data folder is free for the next broker', async () => {
  const dataDir = scratchFolder();
  const first = await startProcess(dataDir);
  await must('add_user weaver shuttle', 'set_log_level error', 'shutdown');

  await startProcess(dataDir);

  await must('authenticate_user weaver shuttle', 'stop');
  const { code, lines } = await first.ended;
  expect({ code, last: lines.at(-1) }).toEqual({ code: 0, last: expect.not.stringContaining('Stopped') });
  expect([await codeOf('stop'), await codeOf('stop --idempotent')]).toEqual([69, 0]);
});

test('a request whose body arrives after stop_app changes nothing', async () => {
  const { api } = await withJob();
  const headers = { expect: '100-continue', 'content-length': 2 };
  const slow = request(`${api.httpUrl}/api/vhosts/late`, { method: 'PUT', auth: 'guest:guest', headers });
  await once(slow, 'continue');
  await api.get('/whoami');

  await must('stop_app');
  const [response] = await once(slow.end('{}'), 'response');

  expect(response.resume().statusCode).toBe(503);
  await must('start_app');
  expect(await api.statusOf('GET /api/vhosts/late')).toBe(404);
});

test('set_log_level holds for the log file too, and is logged even if it silences the log', async () => {
  const [runDir, path] = [scratchFolder(), join(scratchFolder(), 'rabbit.log')];
  vi.stubEnv('LEVERET_RUN_DIR', runDir);
  for (const name of ['RABBITMQ_NODENAME', 'LEVERET_HTTP_URL']) vi.stubEnv(name, undefined);
  const conf = fileWith('rabbitmq.conf', `log.file = ${path}\nlog.file.level = error`);
  await startLeveret(['--memory', '--config', conf], undefined, { LEVERET_RUN_DIR: runDir });

  await must('add_vhost early', 'set_log_level info', 'add_vhost shown', 'set_log_level error', 'add_vhost late');

  const lines = readFileSync(path, 'utf8').trim().split('\n');
  expect(lines.map((line) => JSON.parse(line))).toMatchObject([
    { body: { level: 'info' } },
    { target: { vhost: 'shown' } },
    { body: { level: 'error' } },
  ]);
});
