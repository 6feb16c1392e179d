import { existsSync, readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { fileWith } from '../../support/operated.ts';
import { runLeveret, startLeveret } from '../../support/process.ts';
import { clientFor, scratchFolder } from '../../support/stage.ts';
import { holdExec, inNode, runExec } from './support.ts';

const definitionsFile = (definitions: object) => fileWith('definitions.json', JSON.stringify(definitions));
const portsOf = ({ AMQP_URL, LEVERET_HTTP_URL }) => [AMQP_URL, LEVERET_HTTP_URL].map((url) => new URL(url).port);

test('the command gets a broker with its definitions and clock, which is gone afterwards', async () => {
  const cwd = scratchFolder();
  const definitions = definitionsFile({ queues: [{ name: 'jobs', vhost: '/' }] });
  const exec = await holdExec(['--definitions', definitions, '--clock', 'manual'], {}, cwd);
  const { AMQP_URL, LEVERET_URL, LEVERET_RUN_DIR } = exec.variables;
  const client = await clientFor(AMQP_URL);
  await client.send('jobs', 'resize photo 7', { expiration: '60000' });

  await exec.http('POST', '/dev/clock/advance', { ms: 59_999 });
  expect((await client.checkQueue('jobs')).messageCount).toBe(1);
  await exec.http('POST', '/dev/clock/advance', { ms: 1 });
  expect((await client.checkQueue('jobs')).messageCount).toBe(0);

  expect(LEVERET_URL).toBe(AMQP_URL);
  expect(await exec.finish()).toMatchObject({ code: 0, stderr: '' });
  expect(existsSync(LEVERET_RUN_DIR)).toBe(false);
  expect(readdirSync(cwd)).toEqual([]);
});

test("beside another exec and a normal broker, Leveret's commands each reach their own", async () => {
  const env = { LEVERET_RUN_DIR: scratchFolder() };
  const withQueue = (name: string) => ['--definitions', definitionsFile({ queues: [{ name, vhost: '/' }] })];
  const [first, second] = await Promise.all([
    holdExec(withQueue('first'), env),
    holdExec(withQueue('second'), env),
    startLeveret(['--memory', ...withQueue('normal')], undefined, env),
  ]);
  const outputOf = async (line: string, variables: NodeJS.ProcessEnv) =>
    (await runLeveret(line.split(' '), undefined, variables).ended).lines;

  await outputOf('publish first hello', first.variables);

  expect(await outputOf('ctl -s list_queues', first.variables)).toEqual(['first\t1']);
  expect(await outputOf(`ctl -s list_queues --url ${second.variables.AMQP_URL}`, second.variables)).toEqual([
    'second\t0',
  ]);
  expect(await outputOf('ctl -s list_queues', env)).toEqual(['normal\t0']);
});

test('variables that are meant for another broker or for the application only reach the command', async () => {
  const folder = scratchFolder();
  const stray = fileWith('rabbitmq.conf', 'not a setting');
  const env = {
    RABBITMQ_NODE_PORT: '5672',
    RABBITMQ_MNESIA_DIR: join(folder, 'mnesia'),
    RABBITMQ_USERNAME: 'shop',
    RABBITMQ_CONFIG_FILE: stray,
    LEVERET_CONFIG_DIR: dirname(stray),
    LEVERET_DEFAULTS_FILE: stray,
    LEVERET_HOST: 'no address',
    LEVERET_HTTP_PORT: '15672',
    LEVERET_DATA_DIR: join(folder, 'data'),
    LEVERET_STORE: 'no URL',
    LEVERET_DEV: 'false',
    LEVERET_DEFINITIONS: '',
  };

  const exec = await holdExec([], env, folder);

  expect(exec.variables).toMatchObject({ ...env, AMQP_URL: expect.stringContaining('//guest:guest@127.0.0.1:') });
  for (const port of portsOf(exec.variables)) expect(['5672', '15672']).not.toContain(port);
  expect((await exec.http('GET', '/dev/clock')).status).toBe(200);
  expect(readdirSync(folder)).toEqual([]);
});

test("a flag's own variable works", async () => {
  const exec = await holdExec([], { LEVERET_DEFINITIONS: definitionsFile({ queues: [{ name: 'jobs' }] }) });

  expect((await exec.http('GET', '/queues/%2F/jobs')).status).toBe(200);
});

test("--rabbitmq-version overrides the file, for the broker and for ctl's own answers", async () => {
  const config = fileWith('rabbitmq.conf', 'leveret.rabbitmq_version = 4.3');

  const exec = await holdExec(['--config', config, '--rabbitmq-version', '3.13']);

  const { rabbitmq_version: release } = await (await exec.http('GET', '/overview')).json();
  expect(release).toMatch(/^3\.13\./);
  expect((await runLeveret(['ctl', 'version'], undefined, exec.variables).ended).lines).toEqual([release]);
});

test("production's configuration applies, without its listeners and its paths", async () => {
  const folder = scratchFolder();
  const lines = [
    'listeners.tcp.default = 127.0.0.1:5672',
    'listeners.ssl.default = 5671',
    'ssl_options.certfile = /missing/server.pem',
    'load_definitions = /missing/definitions.json',
    'management.tcp.port = 15672',
    'prometheus.tcp.port = 15692',
    `leveret.data_dir = ${join(folder, 'data')}`,
    'default_user = shop',
    'default_pass = $(RABBITMQ_SHOP_PASSWORD)',
    'default_vhost = my/shop',
    'max_message_size = 10',
  ];

  const exec = await holdExec(['--config', fileWith('rabbitmq.conf', lines.join('\n'))], {
    RABBITMQ_SHOP_PASSWORD: 'p@ss/$&',
  });

  const { listeners } = await (await exec.http('GET', '/overview')).json();
  expect(new Set(listeners.map(({ port }) => String(port)))).toEqual(new Set(portsOf(exec.variables)));
  for (const port of portsOf(exec.variables)) expect(['5672', '15672']).not.toContain(port);
  expect(readdirSync(folder)).toEqual([]);
  const client = await clientFor(exec.variables.AMQP_URL);
  await client.assertQueue('jobs');
  expect((await exec.http('GET', '/queues/my%2Fshop/jobs')).status).toBe(200);
  await expect(client.send('jobs', 'more than ten bytes')).rejects.toThrow();
  expect(await (await exec.http('GET', '/whoami')).json()).toMatchObject({ name: 'shop' });
  expect((await exec.finish()).stderr).toContain('does not read the path in load_definitions');
});

test.each([
  ['have no guest', { name: 'shop', password: 'secret', tags: [] }],
  ['make guest no administrator', { name: 'guest', password: 'guest', tags: [] }],
])('the URLs work with definitions that %s', async (_, user) => {
  const permissions = [{ user: user.name, vhost: '/', configure: '.*', write: '.*', read: '.*' }];
  const exec = await holdExec([
    '--definitions',
    definitionsFile({ users: [user], vhosts: [{ name: '/' }], permissions }),
  ]);

  expect(await (await clientFor(exec.variables.AMQP_URL)).assertQueue('jobs')).toMatchObject({ queue: 'jobs' });
  expect((await exec.http('GET', '/dev/clock')).status).toBe(200);
});

test('by default, only the warnings of the start are logged, on standard error', async () => {
  const exec = await holdExec(['--config', fileWith('rabbitmq.conf', 'hipe_compile = true')]);
  await expect(clientFor(exec.variables.AMQP_URL.replace(':guest@', ':wrong@'))).rejects.toThrow('403');

  const { lines, stderr } = await exec.finish();

  expect(lines).toHaveLength(1);
  expect(stderr).toMatch(/^leveret: warn: .*hipe_compile.*\n$/);
});

test('--log-level also holds while the command runs', async () => {
  const exec = await holdExec(['--log-level', 'debug']);
  await expect(clientFor(exec.variables.AMQP_URL.replace(':guest@', ':wrong@'))).rejects.toThrow('403');

  const { lines, stderr } = await exec.finish();

  expect(lines).toHaveLength(1);
  expect(stderr).toMatch(/^leveret: warn: .*"peer"/m);
});

test.each([
  ['--port 5672', 'exec takes no --port: its broker listens on free loopback ports'],
  ['--data-dir data', 'exec takes no --data-dir: its broker is a single node that stores in memory'],
  ['--definitions missing.json', 'missing.json'],
  ['--clok manual', 'Did you mean --clock?'],
])('with %s the command is not run', async (flags, cause) => {
  const ending = await runExec(flags.split(' '), inNode('console.log("ran")')).ended;

  expect(ending).toEqual({ code: 1, lines: [], stderr: expect.stringContaining(cause) });
});

test('its help shows the flags of start that it takes', async () => {
  const help = (await runLeveret(['exec', '--help']).ended).lines.join('\n');

  for (const flag of ['--config', '--definitions', '--clock', '--log-level']) expect(help).toContain(flag);
  expect(help).not.toMatch(/--(port|host|data-dir|store|memory|dev)/);
});
