import type { IConnectPacket, IDisconnectPacket, ISubscribePacket, IUnsubscribePacket, Packet } from 'mqtt-packet';
import { untilDecided } from '../../auth/undecided.ts';
import type { Broker } from '../../core/broker/broker.ts';
import type { ChannelOutput, ConsumerOutput } from '../../core/session/adapter.ts';
import type { Channel } from '../../core/session/channel.ts';
import type { Session } from '../../core/session/session.ts';
import { BrokerError, notFound } from '../../message/errors.ts';
import type { SocketOutbox } from '../shared/outbox.ts';
import type { Client } from './client.ts';
import { numberIn } from './codec/control-packets.ts';
import type { MessageProperties } from './codec/message-properties.ts';
import { MAX_VAR_INT, type Version } from './codec/primitives.ts';
import { Publisher } from './publisher.ts';
import { RetainedFeed } from './retained-feed.ts';
import { MqttRouting } from './routing.ts';
import { Sender } from './sender.ts';
import { CONSUMER_TAGS, SessionQueues } from './session-queues.ts';
import type { MqttSettings } from './settings.ts';
import { inTurn, subscribe, unsubscribe } from './subscribing.ts';
import { Subscriptions } from './subscriptions.ts';
import type { Topics } from './topics.ts';
import { Will } from './will.ts';

const NEVER_EXPIRES = 0xffff_ffff;
const MAX_IN_FLIGHT = 0xffff;

export interface Transport {
  readonly output: SocketOutbox;
  readonly broker: Broker;
  readonly isClosing: boolean;
  send(packet: Packet): void;
  fail(thrown: unknown): void;
}

/** A logged-in client's part of its MQTT session: what it publishes, what it subscribes to, and its will. */
export class ClientSession implements Client, ChannelOutput {
  readonly hearsOfCancels = false;
  readonly id: string;
  readonly version: Version;
  readonly settings: MqttSettings;
  readonly topics: Topics;
  readonly output: SocketOutbox;
  readonly channel: Channel;
  readonly publisher: Publisher;
  private readonly queues: SessionQueues;
  private readonly subscriptions: Subscriptions;
  private readonly sender: Sender;
  private readonly retained: RetainedFeed;
  private will: Will | undefined = undefined;

  constructor(
    private readonly transport: Transport,
    readonly session: Session,
    { id, version, settings, topics }: Pick<Client, 'id' | 'version' | 'settings' | 'topics'>,
    { properties, clean }: IConnectPacket,
  ) {
    const limits = {
      receiveMaximum: numberIn(properties, 'receiveMaximum', 1) ?? MAX_IN_FLIGHT,
      maxPacketBytes: numberIn(properties, 'maximumPacketSize', 1) ?? MAX_VAR_INT,
      topicAliasMaximum: Math.min(numberIn(properties, 'topicAliasMaximum') ?? 0, settings.topicAliasMaximum),
    };
    const byCleanFlag = version < 5 && !clean ? NEVER_EXPIRES : 0;
    this.id = id;
    this.version = version;
    this.settings = settings;
    this.topics = topics;
    this.output = transport.output;
    this.channel = session.openImplicitChannel(this);
    this.channel.consuming.setPrefetch(Math.min(settings.prefetch || MAX_IN_FLIGHT, limits.receiveMaximum), false);
    this.queues = new SessionQueues(
      this,
      this.cappedExpiry(numberIn(properties, 'sessionExpiryInterval') ?? byCleanFlag),
    );
    this.subscriptions = new Subscriptions(this, this.queues);
    this.publisher = new Publisher(this, new MqttRouting(session.vhost, this.subscriptions));
    this.sender = new Sender(this, this.subscriptions, limits);
    this.retained = new RetainedFeed(this, this.subscriptions, this.sender);
  }

