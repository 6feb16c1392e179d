// The generator's estimate of the broker's state. It only keeps most steps meaningful: no verdict depends on it.
import type { MethodOf } from '../../../src/protocols/amqp091/codec/generated/protocol.ts';
import { type ChannelId, connectionOf } from '../program.ts';
import { type Feature, FeatureRandom } from './features.ts';
import { downstreamOf, type ExchangePlan, type Layout, planLayout, type QueuePlan } from './layout.ts';
import type { Random } from './random.ts';

export type Binding = MethodOf<'queue.bind' | 'exchange.bind'>;

export interface ModelConsumer {
  on: ChannelId;
  tag: string;
  queue: QueuePlan;
  exclusive: boolean;
}

interface QueueRead {
  on: ChannelId;
  queue: QueuePlan;
  how: 'get' | 'consume';
}

export const sourceOf = (binding: Binding): string =>
  binding.name === 'queue.bind' ? binding.exchange : binding.source;
const destinationOf = (binding: Binding): string =>
  binding.name === 'queue.bind' ? binding.queue : binding.destination;

export class BrokerModel extends FeatureRandom {
  readonly layout: Layout;
  readonly channels: [ChannelId, ...ChannelId[]];
  readonly modes = new Map<ChannelId, 'confirm' | 'tx'>();
  /** The queues that exist, each with the channel that declared it. */
  readonly queues = new Map<QueuePlan, ChannelId>();
  readonly exchanges = new Set<ExchangePlan>();
  bindings: Binding[] = [];
  consumers: ModelConsumer[] = [];
  /** Entries are never removed, so that conclusions from them hold even where the model is wrong. */
  private readonly reads: QueueRead[] = [];
  private serial = 0;

  constructor(random: Random, required: Feature[]) {
    super(random, required);
    this.layout = planLayout(this);
    this.channels = random.pick<[ChannelId, ...ChannelId[]]>([
      ['a1', 'b1'],
      ['a1', 'a2', 'b1'],
      ['a1', 'a2', 'b1', 'b2'],
      ['a1', 'a2', 'b1', 'c1'],
    ]);
  }

  nextSerial(): number {
    return ++this.serial;
  }

  anyChannel(): ChannelId {
    return this.random.pick(this.channels);
  }

  anyQueue(): QueuePlan | undefined {
    return this.random.pick([...this.queues.keys()]);
  }

  anyStream(): QueuePlan | undefined {
    return this.random.pick([...this.queues.keys()].filter(({ stream }) => stream));
  }

  /** Returns a queue that delivers each message once, which excludes streams. */
  anyWorkQueue(): QueuePlan | undefined {
    return this.random.pick([...this.queues.keys()].filter(({ stream }) => !stream));
  }

  anyExchange(): ExchangePlan | undefined {
    return this.random.pick([...this.exchanges]);
  }

  /** Returns a channel that an exclusive queue does not lock out. */
  channelFor(queue: QueuePlan): ChannelId {
    const owner = queue.declaration.exclusive && this.queues.get(queue);
    if (!owner) return this.anyChannel();
    return this.random.pick(this.channels.filter((id) => connectionOf(id) === connectionOf(owner))) ?? owner;
  }

  /** Returns a channel whose closing cannot send a dead letter to a queue that it is leaving at the same moment. */
  channelToTakeFrom(queue: QueuePlan, how: QueueRead['how']): ChannelId | undefined {
    const feeds = (source: QueueRead, target: QueueRead) =>
      this.deadLettersWithoutReject(source.queue) &&
      downstreamOf(source.queue).includes(target.queue) &&
      (target.how === 'consume' || this.deadLettersWithoutReject(target.queue));
    for (const _attempt of this.channels) {
      const taking = { on: this.channelFor(queue), queue, how };
      if (this.reads.some((past) => past.on === taking.on && (feeds(past, taking) || feeds(taking, past)))) continue;
      this.reads.push(taking);
      return taking.on;
    }
    return undefined;
  }

  /** Whether a dead letter could overtake a publish on its way to a quorum queue or a stream. */
  get deadLettersCanOvertake(): boolean {
    return this.layout.queues.some(
      (queue) =>
        this.deadLettersWithoutReject(queue) && downstreamOf(queue).some(({ quorum, stream }) => stream || quorum),
    );
  }

  /** Whether every step brings the stream at most one message. Two might share a batch. */
  isWrittenOneByOne(stream: QueuePlan): boolean {
    return !this.has('transactions') && !this.layout.queues.some(({ feeds }) => feeds.includes(stream));
  }

  /** Whether the queue may dead-letter a message that no client has rejected. */
  private deadLettersWithoutReject({ quorum, stream, declaration }: QueuePlan): boolean {
    if (stream) return false;
    return (
      quorum || this.has('ttl') || [...declaration.arguments.keys()].some((name) => name.startsWith('x-max-length'))
    );
  }

  dropChannel(id: ChannelId): void {
    this.modes.delete(id);
    this.dropConsumers((consumer) => consumer.on === id);
  }

  dropConnection(of: ChannelId): void {
    const shares = (id: ChannelId) => connectionOf(id) === connectionOf(of);
    for (const id of this.channels.filter(shares)) this.dropChannel(id);
    for (const [queue, owner] of this.queues) if (queue.declaration.exclusive && shares(owner)) this.dropQueue(queue);
  }

  dropConsumers(leaves: (consumer: ModelConsumer) => boolean): void {
    const leaving = this.consumers.filter(leaves);
    this.consumers = this.consumers.filter((consumer) => !leaves(consumer));
    for (const { queue } of leaving) {
      if (queue.declaration.autoDelete && !this.consumers.some((other) => other.queue === queue)) this.dropQueue(queue);
    }
  }

  dropQueue(queue: QueuePlan): void {
    this.queues.delete(queue);
    this.consumers = this.consumers.filter((consumer) => consumer.queue !== queue);
    this.dropBindings((binding) => destinationOf(binding) === queue.name);
  }

  dropExchange(exchange: ExchangePlan): void {
    this.exchanges.delete(exchange);
    this.dropBindings((binding) => [sourceOf(binding), destinationOf(binding)].includes(exchange.name));
  }

  dropBindings(goes: (binding: Binding) => boolean): void {
    const sources = this.bindings.filter(goes).map(sourceOf);
    this.bindings = this.bindings.filter((binding) => !goes(binding));
    for (const exchange of this.exchanges) {
      const unused = sources.includes(exchange.name) && !this.bindings.map(sourceOf).includes(exchange.name);
      if (unused && exchange.declaration.autoDelete) this.dropExchange(exchange);
    }
  }
}
