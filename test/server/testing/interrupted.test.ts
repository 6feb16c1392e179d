// The controls when a vhost is deleted, a write fails or another control is called while they are under way.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { launch } from '../../../src/server/launch.ts';
import type { TestControls } from '../../../src/server/test-controls/test-controls.ts';
import { MemoryEngine } from '../../../src/storage/engines/memory-engine.ts';
import { apiOf, kit } from '../../support/kit.ts';
import { clientFor } from '../../support/stage.ts';
import { WatchedEngine } from '../../support/watched-engine.ts';

async function until(isDone: () => unknown) {
  while (!isDone()) await nextTurn();
}

/** A broker under --dev whose vhosts `w1` and `w2` each have a message in `jobs`. */
async function workers() {
  const engine = new WatchedEngine(new MemoryEngine());
  const launched = await launch({ port: 0, httpPort: 0, dev: true, testControls: 'manual', engine });
  onTestFinished(async () => {
    engine.writeError = undefined;
    for (const valve of [engine.reads, engine.writes]) valve.open();
    await launched.close().catch(() => {});
  });
  const [api, core] = [apiOf(launched), launched.broker];
  const connect = (vhost: string) => clientFor(`${launched.url}/${vhost}`);
  for (const vhost of ['w1', 'w2']) {
    await api('PUT', `/vhosts/${vhost}`);
    const client = await connect(vhost);
    await client.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'direct' } });
    await client.assertQueue('jobs');
    await client.send('jobs', vhost);
  }
  const remove = (vhost: string) => core.vhosts.delete(core.vhosts.find(vhost));
  return { ...launched, core, engine, api, connect, remove, controls: launched.testControls as TestControls };
}

const OUTAGES = ['stop', 'restart', 'faults/crash', 'reset', 'clear-messages'].flatMap((path) => [
  [path, {}] as const,
  [path, { vhost: 'w1' }] as const,
]);

test.each(OUTAGES)('on a full disk, %s with %j does nothing and says why', async (path, scope) => {
  const { api, engine, connect } = await workers();
  const client = await connect('w1');
  engine.writeError = new Error('no space left');
  await api('PUT', '/queues/w2/unstored', { durable: true });

  const { status, json } = await api('POST', `/dev/${path}`, scope);

  expect([status, json.reason]).toEqual([503, expect.stringMatching(/nothing was done: no space left/)]);
  engine.writeError = undefined;
  await api('PUT', '/queues/w2/stored', { durable: true });
  expect(await client.depth('jobs')).toBe(1);
});

test.each(OUTAGES)('%s with %j that fills the disk says so, and the broker can still close', async (path, scope) => {
  const { api, engine, close } = await workers();
  engine.writeError = new Error('no space left');

  const answer = await api('POST', `/dev/${path}`, scope);

  expect(answer).toMatchObject({ status: 503, json: { reason: expect.stringMatching(/no space left/) } });
  await expect(close()).rejects.toThrow('no space left');
});

test('a vhost whose start has failed can be reset', async () => {
  const { api, engine, controls } = await workers();
  await controls.stop('w1');
  engine.readError = new Error('bad sector');
  await expect(controls.start('w1')).rejects.toThrow('bad sector');
  engine.readError = undefined;

  await controls.reset('w1');

  await controls.start('w1');
  expect((await api('GET', '/queues/w1')).json).toEqual([]);
});

test.each(['w1', 'w2'])('a start goes on without %s, which is deleted while w1 is read', async (deleted) => {
  const { core, engine, controls, connect, remove } = await workers();
  for (const vhost of ['w1', 'w2']) await controls.stop(vhost);
  const { readCount } = engine;
  engine.reads.shut();
  const started = controls.start();
  await until(() => engine.readCount > readCount);

  remove(deleted);
  engine.reads.open();

  await started;
  expect(core.vhosts.find(deleted)).toBeUndefined();
  expect(await (await connect(deleted === 'w1' ? 'w2' : 'w1')).depth('jobs')).toBe(1);
});

