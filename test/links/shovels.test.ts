import { describe, expect, onTestFinished, test } from 'vitest';
import { PartitionProxy } from '../../compat/cluster/partition-proxy.ts';
import { LOW_ON_DISK } from '../../src/core/broker/gauges.ts';
import { numbered, scratchFolder, textOf } from '../support/stage.ts';
import { eventually, LOCAL, linkStage } from './support.ts';

const RUNNING = { state: 'running' };
const QUORUM = { arguments: { 'x-queue-type': 'quorum' } };

/** A shovel's broker, and clients at its two ends. */
async function stageFor(remote: 'source' | 'destination' | 'neither', farOptions = {}) {
  const host = await linkStage(remote === 'neither' ? farOptions : {});
  const far = remote === 'neither' ? host : await linkStage(farOptions);
  const proxy = await PartitionProxy.to(Number(new URL(far.url).port));
  onTestFinished(() => proxy.close());
  const uri = `amqp://guest:guest@127.0.0.1:${proxy.port}?heartbeat=3600`;
  const [from, to] = [remote === 'source' ? far : host, remote === 'destination' ? far : host];
  const ends = { source: { 'src-uri': uri }, destination: { 'dest-uri': uri }, neither: {} }[remote];
  return {
    host,
    far,
    proxy,
    source: await from.client(),
    destination: await to.client(),
    put: (value = {}) => host.putShovel({ ...ends, 'reconnect-delay': 1, ...value }),
  };
}

describe.each(['source', 'destination', 'neither'] as const)('with the remote end at %s', (remote) => {
  test.each(['on-confirm', 'on-publish', 'no-ack'])('messages move in order and unchanged, with %s', async (mode) => {
    const { host, source, destination, put } = await stageFor(remote);
    const options = { persistent: true, userId: 'guest', headers: { bytes: Buffer.from([255]), list: [1, 'é'] } };
    await source.assertQueue('in');
    await source.send('in', numbered(1500), options);
    await source.send('in', ['', 'x'.repeat(300_000)], options);
    await put({ 'ack-mode': mode });
    await host.reaches({ ...RUNNING, forwarded: 1502 });
    await host.api('DELETE', '/parameters/shovel/%2F/s');

    const moved = await destination.receive('out', 1502);
    expect(moved.map(textOf)).toEqual([...numbered(1500), '', 'x'.repeat(300_000)]);
    expect(moved[0].properties).toMatchObject({ deliveryMode: 2, userId: 'guest', headers: options.headers });
    await eventually(() => source.checkQueue('in')).toMatchObject({ messageCount: 0, consumerCount: 0 });
  });

  test('src-delete-after moves exactly so many, and deletes the parameter', async () => {
    const { host, source, destination, put } = await stageFor(remote);
    await source.assertQueue('in');
    await source.send('in', numbered(10));
    await put({ 'src-delete-after': 4 });
    await eventually(() => host.api('GET', '/parameters/shovel')).toEqual([]);
    await eventually(() => source.depth('in')).toBe(6);
    expect(await destination.drainTexts('out')).toEqual(numbered(4));

    await put({ 'delete-after': 'queue-length', 'ack-mode': 'no-ack' });
    await eventually(() => host.api('GET', '/parameters/shovel')).toEqual([]);
    expect(await destination.drainTexts('out')).toEqual(numbered(6, 4));
  });

  test('a full queue holds messages up, in order and without using up their delivery limit', async () => {
    const { host, source, destination, put } = await stageFor(remote);
    await source.assertQueue('in', { arguments: { ...QUORUM.arguments, 'x-delivery-limit': 1 } });
    await destination.assertQueue('out', { maxLength: 2, overflow: 'reject-publish' });
    await source.send('in', numbered(6));
    await put();
    const taken: string[] = [];
    for (const forwarded of [2, 4, 6]) {
      await host.reachesInTime({ forwarded, pending: 6 - forwarded });
      expect((await host.status()).blocked_status).toBe(forwarded < 6 ? 'flow' : 'running');
      await eventually(async () => (await host.status()).pending).toBe(6 - forwarded);
      taken.push(textOf(await destination.take('out')), textOf(await destination.take('out')));
    }
    expect(taken).toEqual(numbered(6));
  });

  test('held messages are not lost to acknowledgement timeouts', async () => {
    const { host, far, source, destination, put } = await stageFor(remote, { settings: { ackTimeoutMs: 500 } });
    await source.assertQueue('in', { arguments: { ...QUORUM.arguments, 'x-delivery-limit': 1 } });
    await destination.assertQueue('out', { maxLength: 1, overflow: 'reject-publish' });
    await destination.send('out', 'filler');
    await source.send('in', 'held');
    await put();
    const isRemote = remote === 'source';
    for (let timeouts = 0; timeouts < 2; timeouts++) {
      await host.reachesInTime({ ...RUNNING, pending: 1 });
      await far.advance(1000);
      if (isRemote) await host.reaches({ state: 'down' });
    }
    await destination.purgeQueue('out');
    await host.reachesInTime({ forwarded: 1 });
    expect(await destination.drainTexts('out')).toEqual(['held']);
  });

  test('a destination queue that is deleted is declared again, and gets what came meanwhile', async () => {
    const { host, source, destination, put } = await stageFor(remote);
    await put();
    await host.reaches(RUNNING);
    await destination.deleteQueue('out');
    await source.send('in', numbered(5));
    await host.reaches({ state: 'down', reason: "the queue 'out' is gone" });
    await host.reachesInTime({ ...RUNNING, forwarded: 5 });
    expect(await destination.drainTexts('out')).toEqual(numbered(5));
  });

  test('a message that no binding matches is kept, while others pass it', async () => {
    const { host, source, destination, put } = await stageFor(remote);
    await Promise.all([source.assertQueue('in'), destination.assertQueue('out')]);
    await source.bindQueue('in', 'amq.fanout', '');
    await destination.bindQueue('out', 'amq.direct', 'known');
    await put({ 'dest-queue': undefined, 'dest-exchange': 'amq.direct' });
    for (const key of ['known', 'new', 'known']) source.publish('amq.fanout', key, Buffer.from(key));
    await host.reaches({ forwarded: 2, pending: 1, obstacle: expect.stringContaining('to no queue') });

    await host.api('DELETE', '/shovels/vhost/%2F/s/restart');
    await host.reaches({ ...RUNNING, forwarded: 0, pending: 1 });
    await destination.bindQueue('out', 'amq.direct', 'new');
    await host.reachesInTime({ forwarded: 1, pending: 0, blocked_status: 'running' });
    expect(await destination.drainTexts('out')).toEqual(['known', 'known', 'new']);
  });

  test('a deleted source queue is declared again', async () => {
    const { host, source, put } = await stageFor(remote);
    await put();
    await host.reaches(RUNNING);
    await source.deleteQueue('in');
    await host.reaches({ state: 'down', reason: expect.stringContaining('cancelled the consumer') });
    await host.reachesInTime(RUNNING);
    await source.send('in', 'after');
    await host.reaches({ forwarded: 1 });
  });
});

