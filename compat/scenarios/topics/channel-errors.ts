import { scenario } from '../harness/scenario.ts';

const MAX_BODY_BYTES = 16 * 1024 * 1024;

export const channelErrors = [
  scenario('a missing queue', ({ client }) => {
    client.inspect('gone').get('gone').consume('gone', 'c').purge('gone').bind('gone', 'amq.direct');
  }),

  scenario('a missing exchange', ({ client }) => {
    client.queue('q').inspectExchange('gone').publish('gone', 'k', 'm').bind('q', 'gone');
    client.bindExchange('gone', 'amq.direct').bindExchange('amq.direct', 'gone');
  }),

  scenario('both ends of a binding are missing', ({ client }) => {
    client.bind('no-queue', 'no-exchange').bindExchange('no-destination', 'no-source');
  }),

  scenario('an empty queue name with nothing declared', ({ client }) => {
    client.get('').consume('', 'c').purge('').deleteQueue('');
    client.bind('', 'amq.direct', 'k').bind('', 'amq.direct').unbind('', 'amq.direct', 'k').bind('', '', 'k');
  }),

  scenario('creating a name that starts with amq.', ({ client }) => {
    client.queue('amq.mine').exchange('amq.mine', 'direct').queue('amq.').inspect('amq.mine');
    client.inspectExchange('amq.mine').deleteQueue('amq.mine');
  }),

  scenario('deleting an amq. exchange', ({ client }) => {
    client.deleteExchange('amq.direct').deleteExchange('amq.never-made');
  }),

  scenario('the default exchange can only be published to', ({ client }) => {
    client.queue('q').exchange('', 'direct', { durable: true }).inspectExchange('').deleteExchange('');
    client.bind('q', '', 'k').unbind('q', '', 'q').bind('gone', '', 'k');
    client.bindExchange('', 'amq.direct').bindExchange('amq.direct', '');
    client.unbindExchange('', 'amq.direct').unbindExchange('amq.direct', '');
    client.inspectExchange('amq.default').publish('amq.default', 'q', 'm');
  }),

  scenario('publishing to an internal exchange', ({ client }) => {
    client.exchange('x', 'fanout', { internal: true }).publish('x', '', 'm').publish('amq.rabbitmq.trace', '', 'm');
  }),

  scenario('an exclusive consumer meets another', ({ client, other }) => {
    client.queue('q').consume('q', 'alone', { exclusive: true });
    other.consume('q', 'second').consume('q', 'second', { exclusive: true }).get('q');
    client.cancel('alone').consume('q', 'shared');
    other.consume('q', 'alone', { exclusive: true }).consume('q', 'second');
  }),

  scenario("another connection's exclusive queue", ({ client, other }) => {
    client.queue('q', { exclusive: true }).bind('q', 'amq.direct', 'k');
    other.queue('q', { exclusive: true }).queue('q').inspect('q').get('q').consume('q', 'c').purge('q');
    other.bind('q', 'amq.direct', 'new').unbind('q', 'amq.direct', 'k').unbind('q', 'amq.direct', 'never bound');
    other.deleteQueue('q').send('q', 'publishing is allowed');
    client.drain('q');
  }),

  scenario('exclusive differs on redeclare', ({ client }) => {
    client.queue('mine', { exclusive: true }).queue('mine').queue('shared').queue('shared', { exclusive: true });
  }),

  scenario('an unknown exchange type', ({ client }) => {
    client.exchange('x', 'nonsense').exchange('x', '').exchange('x', 'Direct');
    client.onLeveretAs(
      ['3.13'],
      'RabbitMQ says "invalid" of any word that its Erlang code happens to contain',
      "a1 channel.close 406 (exchange.declare) PRECONDITION_FAILED - unknown exchange type 'Direct'",
    );
    client.exchange('x', 'x-nonsense');
  }),

  scenario('if-unused and if-empty', ({ client }) => {
    client.queue('q').exchange('x', 'fanout').bind('q', 'x').send('q', 'm');
    client.deleteExchange('x', { ifUnused: true }).deleteQueue('q', { ifEmpty: true });
    client.channel(2).prefetch(1).consume('q', 'c');
    client.deleteQueue('q', { ifUnused: true }).send('q', 'ready').deleteQueue('q', { ifUnused: true, ifEmpty: true });
    client.purge('q').channel(2).cancel('c');
    client.deleteQueue('q', { ifUnused: true, ifEmpty: true }).deleteExchange('x', { ifUnused: true });
  }),

  scenario('an exchange that is only a destination is unused', ({ client }) => {
    client.exchange('from', 'fanout').exchange('to', 'fanout').bindExchange('to', 'from');
    client.deleteExchange('from', { ifUnused: true }).deleteExchange('to', { ifUnused: true });
    client.deleteExchange('from', { ifUnused: true });
  }),

  scenario('an exchange name in an argument must be a string', ({ client }) => {
    client.exchange('x', 'direct', { 'alternate-exchange': 5 }).queue('q', { 'x-dead-letter-exchange': 5 });
    client.exchange('x', 'direct', { 'alternate-exchange': null }).queue('q', { 'x-dead-letter-exchange': null });
    client.exchange('x', 'direct', { 'alternate-exchange': Buffer.from('y') });
    client.queue('q', { 'x-dead-letter-exchange': Buffer.from('y') });
  }),

  scenario('settling a tag that is not outstanding', ({ client }) => {
    client.ack(7).nack(7).reject(7).queue('q').send('q', 'm').get('q').ack(1).ack(1);
    client.send('q', 'm').get('q').channel(2).ack(1);
  }),

  scenario('user-id must be the login', ({ client }) => {
    client.queue('q').send('q', 'm', { userId: 'bob' }).send('q', 'm', { userId: '' });
    client.send('q', 'm', { userId: 'guest' }).drain('q');
  }),

  scenario('the largest body', ({ client }) => {
    client
      .queue('q')
      .send('q', Buffer.alloc(MAX_BODY_BYTES))
      .send('q', Buffer.alloc(MAX_BODY_BYTES + 1));
    client.purge('q');
  }),

  scenario('a reply text is cut to 255 bytes', ({ client }) => {
    client.inspect('a'.repeat(255)).inspectExchange('b'.repeat(240));
    for (const length of [209, 210]) client.exchange('x', 'c'.repeat(length));
  }),

  scenario('a channel error leaves the other channels alone, and requeues its own deliveries', ({ client }) => {
    client.queue('q').fill('q', '1', '2').get('q').channel(2).get('q');
    client.inspect('gone');
    client.channel(2).ack(1).drain('q');
  }),

  scenario('which of two faults in a publish is named', ({ client }) => {
    const badKeys = { headers: { CC: 'not an array' } };
    client.exchange('internal', 'fanout', { internal: true });
    client.publish('gone', '', 'm', { userId: 'bob' }).publish('gone', '', 'm', { expiration: 'soon' });
    client.publish('internal', '', 'm', { userId: 'bob' }).publish('internal', '', 'm', { expiration: 'soon' });
    client.send('q', 'm', { userId: 'bob', expiration: 'soon' }).send('q', 'm', { userId: 'bob', ...badKeys });
    client.send('q', 'm', { expiration: 'soon', ...badKeys });
    client.send('q', 'm', { replyTo: 'amq.rabbitmq.reply-to', userId: 'bob' });
    client.send('q', 'm', { replyTo: 'amq.rabbitmq.reply-to', expiration: 'soon' });
    client.send('q', 'm', { replyTo: 'amq.rabbitmq.reply-to', ...badKeys });
    client.publish('gone', '', 'm', { immediate: true });
  }),

  scenario('which of two faults in a declare is named', ({ client, other }) => {
    client.queue('amq.q', { 'x-message-ttl': -1 }).queue('amq.q', { 'x-dead-letter-exchange': 5 });
    client.queue('amq.q', { 'x-queue-type': 'nonsense' });
    client.exchange('amq.x', 'nonsense').exchange('', 'nonsense').exchange('amq.direct', 'nonsense');
    client
      .exchange('amq.x', 'direct', { 'alternate-exchange': 5 })
      .exchange('x', 'nonsense', { 'alternate-exchange': 5 });
    client.queue('q').queue('q', { 'x-message-ttl': -1 }).queue('q', { durable: true, 'x-message-ttl': -1 });
    client.queue('q', { 'x-dead-letter-exchange': 5 }).queue('q', { durable: true, exclusive: true });
    client.exchange('x', 'direct').exchange('x', 'direct', { 'alternate-exchange': 5 });
    other.queue('theirs', { exclusive: true });
    client.queue('theirs', { autoDelete: true, 'x-message-ttl': -1 });
  }),

  scenario('which of two faults in a bind or consume is named', ({ client, other }) => {
    other.queue('theirs', { exclusive: true }).queue('taken').consume('taken', 'c', { exclusive: true });
    client.bind('theirs', 'gone').bind('theirs', 'amq.headers', '', { 'x-match': 'some' });
    client.bind('gone', 'amq.headers', '', { 'x-match': 'some' }).unbind('theirs', 'gone');
    client.consume('gone', 'c', { 'x-priority': 'high' }).consume('theirs', 'c', { 'x-priority': 'high' });
    client.consume('taken', 'c', { 'x-priority': 'high' });
    client.queue('q').consume('q', 'c').consume('gone', 'c');
  }),
];