test('a clearing goes on without a vhost that is deleted meanwhile', async () => {
  const { engine, controls, connect, remove } = await workers();
  const { readCount } = engine;
  engine.reads.shut();
  const cleared = controls.clearMessages();
  await until(() => engine.readCount > readCount);

  remove('w1');
  engine.reads.open();

  await cleared;
  expect(await (await connect('w2')).depth('jobs')).toBe(0);
});

test('a vhost that is deleted during its crash leaves nothing to the next one', async () => {
  const { api, core, controls, remove } = await workers();
  const crashed = controls.faults.crash({ vhost: 'w2' }).catch(() => {});
  await until(() => !core.vhosts.find('w2').isOpen);

  remove('w2');

  await crashed;
  await until(() => core.store.deletedIds.size === 0);
  await api('PUT', '/vhosts/w3');
  await controls.restart('w3');
  expect((await api('GET', '/queues/w3?columns=name')).json).toEqual([]);
});

test('a change over HTTP that a crash loses is not reported as stored, and one in another vhost is', async () => {
  const { api, core, engine, controls } = await workers();
  engine.writes.shut();
  const declare = async (vhost: string) => {
    const answer = api('PUT', `/queues/${vhost}/new`, { durable: true });
    await until(() => core.vhosts.find(vhost).queues.has('new'));
    return { answer };
  };
  const [kept, lost] = [await declare('w2'), await declare('w1')];

  const crashed = controls.faults.crash({ vhost: 'w1' });
  await until(() => !core.vhosts.find('w1').isOpen);
  engine.writes.open();

  await crashed;
  expect((await api('GET', '/queues/w1/new')).status).toBe(404);
  expect([(await kept.answer).status, (await lost.answer).status]).toEqual([201, 503]);
});

test.each(['restart', 'close'])('a freeze does not hold up a %s that has begun', async (step) => {
  const { core, engine, controls, connect, close } = await workers();
  engine.writes.shut();
  (await connect('w1')).sendToQueue('jobs', Buffer.from('x'), { persistent: true });
  await until(() => core.vhosts.find('w1').queues.get('jobs').readyCount === 2);
  const stopped = step === 'close' ? close() : controls.restart();
  await nextTurn();
  if (step === 'close') engine.writes.open();
  await until(() => !core.vhosts.find('w1').isOpen);

  await controls.faults.freezeConnections();

  engine.writes.open();
  await expect(stopped).resolves.toBeUndefined();
});

test('a call whose vhost is deleted while it waits its turn gives 404', async () => {
  const { api, engine, controls, remove } = await workers();
  engine.writes.shut();
  const restarted = controls.restart('w2');
  const { restart } = controls;
  controls.restart = (vhost) => {
    const queued = restart.call(controls, vhost);
    remove('w1');
    engine.writes.open();
    return queued;
  };

  expect((await api('POST', '/dev/restart', { vhost: 'w1' })).status).toBe(404);
  await restarted;
});

test.each([{}, { vhost: '/' }])('a reset with %j ends the waits for a consumer and for idleness', async (scope) => {
  const { broker, client } = await kit({ definitions: { queues: [{ name: 'jobs' }] } });
  await client.send('jobs', 'held');
  await client.get('jobs');
  const waits = Promise.allSettled([
    broker.waitForConsumer('jobs', { timeoutMs: 3_600_000 }),
    broker.waitForIdle({ vhost: '/', timeoutMs: 3_600_000 }),
  ]);

  await broker.reset(scope);

  const ended = { reason: { message: expect.stringContaining('was reset while waiting') } };
  expect(await waits).toMatchObject([ended, ended]);
});

test('a wait that nothing can satisfy any more rejects at once, after giving what is left', async () => {
  const { broker } = await kit({ definitions: { queues: [{ name: 'jobs' }] } });
  const [capture, long] = [broker.capture(''), { timeoutMs: 3_600_000 }];
  await broker.publish('', 'jobs', 'x');

  capture.stop();
  await broker.close();

  expect([(await capture.waitForMessage()).text, (await broker.waitForMessage('jobs')).text]).toEqual(['x', 'x']);
  await expect(capture.waitForMessage(long)).rejects.toThrow('The capture was stopped');
  await expect(broker.waitForMessage('jobs', long)).rejects.toThrow('The broker was closed');
  await expect(broker.waitForSettlement('jobs', long)).rejects.toThrow('The broker was closed');
});
