import { expect } from 'vitest';
import { CuttingProxy } from './support/cutting-proxy.ts';
import { deskAt, test } from './support/desk.ts';
import { PEOPLE } from './support/people.ts';

const WARNINGS = 'form .warnings';

test('a cancelled dialog reopens fresh', async ({ desk }) => {
  await desk.channel.assertQueue('jobs');
  await desk.channel.assertExchange('jobs', 'fanout');
  await desk.logIn('queues/jobs?tab=bindings');
  await desk.press('Add binding');
  await desk.page.getByLabel('Kind of destination').selectOption('exchange');
  await desk.fill({ 'Binding key': 'discarded' });
  await desk.press('Cancel');

  await desk.act('Add binding', { 'From exchange': 'amq.direct' });
  await desk.send('amq.direct', '', 'for the queue');
  expect(await desk.depthOf('jobs')).toBe(1);
});

test('drafts, filters and orders outlast going elsewhere, but not logging out', async ({ desk }) => {
  const typedIn = (label: string) => desk.page.getByLabel(label, { exact: true }).inputValue();
  for (const name of ['job.a', 'job.b', 'other']) await desk.channel.assertQueue(name);
  await desk.logIn('publish');
  await desk.fill({ 'Routing key': 'job.a', Body: 'draft', Headers: { try: 2 }, Properties: { type: 'resize' } });

  await desk.follow('Queues');
  await desk.page.getByRole('searchbox').fill('job');
  await desk.press('Name');
  await desk.press('Name');
  await desk.follow('job.a');
  await desk.follow('← All queues');
  await desk.lists('tbody a', ['job.b', 'job.a']);

  await desk.press('Add queue');
  await desk.fill({ Name: 'half-typed' });
  await desk.page.getByLabel('Type').selectOption('stream');
  await desk.page.goBack();
  await desk.sees('job.a', 'h1');
  await desk.follow('Queues');
  await desk.press('Add queue');
  expect([await typedIn('Name'), await typedIn('Type')]).toEqual(['half-typed', 'stream']);
  await desk.sees('x-partitions', 'dialog');
  await desk.press('Cancel');

  await desk.follow('Publish');
  await desk.press('Publish');
  await desk.lists('[role=status]', ['Published.']);
  const { content, properties } = await desk.take('job.a');
  expect([String(content), properties.headers, properties.type]).toEqual(['draft', { try: 2 }, 'resize']);

  await desk.press('Log out');
  await desk.logIn('publish');
  expect(await typedIn('Body')).toBe('');
});

test('a poll does not replace what is being edited', async ({ desk }) => {
  const put = (pattern: string) => desk.api('PUT', 'policies/%2F/cap', { pattern, definition: { 'max-length': 5 } });
  await put('^old');
  await desk.logIn('policies/cap');
  await desk.press('Edit');
  await desk.fill({ Pattern: '^mine' });
  await put('^theirs');
  await desk.skip();
  await desk.sees('^theirs', 'dialog');
  expect(await desk.page.getByLabel('Pattern', { exact: true }).inputValue()).toBe('^mine');
});

test('a double click publishes one message, even if the first click is already answered', async ({ desk }) => {
  await desk.channel.assertQueue('jobs');
  await desk.logIn('publish?key=jobs');
  await desk.press('Publish');
  await desk.lists('[role=status]', ['Published.']);
  await desk.page.mouse.down({ clickCount: 2 });
  await desk.page.mouse.up({ clickCount: 2 });

  await desk.fill({ Body: 'next' });
  await desk.page.getByRole('button', { name: 'Publish' }).dblclick();
  await desk.open('queues/jobs');
  await desk.lists('[role=option] .clipped', ['empty', 'next']);
});

