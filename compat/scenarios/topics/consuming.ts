import { scenario } from '../harness/scenario.ts';
import { typed } from '../harness/values.ts';

const GLOBAL = { global: true };
const MULTIPLE = { multiple: true };
const SINGLE_ACTIVE = { 'x-single-active-consumer': true };

export const consuming = [
  scenario('delivery tags count per channel, over gets and deliveries', ({ client }) => {
    client.queue('q').fill('q', '1', '2', '3', '4').get('q').get('q', { noAck: true }).channel(2).get('q');
    client.consume('q', 'c', { noAck: true }).ack(1).ack(3);
    client.send('q', '5').get('q', { noAck: true }).ack(1);
  }),

  scenario('consumers take turns in order of subscription', ({ client, other }) => {
    client.queue('q').consume('q', 'z');
    other.consume('q', 'a');
    client.consume('q', 'm').fill('q', '1', '2', '3', '4').consume('q', 'late').fill('q', '5', '6', '7', '8');
  }),

  scenario('a full consumer is passed over, and rejoins at the back', ({ client }) => {
    client.queue('q').prefetch(1).consume('q', 'slow').prefetch(0).consume('q', 'b').consume('q', 'c');
    client.fill('q', '1', '2', '3', '4').ack(1).fill('q', '5', '6', '7');
  }),

  scenario('cancelling an unknown tag, and no-local', ({ client }) => {
    client.cancel('unknown').queue('q').consume('q', 'c', { noLocal: true }).send('q', 'from the same connection');
  }),

  scenario('a prefetch applies to each consumer made afterwards', ({ client }) => {
    client.queue('a').queue('b').queue('c').consume('a', 'unlimited').prefetch(1).consume('b', 'one');
    client.prefetch(2).consume('c', 'two');
    for (const queue of ['a', 'b', 'c']) client.fill(queue, '1', '2', '3');
    client.ack(4).ack(5);
  }),

  scenario('a global prefetch is shared and takes effect at once', ({ client }) => {
    client.queue('a').queue('b').consume('a', 'a').consume('b', 'b').prefetch(2, GLOBAL);
    client.send('a', '1').fill('b', '2', '3', '4', '5', '6').ack(1).prefetch(3, GLOBAL);
    client.prefetch(1, GLOBAL).ack(2).ack(3).ack(4).prefetch(0, GLOBAL);
  }),

  scenario('a global prefetch set late', ({ client }) => {
    client.queue('q').consume('q', 'c').fill('q', '1', '2').prefetch(2, GLOBAL).fill('q', '3', '4', '5').ack(1).ack(2);
  }),

  scenario('a global prefetch applies on top of the per-consumer one', ({ client }) => {
    client.queue('a').queue('b').prefetch(2).prefetch(3, GLOBAL).consume('a', 'a').consume('b', 'b');
    client.fill('a', '1', '2', '3').fill('b', '4', '5');
  }),

  scenario('a per-consumer prefetch removes the global one', ({ client }) => {
    client.queue('q').prefetch(1, GLOBAL).consume('q', 'c').fill('q', '1', '2', '3').prefetch(1).send('q', '4');
  }),

  scenario('gets are never held back, and count towards no prefetch', ({ client }) => {
    client.queue('q').fill('q', '1', '2', '3', '4').prefetch(1).prefetch(1, GLOBAL).get('q').consume('q', 'c').get('q');
  }),

  scenario('a no-ack consumer uses up no prefetch', ({ client }) => {
    client.queue('q').fill('q', '1', '2', '3').prefetch(1).prefetch(1, GLOBAL).consume('q', 'c', { noAck: true });
  }),

  scenario('a no-ack consumer waits while others have used up the global prefetch', ({ client }) => {
    client.queue('a').queue('b').send('a', '1').fill('b', '2', '3').prefetch(1, GLOBAL).consume('a', 'full');
    client.consume('b', 'free', { noAck: true }).ack(1);
  }),

  scenario('multiple', ({ client }) => {
    client
      .ack(0, MULTIPLE)
      .nack(0, MULTIPLE)
      .queue('q')
      .fill('q', '1', '2', '3', '4', '5')
      .consume('q', 'c')
      .cancel('c');
    client
      .ack(2, MULTIPLE)
      .nack(4, { ...MULTIPLE, requeue: true })
      .ack(0, MULTIPLE)
      .close()
      .drain('q');
  }),

  scenario('multiple needs its own tag to be outstanding, and tag 0 needs multiple', ({ client }) => {
    client.queue('q').fill('q', '1', '2').get('q').get('q').ack(3, MULTIPLE);
    client.get('q').get('q').ack(2).ack(2, MULTIPLE).get('q').ack(0).get('q').reject(0).drain('q');
  }),

  scenario('requeued messages regain their place', ({ client, other, connect }) => {
    const leaver = connect();
    client.queue('q').fill('q', '1', '2', '3', '4', '5', '6', '7');
    other.get('q');
    client.get('q').get('q').channel(2).get('q');
    leaver.get('q');
    client.get('q').requeue(2).channel(2).close();
    other.disconnect();
    client.reject(1, { requeue: true }).recover();
    leaver.hangUp();
    client.drain('q');
  }),

  scenario('recover redelivers under new tags', ({ client }) => {
    client.queue('q').fill('q', '1', '2').get('q').consume('q', 'c').recover();
    client.call('basic.recover-async', { requeue: true }).ack(1);
  }),

  scenario('a requeued message may go to another consumer', ({ client, other }) => {
    client.queue('q').consume('q', 'first');
    other.consume('q', 'second');
    client.send('q', 'm').requeue(1);
    other.close();
  }),

  scenario('cancel does not requeue', ({ client }) => {
    client.queue('q').fill('q', '1', '2').consume('q', 'c').cancel('c').inspect('q').ack(1).close().drain('q');
  }),

  scenario('a tag used again after cancel, with deliveries still out', ({ client }) => {
    client.queue('q').fill('q', '1', '2', '3', '4').prefetch(1).consume('q', 'c').cancel('c').consume('q', 'c');
    client.ack(1).ack(2);
  }),

  scenario('deleting a queue cancels the consumers that can be told', ({ client, other, connect }) => {
    const untold = connect({ capabilities: [] });
    client.queue('q').consume('q', 'c').send('q', 'm');
    untold.consume('q', 'c');
    other.deleteQueue('q').queue('q');
    client.consume('q', 'c').ack(1);
    untold.consume('q', 'c');
  }),

  scenario('lower consumers get messages only while higher ones are full', ({ client }) => {
    client.queue('q').prefetch(1).consume('q', 'low', { 'x-priority': -1 }).consume('q', 'default');
    client
      .prefetch(2)
      .consume('q', 'high', { 'x-priority': typed('b', 5) })
      .consume('q', 'peer', { 'x-priority': 5 });
    client.fill('q', '1', '2', '3', '4', '5', '6').ack(0, MULTIPLE).send('q', '7');
  }),

  scenario('consumer arguments', ({ client }) => {
    client.queue('q');
    for (const priority of ['5', 1.5, null]) client.consume('q', 'c', { 'x-priority': priority });
    client.consume('q', 'c', { 'x-stream-offset': 'first' }).consume('q', 'filter', { 'x-stream-filter': 'f' });
    client
      .consume('q', 'ha', { 'x-cancel-on-ha-failover': true })
      .consume('q', 'bad ha', { 'x-cancel-on-ha-failover': 1 });
    client.consume('q', 'custom', { 'x-custom': 1 }).consume('q', 'timeout', { 'x-consumer-timeout': 'long' });
  }),

  scenario('a single active consumer stays active when full or outranked', ({ client }) => {
    client.queue('q', SINGLE_ACTIVE).prefetch(1).consume('q', 'first').consume('q', 'high', { 'x-priority': 9 });
    client.fill('q', '1', '2', '3').inspect('q').get('q').ack(1);
  }),

  scenario('the next active consumer is the highest, then the oldest', ({ client }) => {
    client.queue('q', SINGLE_ACTIVE).consume('q', 'first').consume('q', 'low');
    client.consume('q', 'older', { 'x-priority': 5 }).consume('q', 'newer', { 'x-priority': 5 });
    for (const active of ['first', 'older', 'newer']) client.cancel(active).send('q', `after ${active}`);
  }),

  scenario("a single active consumer's deliveries pass to the next when it leaves", ({ client, other }) => {
    client.queue('q', SINGLE_ACTIVE).prefetch(1).consume('q', 'first').fill('q', '1', '2');
    other.consume('q', 'second');
    client.close();
  }),

  scenario('a single-active queue refuses an exclusive consumer', ({ client }) => {
    client.queue('q', SINGLE_ACTIVE).consume('q', 'c', { exclusive: true });
  }),

  // RabbitMQ looks for overdue deliveries once a minute.
  scenario('a delivery is left unacked for longer than x-consumer-timeout', ({ client, other, wait }) => {
    client.queue('q', { 'x-consumer-timeout': 5000 }).send('q', 'm').consume('q', 'c');
    wait(62_000);
    other.drain('q');
  }),

  scenario('a consumer at its own limit loses its place when the global one eases', ({ client, other }) => {
    client.queue('q').consume('q', 'free').prefetch(1).consume('q', 'limited').send('q', '1').requeue(1);
    client.prefetch(2, { global: true }).send('q', '2');
    other.consume('q', 'other').send('q', '3');
    client.ack(3).ack(2);
    other.send('q', '4').close();
  }),

  scenario('a consumer that met its own limit first is served first when the global one goes', ({ client }) => {
    client.queue('q').fill('q', '1', '2', '3').prefetch(2).consume('q', 'early').prefetch(1, GLOBAL);
    client.consume('q', 'late').ack(1).prefetch(1);
  }),
];
