import { amqp } from '../../../src/message/amqp10/value.ts';
import { scenario } from '../../scenarios/harness/scenario.ts';
import { amqp10, SETTLED } from './actor.ts';
import { BEGIN, make, symbolMap, symbols } from './wire.ts';

const TEMPORARY = { dynamic: true, capabilities: symbols('temporary-queue') };
export const VOLATILE = {
  dynamic: true,
  'expiry-policy': amqp.symbol('link-detach'),
  capabilities: symbols('rabbitmq:volatile-queue'),
};
const to = (address: string | undefined) => ({ properties: { to: address }, data: ['body'] });

export const linkScenarios = [
  scenario('the handshake, and a clean close', ({ join }) => {
    join(amqp10).logIn().open().begin().frame('end').frame('close');
    join(amqp10)
      .logIn('ANONYMOUS', '')
      .open({ 'channel-max': amqp.ushort(3) })
      .frame('begin', { ...BEGIN, 'handle-max': 7 }, 3)
      .frame('begin', BEGIN, 4);
  }),

  scenario('frames out of place end the session', ({ client, join }) => {
    client.queue('q');
    const actor = join(amqp10).connect().credit(5, 1).frame('end');
    actor.begin().sender(256, '/queues/q').frame('end').begin().detach(9).sender(0, '/queues/q');
    actor.frame('flow', { ...BEGIN, 'next-incoming-id': 3 });
  }),

  scenario('targets that are refused', ({ client, join }) => {
    client.exchange('hidden', 'fanout', { internal: true });
    const actor = join(amqp10).connect();
    const addresses = [
      '/queues/none',
      '/exchanges/none',
      '/exchanges/hidden',
      '/exchanges/',
      '/exchanges/amq.default/q',
    ];
    for (const [handle, address] of [
      ...addresses,
      '/exchanges/amq.direct/a/b',
      '/queues/',
      '/queues/a b',
      '/queues/%zz',
    ].entries())
      actor.sender(handle, address);
  }),

  scenario('sources that are refused', ({ client, join }) => {
    client.queue('mine', { exclusive: true });
    const actor = join(amqp10).connect().receiver(0, '/queues/none').receiver(1, '/queues/mine').receiver(2, undefined);
    actor.receiver(3, '/exchanges/amq.direct/k').receiver(4, { dynamic: true }).sender(5, { dynamic: true });
    actor.receiver(6, { address: '/queues/mine', outcomes: symbols('amqp:other:list') });
  }),

  scenario('transactions, link recovery and settling second are refused', ({ client, join }) => {
    client.queue('q');
    const actor = join(amqp10)
      .connect()
      .sender(0, undefined, { target: make('coordinator') });
    actor
      .sender(1, '/queues/q', { 'incomplete-unsettled': true })
      .receiver(2, '/queues/q', { 'rcv-settle-mode': amqp.ubyte(1) });
  }),

  scenario('a sender hears accepted, released or rejected', ({ client, join }) => {
    client
      .queue('a b/c', { durable: true, 'x-max-length': 2, 'x-overflow': 'reject-publish' })
      .bind('a b/c', 'amq.direct', 'é');
    const actor = join(amqp10)
      .connect()
      .sender(0, '/queues/a%20b%2Fc')
      .sender(1, '/exchanges/amq.direct/%C3%A9')
      .sender(2, '/exchanges/amq.direct');
    actor
      .send(0, { header: { durable: true }, data: ['stored'] })
      .send(2, 'lost')
      .send(2, 'lost', { settled: true });
    actor.send(1, 'settled', { settled: true }).send(0, 'too many').send(0, 'too many', { settled: true }).detach(0);
    client.drain('a b/c');
  }),

  scenario('a sender keeps to its settle mode, and a message needs a body', ({ client, join }) => {
    client.queue('q');
    const actor = join(amqp10).connect().sender(0, '/queues/q', SETTLED).send(0, 'unsettled');
    actor.sender(1, '/queues/q', { 'snd-settle-mode': amqp.ubyte(0) }).send(1, 'settled', { settled: true });
    actor.sender(2, '/queues/q').send(2, { properties: { subject: 'no body' } });
    actor.sender(3, '/queues/q').send(3, { properties: { 'user-id': Buffer.from('other') }, data: [''] });
    client.drain('q');
  }),

  scenario('an anonymous sender names each target', ({ client, join }) => {
    client.queue('q').exchange('hidden', 'fanout', { internal: true });
    const actor = join(amqp10).connect().sender(0, undefined);
    for (const address of ['/queues/q', '/queues/none', '/exchanges/none', 'q', undefined]) actor.send(0, to(address));
    actor.send(0, to('/exchanges/none'), { settled: true }).sender(1, undefined).send(1, to('/exchanges/hidden'));
    client.drain('q');
  }),

  scenario('x-cc adds routing keys', ({ client, join }) => {
    client.queue('a').queue('b').queue('c');
    const actor = join(amqp10).connect().sender(0, '/queues/a');
    actor.send(0, { annotations: { 'x-cc': ['b'] }, data: ['copied'] });
    actor
      .send(0, { applicationProperties: { CC: 'c', BCC: 'c' }, data: ['not copied'] })
      .send(0, { annotations: { 'x-cc': 'b' }, data: [''] });
    client.drain('a').drain('b').drain('c');
  }),

  scenario('links end with their queue or exchange', ({ client, join }) => {
    client.queue('q').queue('r').exchange('x', 'fanout');
    const actor = join(amqp10)
      .connect()
      .sender(0, '/queues/q')
      .send(0, 'first')
      .consume(1, '/queues/r')
      .sender(2, '/exchanges/x');
    client.deleteQueue('q').deleteQueue('r').deleteExchange('x');
    actor.send(2, 'too late');
  }),

  scenario('a message travels in many frames, as far as the window allows', ({ client, join }) => {
    client.queue('q');
    const actor = join(amqp10).connect({ 'max-frame-size': 1000 }, 2).sender(0, '/queues/q');
    actor.sendInFrames(0, { properties: { subject: 'long' }, data: ['0123456789'.repeat(240)] }, 700).send(0, 'short');
    actor.receiver(1, '/queues/q').credit(1, 5, { drain: true }).setWindow(1).setWindow(10);
  }),

  scenario('a message that is too large for its receiver stays in the queue', ({ client, join }) => {
    client.queue('q').fill('q', 'x'.repeat(500));
    const actor = join(amqp10)
      .connect()
      .receiver(0, '/queues/q', { 'max-message-size': amqp.ulong(100) })
      .credit(0, 1);
    actor.frame('end');
    client.inspect('q');
  }),

  scenario('a dynamic queue lasts as long as its link', ({ join }) => {
    const [owner, other] = [join(amqp10).connect(), join(amqp10).connect()];
    owner.consume(0, TEMPORARY);
    other
      .sender(0, () => owner.latest.address)
      .send(0, 'for the owner')
      .receiver(1, () => owner.latest.address);
    owner.detach(0).sender(1, TEMPORARY).send(1, 'for itself').detach(1);
    other.sender(2, () => owner.latest.address);
  }),

  scenario('direct reply-to needs no queue', ({ client, join }) => {
    client.queue('requests');
    const [requester, responder] = [join(amqp10).connect(), join(amqp10).connect()];
    requester.sender(0, '/queues/requests').consume(1, VOLATILE, 1, SETTLED);
    responder.sender(0, undefined).consume(1, '/queues/requests', 9, SETTLED);
    requester.send(0, () => ({
      properties: { 'message-id': 'r', 'reply-to': requester.latest.address },
      data: ['ping'],
    }));
    responder.send(0, () => to(requester.latest.address)).send(0, () => to(requester.latest.address));
    responder.request('GET', () => requester.latest.address);
    requester.detach(1);
    responder.request('GET', () => requester.latest.address).sender(2, () => requester.latest.address);
  }),

  scenario('addresses of version 1 declare what they name', ({ client, join }) => {
    const actor = join(amqp10).connect().sender(0, 'plain').send(0, 'one').consume(1, '/queue/plain', 9, SETTLED);
    actor.sender(2, { address: '/queue/kept', durable: 1 }).sender(3, '/amq/queue/none').sender(4, '/unknown/a');
    actor.consume(5, '/topic/a.*', 9, SETTLED).sender(6, '/topic/a.b').send(6, 'two', { settled: true });
    const bySubject = (subject: string) => ({ properties: { subject }, data: ['by subject'] });
    actor
      .sender(7, '/exchange/amq.topic')
      .send(7, bySubject('a.c'), { settled: true })
      .sender(8, '/queue')
      .send(8, bySubject('kept'));
    client.queue('kept', { durable: true }).queue('plain');
  }),

  scenario('management links come in pairs', ({ join }) => {
    const actor = join(amqp10).connect().sender(0, '/management', SETTLED);
    actor
      .sender(1, '/management', { ...SETTLED, properties: symbolMap({ paired: true }) })
      .send(1, { value: null }, { settled: true });
  }),
];
