import { expect, test } from 'vitest';
import { bodyOf, checkDepth, declareAll, publishAll } from '../../../bench/overload/shape.ts';
import type { WireClient } from '../../../compat/wire-client.ts';
import { FrameType } from '../../../src/protocols/amqp091/codec/generated/protocol.ts';
import { loadStage } from '../../support/load.ts';

const MIB = 2 ** 20;
const TO_Q = { routingKey: 'q' };

function announceLargest(client: WireClient) {
  client.send(1, 'basic.publish', TO_Q);
  // The class, a weight, a body of 16 MiB, and no properties.
  client.sendFrame(FrameType.header, 1, Buffer.from('003c000000000000010000000000', 'hex'));
}

test('many publishers of large messages wait for a store that lags, and are all served afterwards', async () => {
  const broker = await loadStage();
  const publishers = await Promise.all(Array.from({ length: 20 }, broker.load));
  const body = bodyOf(8 * MIB);
  await declareAll(publishers[0], ['q']);

  const peakBytes = await broker.peakOf(
    () => broker.store.journal.backpressure.backlogBytes,
    () => Promise.all(publishers.map((publisher) => publishAll(publisher, 1, TO_Q, body))),
  );

  expect(peakBytes).toBeLessThan(50 * MIB);
  await checkDepth(publishers[0], 'q', 20);
});

test('clients that announce large messages and send nothing hold up others only briefly', async () => {
  const broker = await loadStage();
  const client = await broker.load();
  await declareAll(client, ['q']);
  for (const idle of [await broker.wire(), await broker.wire()]) announceLargest(idle);
  await client.depthOf('q');
  const publishing = publishAll(client, 1, TO_Q, bodyOf(MIB));
  const isWaiting = () => broker.core.clients.remoteSessions.some(({ flow }) => flow.isYielding);
  await expect.poll(isWaiting, { interval: 1 }).toBe(true);

  await broker.advance(250);

  await publishing;
  await checkDepth(client, 'q', 1);
});

test('a sender that was passed for being slow waits in line again once it is fast', async () => {
  const broker = await loadStage();
  const [client, late, other] = [await broker.load(), await broker.wire(), await broker.wire()];
  const waitingCount = () => broker.core.intake.waiting.size;
  await declareAll(client, ['q']);
  for (const sender of [late, other]) {
    announceLargest(sender);
    await client.depthOf('q');
  }
  await expect.poll(waitingCount, { interval: 1 }).toBe(1);
  await broker.advance(250);
  expect(waitingCount()).toBe(0);

  for (let frame = 0; frame < 256; frame++) late.sendFrame(FrameType.body, 1, Buffer.alloc(MIB / 16));
  const declared = late.call(1, 'queue.declare', { queue: 'q', passive: true });

  await expect.poll(waitingCount, { interval: 1 }).toBe(1);
  await checkDepth(client, 'q', 0);
  await broker.advance(250);
  expect((await declared).method).toMatchObject({ messageCount: 1 });
});

test('a transaction is refused when the heap has room for no more, and frees its share', async () => {
  const broker = await loadStage();
  const { intake } = broker.core;
  const client = await broker.wire();
  intake.uncommittedCount = intake.maxUncommittedCount - 2;
  await client.call(1, 'tx.select');

  for (const body of ['1', '2', '3']) client.publish(1, TO_Q, body);

  const { method } = await client.expect(1, 'channel.close');
  expect(method.replyText).toContain('the heap has room for no more');
  expect(intake.uncommittedCount).toBe(intake.maxUncommittedCount - 2);
});
