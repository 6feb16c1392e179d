import { expect } from 'vitest';
import { type Desk, test } from './support/desk.ts';

const MAX_TABS = 40;

const focusedText = ({ page }: Desk) => page.evaluate<string>('document.activeElement.textContent');

async function tabTo(desk: Desk, text: string): Promise<void> {
  for (let tabs = 0; tabs < MAX_TABS; tabs++) {
    await desk.page.keyboard.press('Tab');
    if ((await focusedText(desk)).includes(text)) return;
  }
  throw new Error(`Tab does not reach ${text}`);
}

test('logging in, adding a queue, and reading its messages need no mouse', async ({ desk }) => {
  const { keyboard } = desk.page;
  await desk.open('overview');
  await desk.page.locator('[name=username]:focus').waitFor();
  await keyboard.type('guest');
  await keyboard.press('Tab');
  await keyboard.type('guest\n');
  await desk.sees('Overview', 'h1');

  await keyboard.type('gq');
  await desk.sees('Queues', 'h1');
  await tabTo(desk, 'Add queue');
  await keyboard.press('Enter');
  await desk.page.locator('dialog [name=name]:focus').waitFor();
  await keyboard.type('logs\n');
  await desk.sees('logs', 'tbody');
  await expect.poll(() => focusedText(desk)).toBe('Add queue');

  for (const body of ['first', 'second']) await desk.send('', 'logs', body);
  await keyboard.type('/log');
  await expect.poll(() => desk.page.url()).toContain('filter=log');
  await tabTo(desk, 'logs');
  await keyboard.press('Enter');
  await desk.lists('pre', ['first']);
  await tabTo(desk, 'first');
  await keyboard.press('ArrowDown');
  await desk.lists('pre', ['second']);

  await keyboard.type('gm');
  await desk.lists('.node .name', ['logs']);
  // The picture itself is the stop before its box.
  await tabTo(desk, 'logs');
  await keyboard.press('Tab');
  await keyboard.press('Enter');
  await desk.sees('Show everything');
});

test('a dangerous dialog starts on Cancel, and Escape gives the focus back', async ({ desk }) => {
  await desk.channel.assertQueue('jobs');
  await desk.logIn('queues/jobs');
  await desk.sees('Purge');
  await tabTo(desk, 'Delete');
  await desk.page.keyboard.press('Enter');
  await expect.poll(() => focusedText(desk)).toBe('Cancel');
  await desk.page.keyboard.press('Escape');
  await expect.poll(() => focusedText(desk)).toBe('Delete');
  await desk.page.keyboard.press('?');
  await desk.sees('Filter the page', 'dialog');
});

test('the theme follows the system until one is chosen', async ({ desk }) => {
  const background = () => desk.page.evaluate<string>('getComputedStyle(document.body).backgroundColor');
  await desk.logIn('overview');
  const light = await background();
  await desk.page.emulateMedia({ colorScheme: 'dark' });
  await expect.poll(background).not.toBe(light);
  await desk.page.getByLabel('Theme').selectOption('light');
  await desk.page.reload();
  await expect.poll(background).toBe(light);
});
