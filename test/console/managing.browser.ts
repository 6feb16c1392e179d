import { expect } from 'vitest';
import { test } from './support/desk.ts';

test('the overview follows a client’s traffic', async ({ desk }) => {
  await desk.channel.assertQueue('jobs');
  await desk.logIn('overview');
  await desk.sees(/Ready\s+0/, '[aria-label="Queued messages"]');
  const publishing = setInterval(() => desk.channel.sendToQueue('jobs', Buffer.from('job')), 50);
  await desk.sees(/Published\s+[1-9]/, '[aria-label="Message rates"]').finally(() => clearInterval(publishing));
  await desk.sees(/Ready\s+[1-9]/, '[aria-label="Queued messages"]');
  expect(await desk.page.locator('.chart canvas').count()).toBe(2);
});

test('an exchange and a queue are added, bound, purged, unbound and deleted', async ({ desk }) => {
  await desk.logIn('exchanges');
  await desk.act('Add exchange', { Name: 'orders' });
  await desk.follow('Queues');
  await desk.sees('No queues yet');
  await desk.act('Add queue', { Name: 'eu/billing', Arguments: { 'x-max-length': 2 } });
  await desk.follow('Bindings');
  await desk.act('Add binding', { 'From exchange': 'orders', 'To queue': 'eu/billing', 'Binding key': 'a b/#%' });
  for (const body of ['1', '2', '3']) await desk.send('orders', 'a b/#%', body);
  expect(await desk.depthOf('eu/billing')).toBe(2);

  await desk.act('Unbind');
  await desk.follow('eu/billing');
  await desk.act('Purge');
  await desk.send('orders', 'a b/#%', 'no longer routed');
  expect(await desk.depthOf('eu/billing')).toBe(0);

  await desk.act('Delete');
  await desk.sees('No queues yet');
  await desk.open('exchanges/orders');
  await desk.act('Delete');
  await desk.open('exchanges/orders');
  await desk.sees('It may have been deleted', '[role=alert]');
});

test('a mistake is explained in the form, which keeps what was typed', async ({ desk }) => {
  await desk.logIn('queues');
  await desk.submit('Add queue', { Name: 'jobs', Arguments: { 'x-message-ttl': ['number', 'soon'] } });
  await desk.sees('x-message-ttl: “soon” is not a number', '[role=alert]');
  await desk.fill({ Arguments: { 'x-message-ttl': 'soon' } });
  await desk.page.getByLabel('Name', { exact: true }).press('Enter');
  await desk.sees(/Invalid arg 'x-message-ttl' for queue 'jobs'/, '[role=alert]');
  await desk.fill({ Name: '..', Arguments: {} });
  await desk.page.getByLabel('Name', { exact: true }).press('Enter');
  await desk.sees('A browser cannot address', '[role=alert]');
});

test('a policy is added, edited and deleted', async ({ desk }) => {
  await desk.channel.assertQueue('jobs');
  for (const body of ['1', '2', '3']) await desk.send('', 'jobs', body);
  await desk.logIn('policies');
  await desk.act('Add policy', {
    Name: 'short',
    Pattern: '^jobs$',
    Definition: { 'max-length': 3, 'dead-letter-routing-key': '7' },
  });
  await desk.send('', 'jobs', '4');
  expect(await desk.depthOf('jobs')).toBe(3);

  await desk.follow('short');
  await desk.act('Edit', { Priority: '5' });
  await desk.follow('Policies');
  await desk.sees(/short\s+\^jobs\$\s+all\s+max-length = 3\s*dead-letter-routing-key = "7"\s+5/, 'tbody');
  await desk.follow('short');
  await desk.act('Delete');
  await desk.sees('No policies');
});

test('a consumer leads to its connection, which can be closed', async ({ desk }) => {
  await desk.channel.assertQueue('jobs');
  await desk.channel.consume('jobs', () => {}, { consumerTag: 'resizer' });
  const closed = new Promise((resolve) => desk.channel.once('close', () => resolve('closed')));
  await desk.logIn('consumers');
  await desk.page.getByRole('row', { name: 'resizer' }).getByRole('link', { name: '127.0.0.1' }).click();
  await desk.sees('test-client', 'h1');
  await desk.act('Close connection');
  expect(await closed).toBe('closed');
  await desk.sees('No connections');
});

test('a vhost is added, picked and deleted', async ({ desk }) => {
  await desk.channel.assertQueue('jobs');
  await desk.logIn('vhosts');
  await desk.act('Add vhost', { Name: 'staging' });
  await desk.follow('Queues');
  await desk.sees('jobs', 'table');
  await desk.page.getByLabel('Vhost', { exact: true }).selectOption('staging');
  await desk.sees('No queues yet');
  expect(desk.page.url()).toContain('#/queues?vhost=staging');

  await desk.open('vhosts?filter=staging');
  await desk.lists('tbody a', ['staging']);
  await desk.act('Delete', { 'Type its name to confirm': 'staging' });
  await desk.lists('#vhost option', ['/']);
});
