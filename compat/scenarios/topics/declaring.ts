import { scenario } from '../harness/scenario.ts';

const PREDECLARED = {
  'amq.direct': 'direct',
  'amq.fanout': 'fanout',
  'amq.topic': 'topic',
  'amq.headers': 'headers',
  'amq.match': 'headers',
};

export const declaring = [
  scenario('the predeclared exchanges', ({ client }) => {
    for (const [name, type] of Object.entries(PREDECLARED)) client.exchange(name, type, { durable: true });
    client.exchange('amq.rabbitmq.trace', 'topic', { durable: true, internal: true });
    client.exchange('amq.rabbitmq.trace', 'topic', { durable: true });
    client.exchange('amq.direct', 'direct').exchange('amq.direct', 'topic', { durable: true });
  }),

  scenario('the log exchange of the default vhost', ({ connect }) => {
    connect({ vhost: '/' })
      .exchange('amq.rabbitmq.log', 'topic', { durable: true, internal: true })
      .onLeveretAs(['3.13'], 'the log exchange always exists', 'c1 exchange.declare-ok');
  }),

  scenario('the reserved prefix is case-sensitive and ends with its dot', ({ client }) => {
    client.queue('AMQ.q').exchange('Amq.x', 'direct').deleteExchange('Amq.x').queue('amq').queue('amqp.q');
  }),

  scenario('names made by the server', ({ client }) => {
    client.queue('').queue('').consume('amq.gen-<1>', '').consume('amq.gen-<1>', '').cancel('amq.ctag-<1>');
    client.send('amq.gen-<1>', 'm');
  }),

  scenario('a server-named queue can be redeclared only passively', ({ client }) => {
    client.queue('', { exclusive: true }).inspect('amq.gen-<1>').queue('amq.gen-<1>', { exclusive: true });
    client.deleteQueue('amq.gen-<1>');
  }),

  scenario('an empty name means the queue last declared on the channel', ({ client }) => {
    client.queue('first').queue('last').bind('', 'amq.direct', 'k').publish('amq.direct', 'k', '1');
    client.get('', { noAck: true }).unbind('', 'amq.direct', 'k').publish('amq.direct', 'k', 'unrouted');
    client.send('last', '2').purge('').consume('', 'c').inspect('last').cancel('c');
    client.channel(2).get('');
    client.deleteQueue('').get('').inspect('first');
  }),

  scenario('a passive or nowait declare also sets the last declared queue', ({ client }) => {
    client.queue('a').queue('b').send('a', 'in a').inspect('a').get('');
    client.queue('c', { nowait: true }).send('c', 'in c').get('');
    client.queue('', { nowait: true }).bind('', 'amq.fanout', 'k').publish('amq.fanout', '', 'in the unnamed').get('');
  }),

  scenario("an empty binding key becomes the queue's name only when that is empty too", ({ client }) => {
    client.queue('q').bind('', 'amq.direct').publish('amq.direct', 'q', 'by name').publish('amq.direct', '', 'no');
    client.drain('q').unbind('', 'amq.direct').bind('q', 'amq.direct');
    client.publish('amq.direct', 'q', 'no').publish('amq.direct', '', 'by the empty key').drain('q');
  }),

  scenario('a passive declare of the empty name', ({ client }) => {
    client.queue('q').inspect('');
  }),

  scenario('line breaks are removed from names in declare, bind and queue delete', ({ client }) => {
    client.queue('q\r\n1').inspect('q\n1').exchange('x\n1', 'direct').inspectExchange('x1').inspectExchange('x\r1');
    client.bind('q\n1', 'x\r1', 'k').publish('x1', 'k', 'm').unbind('q\n1', 'x\r1', 'k').publish('x1', 'k', 'no');
    client.bindExchange('x\n1', 'amq.\nfanout').deleteQueue('q\r1').inspect('q1');
    client.queue('a\nmq.q').queue('\n').exchange('\n', 'direct');
  }),

  scenario('line breaks stay in other names and in routing keys', ({ client }) => {
    client.queue('q1').exchange('x1', 'direct').bind('q1', 'x1', 'k\n');
    client.publish('x\n1', 'k', 'm').get('q\n1').purge('q\n1').consume('q\n1', 'c');
    client.send('q\n1', 'no').publish('x1', 'k', 'no').publish('x1', 'k\n', 'yes').drain('q1');
    client.deleteExchange('x\n1').inspectExchange('x1');
  }),

  scenario('deleting or unbinding what is not there succeeds', ({ client }) => {
    client.deleteQueue('gone').deleteQueue('gone', { ifEmpty: true, ifUnused: true }).deleteExchange('gone');
    client.queue('q').unbind('q', 'amq.direct', 'k').unbind('q', 'gone').unbind('gone', 'amq.direct');
    client.unbind('gone', 'gone').unbindExchange('gone', 'gone').unbindExchange('amq.direct', 'amq.topic');
  }),

  scenario('a passive declare ignores type, flags and arguments', ({ client }) => {
    const different = { passive: true, durable: true, autoDelete: true };
    client.queue('q').queue('q', { ...different, exclusive: true, 'x-message-ttl': 'bad', 'x-queue-type': 'none' });
    client.exchange('x', 'direct').exchange('x', 'nonsense', { ...different, internal: true, 'alternate-exchange': 5 });
  }),

  scenario('counts are of ready messages', ({ client }) => {
    client.queue('q').fill('q', '1', '2', '3').get('q').inspect('q').queue('q').purge('q');
    client.requeue(1).inspect('q').fill('q', '4', '5').get('q').deleteQueue('q');
  }),

  scenario('deleting a queue or an exchange removes its bindings', ({ client }) => {
    client.queue('q').exchange('x', 'fanout').bind('q', 'x').bindExchange('x', 'amq.fanout');
    client.deleteQueue('q').queue('q').publish('x', '', 'm').inspect('q');
    client.bind('q', 'x').deleteExchange('x').exchange('x', 'fanout').publish('x', '', 'm').inspect('q');
    client.bind('q', 'x').publish('amq.fanout', '', 'm').inspect('q');
  }),

  scenario('durable and transient ends can be bound to each other', ({ client }) => {
    client.queue('durable', { durable: true }).exchange('transient', 'fanout').bind('durable', 'transient');
    client.bindExchange('transient', 'amq.fanout').publish('amq.fanout', '', 'm').drain('durable');
  }),

  scenario('names may hold any UTF-8', ({ client }) => {
    client.queue('größe 🐇/%').exchange('обмен', 'direct').bind('größe 🐇/%', 'обмен', '鍵');
    client.publish('обмен', '鍵', 'm').drain('größe 🐇/%').inspect('größer 🐇');
    client.onLeveretAs(
      ['3.13'],
      'a name outside Latin-1 is reported like any other, where RabbitMQ crashes',
      "a1 channel.close 404 (queue.declare) NOT_FOUND - no queue 'größer 🐇' in vhost '/'",
    );
  }),
];
