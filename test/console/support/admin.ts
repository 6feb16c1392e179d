import { expect } from 'vitest';
import type { Desk } from './desk.ts';

/** What a form says that it would do. */
export const PREVIEW = '.consequences:not([aria-busy=true])';

/** Another administrator, who uses the HTTP API as guest. Throws unless the request succeeds. */
export async function colleague({ home }: Desk, method: string, path: string, body?: object) {
  const headers = { authorization: `Basic ${btoa('guest:guest')}` };
  const response = await fetch(`${home}api/${path}`, { method, headers, body: JSON.stringify(body) });
  const text = await response.text();
  expect(response.status, text).toBeLessThan(300);
  return text && JSON.parse(text);
}

export const submitButton = ({ page }: Desk) => page.getByRole('dialog').locator('[type=submit]');

/** Confirms the open dialog, and waits for it to close. */
export async function confirm(desk: Desk) {
  await submitButton(desk).click();
  await desk.page.getByRole('dialog').waitFor({ state: 'detached' });
}

export async function fillQueue(desk: Desk, name: string, count: number, options = {}) {
  await desk.channel.assertQueue(name, options);
  for (let index = 0; index < count; index++) await desk.send('', name, String(index));
}
