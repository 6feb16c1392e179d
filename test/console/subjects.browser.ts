// An action reaches the thing that the user chose, whatever has changed since and whatever it is named.
import { expect } from 'vitest';
import { colleague, fillQueue, PREVIEW, submitButton } from './support/admin.ts';
import { deskAt, test } from './support/desk.ts';
import { upload } from './support/files.ts';
import { PEOPLE } from './support/people.ts';
import { DRY_RUN, fillOrders, PREVIEWS, runJob } from './support/toolbox.ts';

test('going back to another filter closes a dialog, and does not widen what it deletes', async ({ desk }) => {
  await fillOrders(desk, 20);
  await desk.logIn('queues/orders?by=header.tenant');
  await desk.follow('acme inc');
  await desk.press('Delete matching');
  await desk.sees('It would delete 2 messages.', DRY_RUN);
  await desk.page.goBack();
  await desk.sees('Delete all', '.toolbar');
  await desk.lists('dialog h2', []);
});

test('a selection does not pass to the messages of a queue that was declared again', async ({ desk }) => {
  await fillQueue(desk, 'jobs', 2);
  await desk.logIn('queues/jobs');
  await desk.lists('pre', ['0']);
  await desk.page.getByLabel('Select page').check();

  await desk.channel.deleteQueue('jobs');
  await desk.channel.assertQueue('jobs');
  await desk.send('', 'jobs', 'precious');
  await desk.skip();
  await desk.lists(PREVIEWS, ['precious']);
  await desk.press('Delete selected');
  await submitButton(desk).click();
  await desk.sees('The selected messages are gone', 'dialog');
  expect(await desk.depthOf('jobs')).toBe(1);
  await desk.lists('pre, [aria-checked=true]', ['precious']);
});

test('an import into a vhost that is deleted meanwhile does not go into the whole broker', async ({ desk }) => {
  await desk.api('PUT', 'vhosts/staging');
  await desk.logIn('definitions');
  await desk.page.getByLabel('Import into').selectOption('staging');
  await upload(desk, JSON.stringify({ queues: [{ vhost: '/', name: 'stray', durable: true }] }));
  await desk.sees('It adds 1 queue', PREVIEW);

  await desk.api('DELETE', 'vhosts/staging');
  await desk.skip();
  await desk.lists('#vhost option', ['/']);
  await desk.press('Import');
  await desk.sees('There is no', 'form [role=alert]');
  expect(await colleague(desk, 'GET', 'queues')).toEqual([]);
});

test.for([
  ['caf\udce9', '"caf\\xE9"'],
  ['Not UTF-8, base64 is: am9icw==', 'Not UTF-8, base64 is: am9icw=='],
])('an import and a job reach a queue whose name the API encodes: %#', async ([name, shown], { browser }) => {
  const queues = [{ name, vhost: '/', durable: true }];
  const desk = await deskAt(browser, { definitions: { ...PEOPLE, queues } });
  await fillQueue(desk, 'jobs', 3);
  await desk.logIn('queues');
  await desk.follow(shown);
  await desk.press('Import');
  await upload(desk, '{"payload":"espresso"}');
  await desk.sees('add 1 message', DRY_RUN);
  await submitButton(desk).click();
  await desk.lists(PREVIEWS, ['espresso']);

  await runJob(desk, 'Delete all', {}, 'It would delete 1 message.');
  await desk.lists('.entries-list .thing', [shown]);
  expect(await desk.depthOf('jobs')).toBe(3);
});

test('a vhost and a user that are named like a route of the API have their own pages', async ({ desk }) => {
  await desk.channel.assertQueue('elsewhere');
  await desk.api('PUT', 'vhosts/detailed');
  await desk.api('PUT', 'queues/detailed/own', { durable: true });
  await desk.api('PUT', 'users/%77ithout-permissions', { password: 'secret', tags: 'monitoring' });
  await desk.logIn('queues?vhost=detailed');
  await desk.lists('tbody a', ['own']);
  await desk.open('users/without-permissions');
  await desk.lists('.heading .badge', ['monitoring']);
});
