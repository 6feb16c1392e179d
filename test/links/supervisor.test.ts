import { expect, test, vi } from 'vitest';
import { ctl, ctlStage } from '../cli/ctl/support.ts';
import { holdExec } from '../cli/exec/support.ts';
import { kit } from '../support/kit.ts';
import { fileWith } from '../support/operated.ts';
import { numbered, scratchFolder, textOf } from '../support/stage.ts';
import { eventually, LOCAL, linkStage, tcpServer } from './support.ts';

const RUNNING = { state: 'running' };
const SILENT = { debug() {}, info() {}, warn() {}, error() {} };
const shovel = (name: string, value = {}) => ({ vhost: '/', component: 'shovel', name, value: { ...LOCAL, ...value } });

test.each([
  [4, [0, 4, 12, 28, 58, 88]],
  [45, [0, 45, 90]],
  [0, [0]],
])('with a reconnect-delay of %i s a link tries at %j, and logs its failure once', async (delay, expected) => {
  const host = await linkStage();
  const [startMs, openSession] = [host.clock.nowMs(), host.core.openSession.bind(host.core)];
  const seconds = new Set<number>();
  vi.spyOn(host.core, 'openSession').mockImplementation((...call) => {
    seconds.add((host.clock.nowMs() - startMs) / 1000);
    return openSession(...call);
  });
  await host.putShovel({ 'dest-predeclared': true, 'reconnect-delay': delay });
  await host.reaches({ state: 'down' });
  await host.advance(100_000);
  expect([...seconds]).toEqual(expected);
  expect(host.logs.filter(({ msg }) => msg === 'A link is down')).toHaveLength(1);
});

test('of a list of URIs, the one that works is used', async () => {
  const [host, rude] = [await linkStage(), await tcpServer((socket) => socket.resume().end())];
  await host.putShovel({ 'src-uri': [rude.uri, 'amqp://', rude.uri] });
  await host.reaches({ ...RUNNING, src_uri: 'amqp://' });
});

test('a link is started again only when its own parameter changes, and goes with its vhost', async () => {
  const host = await linkStage();
  const client = await host.client();
  await host.putShovel();
  await host.reaches(RUNNING);
  await client.send('in', 'first');
  await host.reaches({ forwarded: 1 });
  await host.putShovel();
  await host.api('PUT', '/policies/%2F/short', { pattern: '', definition: { 'max-length': 9 } });
  await host.api('PUT', '/parameters/shovel/%2F/other', { value: { ...LOCAL, 'src-queue': 'other' } });
  expect(await host.status()).toMatchObject({ forwarded: 1 });

  await host.putShovel({ 'dest-queue': 'elsewhere' });
  await host.reaches({ ...RUNNING, forwarded: 0, dest_queue: 'elsewhere' });
  expect(await client.checkQueue('in')).toMatchObject({ consumerCount: 1 });
  await host.api('DELETE', '/vhosts/%2F');
  await host.api('PUT', '/vhosts/%2F');
  expect([await host.api('GET', '/links'), await host.api('GET', '/parameters')]).toEqual([[], []]);
});

test('stops under traffic neither lose nor repeat a message', async () => {
  const [host, far] = [await linkStage({ dataDir: scratchFolder() }), await linkStage()];
  const client = await host.client();
  await client.assertQueue('in');
  await client.send('in', numbered(2000));
  await host.putShovel({ 'dest-uri': far.url, 'src-prefetch-count': 5 });
  const moved = () => far.core.vhost('/').queues.get('out')?.readyCount ?? 0;
  for (const count of [50, 500]) {
    await eventually(moved).toBeGreaterThan(count);
    await host.restart();
  }
  await eventually(() => host.api('GET', '/queues/%2F/in')).toMatchObject({ messages: 0 });
  expect(moved()).toBe(2000);
});

test('a test broker runs local links, through restarts and resets, and dials remote ones only when asked', async () => {
  const remote = await tcpServer((socket) => socket.resume());
  const parameters = [shovel('near'), shovel('far', { 'src-queue': 'away', 'dest-uri': remote.uri })];
  const definitions = { parameters, queues: [{ vhost: '/', name: 'in', durable: true }] };
  const { broker } = await kit({ definitions, logger: SILENT });
  const idle = { topic: 'idleLink', vhost: '/', message: expect.stringContaining("shovel 'far'") };
  expect(broker.warnings()).toEqual([idle]);
  for (const change of [broker.restart, broker.reset, () => broker.reset({ vhost: '/' }), broker.faults.crash]) {
    await change();
    await broker.publish('', 'in', 'moved');
    await eventually(() => broker.peek('out').catch(() => [])).not.toEqual([]);
    expect((await broker.waitForMessage('out')).text).toBe('moved');
  }
  expect([broker.warnings(), remote.connections()]).toEqual([[idle], 0]);

  await kit({ definitions, remoteLinks: true });
  await eventually(remote.connections).toBe(1);
});

