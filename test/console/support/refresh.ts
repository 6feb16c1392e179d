import type { Desk } from './desk.ts';

/** Makes the page poll at once, as on returning to its tab, even in the long rest that follows a large answer. */
export async function refresh({ page }: Desk): Promise<void> {
  await page.evaluate(() => document.dispatchEvent(new Event('visibilitychange')));
}
