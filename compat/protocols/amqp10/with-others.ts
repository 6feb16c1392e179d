import { amqp } from '../../../src/message/amqp10/value.ts';
import { scenario } from '../../scenarios/harness/scenario.ts';
import { mqtt4, mqtt5 } from '../mqtt/actor.ts';
import { stomp } from '../stomp/actor.ts';
import { amqp10, SETTLED } from './actor.ts';
import { int } from './wire.ts';

const PROPERTIES = { 'message-id': 'id', 'correlation-id': 'c', 'content-type': amqp.symbol('text/plain') };
const HEADERS = { annotations: { 'x-note': 'n' }, applicationProperties: { text: 'é', number: int(7), flag: true } };

export const withOthers = [
  scenario('from AMQP 1.0 to STOMP', ({ join }) => {
    join(stomp).connect().subscribe('/topic/a', { id: 1, receipt: 1 });
    const sender = join(amqp10).connect().sender(0, '/exchanges/amq.topic/a').send(0, 'plain');
    const properties = { ...PROPERTIES, 'reply-to': '/queues/replies' };
    sender.send(0, { header: { durable: true, priority: amqp.ubyte(2) }, properties, ...HEADERS, data: ['full'] });
  }),

  scenario('from STOMP to AMQP 1.0', ({ client, join }) => {
    client.queue('q');
    join(amqp10).connect().consume(0, '/queues/q', 9, SETTLED);
    const headers = { persistent: true, 'content-type': 'text/plain', 'correlation-id': 'c', mine: 'a', 'x-mine': 'b' };
    join(stomp).connect().send('/amq/queue/q', 'plain').send('/amq/queue/q', 'full', headers);
  }),

  scenario('from AMQP 1.0 to MQTT', ({ join }) => {
    join(mqtt5).connect().subscribe('a/#');
    join(mqtt4).connect().subscribe('a/#');
    const sender = join(amqp10).connect().sender(0, '/exchanges/amq.topic/a.b').send(0, 'plain');
    const properties = { ...PROPERTIES, 'reply-to': '/exchanges/amq.topic/my.replies' };
    sender.send(0, {
      header: { durable: true },
      properties,
      applicationProperties: { number: int(7), text: 'é' },
      data: ['full'],
    });
    sender.send(0, {
      properties: { 'correlation-id': Buffer.from('bytes'), 'reply-to': '/queues/q' },
      annotations: HEADERS.annotations,
      value: true,
    });
  }),

  scenario('from MQTT to AMQP 1.0', ({ client, join }) => {
    client.queue('q').bind('q', 'amq.topic', '#');
    join(amqp10).connect().consume(0, '/queues/q', 9, SETTLED);
    join(mqtt4).connect().publish('a/b', 'plain');
    const properties = {
      contentType: 'text/plain',
      responseTopic: 'my/replies',
      correlationData: Buffer.from('c'),
      userProperties: { mine: 'a', 'x-mine': 'b' },
    };
    const publisher = join(mqtt5).connect().publish('a/b', 'full', { qos: 1, properties });
    publisher.publish('a', 'binary', { properties: { correlationData: Buffer.of(0, 255) } });
  }),
];
