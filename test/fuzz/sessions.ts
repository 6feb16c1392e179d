// Sessions of well-formed frames. They are written blind, so each scene takes a new channel: the last may be closed.
import type { Random } from '../../compat/differential/generator/random.ts';
import type { Fields } from '../../compat/wire-client.ts';
import { methodSpecs } from '../../spec/spec.ts';
import { field, tableOf } from '../../src/message/field.ts';
import { DIRECT_REPLY_TO } from '../../src/message/properties.ts';
import { PROTOCOL_HEADER } from '../../src/protocols/amqp091/codec/frame-parser.ts';
import { FrameType, type MethodName } from '../../src/protocols/amqp091/codec/generated/protocol.ts';
import { contentFrames, methodFrame, rawFrame } from './frames.ts';
import { EXCHANGES, keyFrom, MENUS, oneOf, propertiesFrom, QUEUES, tableFrom } from './values.ts';

export const FRAME_MAX = 4096;
export const CHANNEL_MAX = 16;
/** Low, so that sessions run into them. */
export const LIMITS = { maxBodyBytes: 20_000, maxTransactionBytes: 20_000 };

const FILLER = Buffer.alloc(LIMITS.maxBodyBytes + 1, 'body\xce', 'latin1');
const EXCHANGE_TYPES = ['direct', 'fanout', 'fanout', 'topic', 'headers', 'x-consistent-hash', 'x-delayed-message'];
const CAPABILITIES = tableOf({
  authentication_failure_close: field.boolean(true),
  consumer_cancel_notify: field.boolean(true),
});
const CONTENTLESS = methodSpecs.filter(({ hasContent }) => !hasContent).map(({ name }) => name as MethodName);

export const startOk = (fields: Fields<'connection.start-ok'> = {}) =>
  methodFrame(0, 'connection.start-ok', {
    clientProperties: tableOf({ capabilities: field.table(CAPABILITIES) }),
    mechanism: 'PLAIN',
    response: Buffer.from('\0guest\0guest'),
    ...fields,
  });
export const tuneOk = (fields: Fields<'connection.tune-ok'> = {}) =>
  methodFrame(0, 'connection.tune-ok', { channelMax: CHANNEL_MAX, frameMax: FRAME_MAX, ...fields });

const handshakeWith = (heartbeat: number) => [
  PROTOCOL_HEADER,
  startOk(),
  tuneOk({ heartbeat }),
  methodFrame(0, 'connection.open', { virtualHost: '/' }),
];
export const HANDSHAKE: readonly Buffer[] = handshakeWith(0);
export const HANDSHAKE_WITH_HEARTBEATS: readonly Buffer[] = handshakeWith(1);

function queueFrom(random: Random, queue: string): Fields<'queue.declare'> {
  if (random.percent(30)) return { queue, durable: true, arguments: tableFrom(random, MENUS.quorum) };
  const [durable, autoDelete, exclusive] = [random.percent(60), random.percent(15), random.percent(3)];
  return { queue, durable, autoDelete, exclusive, arguments: tableFrom(random, MENUS.classic) };
}

function exchangeFrom(random: Random, exchange: string): Fields<'exchange.declare'> {
  const [durable, autoDelete, internal] = [random.percent(60), random.percent(15), random.percent(3)];
  const type = oneOf(random, EXCHANGE_TYPES);
  return { exchange, type, durable, autoDelete, internal, arguments: tableFrom(random, MENUS.exchange) };
}

/** What one broker's clients mostly agree that each name means. Otherwise nearly every declare would be refused. */
export const castFrom = (random: Random) => ({
  queues: QUEUES.map((name) => queueFrom(random, name)),
  exchanges: EXCHANGES.map((name) => exchangeFrom(random, name)),
});
export type Cast = ReturnType<typeof castFrom>;

/** One channel's life, around one queue and one exchange. */
class Scene {
  readonly frames: Buffer[] = [];
  private queue = '';
  private exchange = '';
  private key = '';
  private transactional = false;
  private consumers = 0;
  private deliveriesAskedFor = 0;

  constructor(
    readonly random: Random,
    private readonly cast: Cast,
    private readonly channel: number,
  ) {
    this.send('channel.open');
    if (random.percent(25)) this.send('confirm.select', { nowait: this.nowait });
    else this.transactional = random.percent(25);
    if (this.transactional) this.send('tx.select');
    this.declareQueue();
    if (random.percent(50)) this.declareAndBindExchange();
    for (let moves = random.between(2, 9); moves > 0; moves--) random.weighted(MOVES)(this);
    if (random.percent(70)) this.endTransaction();
    if (random.percent(30)) this.send('channel.close');
  }

  send<Name extends MethodName>(name: Name, fields?: Fields<Name>): void {
    this.frames.push(methodFrame(this.channel, name, fields));
  }

  declareQueue(): void {
    const { random } = this;
    const agreed = random.percent(92) ? random.pick(this.cast.queues) : undefined;
    const fields = agreed ?? queueFrom(random, oneOf(random, ['', '', 'spare']));
    this.queue = fields.queue ?? '';
    this.send('queue.declare', { ...fields, passive: random.percent(3), nowait: this.nowait });
  }

