import { deadLettersTo } from '../../scenarios/harness/dead-letters.ts';
import { scenario } from '../../scenarios/harness/scenario.ts';
import { typed } from '../../scenarios/harness/values.ts';
import { mqtt4, mqtt5 } from './actor.ts';
import { PROPERTIES } from './messages.ts';

const QOS1 = { qos: 1 } as const;

export const withAmqp = [
  scenario('MQTT to AMQP: topics, QoS and properties', ({ client, join }) => {
    client.queue('q').bind('q', 'amq.topic', '#');
    join(mqtt4)
      .connect()
      .publish('a/b', 'zero')
      .publish('a/b.c/+', 'one', { ...QOS1, retain: true });
    const odd = {
      contentType: 'tëxt',
      correlationData: Buffer.from('c'.repeat(256)),
      userProperties: { ['n'.repeat(256)]: 'v', 'x-correlation-id': 'mine' },
    };
    const publisher = join(mqtt5)
      .connect()
      .publish('t', 'usual', { ...QOS1, properties: PROPERTIES })
      .publish('t', 'odd', { ...QOS1, properties: odd });
    publisher.publish('t', 'binary', { ...QOS1, properties: { correlationData: Buffer.of(0, 1) } });
    client.drain('q');
  }),

  scenario('AMQP to MQTT: keys, persistence and properties', ({ client, join }) => {
    join(mqtt5).connect().subscribe('a/#');
    join(mqtt4).connect().subscribe('a/#');
    const headers = {
      text: 'é',
      int: 7,
      long: typed('l', -5n),
      time: typed('T', 9n),
      half: typed('d', 0.1),
      yes: true,
      none: null,
    };
    client.publish('amq.topic', 'a.b', 'bare').publish('amq.topic', 'a.b/c.*', 'persistent', { deliveryMode: 2 });
    client.publish('amq.topic', 'a', 'headers', {
      headers: { ...headers, list: [1], table: { a: 1 }, bytes: Buffer.of(1), nul: 'a\0' },
    });
    client.publish('amq.topic', 'a', 'properties', {
      contentType: 'a/b',
      correlationId: 'id',
      replyTo: 'q',
      expiration: '60000',
      messageId: 'm',
      priority: 1,
    });
    client.publish('amq.topic', 'a', 'reply', { headers: { 'x-reply-to-topic': 'r.s', 'x-correlation-id': 'long' } });
    client.publish('amq.topic', 'a', 'both ids', { correlationId: 'id', headers: { 'x-correlation-id': 'long' } });
  }),

  scenario('a full queue refuses an MQTT publish', ({ client, join }) => {
    client.queue('q', { 'x-max-length': 0, 'x-overflow': 'reject-publish' }).bind('q', 'amq.topic', 't');
    join(mqtt5).connect().publish('t', 'm', QOS1).publish('t', 'm').ping();
    join(mqtt4).connect().publish('t', 'm', QOS1).publish('elsewhere', 'm', QOS1);
  }),

  scenario('user properties route through a headers exchange', ({ client, join }) => {
    client.queue('q').bindExchange('amq.headers', 'amq.topic', '#').bind('q', 'amq.headers', '', { kind: 'alert' });
    const publisher = join(mqtt5).connect();
    for (const kind of ['alert', 'other'])
      publisher.publish('t', kind, { ...QOS1, properties: { userProperties: { kind } } });
    client.drain('q');
  }),

  scenario('a PUBACK with a failure dead-letters the message', ({ client, join }) => {
    const given = { durable: true, 'x-expires': typed('l', 60_000), ...deadLettersTo('dead') };
    client.queue('dead').queue('mqtt-subscription-cqos1', given).bind('mqtt-subscription-cqos1', 'amq.topic', 't');
    const subscriber = join(mqtt5).resume();
    join(mqtt4).connect().publish('t', 'refused', QOS1).publish('t', 'accepted', QOS1);
    subscriber.puback(1, 0x99).puback(2, 0x10);
    client.drain('dead');
  }),

  scenario("AMQP can publish straight into a session's queue", ({ client, join }) => {
    join(mqtt5).resume().subscribe('t', 3);
    client.send('mqtt-subscription-cqos1', 'direct', { deliveryMode: 2 });
  }),
];
