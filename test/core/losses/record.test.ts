import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { MAX_BROKER_LOSS_BYTES } from '../../../src/core/losses/loss-budget.ts';
import { MAX_GROUPS, MAX_LOSSES } from '../../../src/core/losses/loss-groups.ts';
import { draftMessage } from '../../../src/message/admission.ts';
import { idsOf } from '../../../src/message/ids.ts';
import { tableFrom } from '../../../src/message/plain.ts';
import { apiStage } from '../../management/api.ts';
import { deadLettersTo } from '../../support/kit.ts';
import { STARVED_MEMORY } from '../../support/manual-broker.ts';
import { MEMORY_SETTINGS, numbered } from '../../support/stage.ts';

async function losing(options = {}) {
  const broker = await apiStage(options);
  const client = await broker.client();
  const publish = async (exchange: string, key: string, properties = {}, body = 'secret body') => {
    client.publish(exchange, key, Buffer.from(body), { messageId: 'm', ...properties });
    await client.waitForConfirms().catch(() => {});
  };
  return { broker, client, publish, record: (query = '') => broker.get(`/losses/%2F?${query}`) };
}

const QUORUM = { 'x-queue-type': 'quorum' };
const AT_LEAST_ONCE = { ...QUORUM, 'x-overflow': 'reject-publish', 'x-dead-letter-strategy': 'at-least-once' };
const nothing = () => {};
const reject = (requeue: boolean) => async (client) => client.reject(await client.take('q'), requeue);

describe.each(MEMORY_SETTINGS)('with $memory', ({ options }) => {
  test.each([
    [
      'expired',
      { messageTtl: 10 },
      nothing,
      "Expired in queue 'q', and dropped: the queue has no dead-letter exchange",
    ],
    ['overflowed', { maxLength: 0 }, nothing, "Pushed out by the length limit of queue 'q'"],
    ['rejected', {}, reject(false), "Rejected from queue 'q'"],
    ['delivery-limit', { arguments: { ...QUORUM, 'x-delivery-limit': 0 } }, reject(true), 'than the delivery limit'],
    ['refused', { maxLength: 0, overflow: 'reject-publish' }, nothing, "Refused by queue 'q', which was full"],
    ['rejected', { deadLetterExchange: 'gone' }, reject(false), "the dead-letter exchange 'gone' does not exist"],
    ['expired', { messageTtl: 10, ...deadLettersTo('gone') }, nothing, "from the default exchange with the key 'gone'"],
    ['cycle', { messageTtl: 10, ...deadLettersTo('q') }, nothing, 'would go round for ever'],
    ['purged', {}, (client) => client.purgeQueue('q'), "Purged from queue 'q'"],
    ['deleted', {}, (client) => client.deleteQueue('q'), "Deleted with queue 'q'"],
    ['deleted', { arguments: { 'x-queue-type': 'stream' } }, (client) => client.deleteQueue('q'), 'Deleted with'],
  ])('a message that is %s in a queue with %j is one loss', async (reason, queue, act, text) => {
    const { broker, client, publish, record } = await losing(options);
    await client.assertQueue('q', queue);
    await publish('', 'q');

    await act(client);
    await client.checkExchange('amq.direct');
    await broker.advance(10);

    const { counts, losses } = await record('queue=q');
    expect(counts).toEqual({ [reason]: 1 });
    expect(losses).toMatchObject([{ reason, queue: 'q', count: 1, text: expect.stringContaining(text) }]);
  });
});

test.each([
  ['amq.direct', {}, 'unroutable', 'no-route'],
  ['amq.direct', { mandatory: true }, 'unroutable', 'returned'],
  ['later', { headers: { 'x-delay': 10 } }, 'unroutable', 'no-route-after-delay'],
  ['missing', {}, 'refused', 'publish-error'],
  ['amq.rabbitmq.trace', {}, 'refused', 'publish-error'],
  ['amq.direct', { userId: 'other' }, 'refused', 'publish-error'],
])('a publish to %s with %j is %s', async (exchange, properties, reason, cause) => {
  const { broker, client, publish, record } = await losing();
  await client.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'direct' } });

  await publish(exchange, 'k', { ...properties, correlationId: 'c' });
  await broker.advance(10);

  const answer = await record(`exchange=${exchange}`);
  expect(answer.losses).toMatchObject([
    { reason, cause, exchange, queue: null, routing_key: 'k', message_id: 'm', correlation_id: 'c' },
  ]);
  expect(JSON.stringify(answer)).not.toContain('secret');
});

