import { expect } from 'vitest';
import { type Desk, deskAt, test } from './support/desk.ts';
import { downloaded, upload } from './support/files.ts';
import { PEOPLE } from './support/people.ts';
import { DRY_RUN, fillOrders, filterBy, MESSAGE, PREVIEWS, runJob } from './support/toolbox.ts';

const JOBS = '.entries-list';

async function kill(desk: Desk, queue: string, body: string): Promise<void> {
  await desk.channel.assertQueue('failed');
  await desk.channel.assertQueue(queue, { deadLetterExchange: '', deadLetterRoutingKey: 'failed' });
  await desk.channel.bindQueue(queue, 'amq.topic', `${queue}.*`);
  const before = await desk.depthOf('failed');
  await desk.send('amq.topic', `${queue}.new`, body);
  desk.channel.reject(await desk.take(queue), false);
  await expect.poll(() => desk.depthOf('failed')).toBe(before + 1);
}

test('messages are selected across pages, by keyboard too, and just those are moved', async ({ desk }) => {
  await fillOrders(desk, 30);
  await desk.channel.assertQueue('held');
  await desk.logIn('queues/orders');
  await desk.page.getByRole('option', { name: '{"n":0}' }).press('ArrowDown');
  await desk.page.keyboard.press('Space');
  await desk.press('Next page');
  await desk.page.getByRole('option', { name: '{"n":27}' }).locator('.tick').click();
  await runJob(desk, 'Move selected', { 'To queue': 'held' }, 'It would move 2 messages to held.');
  await desk.sees('Moved 2 messages to held.', JOBS);
  await desk.open('queues/held');
  await desk.lists(PREVIEWS, ['{"n":1}', '{"n":27}']);
});

test('what matches is copied up to a limit, and deleted only after its dry run', async ({ desk }) => {
  await fillOrders(desk, 50);
  await desk.channel.assertQueue('sample');
  await desk.take('orders');
  await desk.logIn('queues/orders');
  await filterBy(desk, 'header.tenant=acme inc');
  await runJob(desk, 'Copy matching', { 'To queue': 'sample', 'At most': '2' }, 'It would copy 2 messages to sample.');
  await expect.poll(() => desk.depthOf('sample')).toBe(2);

  const release = await desk.holdRequests(/api\/jobs/);
  await desk.press('Delete matching');
  await desk.sees('Dry run…', DRY_RUN);
  await desk.page.getByLabel('At most').press('Enter');
  release();
  await desk.sees(/It would delete 4 messages\..*1 left alone: a consumer holds them/s, DRY_RUN);
  expect(await desk.depthOf('orders')).toBe(49);
  await desk.page.getByLabel('At most').press('Enter');
  await expect.poll(() => desk.depthOf('orders')).toBe(45);
});

test('a slow job goes on after a reload, is found under Jobs, and is cancelled there', async ({ desk }) => {
  await fillOrders(desk, 20);
  await desk.channel.assertQueue('held');
  await desk.logIn('queues/orders');
  await runJob(desk, 'Move all', { 'To queue': 'held', 'Messages a second': '0.01' }, 'move 20 messages');
  await desk.page.getByRole('progressbar', { name: 'Progress' }).waitFor();
  await desk.follow('Jobs');
  await desk.page.reload();
  await desk.sees(/running.*Move from\s+orders.*0.01 a second/s, JOBS);
  await desk.press('Cancel job');
  await desk.sees('cancelled', JOBS);
  const moved = await desk.depthOf('held');
  await desk.sees(`Moved ${moved} message`, JOBS);
  expect([moved < 20, moved + (await desk.depthOf('orders'))]).toEqual([true, 20]);
});

test('a job says that it waits for an alarm', async ({ desk }) => {
  await fillOrders(desk, 3);
  await desk.channel.assertQueue('held');
  await desk.broker.broker.alarms.force('low on memory');
  await desk.logIn('queues/orders');
  await runJob(desk, 'Copy all', { 'To queue': 'held' }, 'copy 3 messages');
  await desk.sees(/It waits for publishing .*low on memory/, JOBS);
});

