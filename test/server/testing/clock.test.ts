import { once } from 'node:events';
import { expect, onTestFinished, test, vi } from 'vitest';
import { systemClock } from '../../../src/runtime/clock.ts';
import { DrivenClock } from '../../../src/server/test-controls/driven-clock.ts';
import { deadLettersTo, kit } from '../../support/kit.ts';

const DAY_MS = 86_400_000;

test.each(['manual', 'real'] as const)('on a %s clock, a TTL of 30 days takes no waiting', async (clock) => {
  const { broker, client, texts } = await kit({ clock });
  await client.assertQueue('lapsed');
  await client.assertQueue('trials', { messageTtl: 30 * DAY_MS, ...deadLettersTo('lapsed') });
  await client.send('trials', 'account 7');

  await broker.clock.advance(29 * DAY_MS);
  expect(await texts('lapsed')).toEqual([]);
  await broker.clock.advance(DAY_MS);
  expect(await texts('lapsed')).toEqual(['account 7']);
});

test('one advance runs a chain, each step at its own time', async () => {
  const { broker, client } = await kit();
  const startMs = broker.clock.now();
  await client.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  await client.assertQueue('c');
  await client.assertQueue('b', { messageTtl: 20_000, ...deadLettersTo('c') });
  await client.assertQueue('a', { messageTtl: 300, ...deadLettersTo('b') });
  await client.bindQueue('a', 'later', '');
  await broker.publish('later', '', 'x', { headers: { 'x-delay': 4000 } });

  await broker.clock.advance(60_000);

  const arrivals = broker.trace().filter(({ kind }) => kind === 'routed');
  expect(arrivals.map(({ queue, at }) => [queue, at - startMs])).toEqual([
    ['a', 4000],
    ['b', 4300],
    ['c', 24_300],
  ]);
  expect(broker.clock.now()).toBe(startMs + 60_000);
});

test('a worker climbs a ladder of three retries, and the fourth failure is the last', async () => {
  const { broker, client } = await kit();
  const waitsMs = [1000, 60_000, 3_600_000];
  const startMs = broker.clock.now();
  const attemptsMs: number[] = [];
  for (const queue of ['jobs', 'failed']) await client.assertQueue(queue);
  for (const waitMs of waitsMs)
    await client.assertQueue(`wait-${waitMs}`, { messageTtl: waitMs, ...deadLettersTo('jobs') });
  await client.consume('jobs', (job) => {
    const waitMs = waitsMs[attemptsMs.push(broker.clock.now() - startMs) - 1];
    client.sendToQueue(waitMs ? `wait-${waitMs}` : 'failed', job.content);
    client.ack(job);
  });

  await broker.publish('', 'jobs', 'doomed');
  for (const waitMs of waitsMs) {
    await broker.waitForMessage(`wait-${waitMs}`);
    await broker.clock.advance(waitMs);
  }

  expect((await broker.waitForMessage('failed')).text).toBe('doomed');
  expect(attemptsMs).toEqual([0, 1000, 61_000, 3_661_000]);
});

test.each(['manual', 'real'] as const)(
  'on a %s clock, one advance runs a slow worker up its retry ladder',
  async (clock) => {
    const { broker, client, texts } = await kit({ clock });
    await client.assertQueue('jobs', deadLettersTo('retry'));
    await client.assertQueue('retry', { messageTtl: 60_000, ...deadLettersTo('jobs') });
    let attempts = 0;
    await client.consume('jobs', (job) =>
      setTimeout(() => (++attempts < 4 ? client.reject(job, false) : client.ack(job)), 20),
    );
    await broker.publish('', 'jobs', 'flaky');

    await broker.clock.advance(3_600_000);

    expect([attempts, await texts('jobs'), await texts('retry')]).toEqual([4, [], []]);
    expect(await client.checkQueue('jobs')).toMatchObject({ consumerCount: 1 });
  },
);

test.each([
  ['never answers', () => {}, {}],
  ['would answer soon, but gets no grace', (ack) => setTimeout(ack, 900), { graceMs: 0 }],
])('a consumer that %s runs into the acknowledgement timeout', async (_, handle, options) => {
  const { broker, client } = await kit();
  await client.assertQueue('jobs');
  let isOpen = true;
  const closed = once(client, 'error').finally(() => (isOpen = false));
  await client.consume('jobs', (job) => handle(() => isOpen && client.ack(job)));
  await client.send('jobs', 'slow');

  await broker.clock.advance(30 * 60_000, options);

  expect((await closed)[0].message).toContain('delivery acknowledgement on channel 1 timed out');
});

test('a consumer that requeues for ever does not stop the clock', async () => {
  const { broker, client } = await kit();
  await client.assertQueue('lapsed');
  await client.assertQueue('jobs', { messageTtl: 60_000, ...deadLettersTo('lapsed') });
  await client.consume('jobs', (job) => client.nack(job));
  await client.send('jobs', 'poison');

  await broker.clock.advance(60_000, { graceMs: 50 });

  expect((await broker.waitForMessage('lapsed')).text).toBe('poison');
});

test('queues expire and acknowledgements time out, while heartbeats notice nothing', async () => {
  const { broker, client } = await kit();
  const { connect } = await import('amqplib');
  const beating = await connect(`${broker.url}?heartbeat=1`);
  await client.assertQueue('idle', { expires: 60_000 });
  await client.assertQueue('jobs');
  await client.send('jobs', 'slow');
  await client.take('jobs');
  const closed = once(client, 'error');

  await broker.clock.advance(30 * 60_000);

  expect((await closed)[0].message).toContain('delivery acknowledgement on channel 1 timed out');
  await expect(broker.peek('idle')).rejects.toMatchObject({ code: 404 });
  await expect(beating.createChannel()).resolves.toBeDefined();
});

test.each([-1, 1.5, Number.NaN, Infinity])('an advance of %d is refused', async (ms) => {
  await expect((await kit()).broker.clock.advance(ms)).rejects.toThrow('a whole number of milliseconds');
});

test('after a leap, a clock that follows another rings at the right time by itself', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const clock = new DrivenClock(0, { ...systemClock(Date.now, { setTimeout, clearTimeout }), nowMs: Date.now });
  const ring = vi.fn();
  clock.at(clock.nowMs() + 1000, ring);

  await clock.advance(900, async () => {});
  vi.advanceTimersByTime(99);
  expect(ring).not.toHaveBeenCalled();
  vi.advanceTimersByTime(1);
  expect(ring).toHaveBeenCalledOnce();
});

test('a worker that publishes for ever holds up only the first step of an advance', async () => {
  const { broker, client } = await kit({ definitions: { queues: [{ name: 'jobs' }, { name: 'brief' }] } });
  for (const expiration of [1, 2, 3]) await client.send('brief', 'x', { expiration });
  const startMs = broker.clock.now();
  let laterRounds = 0;
  await client.consume('jobs', (job) => {
    if (broker.clock.now() > startMs) laterRounds++;
    client.sendToQueue('jobs', job.content, { persistent: true });
    client.ack(job);
  });
  await client.send('jobs', 'again');

  await broker.clock.advance(10, { graceMs: 0 });

  expect(laterRounds).toBeLessThan(1000);
  await client.disconnect();
});