test('a reply to a requester that does not read is a loss', async () => {
  const { broker, client, publish, record } = await losing();
  await client.assertQueue('q');
  await client.consume('amq.rabbitmq.reply-to', nothing, { noAck: true });
  await publish('', 'q', { replyTo: 'amq.rabbitmq.reply-to' });
  const { replyTo } = (await client.take('q')).properties;
  const [requester] = broker.core.clients.remoteSessions;
  const responder = await broker.client();
  const isFlooded = vi.spyOn(requester.output, 'isFlooded', 'get').mockReturnValue(true);

  await responder.send(replyTo, 'reply');

  isFlooded.mockRestore();
  expect(await record()).toMatchObject({ counts: { unroutable: 1 } });
});

test('a reply whose requester has gone, and a return to a deleted queue, are losses', async () => {
  const { client, publish, record } = await losing();
  await publish('', `amq.rabbitmq.reply-to.${'a'.repeat(22)}`);
  await client.assertQueue('q');
  await publish('', 'q');
  const held = await client.take('q');
  await client.deleteQueue('q');
  client.nack(held);
  await client.checkExchange('amq.direct');

  expect(await record()).toMatchObject({
    counts: { unroutable: 1, deleted: 1 },
    losses: [{ cause: 'queue-deleted', queue: 'q' }],
  });
});

test.each(['3.13', '4.2'])('as RabbitMQ %s, a direct reply that arrives is no loss', async (rabbitmqVersion) => {
  const { broker, client, publish, record } = await losing({ rabbitmqVersion });
  const replies = [];
  await client.assertQueue('q');
  await client.consume('amq.rabbitmq.reply-to', (reply) => replies.push(reply), { noAck: true });
  await publish('', 'q', { replyTo: 'amq.rabbitmq.reply-to' });

  await publish('', (await client.take('q')).properties.replyTo);

  expect(broker.core.vhost('/').version.release).toContain(rabbitmqVersion);
  expect([replies.length, (await record()).counts]).toEqual([1, {}]);
});

test('what is consumed, dead-lettered or kept for another try is no loss', async () => {
  const { broker, client, publish, record } = await losing();
  await client.assertQueue('dead');
  await client.assertQueue('full', { maxLength: 0, overflow: 'reject-publish' });
  await client.assertQueue('q', { messageTtl: 10, ...deadLettersTo('dead') });
  for (const target of ['full', 'gone']) {
    await client.assertQueue(`to-${target}`, { messageTtl: 10, ...deadLettersTo(target), arguments: AT_LEAST_ONCE });
    await publish('', `to-${target}`);
  }
  await publish('', 'q');
  await broker.advance(5000);
  expect(await client.drainTexts('dead')).toHaveLength(1);
  await client.purgeQueue('dead');
  await client.deleteQueue('q');

  expect(await record()).toMatchObject({ losses: [] });
  await client.deleteQueue('to-gone');
  expect((await record()).counts).toEqual({ deleted: 1 });
});

test('a message that is only on disk is counted without being read, and its id is said to be unknown', async () => {
  const { broker, client, publish, record } = await losing({ settings: { memory: STARVED_MEMORY } });
  await client.assertQueue('q', { messageTtl: 10 });
  for (const messageId of numbered(5)) await publish('', 'q', { messageId, persistent: true }, 'x'.repeat(20_000));
  await broker.advance(10);

  const { counts, losses } = await record();
  expect(counts).toEqual({ expired: 5 });
  expect(losses[0]).toMatchObject({ exchange: null, message_id: null });
  expect((await broker.get('/why/%2F?id=4')).sentences).toContain(
    'It may be among these, which were removed without being read:',
  );
});