test('exec says which links it leaves idle, and dials them with --remote-links', async () => {
  const remote = await tcpServer((socket) => socket.resume());
  const flags = [
    '--definitions',
    fileWith('definitions.json', { parameters: [shovel('far', { 'src-uri': remote.uri })] }),
  ];
  const idle = await (await holdExec(flags, { LEVERET_REMOTE_LINKS: 'false' })).finish();
  expect(idle.stderr).toMatch(/A link is left idle.*"link":"far"/);
  expect(remote.connections()).toBe(0);
  await holdExec([...flags, '--remote-links']);
  await eventually(remote.connections).toBe(1);
});

test("RabbitMQ's commands set, list, restart and delete a shovel", async () => {
  const api = await ctlStage();
  const value = JSON.stringify({ ...LOCAL, 'dest-uri': 'amqp://guest:guest@' });
  const set = await ctl(['set_parameter', 'shovel', 's', value]);
  expect(set).toMatchObject({ code: 0, lines: [expect.not.stringContaining('guest')] });
  const status = async () => JSON.parse((await ctl('shovel_status --formatter json')).lines.join(''));
  await eventually(status).toMatchObject([{ name: 's', state: 'running', source: 'amqp://', source_queue: 'in' }]);
  const client = await api.client();
  await client.send('in', 'moved');
  expect((await client.receive('out', 1)).map(textOf)).toEqual(['moved']);

  const codes: number[] = [];
  for (const command of ['restart_shovel', 'delete_shovel', 'restart_shovel', 'delete_shovel'])
    codes.push((await ctl(`${command} s`)).code);
  expect([codes, await status()]).toEqual([[0, 0, 69, 69], []]);
});

test.each([
  JSON.stringify({ ...LOCAL, 'dest-uri': 'amqp://ada:open sesame@127.0.0.1:1', 'ack-mode': 'amqp://a:b sesame@c' }),
  JSON.stringify({ ...LOCAL, 'dest-uri': 'ada:sesame@127.0.0.1:1' }),
  JSON.stringify(['amqp://ada:open sesame@127.0.0.1:1']),
  '{"src-uri": "amqp://ada:open"sesame@127.0.0.1:1"}',
])('set_parameter shows no part of the password in %s', async (value) => {
  await ctlStage();
  const answer = await ctl(['set_parameter', 'shovel', 's', value]);
  expect(answer.code).not.toBe(0);
  expect(JSON.stringify(answer)).not.toContain('sesame');
});

test('links tell the event exchange of their states', async () => {
  const host = await linkStage({ settings: { eventVhost: '/' } });
  const client = await host.client();
  await client.assertQueue('events');
  for (const key of ['shovel.#', 'federation.#']) await client.bindQueue('events', 'amq.rabbitmq.event', key);
  await host.putShovel({ 'dest-predeclared': true });
  await host.reaches({ state: 'down' });
  await client.assertQueue('out');
  await host.reachesInTime(RUNNING);
  await host.api('DELETE', '/shovels/vhost/%2F/s');
  await host.api('PUT', '/parameters/federation-upstream/%2F/up', { value: { uri: 'amqp://', queue: 'in' } });
  await host.api('PUT', '/policies/%2F/p', { pattern: '^out$', definition: { 'federation-upstream': 'up' } });
  await eventually(() => host.api('GET', '/links')).toMatchObject([RUNNING]);
  await client.deleteQueue('out');

  const events = await client.receive('events', 7);
  expect(events.map(({ fields, properties }) => [fields.routingKey, properties.headers])).toMatchObject([
    ['shovel.worker.status', { name: 's', vhost: '/', status: 'starting' }],
    ['shovel.worker.status', { status: 'terminated', reason: expect.stringContaining("no queue 'out'") }],
    ['shovel.worker.status', { status: 'running', src_queue: 'in' }],
    ['shovel.worker.removed', { name: 's', vhost: '/' }],
    ['federation.link.status', { queue: 'out', upstream: 'up', status: 'starting' }],
    ['federation.link.status', { upstream_queue: 'in', status: 'running' }],
    ['federation.link.removed', { queue: 'out' }],
  ]);
});
