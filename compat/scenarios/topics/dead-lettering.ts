import type { FieldTable } from '../../../src/message/field.ts';
import { deadLettersTo, withDeadLetters } from '../harness/dead-letters.ts';
import { scenario } from '../harness/scenario.ts';
import { typed } from '../harness/values.ts';

const COPIES = { headers: { CC: ['cc'], BCC: ['bcc'] } };

function timeOfDeath(headers: FieldTable | undefined): unknown {
  const deaths = headers?.get('x-death');
  const newest = deaths?.type === 'A' ? deaths.value[0] : undefined;
  if (newest?.type !== 'F') throw new Error('the message has no x-death');
  return newest.value.get('time')?.value;
}

export const deadLettering = [
  scenario('reject and nack dead-letter, and only expiration is removed', ({ client }) => {
    const properties = { deliveryMode: 2, priority: 3, messageId: 'id', userId: 'guest', headers: { mine: 1 } };
    withDeadLetters(client).bind('q', 'amq.direct', 'k');
    client.publish('amq.direct', 'k', 'rejected', { ...properties, expiration: '60000' }).fill('q', '2', '3');
    client.get('q').reject(1).get('q').get('q').nack(3, { multiple: true }).drain('dead');
  }),

  scenario('expiration is removed for every reason', ({ client }) => {
    const lasting = { expiration: '60000' };
    withDeadLetters(client, { 'x-max-length': 0 }).send('q', 'maxlen', lasting);
    client.quorumQueue('limited', { ...deadLettersTo('dead'), 'x-delivery-limit': 0 });
    client.send('limited', 'delivery_limit', lasting).get('limited').requeue(1).drain('dead');
  }),

  scenario('purging and deleting dead-letter nothing', ({ client }) => {
    withDeadLetters(client).send('q', 'purged').purge('q').send('q', 'deleted').deleteQueue('q').inspect('dead');
  }),

  scenario('the exchange is looked up each time', ({ client }) => {
    client.queue('dead').queue('q', { 'x-dead-letter-exchange': 'x', 'x-max-length': 0 }).send('q', 'too early');
    client.exchange('x', 'fanout', { internal: true }).bind('dead', 'x').send('q', 'in time');
    client.deleteExchange('x').send('q', 'too late').drain('dead');
  }),

  scenario('a dead letter follows alternate exchanges', ({ client }) => {
    client.queue('dead').bind('dead', 'amq.fanout').exchange('x', 'direct', { 'alternate-exchange': 'amq.fanout' });
    client.queue('q', { 'x-dead-letter-exchange': 'x', 'x-max-length': 0 }).send('q', 'm').drain('dead');
  }),

  scenario('a headers exchange can route on the death headers', ({ client }) => {
    client.queue('dead').bind('dead', 'amq.headers', '', { 'x-match': 'all-with-x', 'x-first-death-reason': 'maxlen' });
    client.queue('q', { 'x-dead-letter-exchange': 'amq.headers', 'x-max-length': 0 }).send('q', 'm').inspect('dead');
  }),

  scenario('without a key of its own, a queue dead-letters with all the keys', ({ client }) => {
    for (const key of ['q', 'cc', 'bcc']) client.queue(`dead-${key}`).bind(`dead-${key}`, 'amq.direct', key);
    client.queue('q', { 'x-dead-letter-exchange': 'amq.direct' }).send('q', 'm', COPIES).get('q').reject(1);
    client.drain('dead-bcc').whoReceived(['dead-q', 'dead-cc']);
  }),

  scenario("a queue's own key replaces all the keys", ({ client }) => {
    for (const key of ['k', 'cc', 'bcc']) client.queue(`dead-${key}`).bind(`dead-${key}`, 'amq.direct', key);
    client.queue('q', { 'x-dead-letter-exchange': 'amq.direct', 'x-dead-letter-routing-key': 'k' });
    client.send('q', 'm', COPIES).get('q').reject(1).drain('dead-k').whoReceived(['dead-cc', 'dead-bcc']);
  }),

  scenario('a repeated death raises the count and moves to the front', ({ client }) => {
    client.queue('a', deadLettersTo('b')).queue('b', deadLettersTo('a')).bind('a', 'amq.direct', 'k');
    client.publish('amq.direct', 'k', 'm', { expiration: '60000' });
    client.get('a').reject(1).get('b').reject(2).get('a').reject(3).get('b');
  }),

  scenario('each reason in a queue has an entry of its own', ({ client }) => {
    client.queue('a', { ...deadLettersTo('b'), 'x-max-length': 1 }).queue('b', deadLettersTo('a'));
    client.send('a', 'm').get('a').reject(1).get('b').reject(2).send('a', 'pushes it out').get('b');
  }),

  scenario('time is that of the first such death', ({ client, wait }) => {
    let first: unknown;
    client.queue('q', deadLettersTo('q')).send('q', 'm').get('q').reject(1);
    client.observe('gets it, and notes the time', async (wire, channel) => {
      first = timeOfDeath((await wire.call(channel, 'basic.get', { queue: 'q' })).properties?.headers);
      return typeof first === 'bigint' ? 'noted' : 'there is none';
    });
    wait(2100);
    client.reject(2).observe('gets it, and compares the time', async (wire, channel) => {
      const second = timeOfDeath((await wire.call(channel, 'basic.get', { queue: 'q' })).properties?.headers);
      return second === first ? 'unchanged' : 'changed';
    });
  }),

  scenario("a client's death headers are delivered, then replaced by the first real death", ({ client }) => {
    const death = { count: typed('l', 7), reason: 'rejected', queue: 'q', time: typed('T', 1000), exchange: '' };
    const headers = {
      'x-death': [
        { ...death, 'routing-keys': ['q'] },
        { ...death, queue: 'older', 'routing-keys': ['older'] },
      ],
      'x-first-death-queue': 'older',
      'x-first-death-reason': 'expired',
      'x-first-death-exchange': 'old',
      'x-last-death-queue': 'older',
    };
    withDeadLetters(client)
      .send('q', 'm', { headers })
      .send('q', 'm', { headers: { 'x-death': 'nonsense' } });
    client.get('q').get('q').nack(2, { multiple: true }).drain('dead');
  }),

  scenario("a client's death headers make no cycle", ({ client }) => {
    const death = { count: typed('l', 1), reason: 'expired', queue: 'dead', time: typed('T', 1000), exchange: '' };
    withDeadLetters(client, { 'x-max-length': 0 });
    client.send('q', 'm', { headers: { 'x-death': [{ ...death, 'routing-keys': ['dead'] }] } }).inspect('dead');
  }),

  scenario('a cycle with no rejection ends', ({ client, wait }) => {
    client
      .queue('seen')
      .queue('a', { 'x-message-ttl': 50, ...deadLettersTo('b') })
      .bind('a', 'amq.fanout');
    client.queue('b', { 'x-message-ttl': 50, 'x-dead-letter-exchange': 'amq.fanout' }).bind('seen', 'amq.fanout');
    client.send('a', 'm');
    wait(800);
    client.inspect('a').inspect('b').drain('seen');
  }),

  scenario('a cycle with a rejection goes on', ({ client, wait }) => {
    client
      .queue('work', deadLettersTo('retry'))
      .queue('retry', { 'x-message-ttl': 50, ...deadLettersTo('work') })
      .send('work', 'm');
    for (const tag of [1, 2]) {
      client.get('work').reject(tag);
      wait(500);
    }
    client.get('work');
  }),

  scenario('a rejection before the cycle does not keep it going', ({ client, wait }) => {
    client.queue('seen').queue('loop', { 'x-message-ttl': 50, 'x-dead-letter-exchange': 'amq.fanout' });
    client.bind('loop', 'amq.fanout').bind('seen', 'amq.fanout').queue('q', deadLettersTo('loop'));
    client.send('q', 'm').get('q').reject(1);
    wait(800);
    client.inspect('loop').inspect('seen');
  }),

  scenario('a dead letter is not marked redelivered, and a full target drops it', ({ client }) => {
    client.queue('dead', { 'x-max-length': 1, 'x-overflow': 'reject-publish' }).queue('q', deadLettersTo('dead'));
    client.fill('q', '1', '2').get('q').requeue(1).get('q').reject(2).get('q').reject(3).inspect('q').drain('dead');
  }),

  scenario("a get's count is from before the dead letters that it sets off come back", ({ client }) => {
    client.queue('q', deadLettersTo('full')).queue('full', { ...deadLettersTo('q'), 'x-max-length': 1 });
    client.fill('full', 'pushed out').send('q', 'first').send('q', 'expired', { expiration: '0' });
    client.get('q', { noAck: true }).inspect('q');
  }),
];
