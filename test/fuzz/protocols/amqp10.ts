import { strictEqual } from 'node:assert';
import type { Random } from '../../../compat/differential/generator/random.ts';
import { connectRhea, textOf } from '../../../compat/protocols/amqp10/client.ts';
import { FULL_MESSAGE } from '../../../compat/protocols/amqp10/conversion-scenarios.ts';
import { VOLATILE } from '../../../compat/protocols/amqp10/link-scenarios.ts';
import {
  BEGIN,
  filters,
  frame,
  int,
  long,
  make,
  message,
  openFrames,
  type Plain,
  type PlainFields,
  receiverFrame,
  saslFrames,
  senderFrame,
  symbolMap,
  symbols,
} from '../../../compat/protocols/amqp10/wire.ts';
import { amqp } from '../../../src/message/amqp10/value.ts';
import type { FuzzTarget } from './fuzz.ts';

const QUEUES = ['classic', 'quorum', 'stream'];
const TEMPORARY = { dynamic: true, capabilities: symbols('temporary-queue') };
const PAIRED = { name: 'pair', 'snd-settle-mode': amqp.ubyte(1), properties: symbolMap({ paired: true }) };
const [REQUESTS, RESPONSES] = [8, 9];
const ODD: Plain[] = [
  null,
  true,
  0,
  2 ** 32 - 1,
  int(-1),
  long(-(2n ** 63n)),
  amqp.timestamp(-1),
  '',
  'é'.repeat(200),
  Buffer.of(255),
  [],
  [[null]],
  { a: {} },
  symbols('a'),
  make('accepted'),
  { type: 'double', value: Number.NaN },
];

class Client {
  private deliveryId = 0;

  constructor(private readonly random: Random) {}

  frames(): Buffer[] {
    const { random } = this;
    const opening = [
      ...saslFrames(),
      ...openFrames(
        this.odd({ 'max-frame-size': random.pick([512, 65_536]), 'idle-time-out': random.pick([0, 1000]) }),
      ),
      frame('begin', this.odd({ ...BEGIN, 'incoming-window': random.pick([0, 2, 1000, 1000]) })),
      senderFrame(REQUESTS, '/management', PAIRED),
      receiverFrame(RESPONSES, '/management', PAIRED),
      this.flow(RESPONSES, 50),
      this.declaration(),
      this.sender(0),
      this.receiver(1),
      this.flow(1, 5),
    ];
    return [...opening, ...Array.from({ length: random.between(1, 16) }, () => this.next()).flat()];
  }

  private next(): Buffer | Buffer[] {
    const { random } = this;
    return random.pick<() => Buffer | Buffer[]>([
      () => this.transfer(),
      () => this.transfer(),
      () => this.transfer(),
      () => this.disposition(),
      () => this.disposition(),
      () => this.flow(1, random.pick([0, 1, 100, 2 ** 32 - 1])),
      () => this.management(),
      () => [frame('detach', { handle: 0 }), this.sender(0)],
      () => [frame('detach', { handle: 1, closed: true }), this.receiver(1), this.flow(1, 3)],
      () => random.pick([frame('end'), frame('close'), frame('begin', BEGIN, undefined, random.pick([0, 1, 99]))]),
    ])();
  }

  /** Now and then, a field gets a value of a wrong type or size. */
  private odd(fields: PlainFields): PlainFields {
    const { random } = this;
    return random.between(0, 24) > 0 ? fields : { ...fields, [random.pick(Object.keys(fields))]: random.pick(ODD) };
  }

  private queue(): string {
    return `/queues/${this.random.pick(QUEUES)}`;
  }

  private sender(handle: number): Buffer {
    const target = this.random.pick([
      this.queue(),
      this.queue(),
      this.queue(),
      '/exchanges/amq.topic/a',
      '/queue',
      'classic',
      undefined,
      TEMPORARY,
    ]);
    return senderFrame(
      handle,
      target,
      this.odd({ name: 's', 'snd-settle-mode': amqp.ubyte(2), 'initial-delivery-count': 2 ** 32 - 2 }),
    );
  }

  private receiver(handle: number): Buffer {
    const { random } = this;
    const filter = filters(
      this.odd({
        'rabbitmq:stream-offset-spec': random.pick(['first', 'last', 3, amqp.timestamp(5), '1h']),
        ...random.pick([
          {},
          { 'rabbitmq:stream-filter': ['a'] },
          { 'amqp:properties-filter': symbolMap({ subject: '&s:t' }) },
        ]),
      }),
    );
    const source = random.pick([
      this.queue(),
      this.queue(),
      this.odd({ address: this.queue(), filter }),
      '/topic/#',
      TEMPORARY,
      VOLATILE,
    ]);
    const fields = {
      name: 'r',
      'snd-settle-mode': amqp.ubyte(random.between(0, 1)),
      'max-message-size': amqp.ulong(random.pick([0, 0, 300])),
      properties: symbolMap({ 'rabbitmq:priority': int(1) }),
    };
    return receiverFrame(handle, source, this.odd(fields));
  }

