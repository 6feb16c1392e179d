import { expect } from 'vitest';
import { test } from './support/desk.ts';
import { downloaded } from './support/files.ts';
import { enter, fillOrders, filterBy, MESSAGE, PREVIEWS } from './support/toolbox.ts';

test('one message is found among 5,000, and a wrong field gets a suggestion', async ({ desk }) => {
  await fillOrders(desk, 5000);
  await desk.logIn('queues/orders');
  await desk.press('Fields and operators');
  await desk.sees('header.NAME', '[aria-label="Help with the filter"]');
  await filterBy(desk, 'mesage_id=order-4321');
  await desk.sees("Did you mean 'message_id'?", '[role=alert]');
  await filterBy(desk, 'body.n>=4321');
  await desk.sees('679 of 5,000 messages', '[aria-label=Matches]');
  await desk.press('Next page');
  await desk.sees('"n": 4346', 'pre');
  await filterBy(desk, 'body.n<4322');
  await desk.lists(PREVIEWS, ['{"n":4321}']);

  await desk.fill({ 'Filter the messages': 'half a cond' });
  await desk.follow('Overview');
  await desk.sees('Overview', 'h1');
  await desk.page.goBack();
  await desk.lists(PREVIEWS, ['{"n":4321}']);
  expect(await desk.page.getByRole('searchbox').inputValue()).toBe('half a cond');
  await desk.press('Remove body.n>=4321');
  await desk.sees('4,322 of 5,000');
});

test('a group leads to just its messages, also the group that lacks the field', async ({ desk }) => {
  await fillOrders(desk, 30);
  await desk.logIn('queues/orders');
  await enter(desk, 'Group by a field', 'header.tenant');
  await desk.lists('.groups li', ['without it27', 'acme inc3']);
  await desk.follow('acme inc');
  await desk.lists(PREVIEWS, ['{"n":0}', '{"n":10}', '{"n":20}']);
  await desk.page.goBack();
  await desk.follow('without it');
  await desk.sees('27 of 30 messages');
  await enter(desk, 'Group by a field', 'age');
  await desk.follow('under a minute');
  await desk.sees(/age<1m.*27 of 30 messages/s);
});

test('a queue is browsed at its end or a position, and a page that is consumed gives way to what is left', async ({
  desk,
}) => {
  await fillOrders(desk, 300);
  await desk.logIn('queues/orders');
  await desk.sees('1–25 of 300', '.pager');
  await desk.press('Last page');
  await desk.sees('276–300 of 300', '.pager');
  await desk.act('Go to', { Position: '101' });
  await desk.sees('"n": 100', 'pre');

  await desk.api('POST', 'jobs/%2F', { action: 'delete', queue: 'orders', where: ['body.n<298'], wait: 30_000 });
  await desk.skip();
  await desk.lists(PREVIEWS, ['{"n":298}', '{"n":299}']);
});

test('a stream is browsed from its end, an offset, a time or a partition, and is searched', async ({ desk }) => {
  await desk.channel.assertQueue('orders', { arguments: { 'x-queue-type': 'stream', 'x-partitions': 2 } });
  for (let n = 0; n < 120; n++)
    desk.channel.sendToQueue('orders', Buffer.from(`n${n}`), { headers: { 'x-stream-partition': n % 2 } });
  await desk.channel.waitForConfirms();
  await desk.logIn('queues/orders');
  await desk.sees('go to one partition');
  await desk.press('Last page');
  await desk.sees('35, in partition 1', MESSAGE);
  await desk.press('Previous page');
  await desk.sees('10, in partition 1', MESSAGE);

  await desk.press('Go to');
  await desk.page.getByLabel('Partition', { exact: true }).selectOption('0');
  await desk.fill({ Offset: '58' });
  await desk.press('Go');
  await desk.lists(PREVIEWS, ['n116', 'n118']);
  await desk.act('Go to', { 'Or a time': '2200-01-01T00:00' });
  await desk.sees('No message matches');
  await desk.act('Go to', { 'Or a time': '2000-01-01T00:00' });
  await filterBy(desk, 'body~^n4.?$');
  await desk.lists(PREVIEWS, ['n4', 'n40', 'n42', 'n44', 'n46', 'n48']);
});

