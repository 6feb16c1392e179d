import { scenario } from '../../scenarios/harness/scenario.ts';
import { mqtt4, mqtt5 } from './actor.ts';

const QOS1 = { qos: 1 } as const;

export const sessions = [
  scenario('a session that lasts keeps its subscriptions and its messages', ({ client, join }) => {
    const subscriber = join(mqtt4)
      .resume()
      .subscribe(['a', { topic: 'b', qos: 0 }])
      .disconnect();
    const publisher = join(mqtt4).connect().publish('a', 'one', QOS1).publish('a', 'two');
    client
      .queue('mqtt-subscription-cqos1', { durable: true, 'x-expires': 86_400_000 })
      .inspect('mqtt-subscription-cqos0');
    subscriber.resume().puback(1).disconnect();
    publisher.publish('b', 'three', QOS1);
    subscriber.resume().unsubscribe('a').disconnect();
    publisher.publish('a', 'unheard', QOS1);
    subscriber.resume();
  }),

  scenario('what was not acknowledged comes again', ({ join }) => {
    const subscriber = join(mqtt5).resume().subscribe('a');
    join(mqtt4).connect().publish('a', 'one', QOS1).publish('a', 'two', QOS1).publish('a', 'three');
    subscriber.puback(1).puback(1).puback(77).leave().resume().puback(1).leave().resume();
  }),

  scenario('a clean start discards the session', ({ client, join }) => {
    const subscriber = join(mqtt4).resume().subscribe('a').disconnect();
    join(mqtt5).connect().publish('a', 'lost', QOS1);
    subscriber.connect().disconnect().resume();
    client.inspect('mqtt-subscription-cqos1');
  }),

  scenario('a session that does not last has exclusive queues', ({ client, join }) => {
    const subscriber = join(mqtt5).connect().subscribe('a');
    client.inspect('mqtt-subscription-cqos1');
    subscriber.disconnect({ properties: { sessionExpiryInterval: 60 } }).resume();
  }),

  scenario('a session expires', ({ join, wait }) => {
    const subscriber = join(mqtt5).resume({}, 2).subscribe('a').disconnect().resume({}, 2).disconnect();
    wait(2500);
    subscriber.resume({}, 0xffff_ffff);
  }),

  scenario('a later CONNECT or DISCONNECT changes when the session expires', ({ client, join, wait }) => {
    const longer = join(mqtt5)
      .resume({}, 1)
      .subscribe('a')
      .disconnect({ properties: { sessionExpiryInterval: 60 } });
    const shorter = join(mqtt5).resume().subscribe('a').disconnect().resume({}, 1).disconnect();
    const ended = join(mqtt5)
      .resume()
      .subscribe('a')
      .disconnect({ properties: { sessionExpiryInterval: 0 } });
    wait(1500);
    client.queue('mqtt-subscription-cqos1', { durable: true, 'x-expires': 60_000 });
    for (const each of [longer, shorter, ended]) each.resume();
  }),

  scenario('a session goes on in another version', ({ join }) => {
    join(mqtt5).resume({ clientId: 's' }).subscribe(['a', 'b'], 7).disconnect();
    const publisher = join(mqtt4).connect().publish('a', 'one', QOS1);
    join(mqtt5).resume({ clientId: 's' }).puback(1).disconnect();
    join(mqtt4).resume({ clientId: 's' }).unsubscribe('a').disconnect();
    publisher.publish('a', 'unheard', QOS1).publish('b', 'two', QOS1);
    join(mqtt5).resume({ clientId: 's' });
  }),

  scenario('a takeover hands the unacknowledged messages on', ({ join }) => {
    join(mqtt5).resume({ clientId: 's' }).subscribe('a');
    join(mqtt4).connect().publish('a', 'one', QOS1);
    join(mqtt5).resume({ clientId: 's' });
  }),

  scenario("deleting a session's queue closes its connection", ({ client, join }) => {
    join(mqtt5).resume().subscribe('a');
    client.deleteQueue('mqtt-subscription-cqos1');
  }),
];
