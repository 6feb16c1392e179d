import { expect } from 'vitest';
import { ManualClock } from '../support/manual-clock.ts';
import { confirm, fillQueue, PREVIEW } from './support/admin.ts';
import { deskAt, test } from './support/desk.ts';

test('the delayed messages that would go with an exchange or its vhost are counted', async ({ desk }) => {
  await desk.channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  for (const body of ['1', '2', '3']) await desk.send('later', '', body, { headers: { 'x-delay': 3_600_000 } });
  await fillQueue(desk, 'jobs', 2);
  await desk.take('jobs');

  await desk.logIn('exchanges/later');
  await desk.press('Delete');
  await desk.sees('It discards 3 messages: 3 delayed.', PREVIEW);

  await desk.open('vhosts');
  await desk.sees('Vhosts', 'h1');
  await desk.press('Delete');
  await desk.sees(
    /It discards 5 messages: 1 ready, 1 unacked, 3 delayed.*closes 1 connection.*1 queue: jobs/s,
    PREVIEW,
  );
});

test('deleting an exchange or a queue names those that dead-letter to it or fall back on it', async ({ desk }) => {
  await desk.channel.assertExchange('dlx', 'fanout');
  await desk.channel.assertExchange('orders', 'topic', { alternateExchange: 'dlx' });
  await desk.channel.assertQueue('dead');
  await desk.channel.bindQueue('dead', 'dlx', '');
  await fillQueue(desk, 'jobs', 2, { deadLetterExchange: 'dlx', maxLength: 0 });
  const named = /Others rely on it.*jobs \(dead-letters to dlx\), orders \(falls back on dlx\)/;

  await desk.logIn('exchanges/dlx');
  await desk.press('Delete');
  await desk.sees(named, PREVIEW);

  await desk.open('queues/dead');
  await desk.sees('dead', 'h1');
  await desk.press('Delete');
  await desk.sees(named, PREVIEW);
  await desk.sees(/It discards 2 messages.*It removes 1 binding: dlx to dead/s, PREVIEW);
  await confirm(desk);
});

test.for([
  ['queues', 'Add queue', 'Arguments', 'x-dead-letter-exchange'],
  ['exchanges', 'Add exchange', 'Arguments', 'alternate-exchange'],
  ['policies', 'Add policy', 'Definition', 'dead-letter-exchange'],
])('under %s, naming an exchange that is not there gives a warning', async ([page, action, field, key], { desk }) => {
  await desk.logIn(page);
  await desk.press(action);

  await desk.fill({ [field]: { [key]: 'dlx' } });

  await desk.sees(/There is no exchange “dlx”.*Until you add it/s, 'dialog [role=status]');
  await desk.channel.assertExchange('dlx', 'fanout');
  await desk.skip();
  await expect.poll(() => desk.page.locator('dialog .banner').count()).toBe(0);
});

test('the rates of a dead-letter exchange count its dead letters', async ({ browser }) => {
  const clock = new ManualClock();
  const desk = await deskAt(browser, { clocks: { message: clock, monotonic: clock } });
  await desk.channel.assertExchange('dlx', 'fanout');
  await desk.channel.assertQueue('dead');
  await desk.channel.bindQueue('dead', 'dlx', '');
  await fillQueue(desk, 'jobs', 10, { deadLetterExchange: 'dlx', maxLength: 0 });
  await clock.advance(5000);
  await desk.logIn('exchanges?filter=dlx');
  await desk.lists('td.number', ['2/s', '2/s']);
});

test('messages that wait for a retry are shown, and counted before a purge', async ({ browser }) => {
  const desk = await deskAt(browser, { rabbitmqVersion: '4.3' });
  const retries = { 'x-queue-type': 'quorum', 'x-delayed-retry-type': 'all', 'x-delayed-retry-min': 3_600_000 };
  await fillQueue(desk, 'jobs', 3, { arguments: retries });
  desk.channel.nack(await desk.take('jobs'));
  await desk.logIn('queues');
  await desk.sees('1 waiting to retry', 'tbody');
  await desk.follow('jobs');
  await desk.press('Purge');
  await desk.sees('discards 2 ready messages, and 1 waiting to retry, for good', 'dialog');
});

test('unbinding names only those whose dead letters take that binding, and an exchange that goes with it', async ({
  desk,
}) => {
  await desk.channel.assertExchange('dlx', 'direct', { autoDelete: true });
  for (const name of ['jobs', 'mail']) {
    await desk.channel.assertQueue(name, { deadLetterExchange: 'dlx', deadLetterRoutingKey: name });
    await desk.channel.assertQueue(`${name}.dead`);
    await desk.channel.bindQueue(`${name}.dead`, 'dlx', name);
  }
  await desk.channel.assertQueue('direct', { deadLetterExchange: '', deadLetterRoutingKey: 'jobs.dead' });

  await desk.logIn('queues/jobs.dead?tab=bindings');
  await desk.press('Unbind');
  await desk.sees(/may be lost: jobs \(dead-letters to dlx\)\.$/, PREVIEW);
  await confirm(desk);

  await desk.open('exchanges/dlx');
  await desk.sees('dlx', 'h1');
  await desk.press('Unbind');
  await desk.sees('Auto-delete exchanges go with their last binding: dlx.', PREVIEW);
  await confirm(desk);
  await desk.sees('There is no exchange “dlx”', '[role=alert]');
});
