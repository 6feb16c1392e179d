import { once } from 'node:events';
import { expect, onTestFinished, test } from 'vitest';
import { WireClient } from '../../../compat/wire-client.ts';
import { loadConfiguration } from '../../../src/cli/config/configuration.ts';
import { devRoutes } from '../../../src/management/routes/dev.ts';
import { silentLogger } from '../../../src/runtime/logger.ts';
import { launch } from '../../../src/server/launch.ts';
import { apiOf, deadLettersTo, kit } from '../../support/kit.ts';
import { runLeveret, startLeveret } from '../../support/process.ts';
import { clientFor, scratchFolder } from '../../support/stage.ts';

async function start(flags: object) {
  const advice = [];
  const logger = { ...silentLogger, warn: (fields) => fields.advice && advice.push(fields.advice) };
  const { options } = await loadConfiguration({ port: 0, httpPort: 0, dataDir: scratchFolder(), ...flags }, {});
  const broker = await launch({ ...options, logger });
  onTestFinished(broker.close);
  return { broker, advice, api: apiOf(broker), client: await clientFor(broker.url) };
}

test('without --dev its routes give 404, in the test kit too', async () => {
  for (const broker of [(await start({})).broker, (await kit({ httpPort: 0 })).broker]) {
    for (const [verb, path] of devRoutes({} as never)) expect((await apiOf(broker)(verb, path)).status, path).toBe(404);
  }
  await expect(start({ clock: 'manual' })).rejects.toThrow('A manual clock needs --dev');
});

test.each([
  ['was filled without --dev', [false]],
  ['--dev made, but that was then used without it', [true, false]],
])('a reset, a clearing or an advance is refused on a folder that %s', async (_, earlierRuns) => {
  const dataDir = scratchFolder();
  for (const dev of earlierRuns) {
    const { broker, client } = await start({ dataDir, dev });
    await client.assertQueue('orders');
    await broker.close();
  }
  const { api, client } = await start({ dataDir, dev: true });

  for (const [path, body] of [['reset'], ['reset', { vhost: '/' }], ['clear-messages'], ['clock/advance', { ms: 1 }]]) {
    const { status, json } = await api('POST', `/dev/${path}`, body);
    expect([status, json.reason]).toEqual([400, expect.stringMatching(/used without --dev.*--memory/)]);
  }

  expect(await client.depth('orders')).toBe(0);
});

test('a folder that only --dev has used can be reset again and again', async () => {
  const dataDir = scratchFolder();
  for (let run = 0; run < 2; run++) {
    const { broker, api } = await start({ dataDir, dev: true });
    for (let resets = 0; resets < 2; resets++) expect((await api('POST', '/dev/reset')).status).toBe(204);
    await broker.close();
  }
});

test('the clock, a restart and a reset work over HTTP, on disk too', async () => {
  const { broker, api, client } = await start({ dev: true, clock: 'manual' });
  await client.assertQueue('lapsed');
  await client.assertQueue('jobs', { messageTtl: 86_400_000, ...deadLettersTo('lapsed') });
  await client.send('jobs', 'x');
  const { now } = (await api('GET', '/dev/clock')).json;

  expect((await api('POST', '/dev/clock/advance', { ms: 86_400_000 })).json).toEqual({ now: now + 86_400_000 });
  expect(await client.depth('lapsed')).toBe(1);
  await api('POST', '/dev/restart');
  expect(await (await clientFor(broker.url)).depth('lapsed')).toBe(1);
  expect((await api('POST', '/dev/reset')).status).toBe(204);
  expect((await api('GET', '/queues')).json).toEqual([]);
  expect((await api('POST', '/dev/clock/advance', { ms: -1 })).status).toBe(400);
});