test('a dry run says what permission is missing', async ({ browser }) => {
  const desk = await deskAt(browser, { definitions: PEOPLE });
  await fillOrders(desk, 1);
  await desk.channel.assertQueue('held');
  await desk.logIn('queues/orders', 'reader', 'reader');
  await desk.press('Move all');
  await desk.fill({ 'To queue': 'held' });
  await desk.sees(/would refuse.*An administrator can give this permission/s, DRY_RUN);
});

test('dead letters on another page are replayed, and those whose queue is gone say so', async ({ desk }) => {
  await desk.channel.assertQueue('failed');
  for (let count = 0; count < 25; count++) await desk.send('', 'failed', 'no dead letter');
  await kill(desk, 'jobs', 'doomed');
  await kill(desk, 'gone', 'orphan');
  await desk.channel.deleteQueue('gone');
  await desk.logIn('queues/failed');
  await runJob(desk, 'Replay all', {}, /replay 1 message to jobs.*1 left alone: the queue where they died is gone/s);
  await desk.sees(/Replayed 1 message to jobs.*the queue where they died is gone/, JOBS);
  expect(await desk.depthOf('jobs')).toBe(1);
});

test('a dead letter shows its reason and first address, and is not marked dead once it is back', async ({ desk }) => {
  await kill(desk, 'jobs', 'doomed');
  await desk.logIn('queues/failed');
  await desk.sees(/jobs\.new\s+dead letter: rejected/, '[role=listbox]');
  await desk.sees(/First sent to\s+amq\.topic\s+with jobs\.new/, MESSAGE);
  await runJob(desk, 'Replay', {}, 'replay 1 message to jobs');
  await desk.open('queues/jobs');
  await desk.sees('jobs', 'h1');
  await desk.lists(PREVIEWS, ['doomed']);
  await desk.lists('[role=listbox] .badge', []);
  await desk.lists(`${MESSAGE} button`, ['Download']);
});

test('an export is imported with the same bytes, and a faulty file adds nothing', async ({ desk }) => {
  const [body, headers] = [
    Buffer.from([0, 255, 10, 13]),
    { raw: Buffer.from('AB'), at: { '!': 'timestamp', value: 7 } },
  ];
  await desk.channel.assertQueue('orders');
  await desk.send('', 'orders', body, { headers });
  await fillOrders(desk, 2100);
  await desk.channel.assertQueue('copy');
  await desk.logIn('queues/orders');
  await desk.press('Export all');
  await desk.sees(/up to 250 MB.*2,101 messages/s, 'dialog');
  const file = await downloaded(desk, 'Save file');

  await desk.open('queues/copy');
  await desk.sees('No messages here');
  await desk.press('Import');
  await upload(desk, `${file}{"payload":`);
  await desk.sees('Line 2102', 'dialog [role=alert]');
  await desk.page.locator('dialog [type=submit]').press('Enter');
  await upload(desk, Buffer.from(`\ufeff${String(file).replaceAll('\n', '\r\n')}`, 'utf16le'));
  await desk.sees('It would add 2,101 messages', DRY_RUN);
  expect(await desk.depthOf('copy')).toBe(0);
  await desk.page.locator('dialog [type=submit]').click();
  await desk.lists('[role=status]', ['Imported 2,101 messages.']);
  const { content, properties, fields } = await desk.take('copy');
  expect([content, properties.headers, fields.messageCount]).toEqual([body, headers, 2100]);
});

test('an import that a full queue has stopped goes on where it was', async ({ desk }) => {
  await desk.channel.assertQueue('small', { maxLength: 2, overflow: 'reject-publish' });
  await desk.logIn('queues/small');
  await desk.press('Import');
  await upload(desk, ['a', 'b', 'c'].map((payload) => JSON.stringify({ payload })).join('\n'));
  await desk.sees('add 3 messages', DRY_RUN);
  await desk.page.locator('dialog [type=submit]').click();
  await desk.sees('It stopped before line 3', 'dialog');
  await desk.channel.purgeQueue('small');
  await desk.page.locator('dialog [type=submit]').click();
  await desk.lists(PREVIEWS, ['c']);
});
