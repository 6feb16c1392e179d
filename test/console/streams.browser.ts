import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { type Desk, test } from './support/desk.ts';

const GROUP = '"><img src=x class=injected onerror=alert(1)>&amp;/billing';
const GROUP_CELLS = 'section[aria-label^="Group "] td';

/** A member of the group that acknowledges all it gets. Gives the bodies, as they come. */
async function join({ channel }: Desk): Promise<string[]> {
  const bodies: string[] = [];
  await channel.prefetch(10);
  const options = { consumerTag: 'worker', arguments: { 'x-stream-group': GROUP, 'x-stream-offset': 'first' } };
  await channel.consume(
    'events',
    (message) => {
      if (!message) return;
      bodies.push(message.content.toString());
      channel.ack(message);
    },
    options,
  );
  return bodies;
}

async function reset(desk: Desk, choices: Record<string, string>, fields: Record<string, string> = {}): Promise<void> {
  await desk.press('Reset');
  const dialog = desk.page.getByRole('dialog');
  for (const [label, choice] of Object.entries(choices)) await dialog.getByLabel(label).selectOption(choice);
  await desk.fill(fields, dialog);
  await dialog.locator('[type=submit]').click();
}

const declare = ({ channel }: Desk, more = {}) =>
  channel.assertQueue('events', { arguments: { 'x-queue-type': 'stream', ...more } });

test('a stream is added, and offers nothing that takes messages out', async ({ desk }) => {
  await desk.logIn('queues');
  await desk.press('Add queue');
  const dialog = desk.page.getByRole('dialog');
  await dialog.getByLabel('Type').selectOption('stream');
  await desk.fill({ Name: 'events', Arguments: { 'x-partitions': 2 } }, dialog);
  expect(await dialog.getByRole('checkbox').count()).toBe(0);
  await dialog.locator('[type=submit]').click();
  await desk.sees('Added the queue events.');

  const headers = { 'x-death': [{ queue: 'jobs', reason: 'rejected', count: 1 }] };
  for (const body of ['left', 'right']) await desk.send('', 'events', body, { headers });
  await desk.follow('events');
  await desk.sees('dead letter', 'main');
  expect(await desk.page.getByRole('button', { name: /Purge|Replay/ }).count()).toBe(0);
  // Both have the offset 0.
  await desk.page.getByText('right', { exact: true }).click();
  await desk.lists('main pre', ['right']);

  await desk.follow('Groups');
  await desk.sees(/0\s+0\s+1\s+\d+ B\s+1\s+0\s+1\s+\d+ B/, '[aria-label=Partitions] tbody');
  await desk.sees('No groups yet');

  await desk.channel.assertQueue('jobs');
  await desk.open('queues/jobs?tab=groups');
  await desk.sees('Purge');
  await desk.lists('.tabs a', ['Messages', 'Charts', 'Bindings', 'Consumers', 'Settings']);
});

test('a group shows its members and lag, is reset and deleted, and its name stays text', async ({ desk }) => {
  await declare(desk, { 'x-partitions': 2 });
  for (const body of 'abcdef') await desk.send('', 'events', body);
  await join(desk);
  await desk.logIn('queues/events?tab=groups');
  await desk.lists(GROUP_CELLS, ['0', 'worker', '3', '0', '1', 'worker', '3', '0']);
  await desk.sees(`Group ${GROUP}`, 'h2');
  await desk.sees('1 member');
  expect(await desk.page.getByRole('button', { name: 'Delete group' }).count()).toBe(0);

  await desk.channel.cancel('worker');
  await reset(desk, { 'Move to': 'first' });
  await desk.lists(GROUP_CELLS, ['0', 'nobody', '0', '3', '1', 'nobody', '0', '3']);
  await desk.sees('lag 6');

  await reset(desk, { 'Move to': 'an offset', Partition: '1' }, { Offset: 'two' });
  await desk.sees('An offset is a whole number', 'dialog');
  expect(await desk.page.locator('.injected').count()).toBe(0);
  await desk.press('Cancel');
  await reset(desk, { 'Move to': 'an offset', Partition: '1' }, { Offset: '2' });
  await desk.lists(GROUP_CELLS, ['0', 'nobody', '0', '3', '1', 'nobody', '2', '1']);

  await desk.act('Delete group');
  await desk.sees(`Deleted the group ${GROUP}.`);
  await desk.sees('No groups yet');
  expect(await desk.page.locator('.injected').count()).toBe(0);
});

test('a group that is reset to a time reads again what came since', async ({ desk }) => {
  await declare(desk);
  await desk.send('', 'events', 'old');
  const since = new Date(1000 * (Math.floor(Date.now() / 1000) + 1));
  while (Date.now() <= since.getTime()) await sleep(50);
  await desk.send('', 'events', 'new');
  const bodies = await join(desk);
  await desk.logIn('queues/events?tab=groups');
  await desk.lists(GROUP_CELLS, ['0', 'worker', '2', '0']);

  // The field leaves out seconds that are 0.
  const localTime = since.toLocaleString('sv').replace(' ', 'T').replace(/:00$/, '');
  await reset(desk, { 'Move to': 'a time' }, { Time: localTime });
  await expect.poll(() => bodies).toEqual(['old', 'new', 'new']);
});
