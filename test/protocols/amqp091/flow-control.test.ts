import { describe, expect, test, vi } from 'vitest';
import { diskGauge } from '../../../src/core/broker/gauges.ts';
import { ON_SOURCE, runProgram } from '../../support/process.ts';
import { durableStage, numbered, scratchFolder, stage, textOf } from '../../support/stage.ts';

const MIB = 2 ** 20;
const until = (condition: () => boolean) => vi.waitUntil(condition, { interval: 1, timeout: 10_000 });

describe('an alarm', () => {
  async function withAlarm() {
    const gauge = { reason: 'low on memory', isShort: true, shortage: async () => (gauge.isShort ? {} : undefined) };
    const broker = await stage({ gauges: [gauge], httpPort: 0 });
    const publisher = await broker.wire({ tune: { heartbeat: 1 } });
    await publisher.call(1, 'queue.declare', { queue: 'jobs' });
    publisher.publish(1, { routingKey: 'jobs' }, 'before');
    const notice = await publisher.expect(0, 'connection.blocked');
    publisher.publish(1, { routingKey: 'jobs' }, 'while blocked');
    return { gauge, broker, publisher, notice };
  }

  test('blocks publishers and says why, leaves consumers running, and clears by itself', async () => {
    const { gauge, broker, publisher, notice } = await withAlarm();
    const consumer = await broker.client();
    expect(notice.method.reason).toBe('low on memory');
    expect(await (await fetch(`${broker.httpUrl}/health`)).json()).toEqual({
      status: 'failed',
      reason: 'low on memory',
    });
    expect(await consumer.drainTexts('jobs')).toEqual(['before']);

    gauge.isShort = false;
    await broker.advance(1000);

    await publisher.expect(0, 'connection.unblocked');
    expect((await consumer.receive('jobs', 1)).map(textOf)).toEqual(['while blocked']);
    expect(broker.logs.filter(({ msg }) => String(msg).startsWith('Alarm'))).toMatchObject([
      { level: 'warn' },
      { level: 'info' },
    ]);
  });

  test('does not cost a blocked client its connection for want of heartbeats', async () => {
    const { gauge, broker, publisher } = await withAlarm();

    await broker.advance(60_000);
    gauge.isShort = false;
    await broker.advance(1000);

    await publisher.expect(0, 'connection.unblocked');
    expect(publisher.heartbeats).toBeGreaterThan(100);
  });

  test('does not hold up a shutdown', async () => {
    const { broker, publisher } = await withAlarm();
    await broker.close();
    expect((await publisher.expect(0, 'connection.close')).method.replyCode).toBe(320);
    expect(broker.clock.pendingTimers).toBe(0);
  });

  test('is raised for the disk that holds the data folder', async () => {
    const folder = scratchFolder();
    expect(await diskGauge(folder, 1).shortage()).toBeUndefined();
    expect(await diskGauge(folder, 2 ** 60).shortage()).toEqual({ freeBytes: expect.any(Number), limitBytes: 2 ** 60 });
  });

  test("is raised before V8's heap limit, and not by garbage", async () => {
    const program = `
      const { memoryGauge } = await import(${JSON.stringify(import.meta.resolve('../../../src/core/broker/gauges.ts'))});
      const gauge = memoryGauge({ share: 0.6 });
      const hoard = [];
      while (!(await gauge.shortage())) hoard.push(new Array(100_000).fill(0));
      console.log(hoard.length > 30, hoard.splice(0) && (await gauge.shortage()));`;

    const { ended } = runProgram(program, [...ON_SOURCE, '--max-old-space-size=96']);

    expect(await ended).toEqual({ code: 0, lines: ['true undefined'], stderr: '' });
  });

  test("follows the heap limit that a flag sets, whatever the young generation's size", async () => {
    const program = `
      const { memoryGauge } = await import(${JSON.stringify(import.meta.resolve('../../../src/core/broker/gauges.ts'))});
      console.log(String((await memoryGauge({ bytes: 1 }).shortage()).heapLimitBytes));`;
    const flags = ['--max-old-space-size=100', '--max-semi-space-size=64'];

    const { lines } = await runProgram(program, [...ON_SOURCE, ...flags]).ended;

    expect(lines).toEqual([String(70 * 2 ** 20)]);
  });

  test('is raised while the store cannot be written', async () => {
    const broker = await stage();
    const client = await broker.wire();
    await client.call(1, 'queue.declare', { queue: 'jobs', durable: true });
    await client.call(1, 'confirm.select');
    broker.engine.writeError = new Error('No space left on device');

    for (const body of numbered(3)) {
      client.publish(1, { routingKey: 'jobs' }, body, { deliveryMode: 2 });
      await broker.advance(100);
    }
    expect((await client.take()).method).toEqual({ name: 'connection.blocked', reason: 'the store cannot be written' });

    broker.engine.writeError = undefined;
    await broker.advance(2000);
    await client.expect(0, 'connection.unblocked');
    await client.take(({ method }) => method.name === 'basic.ack' && method.deliveryTag === 3);
  });
});

test('a publisher that is faster than the store is slowed, not buffered', async () => {
  const broker = await stage();
  const [publisher, bystander] = [await broker.wire(), await broker.client()];
  await bystander.assertQueue('jobs');
  broker.engine.writes.shut();

  for (const _ of numbered(48)) publisher.publish(1, { routingKey: 'jobs' }, Buffer.alloc(MIB), { deliveryMode: 2 });
  await until(() => broker.store.journal.congested);
  for (const _ of numbered(20)) expect(await bystander.depth('jobs')).toBeLessThanOrEqual(9);

  broker.engine.writes.open();
  expect((await publisher.call(1, 'queue.declare', { queue: 'jobs', passive: true })).method).toMatchObject({
    messageCount: 48,
  });
});

test.each([
  ['no-ack', 'basic.consume', 1, { noAck: true }],
  ['unlimited prefetch', 'basic.consume', 1, {}],
  ['gets', 'basic.get', 48, { noAck: true }],
] as const)(
  'a client that stops reading (%s) leaves the backlog in the queue, until it reads again',
  async (_, name, times, fields) => {
    const broker = await stage();
    const [publisher, stalled] = [await broker.client(), await broker.wire()];
    await publisher.assertQueue('jobs');
    await publisher.send('jobs', new Array(48).fill('x'.repeat(MIB)), {});
    stalled.socket.pause();

    for (const _ of numbered(times)) stalled.send(1, name, { queue: 'jobs', ...fields });
    for (const _ of numbered(20)) await Promise.all([publisher.depth('jobs'), broker.engine.idle()]);
    expect(await publisher.depth('jobs')).toBeGreaterThan(4);

    stalled.socket.resume();
    await stalled.until(() => stalled.inbox.filter(({ body }) => body).length === 48);
  },
);

test('consumers that share a full socket take turns', async () => {
  const broker = await stage();
  const [publisher, consumer] = [await broker.client(), await broker.wire()];
  for (const queue of ['a', 'b']) {
    await publisher.assertQueue(queue, { durable: false });
    await publisher.send(queue, new Array(24).fill('x'.repeat(MIB)));
  }

  consumer.socket.cork();
  for (const queue of ['a', 'b'])
    consumer.send(1, 'basic.consume', { queue, consumerTag: queue, noAck: true, nowait: true });
  consumer.socket.uncork();
  await consumer.until(() => consumer.inbox.length >= 20);

  const fromB = consumer.inbox
    .slice(0, 20)
    .filter(({ method }) => 'consumerTag' in method && method.consumerTag === 'b');
  expect(fromB.length).toBeGreaterThan(5);
});
