import { expect } from 'vitest';
import { fillQueue } from './support/admin.ts';
import { type Desk, deskAt, test } from './support/desk.ts';

const NAMES = Array.from({ length: 51 }, (_, index) => `n${String(index).padStart(2, '0')}`);

/** The card shows 50 rows, and the last one on its next page. */
async function expectTwoPages({ page }: Desk, title: string, row = 'tbody tr'): Promise<void> {
  const card = page.getByRole('region', { name: title, exact: true });
  await expect.poll(() => card.locator(row).count()).toBe(50);
  await card.getByLabel('Next page').click();
  await expect.poll(() => card.locator(row).count()).toBe(1);
}

test('a queue’s consumers and holders are paged, and closing their connection counts them all', async ({ desk }) => {
  await fillQueue(desk, 'jobs', NAMES.length);
  await desk.channel.prefetch(1);
  for (const consumerTag of NAMES) await desk.channel.consume('jobs', () => {}, { consumerTag });
  await desk.logIn('queues/jobs?tab=consumers');
  await expectTwoPages(desk, 'Consumers');
  await expectTwoPages(desk, 'Unacked messages');

  await desk.follow('test-client');
  await desk.sees('Channels');
  await expectTwoPages(desk, 'Unacked messages');
  await desk.press('Close connection');
  await desk.sees('requeues 51 unacked messages', 'dialog');
});

test('a stream’s groups, upstreams and limits are paged', async ({ browser }) => {
  const desk = await deskAt(browser);
  await desk.channel.assertQueue('events', { arguments: { 'x-queue-type': 'stream' } });
  for (const name of NAMES) {
    await desk.api('PUT', `queues/%2F/events/groups/${name}`, { offset: 'first' });
    await desk.api('PUT', `parameters/federation-upstream/%2F/${name}`, { value: { uri: 'amqp://' } });
    await desk.api('PUT', `users/${name}`, { password: name, tags: '' });
    await desk.api('PUT', `user-limits/${name}/max-channels`, { value: 1 });
  }
  await desk.logIn('queues/events?tab=groups&groups=6');
  await desk.lists('main h2', ['Partitions', 'Group n50']);
  await desk.open('links');
  await expectTwoPages(desk, 'Federation upstreams', 'li');
  await desk.open('limits');
  await expectTwoPages(desk, 'User limits');
});