test('a delayed exchange is searched', async ({ desk }) => {
  await desk.channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'direct' } });
  for (const key of ['remind', 'bill'])
    await desk.send('later', key, key.repeat(30_000), { headers: { 'x-delay': 3_600_000 } });
  await desk.logIn('exchanges/later');
  await filterBy(desk, 'routing_key=bill');
  await desk.sees('1 of 2 messages');
  await desk.lists('pre', ['bill'.repeat(30_000)]);
});

test('a message shows its delivery count and its holder', async ({ desk }) => {
  await fillOrders(desk, 1);
  desk.channel.nack(await desk.take('orders'));
  await desk.channel.consume('orders', () => {}, { consumerTag: 'packer' });
  await desk.logIn('queues/orders');
  await desk.sees(/Delivery count\s+1\s.*Held by\s+packer\s+on test-client, since \d/s, MESSAGE);
});

test('a large body is the chosen message’s, although the queue has moved on', async ({ desk }) => {
  await desk.channel.assertQueue('jobs');
  for (const body of ['first', 'y'.repeat(2_100_000), 'last']) await desk.send('', 'jobs', body);
  await desk.logIn('queues/jobs');
  await desk.page.getByRole('option', { name: 'yyy' }).click();
  await desk.channel.get('jobs', { noAck: true });
  expect((await downloaded(desk, 'Download')).length).toBe(2_100_000);
});

test('headers are shown and published with their AMQP types', async ({ desk }) => {
  await desk.channel.assertQueue('jobs');
  await desk.logIn('publish?key=jobs');
  await desk.fill({
    Headers: { raw: ['bytes', '4142'], at: ['timestamp', '1700000000'], in: ['JSON', '{"bytes":"x"}'] },
  });
  await desk.press('Publish');
  await desk.lists('[role=status]', ['Published.']);
  const { headers } = (await desk.take('jobs')).properties;
  expect(headers).toEqual({
    raw: Buffer.from('AB'),
    at: { '!': 'timestamp', value: 1_700_000_000 },
    in: { bytes: 'x' },
  });

  const price = { '!': 'decimal', value: { places: 3, digits: 50 } };
  await desk.send('', 'jobs', 'second', { headers: { ...headers, price, small: 7 } });
  await desk.open('queues/jobs');
  await desk.page.getByRole('option', { name: 'second' }).click();
  await desk.sees(
    /41 42 bytes\s+at\s+1700000000 timestamp, .*2023.*\{"bytes": "x"\} table\s+price\s+0\.050 decimal\s+small\s+7 int8/s,
    MESSAGE,
  );
});

test('an id is looked for from any page, and losses show where they happened', async ({ desk }) => {
  await fillOrders(desk, 30);
  await desk.channel.assertQueue('short', { maxLength: 1 });
  for (const messageId of ['<b>old</b>', 'new']) await desk.send('', 'short', '', { messageId });
  await desk.send('amq.direct', 'nowhere', '');
  await desk.logIn('exchanges/amq.direct');
  await desk.sees(/1 unroutable.*no binding led to a queue/s, '[aria-label="Recent losses"]');

  await desk.page.keyboard.type('forder-27\n');
  await desk.sees(/What became of order-27\?.*orders/s, 'main');
  await desk.follow('Show it in orders');
  await desk.lists(PREVIEWS, ['{"n":27}']);
  await desk.sees('Nothing has been lost here');

  await desk.open('queues/short');
  await desk.follow('<b>old</b>');
  await desk.sees(/length limit of queue 'short'/, '.answer');
});

test('a route that is being typed is still there after another page', async ({ desk }) => {
  await desk.logIn('topology');
  await desk.fill({ 'Routing key': 'half.typed' });
  await desk.follow('Queues');
  await desk.sees('Queues', 'h1');
  await desk.follow('Topology');
  const key = desk.page.getByLabel('Routing key');
  expect(await key.inputValue()).toBe('half.typed');
  await desk.press('Show route');
  await desk.press('Clear');
  await expect.poll(() => key.inputValue()).toBe('');
});
