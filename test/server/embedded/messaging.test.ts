import { expect, onTestFinished, test } from 'vitest';
import { type BrokerOptions, startBroker } from '../../../src/server/index.ts';
import { kit } from '../../support/kit.ts';
import { clientFor, numbered, scratchFolder } from '../../support/stage.ts';

const definitions = {
  queues: [{ name: 'jobs' }, { name: 'full', arguments: { 'x-max-length': 0, 'x-overflow': 'reject-publish' } }],
};

async function start(options: BrokerOptions = {}) {
  const broker = await startBroker({ port: 0, definitions, ...options });
  onTestFinished(broker.close);
  return broker;
}

test('what is published is stored as it was at the call, and outlasts a restart', async () => {
  const dataDir = scratchFolder();
  const first = await start({ dataDir });
  const [body, headers] = [Buffer.from('as sent'), { n: 1, raw: Buffer.from('ab'), deep: { list: [1.5, 'x', null] } }];
  const confirmed = first.publish('', 'jobs', body, { headers, messageId: 'm-1', timestamp: 5 });
  body.fill(0);
  headers.raw.fill(0);
  expect(await confirmed).toEqual({ routed: true });
  await first.close();

  const { content, properties } = await (await clientFor((await start({ dataDir })).url)).take('jobs');

  expect(content.toString()).toBe('as sent');
  expect(properties).toMatchObject({
    deliveryMode: 2,
    messageId: 'm-1',
    timestamp: 5,
    headers: { ...headers, raw: Buffer.from('ab') },
  });
});

test('among publishes at once, each gets its own answer', async () => {
  const broker = await start();
  const outcomes = await Promise.allSettled([
    broker.publish('', 'jobs', 'same'),
    broker.publish('', 'nowhere', 'same'),
    broker.publish('missing', 'jobs', 'x'),
    broker.publish('', 'full', 'x'),
    broker.publish('', 'jobs', 'x', { expiration: 'soon' }),
    broker.publish('', 'jobs', 'x', { replyTo: 'amq.rabbitmq.reply-to' }),
    broker.publish('', 'jobs', Buffer.alloc(16 * 1024 * 1024 + 1)),
    broker.publish('', 'jobs', 'x', { persistent: true } as never),
    broker.publish('', 'jobs', { id: 7 } as never),
    broker.publish('', 'jobs', 'x', { vhost: 'other' }),
    broker.publish('', 'jobs', 'last'),
  ]);

  expect(outcomes.map(({ value, reason }) => value?.routed ?? reason.code ?? reason.message.slice(0, 22))).toEqual([
    ...[true, false, 404, 'the message was nacked', 406, 406, 406],
    ...["There is no option 'pe", 'The body must be a str', 530, true],
  ]);
});

test('a publisher waits while the broker takes no more', async () => {
  const { broker, texts } = await kit({ definitions });
  await broker.faults.blockPublishers();
  await broker.publish('', 'jobs', 'first');
  const second = broker.publish('', 'jobs', 'second');
  expect(await texts('jobs')).toEqual(['first']);

  await Promise.all([broker.faults.unblockPublishers(), second]);

  expect(await texts('jobs')).toEqual(['first', 'second']);
});

test('a consumer gets messages in order, within its prefetch; what it leaves goes back', async () => {
  const { broker, client } = await kit({ definitions });
  await client.send('jobs', numbered(6));
  const seen = [];

  for await (const job of broker.consume('jobs', { prefetch: 1 })) {
    seen.push([job.text, job.redelivered]);
    if (job.text === '3') break;
    if (job.text === '1' && !job.redelivered) job.requeue();
    if (job.text === '2') job.reject();
    job.ack();
  }

  expect(seen).toEqual([
    ['0', false],
    ['1', false],
    ['1', true],
    ['2', false],
    ['3', false],
  ]);
  expect((await broker.peek('jobs')).map(({ text, redelivered }) => [text, redelivered])).toEqual([
    ['3', true],
    ['4', false],
    ['5', false],
  ]);
});

test('a large message passes whole', async () => {
  const broker = await start();
  const body = Buffer.alloc(5_000_000, 'leveret');
  await broker.publish('', 'jobs', body);
  expect(body.equals((await broker.consume('jobs').next()).value.body)).toBe(true);
});

test('a loop ends quietly with its signal or its broker, and throws when its queue is missing or goes', async () => {
  const { broker, client } = await kit({ definitions });
  const controller = new AbortController();
  const [aborted, closed] = [
    broker.consume('jobs', { signal: controller.signal }).next(),
    broker.consume('jobs').next(),
  ];
  const cancelled = expect(broker.consume('full').next()).rejects.toThrow('cancelled the consumer');
  await expect(broker.consume('nowhere').next()).rejects.toMatchObject({ code: 404 });

  await client.deleteQueue('full');
  await cancelled;
  controller.abort();
  expect((await aborted).done).toBe(true);
  await broker.close();
  expect((await closed).done).toBe(true);
  await expect(broker.publish('', 'jobs', 'x')).rejects.toMatchObject({ code: 320 });
});
