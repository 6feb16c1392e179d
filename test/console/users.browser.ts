import { connect } from 'amqplib';
import { expect } from 'vitest';
import { colleague, confirm, PREVIEW, submitButton } from './support/admin.ts';
import { deskAt, test } from './support/desk.ts';

const ALL = { configure: '.*', write: '.*', read: '.*' };
const definitions = {
  vhosts: [{ name: '/' }, { name: 'shop' }],
  users: [
    { name: 'guest', password: 'guest', tags: 'administrator' },
    { name: 'ada', password: 'secret', tags: 'on-call' },
  ],
  permissions: [
    { user: 'guest', vhost: '/', ...ALL },
    { user: 'ada', vhost: '/', configure: '^reply', write: '', read: '^(jobs|reply)' },
  ],
  queues: [{ vhost: '/', name: 'jobs' }],
};

async function adaConsuming({ broker }) {
  const connection = await connect(`amqp://ada:secret@127.0.0.1:${broker.port}`);
  const channel = await connection.on('error', () => {}).createChannel();
  await channel.on('error', () => {}).consume('jobs', () => {});
  return channel;
}

test('“Set permissions” shows the present ones of each vhost, and what a change takes away', async ({ browser }) => {
  const desk = await deskAt(browser, { definitions });
  await adaConsuming(desk);
  const dialog = desk.page.getByRole('dialog');
  const patterns = () =>
    Promise.all(['Configure', 'Write', 'Read'].map((label) => dialog.getByLabel(label).inputValue()));
  await desk.logIn('users/ada');

  await desk.press('Set permissions');

  expect(await patterns()).toEqual(['^reply', '', '^(jobs|reply)']);
  await desk.sees('It changes no right', PREVIEW);
  await desk.sees(/The exchanges that it may publish to.*needs amq\.default/, 'dialog small');
  await dialog.getByLabel('Vhost').selectOption('shop');
  await desk.sees('It has no permissions here yet', 'dialog');
  await dialog.getByLabel('Vhost').selectOption('/');
  await desk.fill({ Write: '^amq\\.default$', Read: '^reply' });
  await desk.sees(/It closes 1 channel at once.*can newly write to \(default\).*no longer read from jobs/s, PREVIEW);
  await confirm(desk);
  expect(await colleague(desk, 'GET', 'users/ada/permissions')).toMatchObject([
    { configure: '^reply', read: '^reply' },
  ]);
});

test('revoking permissions, or deleting the user, says what is disconnected and lost', async ({ browser }) => {
  const desk = await deskAt(browser, { definitions });
  await (await adaConsuming(desk)).assertQueue('reply', { exclusive: true });
  await desk.send('', 'reply', 'unread');
  await desk.logIn('users/ada');

  for (const action of ['Revoke', 'Delete']) {
    await desk.press(action);
    await desk.sees(/It closes 1 connection to \/, with 1 consumer.*It discards 1 message.*reply/s, PREVIEW);
    await desk.page.keyboard.press('Escape');
  }
});

test('tags are chosen, and one that the console does not know is kept', async ({ browser }) => {
  const desk = await deskAt(browser, { definitions });
  await desk.logIn('users/ada');

  await desk.press('Edit user');
  for (const tag of ['administrator:', 'monitoring:']) await desk.page.getByLabel(tag).check();
  await confirm(desk);

  expect((await colleague(desk, 'GET', 'users/ada')).tags).toEqual(['monitoring', 'administrator', 'on-call']);
});

test('the last administrator can be neither deleted nor untagged', async ({ desk }) => {
  await desk.logIn('users/guest');

  await desk.submit('Delete');
  await desk.sees(/would refuse this.*No administrator who can log in would be left/, PREVIEW);
  await desk.sees('First give another user the tag administrator', 'dialog [role=alert]');
  await desk.press('Cancel');
  await desk.press('Edit user');
  await desk.page.getByLabel('administrator:').uncheck();
  await desk.sees('This is you.', 'dialog');
  for (const password of ['', 'changed']) {
    await desk.fill({ 'New password': password });
    const answered = desk.page.waitForResponse((response) => response.request().method() === 'PUT');
    await desk.press('Save');
    expect((await answered).status()).toBe(412);
  }

  expect((await colleague(desk, 'GET', 'users/guest')).tags).toEqual(['administrator']);
});

