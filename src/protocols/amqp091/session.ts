import { Access } from '../../auth/access.ts';
import type { Broker } from '../../core/broker/broker.ts';
import type { Visitor } from '../../core/broker/clients.ts';
import type { ConfirmFaults } from '../../core/broker/confirm-faults.ts';
import type { Settings } from '../../core/broker/settings.ts';
import type { Queue } from '../../core/queue/queue.ts';
import type { Peer } from '../../core/session/peer.ts';
import type { VirtualHost } from '../../core/vhost/vhost.ts';
import { type BrokerError, notAllowed, resourceError } from '../../message/errors.ts';
import type { Reader } from '../../message/reader.ts';
import { Counter } from '../../runtime/counter.ts';
import type { Logger } from '../../runtime/logger.ts';
import type { Channel } from './channel/channel.ts';
import { ChannelSlot, type SlotHost } from './channel/channel-slot.ts';
import type { Client, Pending } from './channel/port.ts';
import type { ProtocolError } from './codec/protocol-error.ts';
import { type HandshakeResult, hasCapability, INITIAL_FRAME_MAX } from './handshake.ts';
import type { Outbox } from './outbox.ts';

export interface SessionHost {
  readonly outbox: Outbox;
  readonly peer: Peer;
  readonly isBlocked: boolean;
  dismiss(error: BrokerError): void;
  /** Turns what was thrown into a protocol error, and logs it. */
  explain(thrown: unknown, channel: number): ProtocolError;
  closeWith(error: ProtocolError): void;
  /** Fewer methods are waiting than were, or the session takes no more. */
  onProgress(): void;
}

/** A client that is logged in to a vhost: its channels and its exclusive queues. */
export class Session implements Client, SlotHost, Visitor {
  readonly exclusiveQueues = new Set<Queue>();
  readonly access: Access;
  readonly vhost: VirtualHost;
  readonly settings: Settings;
  readonly logger: Logger;
  readonly counter: Counter;
  readonly peer: Peer;
  readonly confirmFaults: ConfirmFaults | undefined;
  readonly connectedAtMs: number;
  readonly wantsCancelNotice: boolean;
  readonly wantsBlockedNotice: boolean;
  readonly outbox: Outbox;
  hasPublished = false;
  isDraining = false;
  lastTicket = 0;
  /** The size of the methods that wait behind one that waits for the store. */
  heldBytes = 0;
  private unfinishedBytes = 0;
  private readonly slots = new Map<number, ChannelSlot>();

  /** Throws if the client may not come in. */
  constructor(
    readonly agreement: HandshakeResult,
    private readonly broker: Broker,
    private readonly host: SessionHost,
    connectionsElsewhere: number,
  ) {
    const { user, clientProperties } = agreement;
    this.vhost = broker.vhost(agreement.vhost);
    this.access = new Access(user, agreement.vhost);
    this.settings = broker.settings;
    this.logger = broker.logger;
    this.counter = new Counter(this.vhost.counter);
    this.peer = host.peer;
    this.confirmFaults = this.peer.network && broker.confirmFaults;
    this.connectedAtMs = broker.clocks.message.nowMs();
    this.wantsCancelNotice = hasCapability(clientProperties, 'consumer_cancel_notify');
    this.wantsBlockedNotice = hasCapability(clientProperties, 'connection.blocked');
    this.outbox = host.outbox;
    broker.clients.admit(this, connectionsElsewhere);
    if (agreement.tuning.frameMax < INITIAL_FRAME_MAX)
      this.vhost.advisor?.warn('smallFrames', { peer: this.peer.name });
  }

  get isCounted(): boolean {
    return this.peer.network !== undefined;
  }

  get isBlocked(): boolean {
    return this.host.isBlocked;
  }

  get channels(): Channel[] {
    return [...this.slots.values()].flatMap(({ channel }) => channel ?? []);
  }

  drain(): void {
    this.isDraining = true;
    this.outbox.delivering = false;
    this.host.onProgress();
  }

  dismiss(error: BrokerError): void {
    this.broker.logger.info({ peer: this.peer.name, cause: error.message }, 'Connection closed by the broker');
    this.host.dismiss(error);
  }

  recheck(): void {
    for (const channel of this.channels) channel.consuming.recheck();
  }

  /** Whether all that the client has sent has been carried out. */
  get isIdle(): boolean {
    return [...this.slots.values()].every((slot) => !slot.isWaiting);
  }

  receive(type: number, channel: number, payload: Reader): void {
    const slot = this.slots.get(channel) ?? this.addSlot(channel);
    const before = slot.unfinishedBytes;
    slot.receive(type, payload);
    this.unfinishedBytes += slot.unfinishedBytes - before;
    const limit = this.settings.maxUnfinishedBytes;
    if (this.unfinishedBytes > limit) throw resourceError(`unfinished messages take more than ${limit} bytes`);
  }

  /** Returns the client's deliveries to their queues, and deletes its exclusive ones. */
  end(): void {
    this.outbox.delivering = false;
    for (const slot of this.slots.values()) slot.discard();
    this.slots.clear();
    this.heldBytes = 0;
    this.vhost.release(this);
    this.broker.clients.release(this);
  }

  admitChannel(slot: ChannelSlot): Pending {
    const { clients } = this.broker;
    const { user } = this.access;
    const admit = (elsewhere: number): void => {
      if (slot.isDiscarded) return;
      clients.admitChannel(this, elsewhere);
      slot.open();
    };
    const others = this.isCounted ? clients.nodesToAsk(user, 'max-channels') : undefined;
    if (others) return others.withCount(user, 'max-channels', admit);
    admit(0);
    return undefined;
  }

  onClosed(): void {
    this.broker.clients.releaseChannel(this);
  }

  onError(slot: ChannelSlot, thrown: unknown, methodId: number): void {
    const error = this.host.explain(thrown, slot.number).causedBy(methodId);
    if (error.scope === 'channel') slot.closeWith(error);
    else this.host.closeWith(error);
  }

  onVacant(slot: ChannelSlot): void {
    this.slots.delete(slot.number);
  }

  onProgress(): void {
    this.host.onProgress();
  }

  private addSlot(channel: number): ChannelSlot {
    const { size } = this.slots;
    const { channelMax } = this.agreement.tuning;
    if (size >= channelMax) {
      throw notAllowed(`number of channels opened (${size}) has reached the negotiated channel_max (${channelMax})`);
    }
    const slot = new ChannelSlot(channel, this, this);
    this.slots.set(channel, slot);
    return slot;
  }
}
