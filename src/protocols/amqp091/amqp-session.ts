import type { Broker } from '../../core/broker/broker.ts';
import type { Settings } from '../../core/broker/settings.ts';
import type { ClientInfo, SessionAdapter } from '../../core/session/adapter.ts';
import type { Peer } from '../../core/session/peer.ts';
import type { Session } from '../../core/session/session.ts';
import { type BrokerError, notAllowed, resourceError } from '../../message/errors.ts';
import type { Reader } from '../../message/reader.ts';
import { LARGE_BODY_BYTES, type Publish } from './assembler.ts';
import { ChannelSlot, type SlotHost } from './channel-slot.ts';
import { METHOD_IDS } from './codec/generated/protocol.ts';
import type { ProtocolError } from './codec/protocol-error.ts';
import { FastPath, type FastPathHost } from './fast-path.ts';
import { type HandshakeResult, hasCapability } from './handshake.ts';
import type { Outbox } from './outbox.ts';
import { QuickAck } from './quick-ack.ts';

/** The smallest frame-max that every version of RabbitMQ accepts. */
const SAFE_FRAME_MAX = 8192;

export interface SessionConnection {
  readonly outbox: Outbox;
  readonly peer: Peer;
  dismiss(error: BrokerError): void;
  /** Logs what was thrown, and returns the error to send. */
  report(thrown: unknown, channel: number): ProtocolError;
  closeWith(error: ProtocolError): void;
  /** The connection may now have to be paused, resumed or closed. */
  onProgress(): void;
}

/** The AMQP side of a session: it hands each frame to the slot of its channel number. */
export class AmqpSession implements SessionAdapter, SlotHost, FastPathHost {
  readonly info: ClientInfo;
  readonly session: Session;
  readonly outbox: Outbox;
  readonly quickAck: QuickAck;
  readonly fastPath: FastPath;
  readonly settings: Settings;
  readonly wantsCancelNotice: boolean;
  heldBytes = 0;
  isAmidLargeMessage = false;
  private readonly wantsBlockedNotice: boolean;
  private readonly channelMax: number;
  private readonly slots = new Map<number, ChannelSlot>();
  private unfinishedBytes = 0;

  /** Throws if the client may not come in. */
  constructor(
    private readonly connection: SessionConnection,
    broker: Broker,
    { user, vhost, mechanism, clientProperties, tuning }: HandshakeResult,
    connectionsElsewhere: number,
  ) {
    const { peer } = connection;
    const protocol = peer.network?.overWebSocket ? 'Web AMQP 0-9-1' : 'AMQP 0-9-1';
    this.info = { peer, protocol, mechanism, clientProperties, tuning };
    this.outbox = connection.outbox;
    this.settings = broker.settings;
    this.quickAck = new QuickAck(this.outbox, clientProperties);
    const { maxBodyBytes, maxMethodBytes, maxUnfinishedBytes } = broker.settings;
    const sizeLimits = [tuning.frameMax, maxBodyBytes, maxMethodBytes, maxUnfinishedBytes, LARGE_BODY_BYTES];
    this.fastPath = new FastPath(this, Math.min(...sizeLimits));
    this.channelMax = tuning.channelMax;
    this.wantsCancelNotice = hasCapability(clientProperties, 'consumer_cancel_notify');
    this.wantsBlockedNotice = hasCapability(clientProperties, 'connection.blocked');
    this.session = broker.openSession(user, vhost, this, connectionsElsewhere);
    if (tuning.frameMax < SAFE_FRAME_MAX) this.session.vhost.advisor?.warn('smallFrames', { peer: peer.name });
  }

  get output(): Outbox {
    return this.outbox;
  }

  /** Whether all that the client has sent has been carried out. */
  get isIdle(): boolean {
    return [...this.slots.values()].every((slot) => !slot.isWaiting);
  }

  readySlot(channel: number): ChannelSlot | undefined {
    const slot = this.slots.get(channel);
    return slot?.isReady && this.unfinishedBytes === 0 && !this.session.flow.isYielding ? slot : undefined;
  }

  receive(type: number, channel: number, payload: Reader): void {
    const slot = this.slots.get(channel) ?? this.addSlot(channel);
    const frameBytes = payload.remaining;
    const before = slot.unfinishedBytes;
    slot.receive(type, payload);
    this.unfinishedBytes += slot.unfinishedBytes - before;
    if (this.isAmidLargeMessage || slot.largeMessage) this.followLargeMessage(slot, frameBytes);
    const limit = this.settings.maxUnfinishedBytes;
    if (this.unfinishedBytes > limit) throw resourceError(`unfinished messages take more than ${limit} bytes`);
  }

  /** As in RabbitMQ, a new password is ignored, since the old one does not expire. */
  updateSecret(newSecret: Buffer): void {
    const { session, connection } = this;
    const confirm = (): void => this.outbox.send(0, { name: 'connection.update-secret-ok' });
    const refuse = (thrown: unknown): void =>
      connection.closeWith(connection.report(thrown, 0).causedBy(METHOD_IDS['connection.update-secret']));
    if (session.secret) session.secret.update(newSecret.toString(), confirm).catch(refuse);
    else confirm();
  }

  end(): void {
    this.quickAck.stop();
    this.session.end();
    for (const slot of this.slots.values()) slot.discard();
    this.slots.clear();
  }

  dismiss(error: BrokerError): void {
    this.connection.dismiss(error);
  }

  onBlocked(reason: string): void {
    if (this.wantsBlockedNotice) this.outbox.send(0, { name: 'connection.blocked', reason });
  }

  onUnblocked(): void {
    if (this.wantsBlockedNotice) this.outbox.send(0, { name: 'connection.unblocked' });
  }

  onFlowChanged(): void {
    this.connection.onProgress();
  }

  onProgress(): void {
    this.connection.onProgress();
  }

  onError(slot: ChannelSlot, thrown: unknown, methodId: number): void {
    const error = this.connection.report(thrown, slot.number).causedBy(methodId);
    if (error.scope === 'channel') slot.closeWith(error);
    else this.connection.closeWith(error);
  }

  onVacant(slot: ChannelSlot): void {
    this.slots.delete(slot.number);
  }

  /**
   * Only the first of a client's interleaved large messages needs a reservation. A second could wait for the first for
   * ever.
   */
  private followLargeMessage({ largeMessage }: ChannelSlot, frameBytes: number): void {
    const { flow } = this.session;
    if (this.unfinishedBytes === 0) flow.afterBody();
    else if (this.isAmidLargeMessage) flow.amidBody(frameBytes);
    else flow.beforeBody(largeMessage as Publish);
    this.isAmidLargeMessage = this.unfinishedBytes > 0;
  }

  private addSlot(channel: number): ChannelSlot {
    const { channelMax, slots } = this;
    if (slots.size >= channelMax) {
      throw notAllowed(
        `number of channels opened (${slots.size}) has reached the negotiated channel_max (${channelMax})`,
      );
    }
    const slot = new ChannelSlot(channel, this);
    slots.set(channel, slot);
    return slot;
  }
}
