// The annotations of `modified` are kept whole, or refused.
import { expect, test } from 'vitest';
import { BEGIN, frame, make, receiverFrame, symbolMap } from '../../../compat/protocols/amqp10/wire.ts';
import { durableStage, numbered, stage } from '../../support/stage.ts';
import { rheaFor, wireFor } from './support.ts';

async function withQueue(broker, bodies: string[], given = {}) {
  const client = await broker.client();
  await client.assertQueue('q', { deadLetterExchange: '', arguments: { 'x-queue-type': 'quorum', ...given } });
  await client.send('q', bodies);
  return client;
}

test.each([
  ['one return', false, 5000, 0, "a message's annotations would take"],
  ['several returns', false, 1500, 2, "a message's annotations would take"],
  ['several deaths', true, 30_000, 3, "a message's properties and annotations would take"],
])('too many from %s end the session, and the message keeps what it had', async (_, isDead, bytes, fitting, cause) => {
  const broker = await stage();
  const client = await withQueue(broker, ['x'], { 'x-delivery-limit': isDead ? 0 : fitting });
  const worker = await rheaFor(broker);
  const { next } = await worker.receiver('/queues/q');

  for (const round of numbered(fitting + 1)) {
    const message_annotations = { [`x-${round}`]: 'x'.repeat(bytes) };
    (await next()).delivery.modified({ undeliverable_here: isDead, message_annotations });
  }

  await expect(worker.failed).rejects.toThrow(`amqp:resource-limit-exceeded: ${cause}`);
  const { headers = {} } = (await client.take('q')).properties;
  expect(Object.keys(headers).filter((name) => /^x-\d$/.test(name))).toEqual(numbered(fitting).map((n) => `x-${n}`));
  expect(Object.keys(headers).includes('x-death')).toBe(isDead);
});

test("a disposition that would pass the queue's total annotates none", async () => {
  const broker = await stage();
  const client = await withQueue(broker, numbered(2200));
  const wire = wireFor(broker);
  const annotations = symbolMap({ 'x-why': 'x'.repeat(32_000) });
  const state = make('modified', { 'undeliverable-here': true, 'message-annotations': annotations });
  wire.write(receiverFrame(0, '/queues/q'), frame('flow', { ...BEGIN, handle: 0, 'link-credit': 2200 }));
  await expect.poll(() => wire.all('transfer').length, { timeout: 10_000 }).toBe(2200);

  wire.write(frame('disposition', { role: true, first: 0, last: 2199, state }));

  expect(await wire.errorIn('end')).toContain("the annotations of a queue's messages would take");
  expect([await client.depth('q'), broker.core.vhost('/').anyQueue('q').annotationLog.annotationBytes]).toEqual([
    2200, 0,
  ]);
});

test('the total counts what is held, also after a restart', async () => {
  const broker = await durableStage();
  const client = await withQueue(broker, ['x']);
  const total = () => broker.core.vhost('/').anyQueue('q').annotationLog.annotationBytes;
  const { next } = await (await rheaFor(broker)).receiver('/queues/q');
  for (const value of ['long', 'x']) (await next()).delivery.modified({ message_annotations: { 'x-a': value } });
  await next();
  await client.disconnect();
  const totals = [total()];

  await broker.restart();
  const again = await broker.client();
  const message = await again.take('q');
  totals.push(total());
  again.ack(message);
  await again.depth('q');

  expect([...totals, total()]).toEqual([14, 14, 0]);
});
