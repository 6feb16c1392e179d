import { connect } from 'amqplib';
import { expect } from 'vitest';
import { deskAt, test } from './support/desk.ts';

const definitions = {
  vhosts: [{ name: '/' }],
  users: [
    { name: 'viewer', password: 'pässword', tags: 'management' },
    { name: 'service', password: 'secret', tags: '' },
  ],
  permissions: [{ user: 'viewer', vhost: '/', configure: '', write: '', read: '^public' }],
  queues: [{ name: 'private', vhost: '/', durable: true }],
};

test('a log-in is refused with advice, outlives a reload, and ends with logging out', async ({ browser }) => {
  const desk = await deskAt(browser, { definitions });
  await desk.logIn('queues', 'viewer', 'wrong');
  await desk.sees('The username or password is wrong', '[role=alert]');
  await desk.logIn('queues', 'service', 'secret');
  await desk.sees('Ask an administrator for the tag “management”', '[role=alert]');

  await desk.logIn('queues', 'viewer', 'pässword');
  await desk.sees('Queues', 'h1');
  await desk.page.reload();
  await desk.sees('private', 'table');

  await desk.press('Log out');
  await desk.sees('Log in to Leveret');
  expect(await desk.page.evaluate('sessionStorage.length')).toBe(0);
});

test('what a user may not do is hidden or explained', async ({ browser }) => {
  const desk = await deskAt(browser, { definitions });
  await desk.logIn('users', 'viewer', 'pässword');
  await desk.sees('This page needs the tag “administrator”');
  expect(await desk.page.getByRole('link', { name: 'Users' }).count()).toBe(0);
  await desk.follow('Policies');
  await desk.sees('Changing policies needs the tag “policymaker”');
  await desk.follow('Trace');
  await desk.sees('Starting it needs the tag “policymaker”');
  await desk.open('queues/private');
  await desk.sees(/refused.*An administrator can give/s, '[role=alert]');
  await desk.open('queues?vhost=elsewhere');
  await desk.sees('The vhost “elsewhere” is not available to you');
});

test('a user is added, permitted, retagged with its password kept, and deleted', async ({ desk }) => {
  const connectAsWorker = async () => (await connect(`amqp://worker:secret@127.0.0.1:${desk.broker.port}`)).close();
  await desk.logIn('users');
  await desk.submit('Add user', { Name: 'guest', Password: 'overwritten' });
  await desk.sees('That name is taken', '[role=alert]');
  await desk.press('Cancel');

  await desk.act('Add user', { Name: 'worker', Password: 'secret' });
  await desk.act('Set permissions', { Configure: '^jobs' });
  await desk.sees('^jobs', 'table');
  await desk.press('Edit user');
  await desk.page.getByLabel('monitoring:').check();
  await desk.press('Save');
  await desk.sees('monitoring', '.heading');
  await connectAsWorker();

  await desk.act('Revoke');
  await expect(connectAsWorker()).rejects.toThrow();
  await desk.act('Delete');
  await desk.lists('tbody a', ['guest']);
});

test('changing one’s own password keeps the log-in, and deleting oneself ends it', async ({ desk }) => {
  await desk.logIn('users');
  await desk.press('Add user');
  await desk.fill({ Name: 'deputy', Password: 'secret' });
  await desk.page.getByLabel('administrator:').check();
  await desk.page.getByLabel('Password').press('Enter');
  await desk.sees('deputy', 'h1');
  await desk.open('users/guest');
  await desk.act('Edit user', { 'New password': 'changed' });
  await desk.page.reload();
  await desk.act('Delete');
  await desk.sees('Log in to Leveret');
});

test('the console is served under a path prefix, with a strict policy', async ({ browser }) => {
  const desk = await deskAt(browser, { http: { pathPrefix: '/broker' } });
  const response = await desk.page.goto(desk.home.slice(0, -1));
  expect(response?.url()).toBe(desk.home);
  expect(response?.headers()['content-security-policy']).toMatch(/default-src 'none'.*frame-ancestors 'none'/);
  await desk.logIn('exchanges');
  await desk.sees('amq.topic', 'table');
});

test('when the broker goes, the console says so and keeps what it last saw', async ({ desk }) => {
  await desk.logIn('exchanges');
  await desk.sees('amq.topic', 'table');
  await desk.broker.close();
  await desk.skip();
  await desk.sees(/The broker does not answer.*Check that it is running/s, '[role=alert]');
  await desk.sees('amq.topic', 'table');
});