test('a flood keeps within the limit, spares the rare losses of others, and says how far back it reaches', async () => {
  const { broker, client, publish, record } = await losing();
  await publish('amq.topic', 'rare');
  await broker.advance(1000);
  for (const messageId of numbered(MAX_LOSSES + 100)) client.publish('amq.direct', 'k', Buffer.alloc(0), { messageId });
  await client.waitForConfirms();

  const [rare, flood] = [await record('exchange=amq.topic'), await record('exchange=amq.direct&limit=1')];
  expect(rare).toMatchObject({ complete_since: rare.since, losses: [{ routing_key: 'rare' }] });
  expect(flood).toMatchObject({
    complete_since: rare.since + 1000,
    counts: { unroutable: MAX_LOSSES + 100 },
    losses: [{ message_id: String(MAX_LOSSES + 99) }],
  });
  const { known, sentences } = await broker.get('/why/%2F?id=0');
  expect([known, sentences[2]]).toEqual([false, expect.stringContaining("'amq.direct' (unroutable) it reaches only")]);
});

test('losses that nothing tells apart fold into one', async () => {
  const { client, record } = await losing();
  await client.send('nowhere', numbered(50));
  expect((await record('exchange=amq.default')).losses).toMatchObject([{ count: 50, message_id: null }]);
});

test('many short-lived queues are forgotten, oldest first, and only for their own reason', async () => {
  const { broker, client, publish, record } = await losing();
  await client.assertQueue('rare', { maxLength: 0 });
  await publish('', 'rare');
  await broker.advance(1000);
  const { tap } = broker.core.vhost('/');

  for (const name of numbered(3 * MAX_GROUPS)) tap.queueDeleted(name, 1);

  const { counts, since, complete_since } = await record();
  expect([counts.overflowed, counts.deleted <= MAX_GROUPS, complete_since - since]).toEqual([1, true, 1000]);
  expect((await record(`queue=${3 * MAX_GROUPS - 1}`)).counts).toEqual({ deleted: 1 });
});

test('all vhosts together keep within one limit, and a quiet one keeps its losses', async () => {
  const { broker, publish, record } = await losing();
  await publish('amq.topic', 'rare');
  const vhosts = numbered(60).map((name) => broker.core.vhosts.add(name));
  for (const { tap } of vhosts) for (const name of numbered(MAX_GROUPS)) tap.queueDeleted(name, 1);

  const groups = vhosts.flatMap(({ tap }) => tap.losses.groups);
  expect(groups.length).toBeGreaterThan(10 * MAX_GROUPS);
  expect(groups.length).toBeLessThan(MAX_BROKER_LOSS_BYTES / 500);
  expect(vhosts[0].tap.losses.evictedUpToMs).toBeDefined();
  expect((await record()).losses).toMatchObject([{ routing_key: 'rare' }]);
});

test("a stream's retention and a deleted exchange's delayed messages are counted", async () => {
  const { broker, client, publish, record } = await losing();
  await client.assertQueue('log', { arguments: { 'x-queue-type': 'stream', 'x-max-age': '1s' } });
  await client.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'direct' } });
  await client.send('log', numbered(3));
  for (const delay of [10_000, 20_000]) await publish('later', 'k', { headers: { 'x-delay': delay } });

  await client.deleteExchange('later');
  await broker.advance(2000);

  await expect.poll(async () => (await record()).counts).toEqual({ trimmed: 3, deleted: 2 });
  expect((await record('queue=log')).losses).toMatchObject([{ text: expect.stringContaining('limit of age') }]);
  expect((await record('exchange=later')).losses).toMatchObject([{ cause: 'exchange-deleted', count: 2 }]);
});

test('the ids are found behind any other properties', () => {
  const text = fc.string({ unit: 'grapheme', maxLength: 5 });
  const texts = ['contentType', 'contentEncoding', 'correlationId', 'replyTo', 'messageId', 'type'];
  const model = {
    ...Object.fromEntries(texts.map((name) => [name, text])),
    headers: fc.dictionary(fc.constantFrom('a', 'b'), text).map((plain) => tableFrom(plain)),
    deliveryMode: fc.nat(2),
    priority: fc.nat(255),
    expiration: fc.nat().map(String),
  };
  const agrees = fc.property(fc.record(model, { requiredKeys: [] }), (properties) => {
    const { messageId, correlationId } = properties;
    expect(idsOf(draftMessage('', '', properties))).toEqual({ messageId, correlationId });
  });
  fc.assert(agrees, { numRuns: 300 });
});
