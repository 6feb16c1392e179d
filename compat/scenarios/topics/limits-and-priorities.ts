import type { Client } from '../harness/client.ts';
import { withDeadLetters } from '../harness/dead-letters.ts';
import { scenario } from '../harness/scenario.ts';

const REJECT = { 'x-overflow': 'reject-publish' };

function sendPriorities(client: Client, queue: string, priorities: (number | undefined)[]): Client {
  for (const [index, priority] of priorities.entries()) client.send(queue, `${index + 1}`, { priority });
  return client;
}

export const limitsAndPriorities = [
  scenario('limits count ready messages only', ({ client }) => {
    client.queue('q', { 'x-max-length': 2 }).fill('q', '1', '2').get('q').get('q').fill('q', '3', '4').drain('q');
  }),

  scenario('the byte limit counts bodies only', ({ client }) => {
    client.queue('q', { 'x-max-length-bytes': 6 }).send('q', 'abc', { headers: { padding: 'x'.repeat(100) } });
    client.fill('q', 'def', '').inspect('q').send('q', 'g').drain('q');
  }),

  scenario('drop-head acks, and dead-letters from the head', ({ client }) => {
    withDeadLetters(client, { 'x-max-length': 2 }).confirms().fill('q', '1', '2', '3').drain('q').drain('dead');
  }),

  scenario('drop-head after a requeue', ({ client }) => {
    withDeadLetters(client, { 'x-max-length': 1 }).send('q', '1').get('q').send('q', '2').requeue(1);
    client.drain('q').drain('dead');
  }),

  scenario('one message over the byte limit empties the queue and goes too', ({ client }) => {
    withDeadLetters(client, { 'x-max-length-bytes': 4 }).confirms().fill('q', 'a', 'b', 'large');
    client.inspect('q').inspect('dead');
  }),

  scenario('reject-publish nacks, and neither returns nor dead-letters', ({ client }) => {
    withDeadLetters(client, { 'x-max-length': 1, ...REJECT })
      .confirms()
      .send('q', '1');
    client.send('q', '2', { mandatory: true }).get('q').send('q', '3').inspect('dead');
    client.channel(2).send('q', 'without confirms', { mandatory: true });
    client.requeue(1).drain('q');
  }),

  scenario('reject-publish by bytes', ({ client }) => {
    client.queue('q', { 'x-max-length-bytes': 4, ...REJECT }).confirms();
    client.fill('q', 'large', 'abc', 'de', 'f', '', 'g').drain('q');
  }),

  scenario('reject-publish-dlx nacks and dead-letters', ({ client }) => {
    withDeadLetters(client, { 'x-max-length': 1, 'x-overflow': 'reject-publish-dlx' }).confirms();
    client.fill('q', '1', '2').drain('q').drain('dead');
  }),

  scenario('a limit of 0', ({ client, other }) => {
    client
      .queue('dropping', { 'x-max-length': 0 })
      .queue('rejecting', { 'x-max-length': 0, ...REJECT })
      .confirms();
    other.prefetch(1).consume('dropping', 'd').consume('rejecting', 'r');
    client.fill('dropping', 'room', 'no room').inspect('dropping').send('rejecting', 'room');
  }),

  scenario('higher priorities go first, and each level in order', ({ client }) => {
    client.queue('q', { 'x-max-priority': 5 });
    sendPriorities(client, 'q', [0, undefined, 1, 5, 200, 0, 5, 1]).drain('q');
  }),

  scenario('priority is ignored without the argument', ({ client }) => {
    sendPriorities(client.queue('q'), 'q', [1, 9]).drain('q');
  }),

  scenario('x-max-priority 0 acts as 1', ({ client }) => {
    sendPriorities(client.queue('q', { 'x-max-priority': 0 }), 'q', [undefined, 0, 1, 9, 2, 0, 200]).drain('q');
  }),

  scenario('a requeued message returns to its own level', ({ client }) => {
    sendPriorities(client.queue('q', { 'x-max-priority': 5 }), 'q', [1, 1]).get('q');
    client.send('q', 'high', { priority: 5 }).requeue(1).drain('q');
  }),

  scenario('a backlog reaches a consumer by priority', ({ client }) => {
    client.queue('q', { 'x-max-priority': 255 }).prefetch(1).consume('q', 'c');
    sendPriorities(client, 'q', [0, 1, 255, 254]).ack(1).ack(2).ack(3);
  }),

  scenario('drop-head drops the highest priority', ({ client }) => {
    client.queue('q', { 'x-max-priority': 5, 'x-max-length': 2 });
    sendPriorities(client, 'q', [1, 3, 5, 2]).drain('q');
  }),
];
