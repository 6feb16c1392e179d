// The clients of one run, and what they have learnt from the broker's answers.
import type { VersionName } from '../../src/core/version/versions.ts';
import type { Method, MethodName } from '../../src/protocols/amqp091/codec/generated/protocol.ts';
import { type Received, WireClient } from '../wire-client.ts';
import { Names } from './names.ts';
import { type ChannelId, connectionOf, numberOf } from './program.ts';

export interface Queue {
  name: string;
  quorum: boolean;
  stream: boolean;
  deadLetters: boolean;
  singleActive: boolean;
  autoDelete: boolean;
  /** The connection that owns the queue, if it is exclusive. */
  owner: string | undefined;
  ready: number;
}

export interface Consumer {
  queue: Queue;
  noAck: boolean;
  priority: number;
}

/** An unacknowledged delivery. */
export interface UnackedDelivery {
  channel: Channel;
  tag: number;
  queue: Queue;
  /** Absent for `basic.get`. */
  consumer: Consumer | undefined;
  /** The last tag of the deliveries whose order raced with this one's, or its own tag if there were none. */
  lastRacingTag: number;
}

export interface Arrival extends Received {
  on: ChannelId;
}

export class Channel {
  readonly number: number;
  readonly consumers = new Map<string, Consumer>();
  mode: 'plain' | 'confirm' | 'tx' = 'plain';
  globalPrefetch = 0;
  hasHadPrefetch = false;
  lastDeclared = '';
  lastTag = 0;
  /** Kept in an order that is the same on every run, unlike the order of the delivery tags. */
  held: UnackedDelivery[] = [];
  settledInTransaction: UnackedDelivery[] = [];
  readonly racedTags = new Set<number>();
  /** The kinds of method in the open transaction. */
  readonly uncommitted = new Set<MethodName>();
  /** The queues that existed at any publish of the open transaction. */
  readonly transactionTargets = new Set<Queue>();

  constructor(
    readonly id: ChannelId,
    readonly client: WireClient,
  ) {
    this.number = numberOf(id);
  }

  get unsettled(): UnackedDelivery[] {
    return [...this.held, ...this.settledInTransaction];
  }

  get isBusy(): boolean {
    return this.consumers.size > 0 || this.unsettled.length > 0;
  }

  consumesFrom(queue: Queue): boolean {
    return [...this.consumers.values()].some((consumer) => consumer.queue === queue);
  }

  /** Returns the deliveries that a method settles or requeues. */
  heldUnder(method: Method): UnackedDelivery[] {
    if (method.name === 'basic.recover' || method.name === 'basic.recover-async') return this.held;
    if (!('deliveryTag' in method)) return [];
    const { deliveryTag } = method;
    const multiple = 'multiple' in method && method.multiple;
    return this.held.filter(({ tag }) => tag === deliveryTag || (multiple && (deliveryTag === 0 || tag < deliveryTag)));
  }

  /** The queue that a method names, where the empty name means the one last declared. */
  queueNameIn(method: Method): string | undefined {
    return 'queue' in method ? method.queue || this.lastDeclared : undefined;
  }

  /** Waits until the channel has handled everything that the client or queues have sent it. */
  async roundTrip(): Promise<void> {
    this.client.send(this.number, 'channel.flow', { active: true });
    await this.awaitAny('channel.flow-ok');
    const index = this.client.inbox.findIndex(
      (next) => next.channel === this.number && next.method.name === 'channel.flow-ok',
    );
    if (index >= 0) this.client.inbox.splice(index, 1);
  }

  /** Waits for one of these methods or for a close, and leaves it in the inbox. */
  awaitAny(...names: string[]): Promise<void> {
    return this.client.until(() => this.isClosing() || this.hasReceived(names));
  }

  isClosing(): boolean {
    const { closed, inbox } = this.client;
    return (
      closed || this.hasReceived(['channel.close']) || inbox.some(({ method }) => method.name === 'connection.close')
    );
  }

  private hasReceived(names: string[]): boolean {
    return this.client.inbox.some(({ channel, method }) => channel === this.number && names.includes(method.name));
  }
}

export class Session {
  readonly names: Names;
  readonly connections = new Map<string, WireClient>();
  readonly channels = new Map<ChannelId, Channel>();
  readonly queues = new Map<string, Queue>();
  /** Includes the names of deleted queues. */
  readonly quorumNames = new Set<string>();
  /** Every exchange that the run may have made. */
  readonly exchanges = new Set<string>();

  constructor(
    private readonly url: string,
    readonly version: VersionName,
  ) {
    this.names = new Names(new URL(url));
  }

  /** Returns the channel, first opening it and its connection if they are not open. */
  async channel(id: ChannelId): Promise<Channel> {
    const open = this.channels.get(id);
    if (open) return open;
    const client = this.connections.get(connectionOf(id)) ?? (await WireClient.open(this.url));
    this.connections.set(connectionOf(id), client);
    const channel = new Channel(id, client);
    client.send(channel.number, 'channel.open');
    await client.expect(channel.number, 'channel.open-ok');
    this.channels.set(id, channel);
    return channel;
  }

  get held(): UnackedDelivery[] {
    return [...this.channels.values()].flatMap((channel) => channel.held);
  }

  /** Removes and returns everything that has arrived. */
  collect(): Arrival[] {
    return [...this.connections].flatMap(([letter, client]) =>
      client.inbox.splice(0).map((received): Arrival => ({ ...received, on: `${letter}${received.channel}` })),
    );
  }

  forgetConnection(letter: string): void {
    this.connections.get(letter)?.socket.end();
    this.connections.delete(letter);
    for (const id of this.channels.keys()) if (connectionOf(id) === letter) this.channels.delete(id);
  }
}
