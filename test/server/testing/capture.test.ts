import { expect, test } from 'vitest';
import { kit } from '../../support/kit.ts';

const textsOf = (capture) => capture.messages().map(({ text }) => text);

test('a capture has whole messages whose keys fit, from an exchange that is declared later', async () => {
  const { broker, client } = await kit();
  const capture = broker.capture('orders', 'order.*');
  await client.assertExchange('orders', 'direct');
  const body = 'x'.repeat(200_000);

  for (const key of ['user.created', 'order.created'])
    client.publish('orders', key, Buffer.from(body), { messageId: '7', headers: { tenant: 'eu' } });

  const expected = {
    routingKey: 'order.created',
    text: body,
    properties: { messageId: '7', headers: { tenant: 'eu' } },
  };
  expect(await capture.waitForMessage()).toMatchObject(expected);
  expect(capture.messages()).toMatchObject([expected]);
});

test('it changes neither what mandatory sees nor what an alternate exchange gets', async () => {
  const { broker, client, texts } = await kit();
  await client.assertExchange('bare', 'topic');
  await client.assertExchange('guarded', 'topic', { alternateExchange: 'amq.fanout' });
  await client.assertQueue('strays');
  await client.bindQueue('strays', 'amq.fanout', '');
  const captures = ['bare', 'guarded', 'amq.fanout'].map((exchange) => broker.capture(exchange));
  const returned = [];
  client.on('return', ({ fields }) => returned.push(fields.exchange));

  for (const exchange of ['bare', 'guarded'])
    client.publish(exchange, 'key', Buffer.from(exchange), { mandatory: true });
  await client.waitForConfirms();

  expect([returned, await texts('strays')]).toEqual([['bare'], ['guarded']]);
  expect(captures.map(textsOf)).toEqual([['bare'], ['guarded'], ['guarded']]);
});

test('it sees a message once that comes through other exchanges, even round a cycle, or as a dead letter', async () => {
  const { broker, client } = await kit();
  for (const exchange of ['front', 'middle', 'back', 'dead']) await client.assertExchange(exchange, 'topic');
  for (const [source, destination] of ['front middle', 'front back', 'middle back', 'back front'].map((pair) =>
    pair.split(' '),
  ))
    await client.bindExchange(destination, source, 'wanted');
  await client.assertQueue('jobs', { messageTtl: 1000, deadLetterExchange: 'dead', deadLetterRoutingKey: 'late' });
  await client.bindQueue('jobs', 'back', '#');
  const [back, dead] = [broker.capture('back'), broker.capture('dead', 'late')];

  for (const key of ['wanted', 'wanted', 'other']) await broker.publish('front', key, key);
  await broker.clock.advance(1000);

  expect([textsOf(back), textsOf(dead)]).toEqual([
    ['wanted', 'wanted'],
    ['wanted', 'wanted'],
  ]);
  expect(dead.messages()[0].properties.headers).toMatchObject({ 'x-first-death-reason': 'expired' });
});

test('it sees an at-least-once dead letter that reaches no queue, and can be read after the broker has closed', async () => {
  const { broker, client } = await kit();
  const retrying = {
    'x-queue-type': 'quorum',
    'x-dead-letter-strategy': 'at-least-once',
    'x-overflow': 'reject-publish',
  };
  await client.assertQueue('jobs', { deadLetterExchange: 'amq.topic', arguments: retrying });
  const capture = broker.capture('amq.topic');
  await client.send('jobs', 'x');

  client.reject(await client.take('jobs'), false);

  await capture.waitForMessage();
  await broker.close();
  expect(textsOf(capture)).toEqual(['x']);
});

test('a delayed exchange has a message at once, and the one behind it when it is due', async () => {
  const { broker, client } = await kit();
  await client.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
  await client.bindExchange('amq.fanout', 'later', '');
  const captures = [broker.capture('later'), broker.capture('amq.fanout')];

  await broker.publish('later', '', 'x', { headers: { 'x-delay': 1000 } });

  expect(captures.map(textsOf)).toEqual([['x'], []]);
  await broker.clock.advance(1000);
  expect(captures.map(textsOf)).toEqual([['x'], ['x']]);
});

test('a wait on a capture rejects if nothing fits, and says what did happen', async () => {
  const { broker } = await kit();
  const [misspelt, narrow] = [broker.capture('amq.topik'), broker.capture('amq.topic', 'a.*')];
  await broker.publish('amq.topic', 'b.c', 'x');

  await expect(misspelt.waitForMessage({ timeoutMs: 1 })).rejects.toThrow("Did you mean 'amq.topic'?");
  await expect(narrow.waitForMessage({ timeoutMs: 1 })).rejects.toThrow(
    /^No message reached exchange 'amq.topic' with a key that fits 'a.\*' in 1 ms.\n.*\n.*with the key 'b.c'/,
  );
});

test('a capture outlasts a restart, keeps what it has when it is stopped, and is of no use after a reset', async () => {
  const { broker } = await kit();
  const [stopped, running] = [broker.capture('amq.topic'), broker.capture('amq.topic')];
  await broker.restart();
  await broker.publish('amq.topic', '', 'first');
  stopped.stop();
  await broker.publish('amq.topic', '', 'second');
  expect([textsOf(stopped), textsOf(running)]).toEqual([['first'], ['first', 'second']]);

  await broker.reset();

  expect(() => running.messages()).toThrow('The broker was reset, which ended this capture.');
});

test('a capture keeps the latest 10,000 messages, and a vhost has at most 1,000 captures', async () => {
  const { broker } = await kit();
  const capture = broker.capture('amq.topic');
  await Promise.all(Array.from({ length: 10_001 }, (_, index) => broker.publish('amq.topic', '', String(index))));
  expect([capture.messages().length, capture.messages()[0].text]).toEqual([10_000, '1']);

  for (let count = 1; count < 1000; count++) broker.capture('amq.topic');
  expect(() => broker.capture('amq.topic')).toThrow('has 1000 captures, which is the limit');
});
