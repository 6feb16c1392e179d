import { scenario } from '../../scenarios/harness/scenario.ts';
import { mqtt3, mqtt4, mqtt5 } from './actor.ts';

const QOS1 = { qos: 1 } as const;
const RETAINED = { qos: 1, retain: true } as const;

export const PROPERTIES = {
  payloadFormatIndicator: true,
  messageExpiryInterval: 100,
  contentType: 'text/plain',
  responseTopic: 'replies/a.b',
  correlationData: Buffer.from('id-1'),
  userProperties: { z: 'last', a: ['first', 'again'], 'x-mine': 'é', CC: 'text' },
};

export const messages = [
  scenario('wildcards, and the characters that AMQP gives a meaning', ({ join }) => {
    join(mqtt4).connect().subscribe(['a/+/c', 'b/#', 'x.y', '/lead', 'star/*', '$SYS/#']);
    const publisher = join(mqtt4).connect();
    for (const topic of [
      'a/b/c',
      'a//c',
      'a/b',
      'b',
      'b/1/2',
      'x/y',
      'b/1.5',
      '/lead',
      'star/any',
      'b/*',
      '$SYS/x',
      'b/é',
    ])
      publisher.publish(topic, 'm');
  }),

  scenario('a message has the lower QoS of its publisher and its subscription', ({ join }) => {
    join(mqtt3).connect().subscribe({ topic: 't', qos: 0 });
    join(mqtt4).connect().subscribe({ topic: 't', qos: 2 });
    join(mqtt5).connect().subscribe({ topic: 't', qos: 2 });
    join(mqtt4).connect().publish('t', 'zero').publish('t', 'one', QOS1).publish('t', 'two', { qos: 2 });
    join(mqtt5).connect().publish('t', '', QOS1).publish('nobody', 'm', QOS1).publish('t', 'two', { qos: 2 });
  }),

  scenario('subscribing again replaces, and overlapping filters give one copy', ({ join }) => {
    const subscriber = join(mqtt5).connect().subscribe('a/#', 1).subscribe('a/+', 200);
    const publisher = join(mqtt4).connect().publish('a/b', 'both', QOS1);
    subscriber.subscribe('a/#', 70_000).unsubscribe('a/+', 'never');
    publisher.publish('a/b', 'one', QOS1);
    subscriber.subscribe({ topic: 'a/#', qos: 0 });
    publisher.publish('a/b', 'lower', QOS1);
  }),

  scenario('a shared subscription is an ordinary filter', ({ join }) => {
    join(mqtt5).connect().subscribe('$share/group/t');
    join(mqtt5).connect().publish('t', 'unheard', QOS1).publish('$share/group/t', 'heard', QOS1);
  }),

  scenario('no local', ({ join }) => {
    const own = join(mqtt5).connect().subscribe({ topic: 'a/#', nl: true }).publish('a/b', 'unheard', QOS1);
    join(mqtt4).connect().publish('a/b', 'from another');
    own.subscribe('a/b').publish('a/b', 'heard').publish('a/c', 'unheard');
  }),

  scenario('properties reach version 5 unchanged, and earlier versions not at all', ({ join }) => {
    join(mqtt5).connect().subscribe('t');
    join(mqtt4).connect().subscribe('t');
    const odd = { contentType: 'tëxt', correlationData: Buffer.of(0, 255), userProperties: { ['n'.repeat(300)]: 'v' } };
    join(mqtt5).connect().publish('t', 'm', { properties: PROPERTIES }).publish('t', 'm', { properties: odd });
  }),

  scenario('a message expires while it waits', ({ join, wait }) => {
    const subscriber = join(mqtt5).resume().subscribe('t').disconnect();
    const expiring = (messageExpiryInterval: number) => ({ ...QOS1, properties: { messageExpiryInterval } });
    join(mqtt5)
      .connect()
      .publish('t', 'brief', expiring(1))
      .publish('t', 'lasting', expiring(101))
      .publish('r', 'brief', { ...expiring(1), retain: true });
    wait(1500);
    subscriber.resume().subscribe('r');
  }),

  scenario('topic aliases, in both directions', ({ join }) => {
    join(mqtt5)
      .connect({ properties: { topicAliasMaximum: 1 } })
      .subscribe('#');
    const alias = (topicAlias: number) => ({ properties: { topicAlias } });
    const publisher = join(mqtt5)
      .connect()
      .publish('x', 'short')
      .publish('a/b', '1', alias(16))
      .publish('', '2', alias(16));
    publisher.publish('c/d', '3', alias(16)).publish('', '4', alias(16)).publish('', 'unset', alias(2));
    join(mqtt5).connect().publish('a', 'too high', alias(17));
    join(mqtt5).connect().publish('a', 'zero', alias(0));
  }),

  scenario('ten messages are in flight, or fewer if the client says so', ({ join }) => {
    const usual = join(mqtt4).connect().subscribe('t');
    const careful = join(mqtt5)
      .connect({ properties: { receiveMaximum: 2 } })
      .subscribe('t');
    const publisher = join(mqtt4).connect();
    for (let count = 1; count <= 11; count++) publisher.publish('t', String(count), QOS1);
    usual.puback(3);
    careful.puback(2);
  }),

  scenario('a message that is too large for the subscriber is dropped', ({ join }) => {
    join(mqtt5)
      .connect({ properties: { maximumPacketSize: 60, receiveMaximum: 1 } })
      .subscribe('t');
    join(mqtt4).connect().publish('t', 'x'.repeat(53), QOS1).publish('t', 'x'.repeat(52), QOS1);
  }),

  scenario('a retained message goes to later subscribers, until an empty one removes it', ({ join }) => {
    join(mqtt4).connect().subscribe('r/a');
    const publisher = join(mqtt5)
      .connect()
      .publish('r/a', 'old', RETAINED)
      .publish('r/a', 'new', { ...RETAINED, properties: PROPERTIES });
    publisher.publish('r/a', 'not retained').publish('r.b', 'dotted', { retain: true });
    join(mqtt5).connect().subscribe('r/a').subscribe('r/b');
    const later = join(mqtt4).connect().subscribe({ topic: 'r/a', qos: 0 }).subscribe({ topic: 'r/a', qos: 0 });
    publisher.publish('r/a', '', RETAINED);
    later.subscribe('r/a');
  }),

  scenario('retain handling, and retain as published', ({ join }) => {
    const publisher = join(mqtt4).connect().publish('r', 'kept', RETAINED);
    join(mqtt5).connect().subscribe({ topic: 'r', rh: 1 }).subscribe({ topic: 'r', rh: 1 });
    join(mqtt5).connect().subscribe({ topic: 'r', rh: 2, rap: true });
    publisher.publish('r', 'flagged', RETAINED).publish('r', 'plain');
  }),

  scenario('retained messages for a wildcard, and with a subscription id', ({ join }) => {
    join(mqtt4).connect().publish('r/a', 'A', { retain: true }).publish('rr', 'other', { retain: true });
    const suback = 'd suback granted=[1] messageId=';
    join(mqtt5)
      .connect()
      .subscribe('r/#')
      .onLeveret(
        'RabbitMQ sends no retained messages for a wildcard',
        `${suback}1`,
        'd publish payload="A" retain=true topic="r/a"',
      )
      .subscribe('r/a', 5)
      .onLeveret(
        "RabbitMQ leaves the subscription's id out of a retained message",
        `${suback}2`,
        'd publish payload="A" properties={subscriptionIdentifier=5} retain=true topic="r/a"',
      );
  }),
];
