import { scenario } from '../harness/scenario.ts';

export const transactions = [
  scenario('modes of a channel', ({ client }) => {
    client.commit().rollback().confirms().transactions().transactions().confirms();
    client.transactions().transactions().commit().rollback();
  }),

  scenario('publishes are enqueued at commit, and dropped by rollback or close', ({ client }) => {
    client.queue('q').transactions().send('q', 'rolled back').rollback().fill('q', '1', '2').inspect('q');
    client.transactions().commit().send('q', 'never committed').close().drain('q');
  }),

  scenario('publishes are routed when published', ({ client }) => {
    client
      .queue('before')
      .queue('after')
      .exchange('x', 'fanout')
      .bind('before', 'x')
      .transactions()
      .publish('x', '', 'm');
    client.unbind('before', 'x').bind('after', 'x').deleteExchange('x').commit().whoReceived(['before', 'after']);
  }),

  scenario('returns come at commit', ({ client }) => {
    client.transactions().send('q', 'rolled back', { mandatory: true }).rollback();
    client.send('q', 'm', { mandatory: true }).queue('q').commit().inspect('q');
  }),

  scenario('mistakes fail at once', ({ client }) => {
    client.transactions().publish('gone', '', 'm').transactions().ack(9);
    client.transactions().send('q', 'm', { expiration: 'soon' });
    client.queue('q').send('q', 'm').transactions().get('q').ack(1).ack(1).drain('q');
  }),

  scenario('acks, nacks and rejects take effect at commit', ({ client, other }) => {
    client.queue('dead').queue('q', { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'dead' });
    client.fill('q', 'acked', 'requeued', 'rejected').transactions().get('q').get('q').get('q');
    client.ack(1).requeue(2).reject(3).inspect('q').inspect('dead').commit().close();
    other.drain('q').inspect('dead');
  }),

  scenario('an uncommitted ack frees no prefetch', ({ client }) => {
    client.queue('q').fill('q', '1', '2').prefetch(1).transactions().consume('q', 'c').ack(1).inspect('q');
    client.commit();
  }),

  scenario('rollback leaves deliveries unacked under the same tags', ({ client }) => {
    client.queue('q').fill('q', '1', '2', '3').transactions().get('q').get('q').get('q').ack(2).requeue(1).rollback();
    client.inspect('q').ack(2, { multiple: true }).commit().close().drain('q');
  }),

  scenario('recover and close with an uncommitted ack', ({ client }) => {
    client.queue('q').fill('q', '1', '2').transactions().get('q').get('q').ack(1).recover().inspect('q');
    client.close().drain('q');
  }),

  scenario('a full queue makes the commit partial', ({ client }) => {
    client.queue('full', { 'x-max-length': 1, 'x-overflow': 'reject-publish' }).queue('q').send('q', 'acked');
    client.transactions().get('q').ack(1).fill('full', 'fits', 'refused').send('q', 'after').commit();
    client.drain('full').drain('q');
  }),

  scenario('a target queue is deleted before the commit', ({ client, other }) => {
    const reason = 'a deleted queue is skipped, where RabbitMQ fails by accident';
    other.queue('stays').queue('goes').bind('stays', 'amq.fanout').bind('goes', 'amq.fanout');
    client.transactions().publish('amq.fanout', '', 'm');
    other.deleteQueue('goes');
    client.commit().onLeveret(reason, 'a1 tx.commit-ok');
    other.drain('stays').onLeveret(reason, 'b1 basic.get-ok tag=1 exchange=amq.fanout messages=0 "m"');
  }),
];