test('a purge says how many messages go, and cannot be cancelled once it is under way', async ({ desk }) => {
  await desk.channel.assertQueue('jobs');
  for (const body of ['1', '2']) await desk.send('', 'jobs', body);
  await desk.logIn('queues/jobs');
  const release = await desk.holdRequests(/contents/);
  await desk.submit('Purge');
  await desk.sees(/discards 2 ready messages.*Under way/s, 'dialog');
  for (let presses = 0; presses < 3; presses++) await desk.page.keyboard.press('Escape');
  await desk.lists('dialog[open] button', ['Purge']);

  release();
  await desk.lists('[role=status], dialog', ['Purged jobs.']);
});

test('a publish whose answer is cut may have been sent, and is sent once', async ({ browser }) => {
  const proxy = new CuttingProxy();
  const desk = await deskAt(browser, {}, proxy);
  await desk.channel.assertQueue('jobs');
  await desk.logIn('publish?key=jobs');
  proxy.cutAnswerTo(/^POST \S+\/publish /);
  await desk.press('Publish');
  await desk.sees(/The message may have been sent.*Check before you try again.*Publish again/s, 'form');
  expect(await desk.depthOf('jobs')).toBe(1);
});

test('an action that fails after its page was left is still reported', async ({ desk }) => {
  await desk.channel.assertQueue('jobs');
  await desk.logIn('queues/jobs');
  const release = await desk.holdRequests(/contents/);
  await desk.submit('Purge');
  await desk.open('exchanges');
  await desk.sees('Exchanges', 'h1');
  await desk.channel.deleteQueue('jobs');
  release();
  await desk.sees('Purge: There is no queue “jobs”.', '[role=status]');
});

test('an error says what to do', async ({ desk }) => {
  await desk.logIn('publish?exchange=ordres');
  await desk.press('Publish');
  await desk.sees(/^There is no exchange “ordres”\.\s+Check the name/, 'form [role=alert]');
  await desk.follow('Queues');
  await desk.submit('Add queue', { Name: 'amq.mine' });
  await desk.sees(
    /^Names that start with “amq\.” are kept for the broker’s own use\.\s+Choose another name\.$/,
    '[role=alert]',
  );
  await desk.press('Cancel');
  await desk.follow('Bindings');
  await desk.submit('Add binding', { 'From exchange': 'amq.topic', 'To queue': 'jbos' });
  await desk.sees(/^No queue 'jbos' in vhost '\/'\.\s+Check the name/, '[role=alert]');
});

test('a delayed message that no binding matches is said to reach no queue', async ({ desk }) => {
  await desk.channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'direct' } });
  await desk.logIn('publish?exchange=later&key=astray');
  await desk.press('Add to Headers');
  await desk.fill({ 'Name 1': 'x-delay', 'Value 1': '60000' });
  await desk.sees('Will reach no queue', WARNINGS);
  await desk.press('Publish');
  await desk.lists('[role=status]', ['Published with a delay, but it will reach no queue.']);
});

test('an internal exchange, a full queue and a missing permission are pointed out before publishing', async ({
  browser,
}) => {
  const desk = await deskAt(browser, { definitions: PEOPLE });
  const expectWarning = async (query: string, warning: string) => {
    await desk.open(`publish?${query}`);
    await desk.sees(warning, WARNINGS);
    expect(await desk.page.locator('main .good').count()).toBe(0);
  };
  await desk.channel.assertExchange('inner', 'fanout', { internal: true });
  await desk.channel.assertQueue('strict', { maxLength: 1, overflow: 'reject-publish' });
  await desk.channel.assertQueue('ring', { maxLength: 1 });
  await desk.channel.bindQueue('ring', 'inner', '');
  for (const queue of ['strict', 'ring']) await desk.send('', queue, 'first');

  await desk.logIn('publish?key=ring');
  await desk.sees(/Full: ring.*pushes out the oldest/s, WARNINGS);
  await expectWarning('exchange=inner', 'This exchange is internal');
  await expectWarning('key=strict', 'Full, and will refuse it: strict');
  await desk.press('Publish');
  await desk.sees('A full queue refused the message', 'form');

  await desk.press('Log out');
  await desk.logIn('publish', 'reader', 'reader');
  await expectWarning('key=ring', 'You may not write to this exchange');
});
