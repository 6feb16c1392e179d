import { withDeadLetters } from '../harness/dead-letters.ts';
import { scenario } from '../harness/scenario.ts';

export const expiry = [
  scenario("the queue's TTL applies when it is the lower", ({ client, wait }) => {
    withDeadLetters(client, { 'x-message-ttl': 1200 }).send('q', 'm', { expiration: '60000' });
    wait(400);
    client.inspect('q');
    wait(1200);
    client.inspect('q').drain('dead');
  }),

  scenario("the message's expiration applies when it is the lower", ({ client, wait }) => {
    withDeadLetters(client, { 'x-message-ttl': 60_000 }).send('q', 'm', { expiration: '500' });
    wait(1000);
    client.inspect('q').drain('dead');
  }),

  scenario('messages expire only at the head', ({ client, wait }) => {
    withDeadLetters(client).send('q', 'lasts').send('q', 'brief', { expiration: '100' }).send('q', 'lasts too');
    wait(500);
    client.inspect('q').inspect('dead').get('q').inspect('q').drain('dead');
  }),

  scenario('a consumer is never given an expired message', ({ client, wait }) => {
    client.queue('q').send('q', '1').send('q', 'brief', { expiration: '100' }).send('q', '3');
    wait(500);
    client.consume('q', 'c');
  }),

  scenario('TTL 0 is delivered only if a consumer has room right now', ({ client, other }) => {
    withDeadLetters(client, { 'x-message-ttl': 0 }).confirms().send('q', 'no consumer', { mandatory: true });
    other.prefetch(1).consume('q', 'c');
    client.send('q', 'room').send('q', 'no room', { mandatory: true }).inspect('q').drain('dead');
  }),

  scenario('expiration 0', ({ client, other }) => {
    withDeadLetters(client).send('q', 'no consumer', { expiration: '0' }).inspect('q').inspect('dead');
    other.consume('q', 'c').cancel('c').consume('q', 'd');
    client.send('q', 'room', { expiration: '0' });
    other.cancel('d');
    client.send('q', 'head').send('q', 'behind the head', { expiration: '0' }).inspect('q').inspect('dead');
  }),

  scenario('an unacked message does not expire, but keeps its deadline', ({ client, wait }) => {
    withDeadLetters(client, { 'x-message-ttl': 1200 }).fill('q', 'acked', 'late').get('q').get('q');
    wait(1600);
    client.inspect('dead').ack(1).consume('q', 'c').requeue(2).drain('dead');
  }),

  scenario('requeueing does not restart the TTL', ({ client, wait }) => {
    client.queue('q', { 'x-message-ttl': 2000 }).send('q', 'm').get('q');
    wait(1100);
    client.requeue(1).inspect('q');
    wait(1100);
    client.inspect('q');
  }),

  scenario('on a priority queue the head is the highest message', ({ client, wait }) => {
    withDeadLetters(client, { 'x-max-priority': 5 }).send('q', 'high', { priority: 5 });
    client.send('q', 'low', { priority: 1, expiration: '100' });
    wait(500);
    client.inspect('q').get('q').inspect('q').inspect('dead');
  }),

  scenario("a TTL longer than a timer's 2^31 ms", ({ client, wait }) => {
    client.queue('q', { 'x-message-ttl': 2 ** 32 + 100, 'x-expires': 2 ** 32 + 100 }).send('q', 'm');
    wait(500);
    client.drain('q');
  }),
];
