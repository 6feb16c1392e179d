import { connect } from 'amqplib';
import { expect } from 'vitest';
import { rheaFor } from '../protocols/amqp10/support.ts';
import { dial } from '../protocols/stomp/support.ts';
import { type Desk, deskAt, test } from './support/desk.ts';
import { PEOPLE } from './support/people.ts';

const HOLDERS = '[aria-label="Unacked messages"] tbody';

async function consumeInShop({ broker }: Desk): Promise<void> {
  const url = `amqp://seller:seller@127.0.0.1:${broker.port}/shop`;
  const connection = await connect(url, { clientProperties: { connection_name: 'till' } });
  const channel = await connection.on('error', () => {}).createChannel();
  await channel.assertQueue('sales');
  await channel.consume('sales', () => {});
}

test('a monitor lists the connections of a vhost where it has no permissions, and filters them by name', async ({
  browser,
}) => {
  const desk = await deskAt(browser, { definitions: PEOPLE });
  await consumeInShop(desk);
  await desk.logIn('connections?vhost=%2F', 'monitor', 'monitor');
  await desk.lists('tbody .exact', ['test-client']);
  await desk.page.getByLabel('All vhosts').check();
  await desk.page.getByRole('searchbox').fill('TILL');
  await desk.lists('tbody .exact', ['shop', 'till']);
});

test.for([
  ['guest', { Queues: 2, Exchanges: 16, Connections: 2, Consumers: 1 }],
  ['monitor', { Queues: 1, Exchanges: 8, Connections: 2, Consumers: 1 }],
  ['reader', { Queues: 1, Exchanges: 8, Connections: 0, Consumers: 0 }],
] as const)(
  'each total that %s sees is the length of the list that it leads to',
  async ([user, totals], { browser }) => {
    const desk = await deskAt(browser, { definitions: PEOPLE });
    await desk.channel.assertQueue('jobs');
    await consumeInShop(desk);
    await desk.logIn('overview', user, user);
    await desk.lists('.figures a', Object.values(totals).map(String));
    for (const [title, total] of Object.entries(totals)) {
      await desk.page.locator('.figures > div', { hasText: title }).getByRole('link').click();
      await desk.sees(total > 0 ? new RegExp(`of ${total}\\b`) : `No ${title.toLowerCase()}`, 'main');
      expect(await desk.page.locator('tbody tr').count()).toBe(total);
      await desk.page.goBack();
    }
  },
);

test('a row of another vhost leads there, and acts there', async ({ browser }) => {
  const desk = await deskAt(browser, { definitions: PEOPLE });
  await consumeInShop(desk);
  await desk.api('POST', 'bindings/shop/e/amq.direct/q/sales', { routing_key: 'refund' });
  await desk.logIn('bindings?vhost=%2F&vhosts=all&filter=refund');
  await desk.act('Unbind');
  await desk.sees('Nothing matches');

  await desk.open('queues?vhost=%2F&vhosts=all');
  await desk.follow('sales');
  await desk.sees(/Consumers\s+1/, '.figures');
  expect(await desk.page.getByLabel('Vhost', { exact: true }).inputValue()).toBe('shop');
});

test('the holders of unacked messages are listed, also a get and a cancelled consumer', async ({ desk }) => {
  await desk.channel.assertQueue('jobs');
  for (let count = 0; count < 4; count++) await desk.send('', 'jobs', 'job');
  await desk.take('jobs');
  await desk.channel.prefetch(2);
  await desk.channel.consume('jobs', () => {}, { consumerTag: 'resizer' });
  await desk.channel.cancel('resizer');
  await desk.channel.consume('jobs', () => {}, { consumerTag: 'resizer' });
  const expectHolders = async () => {
    for (const holder of [/basic\.get\s+1\s/, /resizer cancelled\s+2\s/, /resizer\s+1\s+[\d.]+ m?s\s+.*\d:\d\d/])
      await desk.sees(holder, HOLDERS);
  };
  await desk.logIn('queues/jobs');
  await desk.follow('4');
  await expectHolders();

  await desk.follow('test-client');
  await desk.lists(`${HOLDERS} a`, ['jobs', 'jobs', 'jobs']);
  await expectHolders();
  await desk.press('Close connection');
  await desk.sees('requeues 4 unacked messages', 'dialog');
});

test('the console stays in a vhost that works, and says why a log-in has ended', async ({ browser }) => {
  const desk = await deskAt(browser, { definitions: PEOPLE });
  const vhost = () => desk.page.getByLabel('Vhost', { exact: true }).inputValue();
  await desk.logIn('queues?vhost=%2F');
  await desk.press('Log out');
  await desk.fill({ Username: 'seller', Password: 'seller' });
  await desk.press('Log in');
  expect(await vhost()).toBe('shop');

  await desk.api('PUT', 'users/seller', { password: 'changed', tags: 'management' });
  await desk.skip();
  await desk.sees(/no longer accepts your log-in.*password was changed/s);

  await desk.logIn('queues?vhost=shop');
  await desk.sees('No queues yet');
  await desk.api('DELETE', 'vhosts/shop');
  await desk.skip();
  await desk.sees('The vhost shop is gone', '[role=status]');
  await expect.poll(vhost).toBe('/');
});

test('a STOMP client is listed with its protocol, and can be closed', async ({ browser }) => {
  const desk = await deskAt(browser, { stompPort: 0 });
  const client = await dial(desk.broker.stompPort).connect();
  await desk.logIn('connections');

  await desk.page
    .getByRole('row', { name: /STOMP 1.2/ })
    .getByRole('link')
    .click();
  await desk.sees('Not negotiated');
  await desk.press('Close connection');
  await desk.page.getByRole('dialog').getByRole('button', { name: 'Close connection' }).click();

  await expect(client.next()).rejects.toThrow('connection_forced');
});

test('an AMQP 1.0 client is shown with its container and its receiver, and can be closed', async ({ browser }) => {
  const desk = await deskAt(browser);
  await desk.channel.assertQueue('orders');
  const client = await rheaFor(desk.broker, { container_id: '<b>shop</b>', properties: { product: 'till' } });
  await client.receiver('/queues/orders');
  await desk.logIn('connections');

  await desk.page
    .getByRole('row', { name: /AMQP 1-0/ })
    .getByRole('link')
    .click();
  await desk.sees('<b>shop</b>');
  await desk.sees('till');
  await desk.press('Close connection');
  await desk.page.getByRole('dialog').getByRole('button', { name: 'Close connection' }).click();

  await expect(client.failed).rejects.toThrow('Connection forced');
});
