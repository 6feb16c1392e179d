import axe from 'axe-core';
import { expect } from 'vitest';
import { colleague, fillQueue, PREVIEW } from './support/admin.ts';
import { type Desk, deskAt, test } from './support/desk.ts';

const LONG = 'order-service.payments.settlement.retries.consumer.v1';
const ALL = { configure: '.*', write: '.*', read: '.*' };
const definitions = {
  vhosts: [{ name: '/' }, { name: 'shop ' }],
  users: [{ name: 'guest', password: 'guest', tags: 'administrator' }],
  permissions: [{ user: 'guest', vhost: '/', ...ALL }],
  topic_permissions: [{ user: 'guest', vhost: '/', exchange: 'amq.topic', write: '^eu\\.', read: '' }],
  policies: [{ vhost: '/', name: 'cap', pattern: '^(jobs|order)', definition: { 'max-length': 10 } }],
  parameters: [
    { vhost: '/', component: 'vhost-limits', name: 'limits', value: { 'max-queues': 50 } },
    {
      vhost: '/',
      component: 'operator_policy',
      name: 'ceiling',
      value: { pattern: '', definition: { 'message-ttl': 900_000 } },
    },
  ],
};
const FILE = {
  users: [{ name: 'ada', password: 'x', tags: '' }],
  policies: [{ name: 'cap', pattern: '', definition: { 'max-length': 1 } }],
};

const VIEWS: [route: string, ready: string, act?: (desk: Desk) => Promise<unknown>][] = [
  ['policies', 'tbody'],
  ['policies/cap', '.covered'],
  [
    'policies',
    '.consent',
    async (desk) => {
      await desk.press('Add policy');
      await desk.fill({ Name: 'brief', Definition: { 'max-length': 1, 'dead-letter-exchange': 'gone' } });
    },
  ],
  ['users/guest', 'td.controls'],
  ['users/guest', PREVIEW, (desk) => desk.press('Set permissions')],
  ['users/guest', 'dialog fieldset', (desk) => desk.press('Edit user')],
  ['queues/jobs', PREVIEW, (desk) => desk.press('Delete')],
  ['limits', 'tbody'],
  [
    'definitions',
    '.consent',
    ({ page }) =>
      page
        .getByLabel('Choose a file')
        .setInputFiles({ name: 'ours.json', mimeType: 'application/json', buffer: Buffer.from(JSON.stringify(FILE)) }),
  ],
];

test.for([
  ['light', 1280],
  ['dark', 375],
] as const)(
  'the administration pages are accessible and fit, in %s at %i pixels',
  async ([colorScheme, width], { browser }) => {
    const desk = await deskAt(browser, { definitions });
    const { page } = desk;
    for (const name of ['jobs', LONG])
      await fillQueue(desk, name, 3, { deadLetterExchange: '', deadLetterRoutingKey: 'jobs' });
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 800 });
    await desk.logIn('vhosts');
    await desk.sees('Vhosts', 'h1');
    await page.evaluate(axe.source);

    for (const [route, ready, act] of VIEWS) {
      await desk.open(route);
      await act?.(desk);
      await page.locator(ready).first().waitFor();
      const { violations } = await page.evaluate('axe.run({ resultTypes: ["violations"] })');
      const serious = violations.filter(({ impact }) => ['serious', 'critical'].includes(impact));
      expect.soft(serious.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${route}: ${id} ${html}`))).toEqual([]);
      const overflows =
        '[...document.querySelectorAll("html, dialog")].some((box) => box.scrollWidth > box.clientWidth)';
      expect.soft(await page.evaluate(overflows), route).toBe(false);
      await page.keyboard.press('Escape');
    }
  },
);

test('a policy that drops messages is edited, accepted and saved by keyboard alone', async ({ desk }) => {
  const { page } = desk;
  await fillQueue(desk, 'jobs', 3);
  await colleague(desk, 'PUT', 'policies/%2F/cap', { pattern: '^jobs', definition: { 'max-length': 10 } });
  const tabTo = async (control) => {
    await control.waitFor();
    for (let tabs = 0; !(await control.evaluate((element) => element === document.activeElement)); tabs++) {
      expect(tabs).toBeLessThan(40);
      await page.keyboard.press('Tab');
    }
  };
  await desk.logIn('policies');

  for (const control of [page.getByRole('link', { name: 'cap' }), page.getByRole('button', { name: 'Edit' })]) {
    await tabTo(control);
    await page.keyboard.press('Enter');
  }
  await expect.poll(() => page.evaluate('document.activeElement.name')).toBe('pattern');
  await tabTo(page.getByLabel('Value 1'));
  await page.keyboard.press('Control+a');
  await page.keyboard.type('1');
  await tabTo(page.getByLabel('I accept'));
  await page.keyboard.press('Space');
  await page.keyboard.press('Enter');

  await desk.sees('Saved the policy cap.');
  expect(await desk.depthOf('jobs')).toBe(1);
});
