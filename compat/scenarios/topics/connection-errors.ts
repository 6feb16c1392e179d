import { FrameType, METHOD_IDS } from '../../../src/protocols/amqp091/codec/generated/protocol.ts';
import type { Client } from '../harness/client.ts';
import { scenario } from '../harness/scenario.ts';

const FRAME_MAX = 8192;

function methodPayload(id: number, fields = ''): Buffer {
  const payload = Buffer.from(`\0\0\0\0${fields}`, 'latin1');
  payload.writeUInt32BE(id);
  return payload;
}

function header(client: Client, bodyBytes: number, classId = 60, properties = '\0\0'): Client {
  const payload = Buffer.concat([Buffer.alloc(12), Buffer.from(properties, 'latin1')]);
  payload.writeUInt16BE(classId);
  payload.writeUInt32BE(bodyBytes, 8);
  return client.frame(`a header of class ${classId} for ${bodyBytes} bytes`, FrameType.header, payload);
}

function body(client: Client, bytes: number): Client {
  return client.frame(`a body frame of ${bytes} bytes`, FrameType.body, Buffer.alloc(bytes));
}

function publishing(client: Client): Client {
  return client.open().method('basic.publish', { routingKey: 'q' });
}

export const connectionErrors = [
  scenario('a bad frame end', ({ client }) => {
    client.open().frame('tx.select, ending in 0', FrameType.method, methodPayload(METHOD_IDS['tx.select']), 0);
  }),

  scenario('an unknown frame type', ({ client }) => {
    client.open().frame('a frame of type 9', 9);
    client.channel(0).frame('a frame of type 9', 9);
  }),

  scenario('a method that cannot be decoded', ({ client }) => {
    client.open().frame('basic.qos cut short', FrameType.method, methodPayload(METHOD_IDS['basic.qos'], '\0'));
    client.open().frame('tx.select and a stray byte', FrameType.method, methodPayload(METHOD_IDS['tx.select'], '\0'));
    client.open().frame('a method frame of 2 bytes', FrameType.method, Buffer.alloc(2));
  }),

  scenario('a payload of frame-max is tolerated, and no more', ({ connect }) => {
    const client = connect({ tune: { frameMax: FRAME_MAX } }).queue('q');
    body(header(publishing(client), FRAME_MAX), FRAME_MAX).inspect('q');
    body(header(publishing(client), FRAME_MAX + 1), FRAME_MAX + 1);
  }),

  scenario('a name that is not UTF-8', ({ client }) => {
    const name = 'q\udcff';
    client.queue(name).inspect(name).get(name).exchange(name, 'direct').consume('q', name);
    client.queue('q').bind('q', 'amq.direct', name).publish('amq.direct', name, 'm');
  }),

  scenario('an unknown method id', ({ client }) => {
    client.open().frame('method 60.999', FrameType.method, methodPayload((60 << 16) | 999));
    client.open().frame('method 999.10', FrameType.method, methodPayload((999 << 16) | 10));
  }),

  scenario('an unknown field type in arguments', ({ client }) => {
    const declare = methodPayload(METHOD_IDS['queue.declare'], '\0\0\x01q\0\0\0\0\x04\x01aZ\0');
    client.open().frame('queue.declare with a field of type Z', FrameType.method, declare);
  }),

  scenario('a method that a client may not send on a channel', ({ client }) => {
    client.open().method('queue.bind-ok').open().method('basic.get-empty').open().method('connection.open');
    client.open().method('connection.close', { replyCode: 200 });
  }),

  scenario('a channel that is not open, or is opened twice', ({ client }) => {
    client.method('basic.qos').method('channel.close').open().method('channel.open');
    body(client, 1);
  }),

  scenario('a close-ok that nothing asked for', ({ client }) => {
    client.open().method('channel.close-ok');
    client.channel(2).method('channel.close-ok');
  }),

  scenario('a method that does not belong on channel 0', ({ client }) => {
    const connection = client.channel(0);
    connection.method('channel.open').method('queue.declare', { queue: 'q' });
    connection.method('connection.open', { virtualHost: '/' }).method('connection.tune-ok');
    body(connection, 1);
  }),

  scenario('content with no publish before it', ({ client }) => {
    header(client.open(), 1);
    body(client.open(), 1);
  }),

  scenario('something else where the header is due', ({ client }) => {
    publishing(client).method('basic.qos');
    body(publishing(client), 1);
    header(publishing(client), 1, 50);
  }),

  scenario('something else where the body is due', ({ client }) => {
    header(publishing(client), 1).method('basic.qos');
    header(header(publishing(client), 1), 1);
    body(header(publishing(client), 2), 1).method('channel.close');
  }),

  scenario('other channels and heartbeats may come between the frames of a message', ({ client }) => {
    header(publishing(client.queue('q')), 3);
    client.channel(2).send('q', 'overtakes');
    body(client, 1).channel(0).frame('a heartbeat', FrameType.heartbeat);
    body(body(client, 0), 2).drain('q');
  }),

  scenario('a body over the limit is judged once it has all arrived', ({ client }) => {
    const piece = Buffer.alloc(64 * 1024);
    header(publishing(client), 256 * piece.length + 1).raw('writes all but the last byte', (wire) => {
      for (let count = 0; count < 256; count++) wire.sendFrame(FrameType.body, 1, piece);
    });
    body(client, 1);
  }),

  scenario('a heartbeat on a channel other than 0', ({ client }) => {
    client.open().frame('a heartbeat', FrameType.heartbeat);
  }),

  scenario('channel-max limits the count of channels, not their numbers', ({ connect }) => {
    const client = connect({ tune: { channelMax: 2 } });
    client.channel(65_535).queue('q').close();
    client.channel(500).inspect('q').channel(7).inspect('q').channel(1).method('channel.open');
  }),

  scenario('a consumer tag that is in use on the channel', ({ client }) => {
    client.queue('a').queue('b').consume('a', 'c').channel(2).consume('a', 'c').consume('b', 'c');
  }),

  scenario('what is not implemented', ({ client }) => {
    client.send('q', 'm', { immediate: true }).call('basic.qos', { prefetchSize: 10 });
    client.call('channel.flow', { active: false }).call('basic.recover').call('basic.recover-async');
  }),

  scenario('methods that only get their ok', ({ client }) => {
    client.call('channel.flow', { active: true }).call('access.request', { realm: '/data', active: true });
    client.channel(0).call('connection.update-secret', { newSecret: Buffer.from('guest'), reason: 'renewal' });
    client.queue('q');
  }),

  scenario('a closing channel is ignored until close-ok, and its number is then free', ({ connect }) => {
    const client = connect({ answersCloses: false }).inspect('gone');
    client.method('queue.declare', { queue: 'ignored' }).method('basic.qos', { prefetchSize: 10 });
    body(header(client.method('basic.publish', { exchange: 'gone' }), 1), 1);
    client.method('channel.close-ok').method('channel.open').inspect('ignored');
  }),

  scenario('a crossing channel.close is answered', ({ connect }) => {
    const client = connect({ answersCloses: false }).inspect('gone');
    client.method('channel.close', { replyCode: 200 }).method('channel.close-ok').method('channel.open');
  }),

  scenario('a closing connection is ignored until close-ok, and then the socket closes', ({ connect, other }) => {
    const client = connect({ answersCloses: false }).queue('q').send('q', 'm').get('q').call('basic.recover');
    client.method('queue.declare', { queue: 'ignored' });
    other.drain('q').inspect('ignored');
    client.channel(0).method('connection.close-ok');
  }),

  scenario('nowait suppresses replies', ({ client }) => {
    const nowait = { nowait: true };
    client.queue('q', nowait).exchange('x', 'fanout', nowait).bind('q', 'x', '', nowait);
    client.bindExchange('x', 'amq.fanout', '', nowait).publish('amq.fanout', '', 'm').consume('q', 'c', nowait);
    client.cancel('c', nowait).unbindExchange('x', 'amq.fanout', '', nowait).purge('q', nowait);
    client
      .queue('q', { passive: true, ...nowait })
      .deleteExchange('x', nowait)
      .deleteQueue('q', nowait);
    client.call('confirm.select', {}, nowait).send('q', 'm').inspect('q');
  }),

  scenario('nowait does not suppress errors', ({ client }) => {
    const nowait = { nowait: true };
    client.queue('amq.q', nowait).bind('gone', 'amq.direct', '', nowait).consume('gone', 'c', nowait);
    client.purge('gone', nowait).deleteExchange('amq.direct', nowait);
  }),
];
