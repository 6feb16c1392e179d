import { scenario } from '../../scenarios/harness/scenario.ts';
import { type StompActor, stomp } from './actor.ts';

const V12 = { 'accept-version': '1.2' };
const ERROR = 'ERROR content-type:text/plain';
const VERSIONS = 'version:1.0,1.1,1.2';
const fill = (sender: StompActor, destination: string, ...bodies: string[]) => {
  for (const body of bodies) sender.send(destination, body);
};

export const stompAlone = [
  scenario('versions and heart-beats', ({ join }) => {
    join(stomp).connect({});
    join(stomp).connect({ 'accept-version': '1.0,1.1', 'heart-beat': '30500,60000' }, 'STOMP');
    join(stomp).connect({ 'accept-version': '1.2,1.0,2.0', login: 'guest', passcode: 'guest', 'heart-beat': '0,0' });
    join(stomp)
      .connect({ login: ' guest', passcode: ' guest' })
      .subscribe(' /queue/q', { id: ' 1' })
      .send(' /queue/q', 'x', { h: '  v ' });
  }),

  scenario('refused logins', ({ join }) => {
    const oneTry = 'a connection has one try';
    join(stomp).send('/queue/q', 'early').connect().frame('DISCONNECT', { receipt: 'bye' });
    join(stomp)
      .connect({ 'accept-version': '2.0' })
      .onLeveret(
        oneTry,
        `d ${ERROR} message:Version mismatch ${VERSIONS} "Supported versions are 1.0,1.1,1.2\\n"`,
        'd closed',
      );
    join(stomp)
      .connect({ ...V12, login: 'guest', passcode: 'wrong' })
      .onLeveret(oneTry, `e ${ERROR} message:Bad CONNECT ${VERSIONS} "Access refused for user 'guest'"`, 'e closed');
    join(stomp)
      .connect({ ...V12, host: 'nowhere' })
      .onLeveret(
        oneTry,
        `f ${ERROR} message:Bad CONNECT ${VERSIONS} "Virtual host 'nowhere' access denied"`,
        'f closed',
      );
  }),

  scenario('a queue keeps messages, and shares them', ({ join }) => {
    const [sender, first, second] = [join(stomp).connect(), join(stomp).connect(), join(stomp).connect({})];
    sender.send('/queue/q', 'kept', { receipt: 'r1', persistent: true }).send('q', '', { receipt: 'r2' });
    first.subscribe('/queue/q', { id: 'one', receipt: 's' });
    second.subscribe('/amq/queue/q');
    fill(sender, '/amq/queue/q', 'a', 'b');
    first.frame('UNSUBSCRIBE', { id: 'one', receipt: 'u' });
    second.frame('UNSUBSCRIBE', { destination: '/amq/queue/q', receipt: 'u' });
    sender.send('/queue/q', 'for nobody').send('/amq/queue/missing', 'dropped', { receipt: 'r3' });
  }),

  scenario('topics and exchanges', ({ join }) => {
    const [sender, all, some] = [join(stomp).connect(), join(stomp).connect(), join(stomp).connect()];
    all.subscribe('/topic/#', { id: 1 }).subscribe('/exchange/amq.fanout', { id: 2 });
    some.subscribe('/topic/a.*', { id: 1 }).subscribe('/exchange/amq.direct/k%2F1', { id: 2 });
    sender.send('/topic/a.b', '1').send('/exchange/amq.topic/b', '2').send('/topic/é%2F 50%', '3');
    sender
      .send('/exchange/amq.fanout', '4')
      .send('/exchange/amq.fanout/key', '5')
      .send('/exchange/amq.direct/k%2F1', '6');
  }),

  scenario('a durable subscription', ({ join, client }) => {
    const durable = { id: 'mine', durable: true, 'auto-delete': false };
    const [sender, reader] = [join(stomp).connect(), join(stomp).connect()];
    reader.subscribe('/topic/news', { ...durable, receipt: 1 }).frame('UNSUBSCRIBE', { id: 'mine', receipt: 2 });
    sender.send('/topic/news', 'meanwhile', { receipt: 3 });
    reader.subscribe('/topic/news', durable).frame('UNSUBSCRIBE', { ...durable, receipt: 4 });
    sender.send('/topic/news', 'missed', { receipt: 5 });
    reader.subscribe('/topic/news', { ...durable, receipt: 6 }).subscribe('/topic/news', { durable: true });
    reader
      .subscribe('/topic/a.b', { ...durable, id: 'my', receipt: 7 })
      .subscribe('/topic/é', { ...durable, id: 'ü', receipt: 8 });
    client.inspect('stomp-subscription-E0gG4M2eISwKyq6lEnGMBQ');
    reader.subscribe('/topic/news', { id: 'n', 'x-queue-name': 'named', receipt: 9 });
    client.inspect('named');
    reader.frame('DISCONNECT', { receipt: 10 });
    client.inspect('named');
  }),

  scenario('acknowledging', ({ join }) => {
    const [sender, reader] = [join(stomp).connect(), join(stomp).connect()];
    fill(sender, '/queue/q', '1', '2', '3', '4', '5', '6');
    reader.subscribe('/queue/q', { id: 's', ack: 'client', 'prefetch-count': 2 }).answer('ACK', 2).answer('NACK', 4);
    reader.frame('DISCONNECT', { receipt: 'bye' });
    const later = join(stomp).connect({ 'accept-version': '1.1' });
    later.subscribe('/queue/q', { id: 's', ack: 'client-individual', 'prefetch-count': 2 });
    later
      .answer('ACK', 2)
      .answer('NACK', 1, { requeue: false })
      .answer('NACK', 3)
      .answer('ACK', 4, { receipt: 'r' })
      .answer('ACK', 4);
  }),

  scenario('a cumulative ack', ({ join, client }) => {
    const reader = join(stomp).connect();
    reader.subscribe('/queue/p', { id: 'p', ack: 'client' }).subscribe('/queue/q', { id: 'q', ack: 'client' });
    reader
      .send('/queue/p', 'unanswered')
      .send('/queue/q', 'answered')
      .answer('ACK', 2)
      .frame('DISCONNECT', { receipt: 'bye' });
    client.inspect('q');
    client
      .inspect('p')
      .onLeveret('an ACK covers only its own subscription', 'a1 queue.declare-ok queue=p messages=1 consumers=0');
  }),

  scenario('transactions', ({ join }) => {
    const [sender, reader] = [join(stomp).connect(), join(stomp).connect()];
    const [t, u] = [{ transaction: 't' }, { transaction: 'u' }];
    reader.subscribe('/queue/q', { id: 's', ack: 'client', 'prefetch-count': 2 });
    sender
      .frame('BEGIN', { ...t, receipt: 'b' })
      .frame('BEGIN', u)
      .send('/queue/q', '1', { ...t, receipt: 's1' });
    sender
      .send('/queue/q', 'never', { ...u, receipt: 's2' })
      .send('/queue/q', '2', t)
      .send('/queue/q', '3', t);
    sender.frame('ABORT', { ...u, receipt: 'a' }).frame('COMMIT', { ...t, receipt: 'c' });
    reader
      .frame('BEGIN', t)
      .answer('ACK', 1, t)
      .frame('ABORT', t)
      .frame('BEGIN', t)
      .answer('ACK', 2, t)
      .frame('COMMIT', t);
    sender.send('/queue/q', '4').frame('COMMIT', t).frame('ABORT', u).frame('BEGIN').send('/queue/q', 'x', t);
  }),

  scenario('a request and its reply', ({ join }) => {
    const [asker, server] = [join(stomp).connect(), join(stomp).connect()];
    server.subscribe('/queue/rpc', { id: 1 });
    asker
      .send('/queue/rpc', 'q1', { 'reply-to': '/temp-queue/r' })
      .send('/queue/rpc', 'q2', { 'reply-to': '/temp-queue/r' });
    server.send('/reply-queue/amq.gen-<1>', 'answer', { 'correlation-id': 7 });
    asker.send('/queue/rpc', 'q3', { 'reply-to': '/topic/answers' }).send('/queue/rpc', 'q4', { 'reply-to': 'plain' });
    asker.send('/temp-queue/r', 'x').subscribe('/temp-queue/r').frame('UNSUBSCRIBE', { id: '/temp-queue/r' });
  }),

  scenario('escapes, repeated headers and bodies', ({ join }) => {
    const client = join(stomp).connect().subscribe('/queue/q', { id: 1, ack: 'client-individual' });
    client
      .send('/queue/q', 'x', { 'k\\c\\\\': 'v\\n\\r\\c', url: 'http://h:1', empty: '', space: ' v ', é: 'ü' })
      .answer('ACK', 1, { receipt: 'r\\c1' });
    client.send('/queue/q', 'a\0b', { 'content-length': 3 });
    client.raw('\n\r\n\0SEND\r\ndestination:/queue/q\r\nh:1\r\nh:2\r\n\r\nline\r\n\0\n');
    client.raw('SEND\ndesti').raw('nation:/queue/q\n\nin pi').raw('eces\0');
  }),

  scenario('mistakes that leave the connection open', ({ join }) => {
    const client = join(stomp).connect();
    for (const destination of [
      '/nowhere/q',
      'a/b',
      '',
      '/queue',
      '/queue/',
      '/queue/a/b',
      '/topic/',
      '/exchange/',
      '/exchange/a/b/c',
      '/amq/queue',
      '/amq/q',
      '/reply-queue/',
    ])
      client.send(destination, 'x');
    client
      .frame('SEND')
      .frame('SUBSCRIBE', { id: 1 })
      .frame('UNSUBSCRIBE')
      .frame('UNSUBSCRIBE', { id: 9 })
      .frame('PING', { receipt: 1 });
    client.send('/queue/q', 'x', { 'message-id': 1 }).send('/queue/q', 'x', { priority: 'high' });
    client
      .subscribe('/queue/q', { ack: 'never' })
      .subscribe('/queue/q', { 'prefetch-count': 'many' })
      .subscribe('/queue/p', { 'x-expires': 'soon' });
    client
      .frame('ACK')
      .frame('NACK', { id: 'x' })
      .frame('ACK', { id: 'T_x@@s@@1' })
      .frame('DISCONNECT', { receipt: 'still open' });
  }),

  scenario('mistakes that close the connection', ({ join, client }) => {
    join(stomp).connect().send('/exchange/missing/k', 'x');
    join(stomp).connect().subscribe('/amq/queue/missing', { id: 1 });
    join(stomp).connect().subscribe('/exchange/missing/k', { id: 1, 'x-queue-name': 'left' });
    join(stomp).connect().subscribe('/queue/q', { id: 1 }).subscribe('/queue/q', { id: 1 });
    join(stomp).connect().subscribe('/queue/q', { id: 1, 'x-max-length': 1 });
    join(stomp).connect().send('/queue/q', 'x', { 'user-id': 'somebody' });
    client.inspect('left');
  }),

  scenario('frames that cannot be parsed', ({ join }) => {
    const refused = (name: string, kind: string, cause: string): [string, ...string[]] => [
      'it names the cause',
      `${name} ${ERROR} message:${kind.toLowerCase()} ${VERSIONS} "${kind} - ${cause}"`,
      `${name} closed`,
    ];
    join(stomp)
      .connect()
      .raw('SEND\nno colon\n\n\0')
      .onLeveret(...refused('c', 'SYNTAX_ERROR', 'a header has no colon'));
    join(stomp)
      .connect()
      .raw('SEND\nh:\\t\n\n\0')
      .onLeveret(
        ...refused('d', 'SYNTAX_ERROR', 'a header has a backslash that is not followed by n, r, c or a backslash'),
      );
    join(stomp)
      .connect()
      .raw('SEND\ncontent-length:1\n\nlong\0')
      .onLeveret(...refused('e', 'FRAME_ERROR', 'no NUL follows the 1 bytes that content-length announced'));
  }),
];