test('so does every fault, for administrators alone', async () => {
  const { broker, api, client } = await start({ dev: true });
  const fault = async (name, body?) => expect((await api('POST', `/dev/faults/${name}`, body)).status).toBe(204);
  await client.assertQueue('jobs');

  await fault('nack-publishes', { count: 1 });
  await expect(client.send('jobs', 'x')).rejects.toThrow('nacked');
  await fault('hold-confirms');
  const held = client.send('jobs', 'x');
  await expect.poll(async () => (await api('GET', '/channels')).json[0].messages_unconfirmed).toBe(1);
  await Promise.all([fault('release-confirms'), held]);
  for (const undo of ['unblock-publishers', 'clear']) {
    await fault('block-publishers', { reason: 'full' });
    expect((await Promise.all([once(client.model, 'blocked'), client.send('jobs', 'x')]))[0]).toEqual(['full']);
    await Promise.all([once(client.model, 'unblocked'), fault(undo)]);
  }
  await client.consume('jobs', () => {});
  await fault('cancel-consumers', { queue: 'jobs' });
  expect((await client.checkQueue('jobs')).consumerCount).toBe(0);
  for (const how of ['close-connections', 'drop-connections']) {
    const { model } = await clientFor(broker.url);
    const [error] = await Promise.all([new Promise((resolve) => model.once('close', resolve)), fault(how)]);
    expect(error.code === 320).toBe(how === 'close-connections');
  }

  await api('PUT', '/users/watcher', { password: 'p', tags: 'monitoring,policymaker' });
  for (const [verb, path] of devRoutes({} as never))
    expect((await apiOf(broker, 'watcher:p')(verb, path)).status, path).toBe(401);
});

test.each([true, false])('with dev %s, what will hurt later is warned of once, or never', async (dev) => {
  const { broker, advice, client } = await start(dev ? { dev, clock: 'manual' } : {});
  for (const round of ['a', 'b']) {
    await client.assertQueue(`transient-${round}`, { durable: false });
    await client.prefetch(5, true);
    await client.assertQueue(round, {
      arguments: { 'x-queue-master-locator': 'random', 'x-queue-mode': 'lazy', 'x-queue-version': 1 },
    });
    await client.bindQueue(round, 'amq.topic', '#.a.#.b.#');
    await (await WireClient.open(broker.url, { tune: { frameMax: 4096 } })).close();
    await client.send(round, 'slow', { expiration: 60_000 });
    await client.send(round, 'stuck', { expiration: 1000 });
    await broker.testControls?.advance(1000);
  }

  const all = [
    'transientQueue',
    'globalPrefetch',
    'masterLocator',
    'queueMode',
    'queueVersion',
    'manyHashes',
    'smallFrames',
    'stuckBehindHead',
  ];
  expect(advice).toEqual(dev ? all : []);
});

test('code that will go on working is not warned of', async () => {
  const { broker, advice, client } = await start({ dev: true, clock: 'manual' });
  await client.assertQueue('', { exclusive: true, durable: false });
  await client.assertQueue('jobs');
  await client.prefetch(5);
  for (const expiration of [1000, 1000, 5000]) await client.send('jobs', 'in order', { expiration });
  await broker.testControls.advance(10_000);
  expect(advice).toEqual([]);
});

// On Windows, one process cannot send another a signal that it could handle.
test.skipIf(process.platform === 'win32')(
  'leveret trace follows a broker, and leaves its trace as it was',
  async () => {
    const env = { LEVERET_RUN_DIR: scratchFolder() };
    const { url, health } = await startLeveret(['--memory'], undefined, env);
    const trace = runLeveret(['trace'], undefined, env);
    await once(trace.child.stderr, 'data');

    await (await clientFor(url)).send('nowhere', '\u001b[2Jhello');

    await new Promise((resolve) => trace.output.on('line', (line) => line.includes('dropped') && resolve(line)));
    trace.child.kill('SIGINT');
    const { code, lines } = await trace.ended;
    expect([code, lines[1].slice(13)]).toEqual([
      0,
      `#1 "\\u001b[2Jhello": There is no queue 'nowhere', so it was dropped`,
    ]);
    expect((await apiOf({ httpUrl: health.replace('/health', '') })('GET', '/trace/%2F')).json.enabled).toBe(false);
  },
);
