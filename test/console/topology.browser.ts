import { expect } from 'vitest';
import { type Desk, deskAt, test } from './support/desk.ts';

async function declareShop({ channel }: Desk): Promise<void> {
  await channel.assertExchange('unrouted', 'fanout');
  await channel.assertExchange('orders', 'topic', { alternateExchange: 'unrouted' });
  await channel.assertQueue('billing', { deadLetterExchange: '', deadLetterRoutingKey: 'retry' });
  await channel.assertQueue('retry', { deadLetterExchange: 'orders', messageTtl: 1000 });
  await channel.assertQueue('strays', { deadLetterExchange: 'misspelt' });
  await channel.bindQueue('billing', 'orders', 'order.*');
  await channel.bindQueue('strays', 'unrouted', '');
}

test('the picture has every kind of edge, and lights up a route', async ({ desk }) => {
  await declareShop(desk);
  await desk.logIn('topology');
  await desk.lists('.node.missing .name', ['misspelt']);
  const countOf = (kind: string) => desk.page.locator(`.edge.${kind}`).count();
  expect(await Promise.all(['binding', 'dead-letter', 'alternate'].map(countOf))).toEqual([2, 3, 1]);

  await desk.fill({ Exchange: 'orders', 'Routing key': 'order.placed' });
  await desk.press('Show route');
  await desk.lists('.node.lit .name', ['orders', 'billing']);
  await desk.fill({ 'Routing key': 'refund' });
  await desk.press('Show route');
  await desk.lists('.node.lit .name', ['orders', 'unrouted', 'strays']);
  expect(await countOf('alternate.lit')).toBe(1);

  await desk.page.goBack();
  await desk.lists('.node.lit .name', ['orders', 'billing']);
  expect(await desk.page.getByLabel('Routing key').inputValue()).toBe('order.placed');
  await desk.open('topology?exchange=amq.default&key=strays');
  await desk.lists('.node.lit .name', ['(default)', 'strays']);
  expect(await countOf('binding.lit')).toBe(1);
});

test('the picture draws what policies add, and an exchange that is bound to itself', async ({ browser }) => {
  const definition = { 'dead-letter-exchange': 'amq.fanout', 'alternate-exchange': 'amq.fanout' };
  const policies = [{ vhost: '/', name: 'safety', pattern: '^jobs$', definition }];
  const desk = await deskAt(browser, { definitions: { policies } });
  await desk.channel.assertQueue('jobs');
  await desk.channel.assertExchange('jobs', 'direct');
  await desk.channel.bindExchange('jobs', 'jobs', 'again');
  await desk.logIn('topology');
  await expect
    .poll(async () => (await desk.page.locator('.edge title').allTextContents()).sort())
    .toEqual(['alternate\nalternate', 'binding\nagain', 'dead-letter']);
});

test('10,000 queues are paged, filtered, sorted and drawn in part', async ({ browser }) => {
  const names = Array.from({ length: 10_000 }, (_, index) => `tenant-${String(index).padStart(4, '0')}`);
  const common = { vhost: '/', source: 'amq.direct', destination_type: 'queue' };
  const definitions = {
    queues: names.map((name) => ({ vhost: '/', name, durable: true })),
    bindings: names.map((name) => ({ ...common, destination: name, routing_key: name })),
  };
  const desk = await deskAt(browser, { definitions });
  await desk.send('amq.direct', 'tenant-7777', 'the only one');
  await desk.logIn('overview');
  await desk.follow('Sort them by depth');
  await desk.lists('tbody tr:first-child a', ['tenant-7777']);
  await desk.press('Name');
  await desk.sees('1–50 of 10,000');
  await desk.press('Next page');
  await desk.lists('tbody a', names.slice(50, 100));
  await desk.page.getByRole('searchbox').fill('-4242');
  await desk.lists('tbody a', ['tenant-4242']);
  await desk.open('queues?filter=tenant-999&page=7');
  await desk.lists('tbody a', names.slice(9990));

  await desk.open('topology?exchange=amq.direct&key=tenant-9000');
  await desk.lists('.node .name', ['amq.direct', 'tenant-9000']);
  await desk.press('Clear');
  await desk.sees('Showing 60 of 10,001');
  await desk.page.getByRole('searchbox').fill('4242');
  await desk.follow('queue tenant-4242');
  await desk.lists('.node .name', ['amq.direct', 'tenant-4242']);
});
