import type { Desk } from './desk.ts';

export const PREVIEWS = '[role=listbox] .clipped';
export const MESSAGE = '[aria-label="Selected message"]';
export const DRY_RUN = '[aria-label="What this would do"]';

/** Fills the queue `orders` with the bodies `{"n":0}` and so on. Every tenth is of the tenant `acme inc`. */
export async function fillOrders(desk: Desk, count: number): Promise<void> {
  await desk.channel.assertQueue('orders');
  for (let n = 0; n < count; n++) {
    const options = { messageId: `order-${n}`, headers: n % 10 === 0 ? { tenant: 'acme inc' } : {} };
    desk.channel.sendToQueue('orders', Buffer.from(JSON.stringify({ n })), options);
  }
  await desk.channel.waitForConfirms();
}

export async function enter(desk: Desk, label: string, text: string): Promise<void> {
  await desk.fill({ [label]: text });
  await desk.page.getByLabel(label, { exact: true }).press('Enter');
}

export const filterBy = (desk: Desk, condition: string): Promise<void> => enter(desk, 'Filter the messages', condition);

/** Opens a job's dialog, and confirms it once its dry run says this. */
export async function runJob(desk: Desk, button: string, fields: Record<string, string>, dryRun: string | RegExp) {
  await desk.press(button);
  await desk.fill(fields);
  await desk.sees(dryRun, DRY_RUN);
  await desk.page.locator('dialog [type=submit]').click();
  await desk.page.getByRole('dialog').waitFor({ state: 'detached' });
}
