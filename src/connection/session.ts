import type { Settings } from '../broker/settings.ts';
import { notAllowed, type ProtocolError, resourceError } from '../codec/errors.ts';
import type { Reader } from '../codec/reader.ts';
import type { Queue } from '../queue/queue.ts';
import type { VirtualHost } from '../vhost/vhost.ts';
import { ChannelSlot, type SlotHost } from './channel/channel-slot.ts';
import type { Client } from './channel/port.ts';
import { type Agreement, hasCapability } from './handshake.ts';
import type { Outbox } from './outbox.ts';

export interface SessionHost {
  readonly outbox: Outbox;
  /** Turns what was thrown into a protocol error, and logs it. */
  explain(thrown: unknown, channel: number): ProtocolError;
  closeWith(error: ProtocolError): void;
  /** Fewer methods are waiting than were. */
  onProgress(): void;
}

/** A client that is logged in to a vhost: its channels and its exclusive queues. */
export class Session implements Client, SlotHost {
  readonly exclusiveQueues = new Set<Queue>();
  readonly username: string;
  readonly wantsCancelNotice: boolean;
  readonly wantsBlockedNotice: boolean;
  readonly outbox: Outbox;
  hasPublished = false;
  /** The size of the methods that wait behind one that waits for the store. */
  heldBytes = 0;
  private unfinishedBytes = 0;
  private readonly slots = new Map<number, ChannelSlot>();
  private readonly channelMax: number;

  constructor(
    agreement: Agreement,
    readonly vhost: VirtualHost,
    readonly settings: Settings,
    private readonly host: SessionHost,
  ) {
    this.username = agreement.username;
    this.wantsCancelNotice = hasCapability(agreement.capabilities, 'consumer_cancel_notify');
    this.wantsBlockedNotice = hasCapability(agreement.capabilities, 'connection.blocked');
    this.channelMax = agreement.tuning.channelMax;
    this.outbox = host.outbox;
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
  }

  onError(slot: ChannelSlot, thrown: unknown, methodId: number): void {
    const error = this.host.explain(thrown, slot.number).blame(methodId);
    if (error.scope === 'channel') slot.closeWith(error);
    else this.host.closeWith(error);
  }

  onVacant(slot: ChannelSlot): void {
    // The next message may have begun to arrive while the close waited its turn.
    if (slot.unfinishedBytes === 0) this.slots.delete(slot.number);
  }

  onProgress(): void {
    this.host.onProgress();
  }

  private addSlot(channel: number): ChannelSlot {
    const { size } = this.slots;
    if (size >= this.channelMax) {
      throw notAllowed(
        `number of channels opened (${size}) has reached the negotiated channel_max (${this.channelMax})`,
      );
    }
    const slot = new ChannelSlot(channel, this, this);
    this.slots.set(channel, slot);
    return slot;
  }
}
