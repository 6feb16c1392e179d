import { type ScenarioClients, scenario } from '../harness/scenario.ts';

const REPLY_TO = 'amq.rabbitmq.reply-to';
const ADDRESS = `${REPLY_TO}.<1>`;
const NO_ACK = { noAck: true };

/** `client` sends a request, and `other` learns the reply address. */
function request({ client, other }: ScenarioClients): void {
  other.queue('requests');
  client.consume(REPLY_TO, 'replies', NO_ACK).send('requests', 'question', { replyTo: REPLY_TO });
  other.drain('requests');
}

export const directReplyTo = [
  scenario('a request and its replies', (cast) => {
    request(cast);
    cast.other.send(ADDRESS, 'answer', { correlationId: '1', headers: { h: 1 } }).send(ADDRESS, 'another');
    cast.client.send('requests', 'same address', { replyTo: REPLY_TO }).drain('requests').ack(1);
  }),

  scenario('a reply goes only through the default exchange', (cast) => {
    request(cast);
    cast.other.publish('amq.direct', ADDRESS, 'answer', { mandatory: true });
  }),

  scenario('the rules for the reply consumer', ({ client }) => {
    client.consume(REPLY_TO, 'c').consume(REPLY_TO, '', NO_ACK).consume(REPLY_TO, 'second', NO_ACK);
    client.consume(REPLY_TO, 'c', NO_ACK).consume(REPLY_TO, 'second');
    client.queue('q').consume('q', 'c').consume(REPLY_TO, 'c', NO_ACK);
    client.consume(REPLY_TO, 'c', NO_ACK).consume('q', 'c');
  }),

  scenario('a request needs a reply consumer on its own channel', ({ client }) => {
    client.send('q', 'm', { replyTo: REPLY_TO }).consume(REPLY_TO, 'c', NO_ACK);
    client.channel(2).send('q', 'm', { replyTo: REPLY_TO });
    client.cancel('c').send('q', 'm', { replyTo: REPLY_TO });
  }),

  scenario('the bare name is no real queue', ({ client }) => {
    client.queue(REPLY_TO).inspect(REPLY_TO).get(REPLY_TO, NO_ACK).purge(REPLY_TO).bind(REPLY_TO, 'amq.direct');
    client.deleteQueue(REPLY_TO).send(REPLY_TO, 'm', { mandatory: true });
  }),

  scenario('declaring an address tells whether the requester is there', (cast) => {
    request(cast);
    cast.other.queue(ADDRESS).inspect(ADDRESS);
    cast.client.cancel('replies');
    cast.other.inspect(ADDRESS).queue(ADDRESS).inspect(`${REPLY_TO}.malformed`);
    cast.other.onLeveretAs(
      ['4.2', '4.3'],
      'a malformed address is a dead one, where RabbitMQ crashes',
      `b1 channel.close 404 (queue.declare) NOT_FOUND - no queue '${REPLY_TO}.malformed' in vhost '/'`,
    );
  }),

  scenario('a new reply consumer has a new address', (cast) => {
    request(cast);
    cast.client.cancel('replies');
    request(cast);
    cast.other.send(ADDRESS, 'to the old one').send(`${REPLY_TO}.<2>`, 'to the new one');
  }),

  scenario('a mandatory reply is returned only if its address is malformed', (cast) => {
    request(cast);
    cast.other.confirms().send(ADDRESS, 'answer', { mandatory: true });
    cast.client.disconnect();
    cast.other.send(ADDRESS, 'too late', { mandatory: true }).send(`${REPLY_TO}.malformed`, 'm', { mandatory: true });
  }),

  scenario('a returned request, and a reply in a transaction', (cast) => {
    request(cast);
    cast.client.send('nowhere', 'm', { replyTo: REPLY_TO, mandatory: true });
    cast.other.transactions().send(ADDRESS, 'answer').commit();
  }),
];