test('a name that HTTP cannot log in with gets a warning', async ({ desk }) => {
  await desk.logIn('users');
  await desk.press('Add user');
  await desk.fill({ Name: 'team:ci' });
  await desk.sees(/could not log in to the console.*Leave the colon out/s, 'dialog [role=status]');
});

test.for(['', 'changed'])(
  'saving a user who was just deleted, with the password “%s”, is refused',
  async (password, { browser }) => {
    const desk = await deskAt(browser, { definitions });
    await desk.logIn('users/ada');
    await desk.press('Edit user');
    await desk.fill({ 'New password': password });
    await desk.page.route('**/api/users/ada?*', async (route) => {
      await colleague(desk, 'DELETE', 'users/ada');
      await route.continue();
    });

    await desk.press('Save');

    await desk.sees(/Someone has deleted this user.*cannot be saved/s, '.conflict');
    expect(await submitButton(desk).getAttribute('aria-disabled')).toBe('true');
    expect(await colleague(desk, 'GET', 'users?columns=name')).toEqual([{ name: 'guest' }]);
  },
);

test('a topic permission is set, shown again, enforced and removed', async ({ desk }) => {
  await desk.logIn('users/guest');
  await desk.press('Set topic permission');
  await desk.fill({ Exchange: 'amq.direct', Write: '^eu\\.' });
  await desk.sees('It has no effect: amq.direct is a direct exchange', PREVIEW);
  await desk.fill({ Exchange: 'amq.topic' });
  await confirm(desk);

  await desk.press('Set topic permission');
  await desk.fill({ Exchange: 'amq.topic' });
  await desk.sees('publish only with keys that match ^eu\\.', PREVIEW);
  await desk.press('Cancel');
  desk.channel.on('error', () => {});
  await desk.send('amq.topic', 'eu.paris', 'allowed');
  await expect(desk.send('amq.topic', 'us.boston', 'refused')).rejects.toThrow();

  await desk.act('Remove');
  await desk.sees('No topic permissions');
});

test('limits are set beside the present use, edited and removed', async ({ desk }) => {
  for (const name of ['a', 'b']) await desk.channel.assertQueue(name);
  const choose = (limit: string) =>
    desk.page.getByRole('dialog').getByLabel('Limit', { exact: true }).selectOption(limit);
  await desk.logIn('limits');

  await desk.press('Set vhost limit');
  await choose('max-queues');
  await desk.fill({ Value: '2' });
  await desk.sees('/ has 2 queues now. Nothing is closed, but every new queue is refused.', PREVIEW);
  await confirm(desk);
  await desk.submit('Edit', { Value: '1,000' });
  await desk.sees('Give the value as a whole number', 'dialog [role=alert]');
  await desk.fill({ Value: '1000' });
  await colleague(desk, 'PUT', 'vhost-limits/%2F/max-queues', { value: 7 });
  await desk.skip();
  await desk.sees(/Someone has changed this limit.*It is now 7/s, 'dialog');
  await confirm(desk);
  expect(await colleague(desk, 'GET', 'vhost-limits')).toEqual([{ vhost: '/', value: { 'max-queues': 1000 } }]);
  await desk.act('Remove');

  await desk.press('Set user limit');
  await choose('max-channels');
  await desk.fill({ Value: '5' });
  await desk.sees('guest has 1 channel now. That leaves room for 4 more.', PREVIEW);
  await confirm(desk);
  await desk.lists('tbody td:not(.controls)', ['guest', 'max-channels', '5']);
});
