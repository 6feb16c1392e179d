import { scenario } from '../../scenarios/harness/scenario.ts';
import { stomp } from '../stomp/actor.ts';
import { mqtt4, mqtt5 } from './actor.ts';
import { PROPERTIES } from './messages.ts';

export const withStomp = [
  scenario('MQTT to STOMP: topics, QoS and properties', ({ join }) => {
    join(stomp).connect().subscribe('/topic/a.#', { id: 1, receipt: 1 });
    join(mqtt4).connect().publish('a/b', 'zero').publish('a/b/c', 'one', { qos: 1, retain: true });
    const { messageExpiryInterval: _, ...lasting } = PROPERTIES;
    join(mqtt5).connect().publish('a', 'properties', { qos: 1, properties: lasting });
  }),

  scenario('STOMP to MQTT: destinations, persistence and headers', ({ join }) => {
    join(mqtt5).connect().subscribe('a/#');
    join(mqtt4).connect().subscribe('a/#');
    const headers = {
      'content-type': 'text/plain',
      'correlation-id': 'id',
      'x-reply-to-topic': 'r.s',
      mine: 'é',
      expiration: 60_000,
    };
    const sender = join(stomp)
      .connect()
      .send('/topic/a.b', 'bare')
      .send('/topic/a.b.c', 'persistent', { persistent: 'true', receipt: 1 });
    sender.send('/exchange/amq.topic/a', 'headers', headers);
  }),

  scenario("STOMP hears an MQTT client's will, and no retained message", ({ join }) => {
    const device = join(mqtt4)
      .connect({ will: { topic: 'status', payload: 'gone', qos: 1 } })
      .publish('status', 'here', { qos: 1, retain: true });
    join(stomp).connect().subscribe('/topic/status', { id: 1, receipt: 1 });
    device.leave();
  }),
];
