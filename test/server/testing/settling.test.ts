import { expect, test } from 'vitest';
import { deadLettersTo, kit } from '../../support/kit.ts';
import { clientFor, textOf } from '../../support/stage.ts';

const BRIEFLY = { timeoutMs: 20 };
const ofType = (type) => ({ arguments: { 'x-queue-type': type } });

test.each(['classic', 'quorum', 'stream'])('each settlement in a %s queue is given once, in order', async (type) => {
  const { broker, client } = await kit();
  await client.assertQueue('jobs', ofType(type));
  await client.prefetch(10);
  const answers = { a: (job) => client.ack(job), b: (job) => client.reject(job, false), c: (job) => client.nack(job) };
  await client.consume('jobs', (job) => job.fields.redelivered || answers[textOf(job)](job));
  const last = broker.waitForSettlement('jobs', { match: ({ text }) => text === 'c' });

  await client.send('jobs', ['a', 'b', 'c']);

  const settlements = [await last, await broker.waitForSettlement('jobs'), await broker.waitForSettlement('jobs')];
  expect(settlements.map(({ outcome, message }) => [message.text, outcome])).toEqual([
    ['c', 'requeued'],
    ['a', 'acked'],
    ['b', 'rejected'],
  ]);
  await expect(broker.waitForSettlement('jobs', BRIEFLY)).rejects.toThrow('No delivery');
});

test('a no-ack delivery counts as acked, and one whose channel closes as requeued', async () => {
  const { broker, client } = await kit();
  await client.assertQueue('jobs');
  await client.send('jobs', ['no ack', 'abandoned']);
  await client.get('jobs', { noAck: true });
  await client.take('jobs');
  await client.close();

  expect(await broker.waitForSettlement('jobs')).toMatchObject({ outcome: 'acked', message: { text: 'no ack' } });
  expect(await broker.waitForSettlement('jobs')).toMatchObject({ outcome: 'requeued', message: { text: 'abandoned' } });
});

test('a message that is held, expires or is purged is not settled, and the wait says what happened', async () => {
  const { broker, client } = await kit();
  await client.assertQueue('jobs', { messageTtl: 1000 });
  await client.send('jobs', ['acked', 'held', 'expires']);
  client.ack(await client.take('jobs'));
  await client.take('jobs');
  await broker.clock.advance(1000);
  await client.send('jobs', 'purged');
  await client.purgeQueue('jobs');

  const waiting = broker.waitForSettlement('jobs', { match: ({ text }) => text !== 'acked', ...BRIEFLY });

  const { message, stack } = await waiting.catch((error) => error);
  expect(message.split('\n').slice(0, 4)).toEqual([
    "No matching delivery from queue 'jobs' was settled in 20 ms.",
    '1 was settled and did not match.',
    "The queue 'jobs' in vhost '/' has 0 ready, 1 unacknowledged, and 0 consumers.",
    'What happened last:',
  ]);
  expect(stack).toContain('settling.test.ts');
});

test('a settlement in an earlier queue of the same name does not count', async () => {
  const { broker, client } = await kit();
  await client.assertQueue('jobs');
  await client.send('jobs', 'old');
  client.ack(await client.take('jobs'));
  await client.deleteQueue('jobs');
  await client.assertQueue('jobs');

  await expect(broker.waitForSettlement('jobs', BRIEFLY)).rejects.toThrow('No delivery');
});

test('a wait for a consumer may begin before its queue exists', async () => {
  const { broker, client } = await kit();
  const waiting = broker.waitForConsumer('jobs').then(() => client.checkQueue('jobs'));

  await client.assertQueue('jobs');
  await client.consume('jobs', () => {});

  expect(await waiting).toMatchObject({ consumerCount: 1 });
});

test('a wait for a consumer that has left, or is on another queue, rejects and says so', async () => {
  const { broker, client } = await kit();
  for (const queue of ['jobs', 'mails']) await client.assertQueue(queue);
  await client.cancel((await client.consume('jobs', () => {})).consumerTag);
  await client.consume('mails', () => {});

  await expect(broker.waitForConsumer('jobs', BRIEFLY)).rejects.toThrow(
    "Queue 'jobs' got no consumer in 20 ms.\nVhost '/' has 1 connection.\nThe queue 'mails' in vhost '/' has 0 ready",
  );
  await expect(broker.waitForConsumer('mail', BRIEFLY)).rejects.toThrow("Did you mean 'mails'?");
});

test.each(['classic', 'stream'])('the broker is idle once a chain of workers on a %s queue is done', async (type) => {
  const { broker, client, texts } = await kit();
  await client.assertQueue('first', ofType(type));
  await client.assertQueue('second', deadLettersTo('unread'));
  await client.assertQueue('unread');
  await client.prefetch(1);
  await client.consume('first', (job) =>
    setTimeout(() => client.send('second', textOf(job)).then(() => client.ack(job)), 5),
  );
  await client.consume('second', (job) => setTimeout(() => client.reject(job, false), 5));
  for (const body of ['a', 'b', 'c']) await broker.publish('', 'first', body);

  await broker.waitForIdle();

  expect(await texts('unread')).toEqual(['a', 'b', 'c']);
});

test('a wait for an idle broker rejects while a delivery is held, and names its queue', async () => {
  const { broker } = await kit({ vhosts: ['busy'] });
  const client = await clientFor(`${broker.url}/busy`);
  await client.assertQueue('jobs');
  await client.prefetch(1);
  await client.consume('jobs', () => {});
  await client.send('jobs', ['held', 'ready']);

  await expect(broker.waitForIdle(BRIEFLY)).rejects.toThrow(
    "did not become idle in 20 ms.\nThe queue 'jobs' in vhost 'busy' has 1 ready, 1 unacknowledged, and 1 consumer.",
  );
  await expect(broker.waitForIdle({ vhost: '/', timeoutMs: 0 })).resolves.toBeUndefined();
});

test('every wait ends when the broker closes', async () => {
  const { broker, client } = await kit();
  await client.assertQueue('jobs');
  await client.send('jobs', 'held');
  await client.take('jobs');
  const waits = [
    broker.waitForConsumer('jobs'),
    broker.waitForSettlement('jobs'),
    broker.waitForIdle(),
    broker.capture('jobs').waitForMessage(),
  ].map((wait) => expect(wait).rejects.toThrow('The broker was closed while waiting for'));

  await Promise.all([broker.close(), ...waits]);
});

test('at most 1,000 waits for a consumer are under way at a time', async () => {
  const { broker } = await kit();
  const waits = Array.from({ length: 1001 }, () => broker.waitForConsumer('jobs', { timeoutMs: 0 }).catch(String));

  const refused = (await Promise.all(waits)).filter((reason) => reason.includes('which is the limit'));

  expect(refused).toHaveLength(1);
  await expect(broker.waitForIdle()).resolves.toBeUndefined();
});

test.each([
  [{ timeoutMs: -1 }, 'the timeout must be a number of milliseconds'],
  [{ timeoutMs: '5' }, 'the timeout must be a number of milliseconds'],
  [{ vhost: 'nowhere' }, 'vhost nowhere not found'],
  ['w1', 'The options must be an object'],
])('every wait refuses %j', async (options: never, reason) => {
  const { broker } = await kit();
  for (const wait of ['waitForMessage', 'waitForSettlement', 'waitForConsumer'])
    await expect(broker[wait]('jobs', options), wait).rejects.toThrow(reason);
  await expect(broker.waitForIdle(options)).rejects.toThrow(reason);
});
