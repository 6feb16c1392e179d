import { expect } from 'vitest';
import { type Desk, deskAt, test } from './support/desk.ts';
import { refresh } from './support/refresh.ts';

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
  await desk.lists('.edge.binding', ['again']);
  await desk.lists('.edge.alternate', ['alternate']);
  await desk.lists('.edge.dead-letter', ['']);
});

test('a binding shows what its exchange looks at, and not a key that it ignores', async ({ desk }) => {
  const { channel } = desk;
  await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'headers' } });
  await channel.assertExchange('shards', 'x-consistent-hash');
  await channel.assertQueue('inbox');
  await channel.bindQueue('inbox', 'amq.headers', 'ignored', { 'x-match': 'any', v: 2, w: '2', 'x-note': 'ignored' });
  await channel.bindQueue('inbox', 'amq.match', 'ignored');
  await channel.bindQueue('inbox', 'later', 'ignored', { 'x-match': 'all-with-x', a: null, 'x-b': true });
  await channel.bindQueue('inbox', 'amq.fanout', 'ignored', { ignored: 1 });
  await channel.bindQueue('inbox', 'amq.direct', '', { ignored: 1 });
  await channel.bindQueue('inbox', 'shards', '10');
  await desk.logIn('topology?exchange=later');
  await expect
    .poll(async () => (await desk.page.locator('.edge text').allTextContents()).sort())
    .toEqual(['(empty key)', '(every message)', 'has a and x-b = true', 'v = 2 or w = "2"', 'weight 10']);
  await desk.lists('[aria-label=Explanation] code', ['has a and x-b = true']);
});

test('bindings that do not fit on an arrow are counted, and a chosen box lists them all', async ({ desk }) => {
  const keys = [...'abcdefghij'];
  await desk.channel.assertQueue('inbox');
  for (const key of keys) await desk.channel.bindQueue('inbox', 'amq.topic', key);
  await desk.logIn('topology');
  await desk.lists('.edge tspan', ['a', 'or b', 'or c', 'or d', 'or 6 more']);
  await desk.open('topology?exchange=amq.topic&key=j');
  await desk.lists('.edge.lit tspan', ['j', 'or a', 'or b', 'or c', 'or 6 more']);

  await desk.open('topology?focus=queue:inbox');
  await desk.press('Show more of 10');
  await desk.lists('[aria-label="Comes from"] code', keys);
});

test('a picture with too many arrows leaves boxes out and says so, but no arrow between those drawn', async ({
  browser,
}) => {
  const names = Array.from({ length: 50 }, (_, index) => `n${index}`);
  const definitions = {
    exchanges: names.map((name) => ({ vhost: '/', name, type: 'fanout', durable: true })),
    queues: names.map((name) => ({ vhost: '/', name, durable: true })),
    bindings: names.flatMap((source) =>
      names.map((destination) => ({ vhost: '/', source, destination, destination_type: 'queue', routing_key: '' })),
    ),
  };
  const desk = await deskAt(browser, { definitions });
  await desk.logIn('topology');
  await desk.sees('Showing 90 of 100.', '.banner');
  const counts = ['.node.exchange', '.node.queue', '.edge'].map((selector) => desk.page.locator(selector).count());
  expect(await Promise.all(counts)).toEqual([40, 50, 2000]);
});

test('names that would look alike are told apart, and figures are exact', async ({ desk }) => {
  for (const name of ['jobs', 'jobs ']) await desk.channel.assertQueue(name);
  for (let count = 0; count < 1234; count++) desk.channel.sendToQueue('jobs ', Buffer.alloc(0));
  await desk.channel.waitForConfirms();
  await desk.logIn('topology');
  await desk.lists('.node .name', ['jobs', '"jobs␣"']);
  await desk.page.getByRole('link', { name: '1,234 queued' }).click();
  await desk.follow('Open this queue');
  expect(desk.page.url()).toContain('#/queues/jobs%20?');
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
  await desk.sees('2 of 10,001 boxes: the route');
  await desk.press('Clear');
  await desk.sees('Showing 500 of 10,001. A picture holds 500 boxes and 2,000 arrows.');
  await desk.page.getByRole('searchbox').fill('4242');
  await desk.follow('queue tenant-4242');
  await desk.lists('.node .name', ['amq.direct', 'tenant-4242']);

  const readings: string[] = [];
  desk.page.on('request', (request) => request.url().includes('api/bindings') && readings.push(request.url()));
  await desk.send('amq.direct', 'tenant-4242', 'new');
  await Promise.all([desk.page.waitForResponse(/whoami/), refresh(desk)]);
  await desk.sees('too large to refresh by itself', '.heading');
  expect(readings).toEqual([]);
  await desk.press('Read again');
  await desk.page.getByRole('link', { name: '1 queued' }).waitFor();
});
