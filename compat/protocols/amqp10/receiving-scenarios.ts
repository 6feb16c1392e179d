import { amqp } from '../../../src/message/amqp10/value.ts';
import { deadLettersTo } from '../../scenarios/harness/dead-letters.ts';
import { scenario } from '../../scenarios/harness/scenario.ts';
import { amqp10, SETTLED } from './actor.ts';
import { filters, int, long, symbolMap } from './wire.ts';

const STREAM = { durable: true, 'x-queue-type': 'stream' };
const priority = (value: number) => ({ properties: symbolMap({ 'rabbitmq:priority': int(value) }) });
const from = (offset: Parameters<typeof filters>[0][string], others = {}) => ({
  address: '/queues/s',
  filter: filters({ 'rabbitmq:stream-offset-spec': offset, ...others }),
});

const ofEachType = ['classic', 'quorum'].flatMap((type) => {
  const queue = { durable: true, 'x-queue-type': type };
  return [
    scenario(`credit is granted outright, echoed and drained: ${type}`, ({ client, join }) => {
      client.queue('q', queue).confirms().fill('q', '1', '2', '3', '4');
      const actor = join(amqp10).connect().receiver(0, '/queues/q').credit(0, 1).settle(0, 'accepted');
      actor
        .credit(0, 0, { echo: true })
        .credit(0, 1, { drain: true })
        .credit(0, 9, { drain: true })
        .credit(0, 2, { drain: true });
      actor.credit(0, 1, { echo: true });
      client.fill('q', '5', '6');
      actor.settle([0, 99], 'accepted', {}, false).detach(0);
      client.inspect('q');
    }),

    scenario(`outcomes requeue, count and dead-letter: ${type}`, ({ client, join }) => {
      client.queue('dead').queue('q', { ...queue, ...deadLettersTo('dead') });
      const actor = join(amqp10)
        .connect()
        .sender(0, '/queues/q')
        .send(0, { header: { durable: true }, annotations: { 'x-mine': int(1) }, data: ['1'] });
      actor.consume(1, '/queues/q').settle(0, 'released').settle(1, 'modified', { 'delivery-failed': true });
      actor.settle(2, 'modified', { 'message-annotations': symbolMap({ 'x-why': 'busy', 'x-mine': long(2) }) });
      actor.detach(1).consume(1, '/queues/q');
      actor.settle(4, 'modified', {
        'undeliverable-here': true,
        'message-annotations': symbolMap({ 'x-last': 'gave up' }),
      });
      client.drain('dead');
    }),

    scenario(`a higher priority is served first: ${type}`, ({ client, join }) => {
      client.queue('q', queue);
      join(amqp10)
        .connect()
        .consume(0, '/queues/q', 9, SETTLED)
        .consume(1, '/queues/q', 2, { ...SETTLED, ...priority(5) });
      client.fill('q', '1', '2', '3');
    }),

    scenario(`a single active consumer hands over: ${type}`, ({ client, join }) => {
      client.queue('q', { ...queue, 'x-single-active-consumer': true });
      const actor = join(amqp10).connect().consume(0, '/queues/q', 1).consume(1, '/queues/q', 5);
      client.fill('q', '1', '2');
      actor.settle(0, 'accepted').detach(0);
    }),
  ];
});

export const receivingScenarios = [
  ...ofEachType,

  scenario('every return counts towards the delivery limit', ({ client, join }) => {
    client
      .queue('dead')
      .quorumQueue('q', { 'x-delivery-limit': 1, ...deadLettersTo('dead') })
      .fill('q', '1');
    join(amqp10)
      .connect()
      .consume(0, '/queues/q')
      .settle(0, 'released')
      .settle(1, 'released')
      .consume(1, '/queues/dead');
  }),

  scenario('a dead letter keeps its bare message, and tells of its deaths', ({ client, join, wait }) => {
    client.queue('q', deadLettersTo('retry')).queue('retry', { 'x-message-ttl': 300, ...deadLettersTo('q') });
    const actor = join(amqp10).connect().sender(0, '/queues/q');
    const properties = { 'message-id': amqp.ulong(7), subject: 's' };
    actor
      .send(0, { header: { ttl: 60_000 }, properties, applicationProperties: { 'x-app': 1 }, value: 'v' })
      .consume(1, '/queues/q', 1);
    actor.settle(0, 'rejected');
    wait(600);
    actor.credit(1, 1).settle(1, 'rejected');
    wait(600);
    actor.credit(1, 1).frame('end');
    client.drain('q');
  }),

  scenario('a stream is read from an offset', ({ client, join }) => {
    client.queue('s', STREAM).confirms().fill('s', 'from 0-9-1');
    const actor = join(amqp10)
      .connect()
      .sender(0, '/queues/s')
      .send(0, { properties: { subject: 's' }, value: 'one' })
      .send(0, 'two');
    actor.consume(1, from('first'), 2).settle(0, 'released').credit(1, 5, { drain: true });
    actor
      .consume(2, from(amqp.ulong(2)), 1, SETTLED)
      .consume(3, '/queues/s')
      .send(0, 'three', { settled: true });
    actor.receiver(4, from(amqp.timestamp(1000))).credit(4, 1);
  }),

  scenario('a stream is filtered by value and by properties', ({ client, join }) => {
    client.queue('s', STREAM);
    const actor = join(amqp10).connect().sender(0, '/queues/s');
    for (const [colour, size] of [
      ['red', 1],
      ['blue', 2],
    ] as const) {
      const annotations = { 'x-stream-filter-value': colour };
      actor.send(0, {
        annotations,
        properties: { subject: `${colour} car` },
        applicationProperties: { size },
        data: [colour],
      });
    }
    actor.send(0, 'plain').consume(1, from('first', { 'rabbitmq:stream-filter': ['red'] }));
    actor.consume(2, from('first', { 'rabbitmq:stream-filter': 'blue', 'rabbitmq:stream-match-unfiltered': true }));
    actor.consume(3, from('first', { 'amqp:properties-filter': symbolMap({ subject: '&p:bl' }), unknown: 1 }));
    actor
      .receiver(4, from('first', { 'amqp:application-properties-filter': { size: long(1) } }))
      .credit(4, 5, { drain: true });
  }),

  scenario('filters on a queue that is no stream', ({ client, join }) => {
    client.queue('q').fill('q', '1');
    const source = (given: Parameters<typeof filters>[0]) => ({ address: '/queues/q', filter: filters(given) });
    const actor = join(amqp10)
      .connect()
      .receiver(0, source({ 'rabbitmq:stream-offset-spec': 'first' }));
    actor
      .receiver(1, source({ 'rabbitmq:stream-filter': 'a' }))
      .receiver(2, source({ 'amqp:properties-filter': symbolMap({ subject: 'a' }) }));
  }),
];