describe.each(['destination', 'neither'] as const)('a destination in trouble, with the remote end at %s', (remote) => {
  test('an alarm blocks the shovel, which then holds only a few megabytes', async () => {
    let isShort = false;
    const gauges = [{ reason: LOW_ON_DISK, shortage: async () => (isShort ? {} : undefined) }];
    const { host, far, source, put } = await stageFor(remote, { gauges });
    await source.assertQueue('in');
    await source.send('in', Array(40).fill('x'.repeat(2 ** 20)), {});
    isShort = true;
    await far.core.alarms.measure();
    await put();
    await host.reaches({ blocked_status: 'blocked', obstacle: `the destination is blocked: ${LOW_ON_DISK}` });
    expect(host.core.vhost('/').anyQueue('in').readyCount).toBeGreaterThan(20);

    isShort = false;
    await far.core.alarms.measure();
    await host.reaches({ forwarded: 40, blocked_status: 'running' });
  });

  test('a message that it never takes is not lost to a delivery limit, and earlier ones do not multiply', async () => {
    const { host, far, source, destination, put } = await stageFor(remote);
    await source.assertQueue('in', { arguments: { ...QUORUM.arguments, 'x-delivery-limit': 1 } });
    await source.send('in', ['small', 'too large']);
    far.core.settings.maxBodyBytes = 5;
    await put();
    const failures = () => host.logs.filter(({ msg }) => msg === 'A link is down').length;
    await eventually(() => host.advance(5000).then(failures)).toBeGreaterThan(4);
    expect(host.logs.findLast(({ msg }) => msg === 'A link is down')?.cause).toContain('larger than configured max');

    far.core.settings.maxBodyBytes = 100;
    await host.reachesInTime({ ...RUNNING, forwarded: 2 });
    expect((await destination.drainTexts('out')).join()).toMatch(/^(small,){1,2}too large$/);
  });
});

test.each(['source', 'destination'] as const)(
  'nothing is lost when the connection to the %s is cut',
  async (remote) => {
    const { host, proxy, source, destination, put } = await stageFor(remote);
    await put({ 'src-prefetch-count': 10 });
    await host.reaches(RUNNING);
    proxy.cut();
    await source.send('in', numbered(50));
    proxy.drop();
    proxy.restore();
    await host.reaches({ state: 'down' });
    await host.reachesInTime({ ...RUNNING, forwarded: 50 });
    expect(await destination.drainTexts('out')).toEqual(numbered(50));
  },
);

test('between two exchanges, what no binding matches is dropped and recorded as lost', async () => {
  const host = await linkStage();
  const exchanges = { 'src-exchange': 'amq.fanout', 'dest-exchange': 'amq.direct' };
  await host.putShovel({ 'src-queue': undefined, 'dest-queue': undefined, ...exchanges });
  await host.reaches(RUNNING);
  (await host.client()).publish('amq.fanout', 'unbound', Buffer.from('x'));
  await host.reaches({ forwarded: 1, pending: 0 });
  const { losses } = await host.api('GET', '/losses/%2F');
  expect(losses).toMatchObject([{ cause: 'no-route', exchange: 'amq.direct', routing_key: 'unbound', count: 1 }]);
});

