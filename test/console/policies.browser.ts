import { expect } from 'vitest';
import { colleague, confirm, fillQueue, PREVIEW, submitButton } from './support/admin.ts';
import { test } from './support/desk.ts';

const CAP = { pattern: '^jobs', 'apply-to': 'queues', definition: { 'max-length': 10 } };

test('a policy that would drop messages says how many, and is saved only once that is accepted', async ({ desk }) => {
  await fillQueue(desk, 'jobs', 5);
  await fillQueue(desk, 'mail', 3, { deadLetterExchange: 'amq.fanout' });
  await desk.channel.bindExchange('amq.topic', 'amq.fanout', '');
  await desk.logIn('policies');

  await desk.submit('Add policy', { Name: 'tiny', Definition: { 'max-length': 1 } });

  await desk.sees(
    'It drops 6 messages at once: 4 of 5 from jobs, 2 of 3 from mail (dead-lettered to amq.fanout)',
    PREVIEW,
  );
  await desk.sees('It covers jobs, mail, amq.direct', PREVIEW);
  expect(await colleague(desk, 'GET', 'policies')).toEqual([]);
  await desk.fill({ Pattern: '(' });
  await desk.sees(/The broker would refuse this.*Correct that/, PREVIEW);
  const consent = desk.page.getByLabel('I accept that these messages are removed');
  await desk.fill({ Pattern: '^mail' });
  await consent.check();
  await desk.fill({ Pattern: '^jobs' });
  await desk.sees('It drops 4 messages', PREVIEW);
  expect(await consent.isChecked()).toBe(false);
  await consent.check();
  await confirm(desk);
  expect([await desk.depthOf('jobs'), await desk.depthOf('mail')]).toEqual([1, 3]);
});

test('a form is not submitted before its preview has answered, but is if the preview fails', async ({ desk }) => {
  const held = [];
  await desk.page.route('**/api/consequences/**', (route) => held.push(route));
  await desk.logIn('policies');
  await desk.press('Add policy');
  await desk.fill({ Name: 'cap', Definition: { 'max-length': 1 } });
  await expect.poll(() => held.length).toBeGreaterThan(0);

  await desk.page.getByLabel('Priority').press('Enter');
  expect(await submitButton(desk).getAttribute('aria-disabled')).toBe('true');
  expect(await colleague(desk, 'GET', 'policies')).toEqual([]);

  await desk.page.route('**/api/consequences/**', (route) => route.abort());
  for (const route of held) await route.abort();
  await desk.sees('This could not be looked up', PREVIEW);
  await confirm(desk);
});

test('a key that classic queues do not take is shown to stop the whole policy', async ({ desk }) => {
  await desk.channel.assertQueue('jobs');
  await colleague(desk, 'PUT', 'policies/%2F/cap', CAP);
  await desk.logIn('policies/cap');

  await desk.press('Edit');
  await desk.fill({ Definition: { 'max-length': 10, 'delivery-limit': 3 } });

  await desk.sees('It stops covering jobs. No other takes its place.', PREVIEW);
  await desk.sees('None of it applies to jobs, because classic queues do not take delivery-limit', PREVIEW);
  await desk.sees('max-length goes from 10 to not set for jobs', PREVIEW);
});

test('a second policy of the same priority is shown to lift the first one’s cap', async ({ desk }) => {
  await fillQueue(desk, 'jobs', 0);
  await colleague(desk, 'PUT', 'policies/%2F/cap', CAP);
  await desk.logIn('policies');

  await desk.press('Add policy');
  await desk.fill({ Name: 'brief', Pattern: '^j', Definition: { 'message-ttl': 60_000 } });

  await desk.sees(/It overrides cap for jobs.*The priorities are equal/, PREVIEW);
  await desk.sees('max-length goes from 10 to not set for jobs', PREVIEW);
  await confirm(desk);
  await desk.lists('tbody td:last-child', ['1 queue', 'nothing']);
  await desk.follow('cap');
  await desk.sees(/brief applies instead to jobs. The priorities are equal/, '.findings');

  await desk.open('policies/brief');
  await desk.press('Delete');
  await desk.sees('It stops covering jobs. cap takes its place.', PREVIEW);
});

test('an operator policy is added, listed with what it covers, named by its queue, and deleted', async ({ desk }) => {
  await desk.channel.assertQueue('jobs');
  await desk.logIn('policies');

  await desk.act('Add operator policy', { Name: 'ceiling', Definition: { 'max-length': 7 } });

  await desk.sees(/ceiling\s+operator\s+every name\s+queues\s+max-length = 7\s+0\s+1 queue/, 'tbody');
  await desk.open('queues/jobs?tab=settings');
  await desk.sees(/Operator policy\s+ceiling/, 'main');
  await desk.follow('ceiling');
  await desk.lists('.covered a', ['jobs']);
  await desk.act('Delete');
  await desk.sees('No policies');
});

test('my edit stays when someone else saves or deletes the policy, and replaces theirs only if I say so', async ({
  desk,
}) => {
  await colleague(desk, 'PUT', 'policies/%2F/cap', CAP);
  const stored = () => colleague(desk, 'GET', 'policies/%2F/cap');
  await desk.logIn('policies/cap');
  await desk.press('Edit');
  await desk.fill({ Pattern: '^mine' });

  // Their save lands after the console's last look, and just before mine.
  const saveFirst = async (route) => {
    if (route.request().method() === 'PUT')
      await colleague(desk, 'PUT', 'policies/%2F/cap', { ...CAP, pattern: '^theirs' });
    await route.continue();
  };
  await desk.page.route('**/api/policies/**', saveFirst);
  await desk.press('Save');
  await desk.sees('Nothing was saved', 'dialog');
  await desk.page.unroute('**/api/policies/**');
  expect((await stored()).pattern).toBe('^theirs');

  await desk.open('policies');
  await desk.sees('^theirs', 'tbody');
  await desk.page.goBack();
  await desk.press('Edit');
  await desk.sees(/Someone has changed this policy.*\^theirs/s, '.conflict');
  await colleague(desk, 'DELETE', 'policies/%2F/cap');
  await desk.skip();
  await desk.sees('Someone has deleted this policy', '.conflict');
  expect(await desk.page.getByLabel('Pattern').inputValue()).toBe('^mine');
  await desk.press('Go on with my version');
  await confirm(desk);
  expect((await stored()).pattern).toBe('^mine');
});
