// The embedded API calls the core directly, so it must neither starve the event loop nor enter a queue in mid-step.
import { expect, onTestFinished, test } from 'vitest';
import { silentLogger } from '../../../src/runtime/logger.ts';
import { startBroker } from '../../../src/server/index.ts';
import { clientFor, scratchFolder } from '../../support/stage.ts';

async function start(logger = silentLogger) {
  const queues = ['jobs', 'log'].map((name) => ({ vhost: '/', name, durable: true }));
  const broker = await startBroker({ port: 0, definitions: { queues }, logger });
  onTestFinished(broker.close);
  return broker;
}

function timerThatFires() {
  const timer = { hasFired: false };
  setTimeout(() => Object.assign(timer, { hasFired: true }), 0);
  return timer;
}

test('a loop of publishes that never wait for the store lets timers run', async () => {
  const broker = await start();
  const timer = timerThatFires();

  for (let count = 0; count < 1_000_000 && !timer.hasFired; count++) await broker.publish('', 'nowhere', 'x');

  expect(timer.hasFired).toBe(true);
});

test('so does a loop that requeues one message for ever', async () => {
  const broker = await start();
  await broker.publish('', 'jobs', 'poison');
  const timer = timerThatFires();
  let count = 0;

  for await (const delivery of broker.consume('jobs')) {
    if (timer.hasFired || ++count === 1_000_000) break;
    delivery.requeue();
  }

  expect(timer.hasFired).toBe(true);
});

test('a logger may publish its lines to the broker that logs them', async () => {
  const published: Promise<unknown>[] = [];
  const warn = (_: object, text: string) => void published.push(broker.publish('', 'log', text));
  const broker = await start({ ...silentLogger, warn });
  await expect((await clientFor(broker.url)).checkQueue('missing')).rejects.toThrow('404');
  await Promise.all(published);

  expect(await (await clientFor(broker.url)).drainTexts('log')).toEqual(['Channel closed for an error']);
});

test('every publish that is under way at a close is confirmed or rejected', async () => {
  const broker = await start();
  await broker.publish('', 'jobs', 'first');
  const outcomeOf = (body: string) => broker.publish('', 'jobs', body).catch(({ code }) => code);
  const early = outcomeOf('early');
  await new Promise((resolve) => process.nextTick(resolve));

  const closed = broker.close();
  await new Promise((resolve) => setImmediate(resolve));
  const late = outcomeOf('late');
  await closed;

  expect([await early, await late, await outcomeOf('after')]).toEqual([{ routed: true }, 320, 320]);
});

test('publishes that are not awaited are stored by a close in the same tick', async () => {
  const options = { port: 0, dataDir: scratchFolder(), definitions: { queues: [{ name: 'jobs' }] } };
  const broker = await startBroker(options);
  // Together they congest the journal.
  const published = Array.from({ length: 40 }, () => broker.publish('', 'jobs', Buffer.alloc(2 ** 20)));

  await broker.close();

  expect(await Promise.all(published)).toHaveLength(40);
  const again = await startBroker(options);
  onTestFinished(again.close);
  expect(await (await clientFor(again.url)).depth('jobs')).toBe(40);
});
