// Each scenario covers a bug that another broker or fake has shipped.
import { deadLettersTo, withDeadLetters } from '../harness/dead-letters.ts';
import { scenario } from '../harness/scenario.ts';

export const knownFaults = [
  scenario('a trailing # matches no words', ({ client }) => {
    client.queue('q').bind('q', 'amq.topic', 'a.*.c.#').publish('amq.topic', 'a.b.c', 'm').drain('q');
  }),

  scenario('a dead-letter cycle is judged for each target', ({ client, wait }) => {
    client.queue('a', { 'x-message-ttl': 50, 'x-dead-letter-exchange': 'amq.fanout' }).queue('b');
    client.bind('a', 'amq.fanout').bind('b', 'amq.fanout').send('a', 'm');
    wait(600);
    client.drain('a').drain('b');
  }),

  scenario('two full queues overflow into each other', ({ client }) => {
    client
      .queue('a', { 'x-max-length': 1, ...deadLettersTo('b') })
      .queue('b', { 'x-max-length': 1, ...deadLettersTo('a') });
    client.fill('a', '1', '2', '3').drain('a').drain('b');
  }),

  scenario('each queue counts its own TTL', ({ client, wait }) => {
    client
      .queue('a', { 'x-message-ttl': 1000, ...deadLettersTo('b') })
      .queue('b', { 'x-message-ttl': 1000, ...deadLettersTo('c') });
    client.queue('c').send('a', 'm');
    wait(1400);
    client.inspect('b').inspect('c');
    wait(1100);
    client.inspect('b').drain('c');
  }),

  scenario('an expired message that becomes the head goes with no further traffic', ({ client, other, wait }) => {
    withDeadLetters(client).send('q', 'A').send('q', 'B', { expiration: '100' });
    other.consume('dead', 'c');
    wait(400);
    client.get('q');
  }),

  scenario('the timer is set again for a new head', ({ client, other, wait }) => {
    withDeadLetters(client).send('q', 'A').send('q', 'B', { expiration: '1200' }).get('q');
    other.consume('dead', 'c');
    wait(1600);
  }),

  scenario('an ack of a later message leaves the earlier one unacked', ({ client }) => {
    client.queue('q').fill('q', '1', '2', '3').get('q').get('q').ack(2).close().drain('q');
  }),

  scenario('one full queue makes a nack, and the others keep the message', ({ client }) => {
    client.queue('full', { 'x-max-length': 1, 'x-overflow': 'reject-publish' }).send('full', 'first').queue('ordinary');
    client.bind('full', 'amq.fanout').bind('ordinary', 'amq.fanout').confirms().publish('amq.fanout', '', 'm');
    client.drain('full').drain('ordinary');
  }),

  scenario('sizes at the edge', ({ client }) => {
    const [queue = '', exchange = '', key = '', tag = ''] = [...'qxkc'].map((letter) => letter.repeat(255));
    client.queue(queue).exchange(exchange, 'topic').bind(queue, exchange, key);
    client.publish(exchange, key, '', { timestamp: 1_700_000_000_123n, messageId: key, headers: { [key]: 1 } });
    client.consume(queue, tag);
  }),

  scenario('one of two bindings to a consistent-hash exchange is removed', ({ client }) => {
    client.queue('q').exchange('x', 'x-consistent-hash').bind('q', 'x', '1', { n: 1 }).bind('q', 'x', '1', { n: 2 });
    client.unbind('q', 'x', '1', { n: 1 }).publish('x', 'k', 'm').drain('q');
    client.onLeveret(
      'the remaining binding still routes, where RabbitMQ takes the queue off its ring with the first',
      'a1 basic.get-ok tag=1 exchange=x key=k messages=0 "m"',
    );
    client.unbind('q', 'x', '1', { n: 2 }).publish('x', 'k', 'm').drain('q');
  }),
];
