import type { ConsumerOutput, Flushable } from '../../core/session/adapter.ts';
import { NO_BYTES } from '../../message/bytes.ts';
import { bodySize, type Message } from '../../message/message.ts';
import type { Client } from './client.ts';
import type { Qos } from './codec/primitives.ts';
import { type OutgoingPublish, publishBytes, writePublishHead } from './codec/publish.ts';
import { isFailure } from './codec/reasons.ts';
import { expirySecondsOf, forwardedOf } from './conversion.ts';
import type { Subscription, Subscriptions } from './subscriptions.ts';

const MAX_PACKET_ID = 0xffff;
/** Stands for the delivery tag of a retained message, which came from no queue. */
const NO_TAG = 0;
const NO_IDS: readonly number[] = [];

/** What a client's CONNECT says that it can take. */
export interface ReceiveLimits {
  readonly receiveMaximum: number;
  readonly maxPacketBytes: number;
  readonly topicAliasMaximum: number;
}

/** Sends a client its messages, and settles them when it answers. */
export class Sender implements Flushable {
  /** By packet id, the delivery tags of the messages that wait for a PUBACK. */
  private readonly inFlight = new Map<number, number>();
  retainedInFlight = 0;
  private lastPacketId = 0;
  /** Deliveries that will get no PUBACK. They are settled a moment later, since a delivery may not call the core. */
  private unanswerable: number[] = [];
  private oversized: number[] = [];
  /** By routing key. */
  private aliases: Map<string, number> | undefined = undefined;

  constructor(
    private readonly client: Client,
    private readonly subscriptions: Subscriptions,
    readonly limits: ReceiveLimits,
  ) {}

  get inFlightCount(): number {
    return this.inFlight.size;
  }

  outputFor(queueQos: Qos): ConsumerOutput {
    return { deliver: (tag, message, redelivered) => this.deliver(queueQos, tag, message, redelivered) };
  }

  sendRetained(message: Message, { qos, id }: Subscription): void {
    const packetId = qos === 1 && message.persistent ? this.nextPacketId() : 0;
    if (!this.send(message, packetId, false, true, id === undefined ? NO_IDS : [id]) || packetId === 0) return;
    this.inFlight.set(packetId, NO_TAG);
    this.retainedInFlight++;
  }

  /** An unknown packet id is passed over. A failure code dead-letters the message. */
  onPuback(packetId: number, reasonCode: number): void {
    const tag = this.inFlight.get(packetId);
    if (tag === undefined) return;
    this.inFlight.delete(packetId);
    if (tag === NO_TAG) this.retainedInFlight--;
    else this.client.channel.settle(tag, false, isFailure(reasonCode) ? 'reject' : 'ack');
  }

  /** Settling makes room for more deliveries, which may need settling in turn. */
  flush(): void {
    const { channel } = this.client;
    while (channel.isOpen && this.unanswerable.length + this.oversized.length > 0) {
      const { unanswerable, oversized } = this;
      this.unanswerable = [];
      this.oversized = [];
      for (const tag of unanswerable) channel.settle(tag, false, 'ack');
      for (const tag of oversized) channel.settle(tag, false, 'reject');
      channel.deliveries.flush();
    }
  }

  private deliver(queueQos: Qos, tag: number, message: Message, redelivered: boolean): void {
    const packetId = queueQos === 1 && message.persistent ? this.nextPacketId() : 0;
    // QoS 0 means at most once.
    const isSkipped = redelivered && packetId === 0;
    const fits = isSkipped || this.sendLive(queueQos, message, packetId, redelivered);
    if (queueQos === 0) return;
    if (fits && packetId !== 0) {
      this.inFlight.set(packetId, tag);
      return;
    }
    (fits ? this.unanswerable : this.oversized).push(tag);
    this.client.output.beforeFlush(this);
  }

  private sendLive(queueQos: Qos, message: Message, packetId: number, dup: boolean): boolean {
    let ids = NO_IDS;
    let retain = false;
    for (const { qos, id, retainAsPublished } of this.subscriptions.matching(message.routingKey)) {
      if (qos !== queueQos) continue;
      if (id !== undefined) ids = appended(ids, id);
      retain ||= retainAsPublished && message.mqtt?.retain === true;
    }
    return this.send(message, packetId, dup, retain, ids);
  }

  /** Returns false if the packet is larger than the client takes. */
  private send(
    message: Message,
    packetId: number,
    dup: boolean,
    retain: boolean,
    subscriptionIds: readonly number[],
  ): boolean {
    const { output, version, topics, session } = this.client;
    const { routingKey } = message;
    const topic = topics.encodedTopicOf(routingKey);
    const knownAlias = this.aliases?.get(routingKey);
    const packet: OutgoingPublish = {
      topic: knownAlias === undefined ? topic : NO_BYTES,
      packetId,
      dup,
      retain,
      payloadBytes: bodySize(message),
      forwarded: version === 5 ? forwardedOf(message, topics, this.client.settings.exchange) : NO_BYTES,
      expirySeconds: message.mqtt && expirySecondsOf(message, session.vhost.clock.nowMs()),
      topicAlias: knownAlias ?? this.freeAliasFor(topic),
      subscriptionIds,
    };
    if (publishBytes(packet, version) > this.limits.maxPacketBytes) return false;
    if (knownAlias === undefined && packet.topicAlias !== 0) {
      this.aliases ??= new Map();
      this.aliases.set(routingKey, packet.topicAlias);
    }
    writePublishHead(output.frames.writer, packet, version);
    output.frames.append(message.bytes, message.bodyOffset);
    output.schedule();
    return true;
  }

  /** As in RabbitMQ, the first topics get the aliases, and keep them. Returns 0 for none. */
  private freeAliasFor(topic: Buffer): number {
    const used = this.aliases?.size ?? 0;
    return used < this.limits.topicAliasMaximum && topic.length > 1 ? used + 1 : 0;
  }

  private nextPacketId(): number {
    do this.lastPacketId = (this.lastPacketId % MAX_PACKET_ID) + 1;
    while (this.inFlight.has(this.lastPacketId));
    return this.lastPacketId;
  }
}

function appended(ids: readonly number[], id: number): number[] {
  const own = ids === NO_IDS ? [] : (ids as number[]);
  own.push(id);
  return own;
}
