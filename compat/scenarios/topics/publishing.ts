import type { FieldTable } from '../../../src/message/field.ts';
import type { PublishOptions } from '../harness/client.ts';
import { scenario } from '../harness/scenario.ts';
import { decimal, typed } from '../harness/values.ts';

const EVERY_PROPERTY: PublishOptions = {
  contentType: 'text/plain',
  contentEncoding: 'identity',
  headers: { h: 1 },
  deliveryMode: 2,
  priority: 200,
  correlationId: 'correlation',
  replyTo: 'replies',
  expiration: '60000',
  messageId: 'id',
  timestamp: 1_000_000_000n,
  type: 'type',
  userId: 'guest',
  appId: 'app',
  clusterId: 'cluster',
};

const EVERY_FIELD_TYPE = {
  t: true,
  b: typed('b', -128),
  B: typed('B', 255),
  s: typed('s', -32_768),
  u: typed('u', 65_535),
  I: typed('I', -(2 ** 31)),
  i: typed('i', 2 ** 32 - 1),
  l: typed('l', -(2n ** 63n)),
  f: typed('f', 1.5),
  d: typed('d', 0.1),
  D: decimal(12_345, 2),
  S: 'größe',
  x: Buffer.from([0, 255]),
  A: [1, 'a', [null]],
  T: typed('T', 1_000_000_000),
  F: { inner: { deep: typed('u', 1) } },
  V: null,
};

const namesIn = (table: FieldTable | undefined): string =>
  [...(table ?? [])].map(([name, { type, value }]) => (type === 'F' ? `${name}(${namesIn(value)})` : name)).join(' ');

export const publishing = [
  scenario('an unroutable message is returned if mandatory, and acked after that', ({ client }) => {
    client.confirms().publish('amq.direct', 'nowhere', 'm', { mandatory: true, ...EVERY_PROPERTY });
    client.send('nowhere', 'dropped').queue('q').send('q', 'routed', { mandatory: true });
  }),

  scenario('confirms count from the first select, on each channel', ({ client }) => {
    client.queue('q', { durable: true }).send('q', 'uncounted').confirms().send('q', 'm', { deliveryMode: 2 });
    client.confirms().send('q', 'm').channel(2).confirms().send('q', 'm');
  }),

  scenario('each publish of a burst is confirmed once', ({ client }) => {
    client.queue('q', { durable: true }).confirms().send('q', 'm', { deliveryMode: 2, times: 8 });
  }),

  scenario('a refused publish is neither acked nor nacked', ({ client }) => {
    client.confirms().publish('gone', '', 'm');
  }),

  scenario('values of expiration', ({ client }) => {
    const good = ['0', '007', '+5', '-0', '315360000000'];
    const bad = ['315360000001', '', '-1', '1.5', '1e3', ' 5', '5 ', '0x10', 'soon'];
    for (const expiration of [...good, ...bad]) client.send('nowhere', 'm', { expiration });
  }),

  scenario('every property arrives', ({ client }) => {
    client.queue('q', { durable: true }).send('q', 'm', EVERY_PROPERTY).drain('q');
    client.quorumQueue('quorum').confirms().send('quorum', 'm', EVERY_PROPERTY).drain('quorum');
  }),

  scenario('every field type arrives intact', ({ client }) => {
    client.queue('q').send('q', 'm', { headers: EVERY_FIELD_TYPE });
    client.send('q', 'm', { headers: { 'not UTF-8': '\udcff\udcfe', '': 'no name' } }).drain('q');
  }),

  scenario('every field type survives dead-lettering', ({ client }) => {
    client.queue('dead').queue('q', { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'dead' });
    client.send('q', 'm', { headers: EVERY_FIELD_TYPE }).get('q').reject(1).drain('dead');
  }),

  scenario('empty and odd properties stay as they are', ({ client }) => {
    client.queue('q').send('q', 'none').send('q', 'empty table', { headers: {} }).send('q', 'm', { deliveryMode: 7 });
    client.send('q', 'zeros', { contentType: '', replyTo: '', deliveryMode: 0, priority: 0, timestamp: 0n }).drain('q');
  }),

  scenario('the order of headers', ({ client }) => {
    client.queue('q').send('q', 'm', { headers: { z: 1, a: { y: 1, b: 2 }, M: 3 } });
    client.observe('gets it, and lists its headers', async (wire, channel) => {
      const { properties } = await wire.call(channel, 'basic.get', { queue: 'q' });
      return namesIn(properties?.headers);
    });
    client.onLeveret("the publisher's header order is kept", 'z a(y b) M');
  }),

  scenario('the spelling of expiration', ({ client }) => {
    client.queue('q').send('q', 'm', { expiration: '0060000' }).get('q');
    client.onLeveret(
      "the publisher's spelling is kept",
      'a1 basic.get-ok tag=1 key=q messages=0 "m" expiration=0060000',
    );
  }),

  scenario('a body of several frames', ({ client }) => {
    client.queue('q').send('q', Buffer.alloc(300_000, 'leveret')).drain('q');
  }),
];