  declareAndBindExchange(): void {
    const { random } = this;
    const agreed = random.percent(96) ? random.pick(this.cast.exchanges) : undefined;
    const fields = agreed ?? exchangeFrom(random, oneOf(random, ['spare']));
    this.exchange = fields.exchange ?? '';
    this.key = fields.type === 'x-consistent-hash' ? oneOf(random, ['1', '7']) : keyFrom(random);
    this.send('exchange.declare', { ...fields, passive: random.percent(3), nowait: this.nowait });
    this.changeBinding('queue.bind');
  }

  changeBinding(name: `${'queue' | 'exchange'}.${'bind' | 'unbind'}`): void {
    const { random, queue, key: routingKey, nowait } = this;
    const exchange = this.exchange || 'amq.topic';
    const ends = { queue, exchange, source: exchange, destination: oneOf(random, EXCHANGES) };
    this.send(name, { ...ends, routingKey, nowait, arguments: tableFrom(random, MENUS.binding) });
  }

  publish(): void {
    const { random } = this;
    const exchange = random.percent(60) ? this.exchange : oneOf(random, ['']);
    const routingKey = random.percent(15) ? keyFrom(random) : exchange === '' ? this.queue : this.key;
    const bodyBytes = random.percent(3) ? random.pick([4088, 4089, 20_000, 20_001]) : random.below(40);
    this.send('basic.publish', { exchange, routingKey, mandatory: random.percent(30) });
    this.frames.push(...contentFrames(this.channel, propertiesFrom(random), FILLER.subarray(0, bodyBytes), FRAME_MAX));
  }

  consume(): void {
    const { random, nowait } = this;
    const queue = random.percent(5) ? DIRECT_REPLY_TO : this.queue;
    const consumerTag = random.percent(10) ? oneOf(random, ['', 'c1']) : `c${++this.consumers}`;
    const [noAck, exclusive] = [random.percent(30), random.percent(5)];
    const table = tableFrom(random, MENUS.consumer);
    this.deliveriesAskedFor++;
    this.send('basic.consume', { queue, consumerTag, noAck, exclusive, nowait, arguments: table });
  }

  get(): void {
    this.deliveriesAskedFor++;
    this.send('basic.get', { queue: this.queue, noAck: this.random.percent(20) });
  }

  settle(): void {
    const { random } = this;
    if (this.deliveriesAskedFor === 0) this.get();
    const requeue = random.percent(50);
    // Tag 0 with `multiple` is right whatever has been delivered.
    const guess = { deliveryTag: random.pick([1, 1, 1, 1, 2, 0, 2 ** 53]), multiple: random.percent(30), requeue };
    if (random.percent(25)) this.send(random.pick(['basic.ack', 'basic.nack', 'basic.reject']), guess);
    else this.send(random.pick(['basic.ack', 'basic.nack', 'basic.nack']), { multiple: true, requeue });
  }

  endTransaction(): void {
    if (this.transactional) this.send(this.random.percent(80) ? 'tx.commit' : 'tx.rollback');
  }

  removeDeleted(name: 'queue.purge' | 'queue.delete' | 'exchange.delete'): void {
    const { random, queue, exchange, nowait } = this;
    const conditions = { ifUnused: random.percent(10), ifEmpty: random.percent(10) };
    this.send(name, { ...conditions, queue, exchange, nowait });
  }

  private get nowait(): boolean {
    return this.random.percent(20);
  }
}

const MOVES: [weight: number, move: (scene: Scene) => void][] = [
  [70, (scene) => scene.publish()],
  [20, (scene) => scene.consume()],
  [15, (scene) => scene.get()],
  [30, (scene) => scene.settle()],
  [6, (scene) => scene.endTransaction()],
  [4, (scene) => scene.declareQueue()],
  [4, (scene) => scene.declareAndBindExchange()],
  [6, (scene) => scene.changeBinding(scene.random.pick(['queue.unbind', 'exchange.bind', 'exchange.unbind']))],
  [6, (scene) => scene.removeDeleted(scene.random.pick(['queue.purge', 'queue.delete', 'exchange.delete']))],
  [4, (scene) => scene.send('basic.cancel', { consumerTag: 'c1' })],
  [3, (scene) => scene.send(scene.random.pick(['basic.recover', 'basic.recover-async']), { requeue: true })],
  [
    8,
    (scene) =>
      scene.send('basic.qos', { prefetchCount: scene.random.pick([0, 1, 65_535]), global: scene.random.percent(20) }),
  ],
  [1, (scene) => scene.frames.push(rawFrame(FrameType.heartbeat, 0))],
  [2, (scene) => scene.send(scene.random.pick(CONTENTLESS) as MethodName)],
];

/** What follows the handshake. Its channels are numbered from 1, and are at most two. */
export function sessionFrom(random: Random, cast: Cast): Buffer[] {
  const first = new Scene(random, cast, 1).frames;
  if (random.percent(75)) return first;
  const second = new Scene(random, cast, 2).frames;
  const interleaved: Buffer[] = [];
  while (first.length > 0 && second.length > 0) {
    interleaved.push(...random.pick([first, second]).splice(0, random.between(1, 6)));
  }
  return interleaved.concat(first, second);
}
