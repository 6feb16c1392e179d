import { scenario } from '../../scenarios/harness/scenario.ts';
import { typed } from '../../scenarios/harness/values.ts';
import { stomp } from './actor.ts';

const DURABLE = { durable: true };

export const stompWithAmqp = [
  scenario('headers become properties', ({ join, client }) => {
    const sender = join(stomp).connect();
    sender.send('/queue/q', 'bare').send('/queue/q', 'full', {
      'content-type': 'text/plain',
      'content-encoding': 'gzip',
      'content-length': 4,
      persistent: true,
      priority: 3,
      'correlation-id': 'c',
      'reply-to': '/queue/r',
      expiration: 600000,
      'amqp-message-id': 'm',
      timestamp: 1234,
      type: 't',
      'user-id': 'guest',
      'app-id': 'a',
      custom: 5,
      receipt: 'r',
    });
    sender.send('/queue/q', 'transient', { persistent: false, receipt: 's' });
    client.drain('q');
  }),

  scenario('properties become headers', ({ join, client }) => {
    join(stomp).connect().subscribe('/queue/q', { id: 1, receipt: 'r' });
    client.send('q', 'bare').send('q', 'full', {
      contentType: 'text/plain',
      contentEncoding: 'gzip',
      deliveryMode: 2,
      priority: 3,
      correlationId: 'a:b',
      replyTo: 'r',
      expiration: '600000',
      messageId: 'm',
      timestamp: 1234n,
      type: 't',
      userId: 'guest',
      appId: 'a',
      clusterId: 'c',
    });
    client.send('q', 'typed', {
      deliveryMode: 1,
      headers: {
        s: 'a\nb',
        i: -5,
        l: typed('l', 2 ** 40),
        b: typed('b', 1),
        t: true,
        d: 1.5,
        a: [1],
        f: { x: 1 },
        v: null,
        'content-length': '99',
      },
    });
  }),

  scenario('a request from each side', ({ join, client }) => {
    const peer = join(stomp).connect();
    client.queue('rpc', DURABLE).queue('answers', DURABLE);
    peer.send('/amq/queue/rpc', 'question', { 'reply-to': '/temp-queue/t', receipt: 'r' });
    client.drain('rpc').send('amq.gen-<1>', 'answer');
    peer.subscribe('/amq/queue/rpc', { id: 1, receipt: 's' });
    client.send('rpc', 'question', { replyTo: 'answers' });
    peer.send('/reply-queue/answers', 'answer', { receipt: 't' });
    client.drain('answers');
  }),

  scenario('exchanges in both directions', ({ join, client }) => {
    const peer = join(stomp).connect();
    client.exchange('x', 'topic').queue('q', DURABLE).bind('q', 'x', 'to.amqp').bind('q', 'amq.topic', 'to.#');
    peer.subscribe('/exchange/x/to.stomp', { id: 1, receipt: 1 }).subscribe('/topic/from.*', { id: 2, receipt: 2 });
    peer.send('/exchange/x/to.amqp', '1', { receipt: 3 }).send('/topic/to.all', '2', { receipt: 4 });
    client.drain('q').publish('x', 'to.stomp', '3').publish('amq.topic', 'from.a/b', '4');
  }),

  scenario('what a destination declares', ({ join, client }) => {
    const peer = join(stomp).connect();
    peer.send('/queue/plain', 'x', { receipt: 1 }).send('/queue/transient', 'x', { persistent: false, receipt: 2 });
    peer.subscribe('/queue/auto', { id: 1, 'auto-delete': true, receipt: 3 });
    peer.subscribe('/queue/shared', { id: 2, durable: false, exclusive: false, receipt: 4 });
    peer.subscribe('/topic/t', { id: 3, 'x-queue-name': 'topic', receipt: 5 });
    peer.subscribe('/exchange/amq.direct/k', { id: 4, 'x-queue-name': 'exchange', receipt: 6 });
    client
      .queue('plain', DURABLE)
      .queue('auto', { ...DURABLE, autoDelete: true })
      .queue('shared', { autoDelete: true });
    client.queue('topic', { autoDelete: true }).inspect('exchange').inspect('transient');
  }),

  scenario('queue arguments, and dead letters', ({ join, client }) => {
    const peer = join(stomp).connect();
    const given = { 'x-max-length': 1, 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'dead' };
    client.queue('dead', DURABLE);
    peer.send('/queue/q', '1', { ...given, receipt: 1 }).send('/queue/q', '2', { receipt: 2 });
    peer.subscribe('/queue/q', { id: 1, ack: 'client' }).answer('NACK', 1, { requeue: false });
    client.queue('q', { ...DURABLE, ...given });
    peer.subscribe('/amq/queue/dead', { id: 2 });
  }),

  scenario('a deleted queue cancels its subscription', ({ join, client }) => {
    const peer = join(stomp)
      .connect()
      .subscribe('/queue/p', { id: 1, receipt: 1 })
      .subscribe('/queue/q', { receipt: 2 });
    client.deleteQueue('p').deleteQueue('q');
    peer.frame('UNSUBSCRIBE', { id: 1 });
  }),

  scenario('quorum queues and streams', ({ join, client }) => {
    const peer = join(stomp).connect();
    peer.send('/queue/quorum', 'x', { 'x-queue-type': 'quorum', receipt: 1 });
    peer.subscribe('/queue/quorum', { id: 1, ack: 'client' }).answer('NACK', 1).answer('ACK', 2);
    client
      .queue('log', { ...DURABLE, 'x-queue-type': 'stream' })
      .confirms()
      .fill('log', 'a', 'b');
    peer.subscribe('/amq/queue/log', { id: 2, ack: 'client', 'prefetch-count': 5, 'x-stream-offset': 'offset=1' });
    peer.subscribe('/amq/queue/log', { id: 3, ack: 'client', 'x-stream-offset': 'first' });
  }),
];