  private flow(handle: number, credit: number): Buffer {
    const { random } = this;
    const asks = handle === RESPONSES ? {} : { drain: random.between(0, 3) === 0, echo: random.between(0, 3) === 0 };
    return frame(
      'flow',
      this.odd({
        ...BEGIN,
        'incoming-window': random.pick([1, 1000]),
        handle,
        'delivery-count': 0,
        'link-credit': credit,
        ...asks,
      }),
    );
  }

  private transfer(): Buffer[] {
    const { random } = this;
    const annotation = random.pick([
      'x-cc',
      'x-opt-deaths',
      'x-death',
      'x-basic-expiration',
      'x-basic-priority',
      'x-delay',
      'x-stream-offset',
      'x-a',
    ]);
    const bytes = message({
      header: this.odd({ durable: true, priority: amqp.ubyte(5), ttl: random.pick([undefined, 0, 500]) }),
      annotations: random.pick([undefined, { [annotation]: random.pick([['classic'], ...ODD]) }]),
      properties: this.odd({ ...FULL_MESSAGE.properties, to: this.queue() }),
      applicationProperties: random.pick([undefined, FULL_MESSAGE.applicationProperties, { CC: random.pick(ODD) }]),
      ...random.pick([
        { data: ['a', 'b'.repeat(600)], footer: { 'x-a': 1 } },
        { data: [''] },
        { value: random.pick(ODD) },
        { sequences: [[1]] },
      ]),
    });
    const fields = {
      handle: 0,
      'delivery-id': this.deliveryId++,
      'delivery-tag': Buffer.of(1),
      settled: random.between(0, 1) === 0,
    };
    if (random.between(0, 3) > 0) return [frame('transfer', this.odd(fields), bytes)];
    const cut = random.between(0, bytes.length);
    const last = this.odd({ handle: 0, aborted: random.between(0, 5) === 0 });
    return [
      frame('transfer', { ...fields, more: true }, bytes.subarray(0, cut)),
      frame('transfer', last, bytes.subarray(cut)),
    ];
  }

  private disposition(): Buffer {
    const { random } = this;
    const modified = {
      'delivery-failed': random.between(0, 1) === 0,
      'undeliverable-here': random.between(0, 1) === 0,
      'message-annotations': symbolMap({ 'x-why': random.pick(ODD) }),
    };
    const state = make(random.pick(['accepted', 'rejected', 'released', 'modified'] as const), this.odd(modified));
    return frame(
      'disposition',
      this.odd({
        role: true,
        first: random.between(0, 3),
        last: random.pick([undefined, 9, 2 ** 32 - 1]),
        settled: random.between(0, 1) === 0,
        state,
      }),
    );
  }

  private declaration(): Buffer {
    const type = this.random.pick(QUEUES);
    const limits = { 'x-max-length': 20, 'x-dead-letter-exchange': 'amq.topic' };
    const given = this.odd({
      'x-queue-type': type,
      ...(type === 'stream' ? { 'x-max-length-bytes': 20_000 } : limits),
    });
    return this.request('PUT', `/queues/${type}`, this.odd({ durable: true, arguments: given }));
  }

  private management(): Buffer {
    const binding = this.odd({ source: 'amq.topic', destination_queue: 'classic', binding_key: '#', arguments: {} });
    return this.random.pick([
      () => this.declaration(),
      () => this.request(this.random.pick(['GET', 'GET', 'DELETE']), this.queue()),
      () => this.request('DELETE', `${this.queue()}/messages`),
      () =>
        this.request(this.random.pick(['PUT', 'DELETE']), '/exchanges/x', this.odd({ type: 'topic', arguments: {} })),
      () => this.request('POST', '/bindings', binding),
      () => this.request('GET', '/bindings?src=amq.topic&dstq=classic&key=%23'),
      () => this.request('DELETE', '/bindings/src=amq.topic;dstq=classic;key=%23;args='),
      () => this.request('PUT', '/auth/tokens', Buffer.of(1)),
    ])();
  }

  private request(subject: string, to: string, value: Plain = null): Buffer {
    const properties = this.odd({ 'message-id': 'm', to, subject, 'reply-to': '$me' });
    return frame(
      'transfer',
      { handle: REQUESTS, 'delivery-id': this.deliveryId++, settled: true },
      message({ properties, value }),
    );
  }
}

export const amqp10Target: FuzzTarget = {
  adapter: 'amqp',
  session: (random) => new Client(random).frames(),

  async probe({ port }) {
    const client = await connectRhea(port);
    await client.request('PUT', '/queues/probe', {});
    strictEqual(await (await client.sender('/queues/probe')).send('alive'), 'accepted');
    strictEqual(textOf((await (await client.receiver('/queues/probe')).next()).message), 'alive');
    await client.close();
  },
};
