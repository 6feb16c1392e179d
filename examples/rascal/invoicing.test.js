import { startTestBroker } from 'leveret/testing';
import { afterAll, beforeAll, beforeEach, expect, test, vi } from 'vitest';
import { startInvoicing } from './invoicing.js';

const HOUR_MS = 3_600_000;
const mailInvoice = vi.fn();
let broker;
let service;
let announcements;

beforeAll(async () => {
  broker = await startTestBroker({ clock: 'manual' });
  announcements = broker.capture('shop', 'invoice.*');
  service = await startInvoicing({ url: broker.url, mailInvoice, reconnectMs: 20, logError: () => {} });
});

beforeEach(async () => {
  await broker.waitForConsumer('invoices');
  await broker.waitForIdle();
  await broker.clearMessages();
  mailInvoice.mockReset().mockImplementation(async ({ id }) => `INV-${id}`);
});

afterAll(async () => {
  await service.stop();
  await broker.close();
});

const pay = (id) => broker.publish('shop', 'order.paid', JSON.stringify({ id }));
const announced = () => announcements.messages().map(({ text }) => JSON.parse(text));

test('a paid order is invoiced, announced and acknowledged', async () => {
  await pay(7);

  expect(await broker.waitForSettlement('invoices')).toMatchObject({ outcome: 'acked' });
  expect(announced()).toEqual([{ order: 7, invoice: 'INV-7' }]);
});

test('an order that is not JSON is set aside at once', async () => {
  await broker.publish('shop', 'order.paid', '<order/>');

  expect(await broker.waitForSettlement('invoices')).toMatchObject({ outcome: 'rejected' });
  expect(await broker.waitForMessage('invoices.failed')).toMatchObject({ text: '<order/>' });
  expect(mailInvoice).not.toHaveBeenCalled();
});

test('a failed mail is tried again after 10 seconds, and no sooner', async () => {
  mailInvoice.mockRejectedValueOnce(new Error('the mail server is down'));
  await pay(7);

  await broker.clock.advance(9_999);
  expect(mailInvoice).toHaveBeenCalledTimes(1);

  await broker.clock.advance(1);
  await broker.waitForIdle();
  expect(announced()).toEqual([{ order: 7, invoice: 'INV-7' }]);
});

test('a mail that always fails goes through the whole ladder, and is then set aside', async () => {
  const startMs = broker.clock.now();
  const attemptSeconds = [];
  mailInvoice.mockImplementation(async () => {
    attemptSeconds.push((broker.clock.now() - startMs) / 1000);
    throw new Error('the mail server is down');
  });
  await pay(7);

  await broker.clock.advance(24 * HOUR_MS);

  expect(attemptSeconds).toEqual([0, 10, 310, 3910]);
  expect(await broker.peek('invoices.failed')).toMatchObject([{ text: '{"id":7}' }]);
  expect(announced()).toEqual([]);
});

test('a retry that falls due during an outage is made when the broker is back', async () => {
  mailInvoice.mockRejectedValueOnce(new Error('the mail server is down'));
  await pay(7);
  await broker.waitForIdle();

  await broker.stop();
  await broker.clock.advance(HOUR_MS);
  await broker.start();

  expect(await announcements.waitForMessage()).toMatchObject({ text: '{"order":7,"invoice":"INV-7"}' });
});

test('an order that is being handled when the broker crashes is delivered again', async () => {
  // The first mail never completes.
  const mailing = new Promise((started) => mailInvoice.mockImplementationOnce(() => new Promise(() => started())));
  await pay(7);
  await mailing;

  await broker.faults.crash();

  await broker.waitForConsumer('invoices');
  await broker.waitForIdle();
  expect(mailInvoice).toHaveBeenCalledTimes(2);
  expect(announced()).toEqual([{ order: 7, invoice: 'INV-7' }]);
});

test('the service uses nothing that a later RabbitMQ refuses', () => {
  expect(broker.warnings()).toEqual([]);
});
