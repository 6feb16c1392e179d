// An action reaches the thing that the user chose, whatever has changed since and whatever it is named.
import { test } from './support/desk.ts';
import { DRY_RUN, fillOrders } from './support/toolbox.ts';

test('going back to another filter closes a dialog, and does not widen what it deletes', async ({ desk }) => {
  await fillOrders(desk, 20);
  await desk.logIn('queues/orders?by=header.tenant');
  await desk.follow('acme inc');
  await desk.press('Delete matching');
  await desk.sees('It would delete 2 messages.', DRY_RUN);
  await desk.page.goBack();
  await desk.sees('Delete all', '.toolbar');
  await desk.lists('dialog h2', []);
});
