import { tableOf } from '../../../src/message/field.ts';
import { writeTable } from '../../../src/message/table.ts';
import { Writer } from '../../../src/message/writer.ts';
import type { Fields } from '../../wire-client.ts';
import type { Client } from '../harness/client.ts';
import { showBytes } from '../harness/notation.ts';
import { scenario } from '../harness/scenario.ts';
import { type Table, toTable } from '../harness/values.ts';

const HEADER = 'AMQP\x00\x00\x09\x01';
const OFFER = { channelMax: 2047, frameMax: 131_072, heartbeat: 0 };
const WANTS_REASON = { clientProperties: toTable({ capabilities: { authentication_failure_close: true } }) };
const HEARTBEAT_FRAME = 8;

const plain = (response: string) => ({ response: Buffer.from(response) });

function amqplain(credentials: Table): Fields<'connection.start-ok'> {
  const writer = new Writer();
  writeTable(writer, toTable(credentials));
  return { mechanism: 'AMQPLAIN', response: writer.take().subarray(4) };
}

/** Leaves `connection.start` out of the transcript. One scenario shows it in full. */
function greeted(socket: Client): Client {
  return socket.observe('writes the protocol header', async (wire) => {
    wire.socket.write(HEADER, 'latin1');
    return (await wire.take()).method.name;
  });
}

function loggingIn(socket: Client, fields: Fields<'connection.start-ok'> = {}): Client {
  return greeted(socket).method('connection.start-ok', { mechanism: 'PLAIN', ...plain('\0guest\0guest'), ...fields });
}

function tuning(socket: Client, fields: Fields<'connection.tune-ok'> = {}): Client {
  return loggingIn(socket).method('connection.tune-ok', { ...OFFER, ...fields });
}

/** The answer to a wrong header is not a frame, so it is read without the client's parser. */
function offerHeader(socket: Client, header: string): void {
  socket.observe(`writes ${showBytes(Buffer.from(header, 'latin1'))}`, async (wire) => {
    const answer: Buffer[] = [];
    wire.socket.removeAllListeners('data').on('data', (chunk) => answer.push(chunk));
    wire.socket.write(header, 'latin1');
    await wire.until(() => wire.closed);
    return showBytes(Buffer.concat(answer));
  });
}

/** A refusal that sends nothing: the socket is still open after 2 s, and closed after 4 s. */
function silentDrop(name: string, provoke: (socket: Client) => void) {
  return scenario(name, ({ dial, wait }) => {
    provoke(dial());
    wait(2000);
    wait(2000);
  });
}

