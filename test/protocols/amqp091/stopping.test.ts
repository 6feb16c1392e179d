import { once } from 'node:events';
import { expect, test } from 'vitest';
import { durableStage, numbered, PERSISTENT, stage } from '../../support/stage.ts';

const DELAYED = { arguments: { 'x-delayed-type': 'fanout' } };
const IN_A_SECOND = { ...PERSISTENT, headers: { 'x-delay': 1000 } };

async function delayedStage() {
  const broker = await durableStage();
  const client = await broker.client();
  await client.assertExchange('later', 'x-delayed-message', DELAYED);
  await client.assertQueue('due');
  await client.bindQueue('due', 'later', '');
  const afterRestart = async () => {
    await broker.restart();
    await broker.advance(1000);
    return (await broker.client()).drainTexts('due');
  };
  return { broker, client, afterRestart };
}

test('delayed publishes that are confirmed during a stop arrive after the restart, and no others do', async () => {
  const { broker, client, afterRestart } = await delayedStage();
  const late = await broker.client();
  const confirmed: string[] = [];
  const publish = (publisher: typeof client, text: string) =>
    publisher.publish('later', '', Buffer.from(text), IN_A_SECOND, (error) => error || confirmed.push(text));
  broker.engine.writes.shut();
  publish(client, 'before');
  await client.checkExchange('later');

  const closing = broker.close();
  await broker.advance(0);
  for (const text of numbered(20)) publish(late, text);
  for (let turn = 0; turn < 10; turn++) await broker.advance(0);
  broker.engine.writes.open();
  await Promise.all([closing, ...[client, late].map(({ model }) => new Promise((done) => model.once('close', done)))]);

  expect(confirmed).toContain('before');
  expect(await afterRestart()).toEqual(confirmed);
});

test('a message that the stop itself dead-letters to a delayed exchange is kept', async () => {
  const { client, afterRestart } = await delayedStage();
  await client.assertQueue('jobs', {
    deadLetterExchange: 'later',
    arguments: { 'x-queue-type': 'quorum', 'x-delivery-limit': 0 },
  });
  await client.send('jobs', 'held', IN_A_SECOND);
  await client.take('jobs');

  expect(await afterRestart()).toEqual(['held']);
});

test('a close is answered with an error if what the client published cannot be stored', async () => {
  const broker = await stage();
  const [publisher, bystander] = [await broker.wire(), await broker.client()];
  await bystander.assertQueue('jobs');
  await bystander.send('jobs', 'stored');
  broker.engine.writeError = new Error('File too large');

  publisher.publish(1, { routingKey: 'jobs' }, 'not stored', { deliveryMode: 2 });
  const answer = await publisher.call(0, 'connection.close');

  expect(answer.method).toMatchObject({
    name: 'connection.close',
    replyCode: 506,
    replyText: expect.stringContaining('may be lost'),
  });
  await Promise.all([once(bystander.model, 'close'), bystander.disconnect()]);
});
