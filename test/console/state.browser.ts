import { expect, onTestFinished } from 'vitest';
import { MemoryEngine } from '../../src/storage/engines/memory-engine.ts';
import { ManualClock } from '../support/manual-clock.ts';
import { WatchedEngine } from '../support/watched-engine.ts';
import { deskAt, test } from './support/desk.ts';
import { PEOPLE } from './support/people.ts';

const PAGES = ['overview', 'topology', 'trace', 'queues', 'exchanges/amq.topic', 'publish', 'connections', 'policies'];

test('an alarm shows on every page, to a user with the lowest tag, until it clears', async ({ browser }) => {
  const desk = await deskAt(browser, { definitions: PEOPLE });
  await desk.broker.broker.alarms.force('low on disk');
  await desk.logIn('overview', 'reader', 'reader');
  for (const page of PAGES) {
    await desk.open(page);
    await desk.sees('Publishers are blocked: the broker is low on disk space', '.state');
    await desk.lists('.pulse', ['alarm']);
  }
  await desk.broker.broker.alarms.force(undefined);
  await desk.skip();
  await desk.lists('.pulse, .state', ['live']);
});

test('failing writes show with their cause, and a change made meanwhile is said not to be stored', async ({
  browser,
}) => {
  const engine = new WatchedEngine(new MemoryEngine());
  const desk = await deskAt(browser, { definitions: PEOPLE, engine });
  await desk.logIn('queues', 'seller', 'seller');
  engine.writeError = new Error('No space left on device');
  await desk.submit('Add queue', { Name: 'jobs' });
  await desk.sees(/in force, but could not be stored yet.*Do not repeat it/s, 'dialog');
  await desk.sees(/cannot write to its store.*No space left on device/s, '.state');
  engine.writeError = undefined;
});

test('a hung or stopped broker gives one banner, and its old figures are dimmed and dated', async ({ desk }) => {
  const isDimmed = () => desk.page.evaluate("getComputedStyle(document.querySelector('main')).filter !== 'none'");
  const expectOutage = async () => {
    await desk.sees(/The broker does not answer.*What you see is from \d+:\d\d:\d\d/s, '.state');
    await desk.lists('.pulse', ['offline']);
    expect([await desk.page.getByRole('alert').count(), await isDimmed()]).toEqual([1, true]);
    await desk.sees('jobs', 'table');
  };
  await desk.channel.assertQueue('jobs');
  await desk.logIn('overview');
  await desk.sees('jobs', 'table');

  const release = await desk.holdRequests(/\/api\//);
  await Promise.all([desk.page.waitForRequest(/whoami/), desk.skip()]);
  await desk.skip(5000);
  await expectOutage();

  release();
  await desk.skip();
  await desk.lists('.pulse, .state', ['live']);
  expect(await isDimmed()).toBe(false);

  await desk.broker.close();
  await desk.skip();
  await expectOutage();
});

test('one part of a page that cannot be refreshed is dimmed and dated', async ({ desk }) => {
  await desk.logIn('exchanges');
  await desk.sees('amq.topic', 'table');
  await desk.page.route(/api\/exchanges/, (route) => route.abort());
  await desk.skip();
  await desk.sees(/What follows is from \d+:\d\d/, '.card [role=alert]');
  await desk.sees('amq.topic', '.dims ~ * table');
});

test('the memory figure is over the watermark only under an alarm', async ({ desk }) => {
  const shownMb = async () => {
    const [, used, limit] =
      /Memory\s+([\d.]+) MB of ([\d.]+) MB/.exec(await desk.page.locator('main').innerText()) ?? [];
    return { used: Number(used), limit: Number(limit) };
  };
  const { heapUsed, external, rss } = process.memoryUsage();
  const between = Math.round((heapUsed + external + rss) / 2e6);
  await desk.broker.broker.setMemoryWatermark({ bytes: 1e6 * between });
  await desk.logIn('overview');
  await expect.poll(async () => (await shownMb()).limit).toBe(between);
  expect((await shownMb()).used).toBeLessThan(between);
  await desk.lists('.pulse', ['live']);

  await desk.broker.broker.setMemoryWatermark({ bytes: 1e6 });
  await desk.skip();
  await desk.sees('low on memory', '.state');
  await desk.sees(/Memory\s+[\d.]+ MB of 1 MB/, 'main');
});

test('charts reach back to before the page was opened, and the oldest message’s age is shown', async ({ browser }) => {
  const clock = new ManualClock();
  const desk = await deskAt(browser, { clocks: { message: clock, monotonic: clock } });
  await desk.channel.assertQueue('jobs');
  for (const body of ['1', '2', '3']) await desk.send('', 'jobs', body);
  for (let step = 0; step < 120; step++) await clock.advance(5000);
  await desk.api('POST', 'queues/%2F/jobs/get', { count: 1, ackmode: 'ack_requeue_false', encoding: 'auto' });

  await desk.logIn('queues');
  await desk.sees(/jobs.*\s10 min\s/s, 'tbody');
  await desk.open('queues/jobs?tab=charts');
  await desk.sees(/Oldest ready\s+10 min/, '.figures');
  await desk.sees(/Ready\s+2/, '[aria-label="Queued messages"]');
  await desk.page.locator('[aria-label="Queued messages"] .u-over').hover();
  await desk.sees(/Ready\s+3/, '[aria-label="Queued messages"]');
});

test('a write that hangs without failing gives a banner, until it ends', async ({ browser }) => {
  const [engine, clock] = [new WatchedEngine(new MemoryEngine()), new ManualClock()];
  const desk = await deskAt(browser, { engine, clocks: { message: clock, monotonic: clock } });
  await desk.channel.assertQueue('jobs');
  await desk.logIn('queues');
  engine.writes.shut();
  onTestFinished(() => engine.writes.open());
  const confirmed = desk.send('', 'jobs', 'body', { persistent: true });
  await expect.poll(() => desk.broker.broker.store.journal.writingSinceMs).toBeDefined();
  await clock.advance(10_000);
  await desk.skip();
  await desk.sees(/waiting for its store.*a write has taken over 10 seconds/s, '.state');

  engine.writes.open();
  await confirmed;
  await desk.skip();
  await desk.lists('.pulse, .state', ['live']);
});
