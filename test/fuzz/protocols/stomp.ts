import type { Random } from '../../../compat/differential/generator/random.ts';
import { StompClient } from '../../../compat/protocols/stomp/client.ts';
import { frameOf, type Headers } from '../../../compat/protocols/stomp/wire.ts';
import type { FuzzTarget } from './fuzz.ts';

const ODD = [
  '',
  ' ',
  '-1',
  '256',
  '1e3',
  '9'.repeat(30),
  'é',
  'é'.repeat(200),
  '\\n',
  '\\c',
  '%2F',
  '@@',
  '__proto__',
  'true',
];
const DESTINATIONS = [
  ...[
    '/queue/a',
    '/queue/b',
    'c',
    '/topic/a.b',
    '/topic/#',
    '/exchange/amq.fanout',
    '/exchange/amq.direct/a',
    '/amq/queue/a',
  ],
  ...[
    '/reply-queue/a',
    '/temp-queue/t',
    '/amq/queue/amq.rabbitmq.reply-to',
    '/queue/amq.rabbitmq.reply-to',
    '/queue/\\n',
    '/exchange/no',
  ],
];
const VALUES: Record<string, (string | number)[]> = {
  ack: ['auto', 'client', 'client-individual'],
  'auto-delete': ['true', 'false'],
  CC: ['a'],
  'content-type': ['text/plain'],
  durable: ['true', 'false'],
  exclusive: ['true', 'false'],
  expiration: [0, 500],
  persistent: ['true'],
  'prefetch-count': [0, 1, 5],
  priority: [0, 9],
  receipt: ['r'],
  'reply-to': ['/temp-queue/t', '/temp-queue/', 'amq.rabbitmq.reply-to', 'a'],
  requeue: ['false'],
  timestamp: [1],
  transaction: ['t', 'u'],
  'user-id': ['guest'],
  'x-dead-letter-exchange': ['amq.fanout'],
  'x-expires': [500],
  'x-max-length': [0, 1],
  'x-priority': [1],
  'x-queue-name': ['named', 'a'],
  'x-queue-type': ['quorum', 'stream'],
  'x-stream-offset': ['first', 'offset=1', 'timestamp=1'],
};
const COMMANDS = [
  'SEND',
  'SEND',
  'SEND',
  'SUBSCRIBE',
  'SUBSCRIBE',
  'UNSUBSCRIBE',
  'ACK',
  'ACK',
  'NACK',
  'BEGIN',
  'COMMIT',
  'ABORT',
];
/** Stands for the session's id, which a client learns only from the broker. */
const SESSION = `session-${'?'.repeat(22)}`;

function frameFrom(random: Random): Buffer {
  const command = random.percent(2) ? random.pick(['DISCONNECT', 'CONNECT', 'OTHER']) : random.pick(COMMANDS);
  const id = random.below(2);
  const headers: Headers = {
    destination: random.pick(random.percent(80) ? DESTINATIONS.slice(0, 8) : DESTINATIONS),
    id,
  };
  if (command === 'SUBSCRIBE') headers.ack = random.pick(VALUES.ack);
  if (command.endsWith('ACK')) headers.id = headers['message-id'] = `T_${id}@@${SESSION}@@${random.between(1, 3)}`;
  if (['BEGIN', 'COMMIT', 'ABORT'].includes(command) || random.percent(15)) headers.transaction = 't';
  for (let left = random.below(4); left > 0; left--) {
    const name = random.pick([...Object.keys(VALUES), 'id', 'destination', 'content-length', 'n'.repeat(256)]);
    headers[name] = random.pick(random.percent(85) && VALUES[name] ? VALUES[name] : ODD);
  }
  return frameOf(command, headers, 'x'.repeat(random.percent(1) ? 70_000 : random.below(20)));
}

export const stompTarget: FuzzTarget = {
  adapter: 'stomp',

  session(random) {
    const login = { 'accept-version': random.pick(['1.0', '1.1', '1.2']), 'heart-beat': random.pick(['0,0', '1,1']) };
    const frames = Array.from({ length: random.between(1, 14) }, () => frameFrom(random));
    return random.percent(97) ? [frameOf('CONNECT', login), ...frames] : frames;
  },

  adapt(read, output) {
    const [session = SESSION] = /session-.{22}/.exec(output) ?? [];
    return Buffer.from(read.toString('latin1').replaceAll(SESSION, session), 'latin1');
  },

  async probe({ stompPort }) {
    const client = await StompClient.dial(stompPort).connect();
    await client.call('SUBSCRIBE', { destination: '/queue/probe', id: 1 });
    await client.call('SEND', { destination: '/queue/probe', persistent: true }, 'alive');
    if ((await client.nextText()) !== 'alive') throw new Error('another message came back');
    await client.call('DISCONNECT');
  },
};
