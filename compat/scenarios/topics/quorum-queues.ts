import type { Client, Options } from '../harness/client.ts';
import { deadLettersTo } from '../harness/dead-letters.ts';
import { scenario } from '../harness/scenario.ts';

const SINGLE_ACTIVE = { 'x-single-active-consumer': true };
const AT_LEAST_ONCE = { 'x-dead-letter-strategy': 'at-least-once', 'x-overflow': 'reject-publish' };

/** Declares `q` and `dead`. Confirms are on, because a quorum queue enqueues a message some time after receiving it. */
function quorum(client: Client, options?: Options): Client {
  return client
    .queue('dead')
    .quorumQueue('q', { ...deadLettersTo('dead'), ...options })
    .confirms();
}

function countDeliveries(client: Client, most: number): Client {
  return client.observe(`gets and requeues, up to ${most} times`, async (wire, channel) => {
    for (let deliveries = 0; deliveries < most; deliveries++) {
      const { method } = await wire.call(channel, 'basic.get', { queue: 'q' });
      if (method.name !== 'basic.get-ok') return `${method.name} after ${deliveries} deliveries`;
      wire.send(channel, 'basic.nack', { deliveryTag: method.deliveryTag, requeue: true });
    }
    return `${most} deliveries`;
  });
}

export const quorumQueues = [
  scenario('what a quorum queue cannot be', ({ client }) => {
    client
      .quorumQueue('q', { durable: false })
      .quorumQueue('q', { exclusive: true })
      .quorumQueue('q', { autoDelete: true });
    client.quorumQueue('q', { durable: false, exclusive: true, autoDelete: true });
    client.quorumQueue('q', { durable: false, exclusive: true }).quorumQueue('');
  }),

  scenario('a redeclare must name the type', ({ client }) => {
    client.quorumQueue('q').quorumQueue('q').queue('q', { durable: true }).inspect('q');
    client.queue('q', { durable: true, 'x-queue-type': 'classic' }).quorumQueue('q', { durable: false });
  }),

  scenario('what a quorum queue does not implement', ({ client }) => {
    client.quorumQueue('q').prefetch(5, { global: true }).consume('q', 'c');
    client.prefetch(5, { global: true }).consume('q', 'c', { noAck: true });
    client.deleteQueue('q', { ifUnused: true }).deleteQueue('q', { ifEmpty: true });
    client.deleteQueue('q', { ifUnused: true, ifEmpty: true }).consume('q', 'c', { 'x-stream-offset': 'first' });
  }),

  scenario('a global prefetch set after consuming is ignored', ({ client, other }) => {
    quorum(client);
    other.consume('q', 'c').prefetch(1, { global: true });
    client.fill('q', '1', '2');
  }),

  scenario('the exclusive flag is ignored, and consumers take turns', ({ client, other }) => {
    quorum(client);
    other.consume('q', 'first', { exclusive: true }).consume('q', 'second');
    client.fill('q', '1', '2', '3').inspect('q');
  }),

  scenario('purge, delete and the cancel that follows', ({ client, other }) => {
    quorum(client).fill('q', '1', '2', '3');
    other.prefetch(1).consume('q', 'c');
    client.purge('q').fill('q', '4', '5').deleteQueue('q').inspect('dead');
  }),

  scenario('prefetch 0 means 2000', ({ client }) => {
    client.quorumQueue('q').observe('publishes 2005 messages and consumes', async (wire, channel) => {
      await wire.call(channel, 'tx.select');
      for (let count = 0; count < 2005; count++) wire.publish(channel, { routingKey: 'q' }, '');
      await wire.call(channel, 'tx.commit');
      await wire.call(channel, 'basic.consume', { queue: 'q' });
      await wire.until(() => wire.inbox.length >= 2000);
      return `${wire.inbox.splice(0).length} deliveries`;
    });
    client.inspect('q');
  }),

  scenario('x-delivery-count rises with every kind of requeue', ({ client, other }) => {
    quorum(client)
      .send('q', 'm', { headers: { mine: 1 } })
      .get('q')
      .requeue(1)
      .get('q')
      .reject(2, { requeue: true });
    client.get('q').recover().get('q').close();
    other.consume('q', 'c').hangUp();
    client.get('q').reject(1).drain('dead');
  }),

  scenario("a publisher's own x-delivery-count", ({ client }) => {
    quorum(client)
      .send('q', 'm', { headers: { 'x-delivery-count': 7 } })
      .get('q')
      .requeue(1)
      .get('q');
  }),

  scenario('the default limit allows 21 deliveries', ({ client }) => {
    countDeliveries(quorum(client).send('q', 'm'), 30).drain('dead');
  }),

  scenario('a limit of 0 allows one delivery', ({ client }) => {
    countDeliveries(quorum(client, { 'x-delivery-limit': 0 }).send('q', 'm'), 30).drain('dead');
  }),

  scenario('a limit of -1 is none', ({ client }) => {
    countDeliveries(quorum(client, { 'x-delivery-limit': -1 }).send('q', 'm'), 30).drain('q');
  }),

  scenario('closing channels use up the limit too', ({ client }) => {
    quorum(client, { 'x-delivery-limit': 1 }).send('q', 'm').get('q').close().get('q').close().drain('q').drain('dead');
  }),

  scenario('requeued messages go first, in the order of their return', ({ client }) => {
    quorum(client).fill('q', '1', '2', '3', '4').get('q').get('q').get('q').requeue(3).requeue(1).requeue(2).drain('q');
  }),

  scenario('messages requeued together', ({ client, other }) => {
    quorum(client).fill('q', '1', '2', '3', '4');
    other.prefetch(3).consume('q', 'c').cancel('c').nack(3, { multiple: true, requeue: true });
    other.consume('q', 'd').close();
    client.drain('q');
  }),

  scenario('with no limit, nacked messages go to the back', ({ client, other }) => {
    quorum(client, { 'x-delivery-limit': -1 }).fill('q', 'nacked', 'closed', 'waiting').get('q');
    other.get('q');
    client.requeue(1);
    other.close();
    client.drain('q');
  }),

  scenario('cancel does not requeue', ({ client, other }) => {
    quorum(client).fill('q', '1', '2');
    other.consume('q', 'c').cancel('c').get('q').ack(1).close().drain('q');
  }),

  scenario('two high messages are delivered for each normal one', ({ client }) => {
    quorum(client);
    for (const priority of [undefined, 4, 0, 5, 9, 5, 255, 6]) client.send('q', 'm', { priority });
    client.drain('q');
  }),

  scenario('the mix of priorities when the high ones came first', ({ client }) => {
    quorum(client);
    for (const [index, priority] of [5, 5, 5, 5, 0, 0, 5, 5, 5, 0].entries())
      client.send('q', `${index}`, { priority });
    client.drain('q');
  }),

  scenario('reject-publish accepts one message beyond the limit', ({ client }) => {
    quorum(client, { 'x-max-length': 2, 'x-overflow': 'reject-publish' }).fill('q', '1', '2', '3', '4').drain('q');
    client.send('q', '5').inspect('dead');
  }),

  scenario('reject-publish-dlx acts as drop-head', ({ client }) => {
    quorum(client, { 'x-max-length': 1, 'x-overflow': 'reject-publish-dlx' })
      .fill('q', '1', '2')
      .drain('q')
      .drain('dead');
  }),

  scenario('drop-head by bytes', ({ client }) => {
    quorum(client, { 'x-max-length-bytes': 4 }).fill('q', 'ab', 'cd', 'e').drain('q').inspect('dead');
  }),

  scenario('messages and the queue itself expire', ({ client, wait }) => {
    quorum(client, { 'x-message-ttl': 300 }).send('q', 'm').quorumQueue('brief', { 'x-expires': 300 });
    wait(1000);
    client.drain('q').drain('dead');
    wait(6000);
    client.inspect('brief');
  }),

  scenario('at-least-once dead-lettering', ({ client, wait }) => {
    quorum(client, AT_LEAST_ONCE);
    client.send('q', 'm').get('q').reject(1);
    wait(500);
    client.drain('dead');
  }),

  scenario('a dead letter that waits is not ready, and a purge does not count it', ({ client, wait }) => {
    quorum(client, AT_LEAST_ONCE).deleteQueue('dead');
    client.fill('q', 'dies', 'stays').get('q').reject(1);
    wait(500);
    client.inspect('q').purge('q').purge('q');
  }),

  scenario('a delete does not count a dead letter that waits', ({ client, wait }) => {
    quorum(client, AT_LEAST_ONCE).deleteQueue('dead');
    client.fill('q', 'dies', 'stays').get('q').reject(1);
    wait(500);
    client.deleteQueue('q');
  }),

  scenario('dead letters that wait count towards the length limit, even after a purge', ({ client, wait }) => {
    quorum(client, { ...AT_LEAST_ONCE, 'x-max-length': 2 }).deleteQueue('dead');
    client.fill('q', '1', '2').get('q').reject(1).get('q').reject(2);
    wait(500);
    client.purge('q');
    for (const body of ['3', '4', '5']) {
      client.send('q', body);
      wait(200);
    }
    client.drain('q');
  }),

  scenario('without reject-publish, a dead letter with nowhere to go is dropped', ({ client, wait }) => {
    quorum(client, { 'x-dead-letter-strategy': 'at-least-once' }).deleteQueue('dead');
    client.send('q', 'm').get('q').reject(1);
    wait(500);
    client.purge('q');
  }),

  scenario('consumer priorities', ({ client, other }) => {
    quorum(client);
    other.prefetch(2).consume('q', 'low').consume('q', 'high', { 'x-priority': 5 });
    client.fill('q', '1', '2', '3');
  }),

  scenario('a higher single active consumer takes over once nothing is unacked', ({ client, other }) => {
    quorum(client, SINGLE_ACTIVE);
    other.consume('q', 'first').consume('q', 'second');
    client.fill('q', '1', '2');
    other.consume('q', 'high', { 'x-priority': 5 });
    client.send('q', '3').inspect('q');
    other.ack(1).ack(2).consume('q', 'higher', { 'x-priority': 9 }).ack(3);
    client.send('q', '4');
  }),

  scenario(
    'of the consumers that wait to be active, the one with the largest prefetch is next',
    ({ client, other }) => {
      quorum(client, SINGLE_ACTIVE);
      other.prefetch(1).consume('q', 'first').consume('q', 'one');
      other.prefetch(3).consume('q', 'three').consume('q', 'three too');
      other.prefetch(0).consume('q', 'unlimited').prefetch(2).consume('q', 'two');
      for (const tag of ['first', 'unlimited', 'three', 'three too', 'two']) {
        other.cancel(tag);
        client.send('q', `after ${tag}`);
        other.ack(0, { multiple: true });
      }
    },
  ),

  scenario('a single-active quorum queue refuses get', ({ client }) => {
    client.quorumQueue('q', SINGLE_ACTIVE).get('q');
  }),

  scenario('a message held from get', ({ client }) => {
    quorum(client).send('q', 'm').get('q').inspect('q');
    client.onLeveret('only consumers are counted as consumers', 'a1 queue.declare-ok queue=q messages=0 consumers=0');
    client.ack(1).inspect('q');
  }),

  scenario('a no-ack get leaves what expires behind it out of its count', ({ client, wait }) => {
    quorum(client).send('q', 'first').send('q', 'expired', { expiration: '0' });
    wait(100);
    client.get('q', { noAck: true });
  }),

  scenario('a length limit comes before a TTL of 0', ({ client }) => {
    quorum(client, { 'x-max-length': 0 }).send('q', 'm', { expiration: '0' }).drain('dead');
  }),
];
