import { scenario } from '../harness/scenario.ts';

export const lifetimes = [
  scenario('an exclusive queue outlives its channel and goes with its connection', ({ client, other }) => {
    client.queue('q', { exclusive: true, durable: true }).send('q', 'm').close().channel(2).drain('q');
    client.disconnect();
    other.inspect('q').queue('q', { exclusive: true });
  }),

  scenario('an exclusive queue goes when its client hangs up or is thrown out', ({ client, other, connect }) => {
    client.queue('a', { exclusive: true }).hangUp();
    connect().queue('b', { exclusive: true }).send('b', 'm', { immediate: true });
    other.inspect('a').inspect('b');
  }),

  scenario('an auto-delete queue goes with its last consumer', ({ client }) => {
    client.queue('q', { autoDelete: true }).send('q', 'm').get('q', { noAck: true }).close().inspect('q');
    client.consume('q', 'first').consume('q', 'second').cancel('first').inspect('q').cancel('second').inspect('q');
  }),

  scenario("an auto-delete queue goes with its consumer's channel or connection", ({ client, other }) => {
    client.queue('a', { autoDelete: true }).consume('a', 'c').close().inspect('a');
    client.queue('b', { autoDelete: true }).consume('b', 'c').hangUp();
    other.inspect('b');
  }),

  scenario('settling the deliveries of a deleted queue is harmless', ({ client }) => {
    client
      .queue('dead')
      .queue('q', { autoDelete: true, 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'dead' });
    client.fill('q', '1', '2', '3').consume('q', 'c').cancel('c').queue('q');
    client.ack(1).requeue(2).reject(3).inspect('q').inspect('dead');
  }),

  scenario('an auto-delete exchange goes with the last binding from it', ({ client }) => {
    client
      .queue('q')
      .exchange('x', 'direct', { autoDelete: true })
      .unbind('q', 'x', 'never bound')
      .inspectExchange('x');
    client.bindExchange('x', 'amq.fanout').unbindExchange('x', 'amq.fanout').inspectExchange('x');
    client.bind('q', 'x', 'a').bind('q', 'x', 'b').unbind('q', 'x', 'a').inspectExchange('x');
    client.unbind('q', 'x', 'b').inspectExchange('x');
  }),

  scenario('deleting a destination takes a chain of auto-delete exchanges along', ({ client }) => {
    client.exchange('far', 'fanout', { autoDelete: true }).exchange('near', 'fanout', { autoDelete: true });
    client.queue('q', { autoDelete: true }).bindExchange('near', 'far').bind('q', 'near');
    client.consume('q', 'c').cancel('c').inspectExchange('near').inspectExchange('far');
  }),

  scenario('x-expires runs while there are no consumers', ({ client, wait }) => {
    client.queue('q', { 'x-expires': 1500 }).consume('q', 'c');
    wait(2200);
    client.cancel('c');
    wait(700);
    client.send('q', 'returned if the queue is gone', { mandatory: true });
    wait(1400);
    client.send('q', 'returned if the queue is gone', { mandatory: true }).inspect('q');
  }),

  scenario('get and declare restart x-expires, and publish, bind and purge do not', ({ client, wait }) => {
    const queues = ['published', 'bound', 'purged', 'got', 'declared', 'inspected'];
    for (const queue of queues) client.queue(queue, { 'x-expires': 4000 });
    wait(2000);
    client.send('published', 'm').bind('bound', 'amq.direct').purge('purged');
    client.get('got').queue('declared', { 'x-expires': 4000 }).inspect('inspected');
    wait(2200);
    for (const queue of queues) client.inspect(queue);
  }),

  scenario('an expired queue dead-letters nothing', ({ client, wait }) => {
    client
      .queue('dead')
      .queue('q', { 'x-expires': 1000, 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'dead' });
    client.fill('q', 'held', 'ready').get('q');
    wait(1700);
    client.channel(2).inspect('q').inspect('dead');
  }),
];