export const handshake = [
  scenario('what the server offers', ({ dial }) => {
    const login = { mechanism: 'PLAIN', ...plain('\0guest\0guest'), locale: 'xx_XX' };
    const socket = dial().bytes(HEADER).method('connection.start-ok', login).method('connection.tune-ok', OFFER);
    socket.call('connection.open', { virtualHost: '/' }).disconnect();
  }),

  scenario('the other mechanisms', ({ dial }) => {
    for (const login of [amqplain({ LOGIN: 'guest', PASSWORD: 'guest' }), { mechanism: 'ANONYMOUS', ...plain('') }]) {
      loggingIn(dial(), login).method('connection.tune-ok', OFFER).method('connection.open', { virtualHost: '/' });
    }
  }),

  scenario('other protocol headers', ({ dial }) => {
    for (const header of ['AMQP\x00\x00\x09\x02', 'GET / HTTP/1.1\r\n\r\n']) offerHeader(dial(), header);
    const old = dial();
    offerHeader(old, 'AMQP\x01\x01\x08\x00');
    old.onLeveretAs(['3.13'], 'AMQP 0-8 is not spoken', '"AMQP\\u0000\\u0000\\t\\u0001"', 'e socket closed');
    offerHeader(dial(), 'AMQP\x00\x01\x00\x00');
    dial().bytes('AMQP\x01\x01\x00\x09');
  }),

  scenario('a header that comes in pieces', ({ dial }) => {
    dial().bytes(HEADER.slice(0, 3)).bytes(HEADER.slice(3));
  }),

  scenario('a refused login, for a client that wants the reason', ({ dial }) => {
    loggingIn(dial(), { ...WANTS_REASON, ...plain('\0guest\0wrong') });
    loggingIn(dial(), { ...WANTS_REASON, ...plain('\0nobody\0guest') });
    loggingIn(dial(), { ...WANTS_REASON, ...plain('\0guest\0') });
    loggingIn(dial(), { ...WANTS_REASON, ...amqplain({ LOGIN: 'guest', PASSWORD: 'wrong' }) });
  }),

  silentDrop('a refused login, for any other client', (socket) => loggingIn(socket, plain('\0guest\0wrong'))),
  silentDrop('an unknown mechanism', (socket) => loggingIn(socket, { ...WANTS_REASON, mechanism: 'CRAM-MD5' })),
  silentDrop('PLAIN with an authorisation id', (socket) => {
    loggingIn(socket, { ...WANTS_REASON, ...plain('admin\0guest\0guest') });
  }),
  silentDrop('PLAIN with the login as its authorisation id', (socket) => {
    loggingIn(socket, { ...WANTS_REASON, ...plain('guest\0guest\0guest') });
  }),
  silentDrop('AMQPLAIN without a password', (socket) => {
    loggingIn(socket, { ...WANTS_REASON, ...amqplain({ LOGIN: 'guest' }) });
  }),
  silentDrop('a start-ok of 9 kB', (socket) => {
    loggingIn(socket, { clientProperties: tableOf({ padding: { type: 'S', value: 'x'.repeat(9000) } }) });
  }),
  silentDrop('frame-max below 4096', (socket) => tuning(socket, { frameMax: 4095 })),
  silentDrop('frame-max above the offer', (socket) => tuning(socket, { frameMax: OFFER.frameMax + 1 })),
  silentDrop('frame-max 0', (socket) => tuning(socket, { frameMax: 0 })),
  silentDrop('channel-max above the offer', (socket) => tuning(socket, { channelMax: OFFER.channelMax + 1 })),
  silentDrop('channel-max 0', (socket) => tuning(socket, { channelMax: 0 })),
  silentDrop('connection.open before the login', (socket) => {
    greeted(socket).method('connection.open', { virtualHost: '/' });
  }),

  scenario('channel.open before connection.open', ({ dial }) => {
    tuning(dial()).channel(1).method('channel.open');
  }),

  scenario('a start-ok of 7 kB', ({ dial }) => {
    loggingIn(dial(), { clientProperties: toTable({ padding: 'x'.repeat(7000) }) });
  }),

  scenario('frame-max from 4096 to 8191', ({ dial, wait }) => {
    const reason = 'frame-max 4096 is accepted, as the specification asks and as older amqplib sends';
    for (const [peer, frameMax] of Object.entries({ c: 4096, d: 8191 })) {
      const socket = tuning(dial(), { frameMax }).method('connection.open', { virtualHost: '/' });
      socket.onLeveretAs(['4.2'], reason, `${peer}0 connection.open-ok`);
      wait(4000);
      socket.onLeveretAs(['4.2'], reason);
    }
  }),

  scenario('a body is cut into frames of the agreed size', ({ connect }) => {
    const client = connect({ tune: { frameMax: 8192 } });
    client.queue('q').send('q', 'x'.repeat(20_000));
    client.observe('gets it, and counts the bytes', async (wire, channel) => {
      const before = wire.socket.bytesRead;
      await wire.call(channel, 'basic.get', { queue: 'q' });
      return `${wire.socket.bytesRead - before} bytes`;
    });
  }),

  scenario('an unknown vhost', ({ dial }) => {
    for (const virtualHost of ['nowhere', '']) tuning(dial()).call('connection.open', { virtualHost });
  }),

  scenario('a client that says nothing is dropped after 10 s', ({ dial, wait }) => {
    dial().open();
    wait(8500);
    wait(3000);
  }),

  scenario('a client that stops after the header is dropped', ({ dial, wait }) => {
    greeted(dial());
    wait(8500);
    wait(6000);
  }),

  scenario('a heartbeat of 0 or above the offer is taken as given', ({ dial, wait }) => {
    const sockets = [0, 600].map((heartbeat) =>
      tuning(dial(), { heartbeat }).call('connection.open', { virtualHost: '/' }),
    );
    wait(11_000);
    for (const socket of sockets) socket.observe('counts heartbeats', (wire) => `${wire.heartbeats}`).disconnect();
  }),

  scenario('the server beats about every half interval', ({ connect, wait }) => {
    const client = connect({ tune: { heartbeat: 2 } }).open();
    for (let second = 0; second < 7; second++) {
      wait(1000);
      client.channel(0).frame('a heartbeat', HEARTBEAT_FRAME);
    }
    client.observe('counts heartbeats', ({ heartbeats }) =>
      heartbeats >= 5 && heartbeats <= 9 ? '5 to 9' : `${heartbeats}`,
    );
  }),

  scenario('a silent client is dropped after two to three intervals, and its deliveries go back', (cast) => {
    cast
      .connect({ tune: { heartbeat: 2 } })
      .queue('q')
      .send('q', 'm')
      .get('q');
    cast.wait(3300);
    cast.wait(3500);
    cast.other.drain('q');
  }),
];
