import { arrayOf } from '../../../src/message/amqp10/encoder.ts';
import { amqp, type Value } from '../../../src/message/amqp10/value.ts';
import { scenario } from '../../scenarios/harness/scenario.ts';
import { typed } from '../../scenarios/harness/values.ts';
import { amqp10, SETTLED } from './actor.ts';
import { int, long, type MessageParts, message } from './wire.ts';

const UUID: Value = { type: 'uuid', value: Buffer.from('0123456789abcdef0123456789abcdef', 'hex') };

const SIMPLE_VALUES = {
  null: null,
  boolean: true,
  ubyte: amqp.ubyte(200),
  ushort: amqp.ushort(60_000),
  uint: 4_000_000_000,
  ulong: amqp.ulong(2 ** 40),
  byte: { type: 'byte', value: -1 },
  short: { type: 'short', value: -300 },
  int: int(-70_000),
  long: long(-(2n ** 53n) - 1n),
  float: { type: 'float', value: 1.5 },
  double: { type: 'double', value: 0.1 },
  timestamp: amqp.timestamp(1_000_000_000_999),
  binary: Buffer.from('bytes'),
  string: 'é',
  symbol: amqp.symbol('name'),
  decimal: { type: 'opaque', value: Buffer.from('7400000001', 'hex') },
} as const;

export const FULL_MESSAGE: MessageParts = {
  header: { durable: true, priority: amqp.ubyte(3), ttl: 600_000 },
  deliveryAnnotations: { 'x-hop': 1 },
  annotations: {
    'x-list': [1, 'a'],
    'x-map': { a: true },
    'x-array': arrayOf('string', [amqp.string('a')]),
    'x-basic-type': 'order',
  },
  properties: {
    'message-id': UUID,
    'user-id': Buffer.from('guest'),
    to: '/queues/elsewhere',
    subject: 'subject',
    'reply-to': '/queues/a%20b',
    'correlation-id': amqp.ulong(42),
    'content-type': amqp.symbol('text/plain'),
    'content-encoding': amqp.symbol('gzip'),
    'absolute-expiry-time': amqp.timestamp(5),
    'creation-time': amqp.timestamp(1_000_000_000_999),
    'group-id': 'group',
    'group-sequence': 4,
    'reply-to-group-id': 'others',
  },
  applicationProperties: SIMPLE_VALUES,
  data: ['first ', 'second'],
  footer: { 'x-sum': 1 },
};

const MESSAGES: MessageParts[] = [
  FULL_MESSAGE,
  { data: [''] },
  { header: { durable: false }, value: 'text' },
  { header: {}, sequences: [[1, 'a'], [true]], footer: { 'x-sum': 2 } },
  {
    properties: { 'message-id': Buffer.from('id'), 'correlation-id': 'c'.repeat(300), 'reply-to': '/exchanges/x/k' },
    data: ['ids'],
  },
  {
    annotations: { 'x-exchange': 'false', 'x-routing-key': 'false', 'x-basic-priority': amqp.ubyte(2) },
    data: ['claims'],
  },
];

export const conversionScenarios = [
  scenario('a message reaches AMQP 1.0 unchanged', ({ client, join }) => {
    client.queue('q');
    const actor = join(amqp10).connect().sender(0, '/queues/q').consume(1, '/queues/q', 99, SETTLED);
    for (const parts of MESSAGES) actor.send(0, parts, { settled: true });
  }),

  scenario('from AMQP 1.0 to 0-9-1', ({ client, join }) => {
    client.queue('q');
    const actor = join(amqp10).connect().sender(0, '/queues/q');
    for (const parts of MESSAGES) actor.send(0, parts);
    client.drain('q');
  }),

  scenario('from 0-9-1 to AMQP 1.0', ({ client, join }) => {
    client.queue('q');
    join(amqp10).connect().consume(0, '/queues/q', 99, SETTLED);
    client.send('q', 'plain').send('q', 'full', {
      contentType: 'text/plain',
      contentEncoding: 'gzip',
      deliveryMode: 2,
      priority: 3,
      correlationId: 'urn:uuid:01234567-89ab-cdef-0123-456789abcdef',
      replyTo: 'a b/c',
      expiration: '600000',
      messageId: 'id',
      timestamp: 1_000_000_000n,
      type: 'order',
      userId: 'guest',
      appId: 'app',
      headers: {
        text: 'é',
        nul: 'a\0b',
        number: 5,
        flag: true,
        list: [1],
        table: { a: 1 },
        'x-list': ['a'],
        'x-table': { a: 1 },
        CC: ['none'],
        time: typed('T', 5n),
      },
    });
    client.send('q', message({ value: 'encoded' }), { type: 'amqp-1.0' });
  }),

  scenario('a headers exchange routes by application properties and annotations', ({ client, join }) => {
    client
      .queue('a')
      .queue('b')
      .bind('a', 'amq.headers', '', { size: 1 })
      .bind('b', 'amq.headers', '', { 'x-match': 'all-with-x', 'x-kind': 'k' });
    const actor = join(amqp10).connect().sender(0, '/exchanges/amq.headers');
    actor
      .send(0, { applicationProperties: { size: long(1) }, data: ['a'] })
      .send(0, { annotations: { 'x-kind': 'k' }, data: ['b'] })
      .send(0, 'none');
    client.drain('a').drain('b');
  }),
];