  /** `takeOver` closes the connection that has this client id, or throws. It is called once the CONNECT is known to be valid. */
  async start(
    connect: IConnectPacket,
    willProperties: MessageProperties | undefined,
    takeOver: () => void,
  ): Promise<void> {
    const will = connect.will && new Will(this, connect.will, willProperties);
    await untilDecided(takeOver);
    this.retained.hold();
    const sessionPresent = await this.queues.open(connect.clean === true);
    if (this.session.access.user.asksAnotherServer) await will?.askInAdvance();
    if (this.transport.isClosing) return;
    for (const stale of sessionPresent ? this.subscriptions.restore() : [])
      await inTurn(this, () => this.subscriptions.add(stale.binding.routingKey, stale));
    this.will = will;
    const properties = {
      sessionExpiryInterval: Math.min(this.queues.expirySeconds, NEVER_EXPIRES),
      maximumQoS: 1,
      maximumPacketSize: this.settings.maxPacketBytes,
      topicAliasMaximum: this.settings.topicAliasMaximum,
      sharedSubscriptionAvailable: false,
      ...(connect.clientId === '' && { assignedClientIdentifier: this.id }),
    };
    this.transport.send({ cmd: 'connack', sessionPresent, returnCode: 0, reasonCode: 0, properties });
    await this.retained.release([]);
  }

  async subscribe(packet: ISubscribePacket): Promise<void> {
    this.retained.hold();
    const { codes, retainedKeys, fatal } = await subscribe(this, this.subscriptions, packet);
    this.transport.send({ cmd: 'suback', messageId: packet.messageId as number, granted: codes });
    // The SUBACK has told the reason, so no DISCONNECT repeats it.
    if (fatal) throw new BrokerError(fatal.kind, fatal.detail);
    // This is not waited for, because it may itself have to wait for the client's PUBACKs.
    this.retained.release(retainedKeys).catch((thrown) => this.transport.fail(thrown));
  }

  async unsubscribe(packet: IUnsubscribePacket): Promise<void> {
    const granted = await unsubscribe(this, this.subscriptions, packet);
    this.transport.send({ cmd: 'unsuback', messageId: packet.messageId as number, granted });
    this.retained.wake();
  }

  onPuback(packetId: number, reasonCode: number): void {
    this.sender.onPuback(packetId, reasonCode);
    this.retained.wake();
  }

  /** Only a normal disconnection cancels the will. A session that was to end with its connection cannot be prolonged. */
  onDisconnect({ reasonCode, properties }: IDisconnectPacket): void {
    const asked = numberIn(properties, 'sessionExpiryInterval');
    if (asked !== undefined && this.queues.expirySeconds > 0) this.queues.setExpiry(this.cappedExpiry(asked));
    if (!reasonCode) this.will = undefined;
  }

  /** A clean start ends the session, so a delayed will is due at once. Otherwise the client is back within the delay. */
  beforeTakeover(cleanStart: boolean): void {
    if (!this.will?.delaySeconds || this.queues.expirySeconds === 0) return;
    if (cleanStart) this.will.delaySeconds = 0;
    else this.will = undefined;
  }

  /** `isBack` tells whether the client has connected again. */
  close(isBack: () => boolean): void {
    this.sender.flush();
    this.retained.wake();
    this.will?.publish(this.transport.broker, this.queues.expirySeconds, isBack);
    this.queues.close();
  }

  outputFor(consumerTag: string): ConsumerOutput {
    return this.sender.outputFor(consumerTag === CONSUMER_TAGS[0] ? 0 : 1);
  }

  /** Nothing is published as mandatory. */
  returnMessage(): void {}

  confirm(firstTag: number, lastTag: number, isAccepted: boolean): void {
    this.publisher.confirm(lastTag - firstTag + 1, isAccepted);
  }

  onConsumerCancelled(): void {
    this.output.beforeFlush({ flush: () => this.fail(notFound("the session's queue was deleted")) });
  }

  fail(error: BrokerError): void {
    if (!this.transport.isClosing) this.transport.fail(error);
  }

  private cappedExpiry(seconds: number): number {
    return Math.min(seconds === NEVER_EXPIRES ? Infinity : seconds, this.settings.maxSessionExpirySeconds);
  }
}