test('a message is acknowledged only once the destination has stored it', async () => {
  const { host, far, source, put } = await stageFor('destination');
  await put();
  await host.reaches(RUNNING);
  far.engine.writes.shut();
  await source.send('in', 'precious');
  await eventually(() => far.core.vhost('/').anyQueue('out').readyCount).toBe(1);
  expect(await host.api('GET', '/queues/%2F/in')).toMatchObject({ messages_unacknowledged: 1 });
  far.engine.writes.open();
  await eventually(() => host.api('GET', '/queues/%2F/in')).toMatchObject({ messages: 0 });
});

test('forward headers name both ends, without their passwords', async () => {
  const { host, proxy, source, destination, put } = await stageFor('source');
  const headers = { 'add-forward-headers': true, 'dest-add-timestamp-header': true };
  await put({ ...headers, 'src-queue': undefined, 'src-exchange': 'amq.topic', 'src-exchange-key': 'a.*' });
  await host.reaches(RUNNING);
  for (const key of ['b.1', 'a.1']) source.publish('amq.topic', key, Buffer.from(key));
  const [message] = await destination.receive('out', 1);
  expect(textOf(message)).toBe('a.1');
  expect(message.properties.headers).toEqual({
    'x-shovelled-timestamp': Math.floor(host.clock.nowMs() / 1000),
    'x-shovelled': [
      {
        'shovelled-by': host.core.clusterName,
        'shovel-type': 'dynamic',
        'shovel-name': 's',
        'shovel-vhost': '/',
        'src-uri': `amqp://127.0.0.1:${proxy.port}`,
        'dest-uri': 'amqp://',
        'src-exchange': 'amq.topic',
        'src-exchange-key': 'a.*',
        'dest-queue': 'out',
      },
    ],
  });
});

test('a shovel that feeds itself leaves room for other clients', async () => {
  const { host, source, put } = await stageFor('neither');
  await source.assertQueue('in');
  await source.send('in', numbered(10), {});
  await put({ 'dest-queue': 'in' });
  await eventually(async () => (await host.status()).forwarded).toBeGreaterThan(5000);
  await host.api('DELETE', '/shovels/vhost/%2F/s');
  await eventually(() => source.depth('in')).toBe(10);
});

test('a shovel runs again after a restart, and an export restores it', async () => {
  const first = await linkStage({ dataDir: scratchFolder() });
  await first.putShovel({ 'dest-queue-args': QUORUM.arguments });
  await first.restart();
  await first.reaches({ ...RUNNING, owner: 'guest' });

  const definitions = await first.api('GET', '/definitions');
  const second = await linkStage({ definitions });
  await second.reaches({ ...RUNNING, owner: null });
  const client = await second.client();
  await client.send('in', 'restored');
  expect((await client.receive('out', 1)).map(textOf)).toEqual(['restored']);
  expect(await second.api('GET', '/queues/%2F/out')).toMatchObject({ type: 'quorum' });
  const metrics = await (await fetch(`${second.httpUrl}/metrics`)).text();
  expect(metrics).toContain('rabbitmq_shovel_dynamic{status="running"} 1');
});

test('with shovel.topology.predeclared, a shovel waits for its queues', async () => {
  const host = await linkStage({ settings: { shovelsArePredeclared: true } });
  await host.putShovel({ 'dest-predeclared': false });
  await host.reaches({ state: 'down', reason: "NOT_FOUND - no queue 'in' in vhost '/'" });
  await (await host.client()).assertQueue('in');
  await host.reachesInTime(RUNNING);
});

test.each([
  [{ 'src-protocol': 'amqp10', 'src-address': 'a' }, 'Leveret cannot dial AMQP 1.0'],
  [{ 'src-exchange': 'x' }, "Cannot specify 'src-exchange' and 'src-queue'"],
  [{ 'dest-uri': undefined }, 'Key "dest-uri" not found in s'],
  [{ 'src-uri': [] }, 'src-uri should be a URI, or a list of 1 to 32 of them'],
  [{ 'src-prefetch-count': -1 }, 'src-prefetch-count should be a whole number'],
  [{ 'dest-queue': 'q'.repeat(256) }, 'dest-queue should be at most 255 bytes long'],
  [{ 'dest-publish-properties': { priority: 256 } }, 'priority should be a whole number from 0 to 255'],
  [{ 'src-queue-args': { note: 'x'.repeat(70_000) } }, 'the value must have at most 65536 characters'],
])('an invalid shovel is refused by the API, and left out of an import with a note (%#)', async (fault, cause) => {
  const host = await linkStage();
  await expect(host.putShovel(fault)).rejects.toThrow(cause);
  const parameters = [{ vhost: '/', component: 'shovel', name: 's', value: { ...LOCAL, ...fault } }];
  await host.api('POST', '/definitions', { parameters });
  expect(host.logs.find(({ note }) => note)?.note).toContain(cause);
  expect(await host.api('GET', '/parameters')).toEqual([]);
});
