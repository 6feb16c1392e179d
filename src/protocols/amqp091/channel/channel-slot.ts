import Denque from 'denque';
import type { Content } from '../../../message/content.ts';
import type { Reader } from '../../../message/reader.ts';
import { Counter } from '../../../runtime/counter.ts';
import { METHOD_IDS, type Method } from '../codec/generated/protocol.ts';
import { channelError, type ProtocolError } from '../codec/protocol-error.ts';
import { Assembler, type Command } from './assembler.ts';
import { Channel } from './channel.ts';
import type { Client, Pending, Port } from './port.ts';

export interface SlotHost {
  heldBytes: number;
  /** The batch that stores all that the client's commands have changed. */
  lastTicket: number;
  onError(slot: ChannelSlot, thrown: unknown, methodId: number): void;
  /** Opens the slot's channel, or throws if there may be no further one. */
  admitChannel(slot: ChannelSlot): Pending;
  onClosed(): void;
  /** The number is free again. */
  onVacant(slot: ChannelSlot): void;
  onProgress(): void;
}

/** About what a decoded method costs in memory, beside its bytes. */
const HELD_OVERHEAD_BYTES = 256;

/** One channel number: it opens and closes the channel there, and feeds it commands strictly in order. */
export class ChannelSlot implements Port {
  isOpen = false;
  isWaiting = false;
  isDiscarded = false;
  channel: Channel | undefined = undefined;
  readonly counter: Counter;
  /** We have sent a close, and ignore all but the answer. */
  private closing = false;
  private readonly assembler: Assembler;
  private readonly held = new Denque<{ command: Command; bytes: number }>();

  constructor(
    readonly number: number,
    readonly client: Client,
    private readonly host: SlotHost,
  ) {
    this.assembler = new Assembler(client.settings);
    this.counter = new Counter(client.vhost.counter);
  }

  get unfinishedBytes(): number {
    return this.assembler.unfinishedBytes;
  }

  receive(type: number, payload: Reader): void {
    const frameBytes = payload.remaining;
    const command = this.assembler.push(type, payload);
    if (!command) return;
    if (!this.isWaiting) {
      this.run(command);
      return;
    }
    const bytes = HELD_OVERHEAD_BYTES + (command.name === 'basic.publish' ? command.bytes.length : frameBytes);
    this.held.push({ command, bytes });
    this.host.heldBytes += bytes;
  }

  open(): void {
    this.channel = new Channel(this);
    this.isOpen = true;
    this.send({ name: 'channel.open-ok' });
  }

  send(method: Method, content?: Content): void {
    if (this.channel) this.client.outbox.send(this.number, method, content);
  }

  fail(error: Error): void {
    this.host.onError(this, error, 0);
  }

  closeWith(error: ProtocolError): void {
    if (!this.channel) return;
    this.closeChannel();
    this.closing = true;
    this.client.outbox.send(this.number, { name: 'channel.close', ...error.closeFields });
  }

  /** The connection is over. */
  discard(): void {
    this.isDiscarded = true;
    this.held.clear();
    this.closeChannel();
  }

  private run(command: Command): void {
    try {
      const pending = this.execute(command);
      if (pending) this.waitFor(pending, command);
    } catch (thrown) {
      this.host.onError(this, thrown, METHOD_IDS[command.name]);
    }
  }

  private execute(command: Command): Pending {
    const { name } = command;
    if (this.channel && name !== 'channel.open' && name !== 'channel.close') {
      const pending = this.channel.execute(command);
      this.host.lastTicket = this.client.vhost.journal.ticket;
      return pending;
    }
    if (name === 'channel.close' && (this.channel || this.closing)) {
      this.closeChannel();
      this.client.outbox.send(this.number, { name: 'channel.close-ok' });
    } else if (this.closing) {
      this.closing = name !== 'channel.close-ok';
    } else {
      return this.askToOpen(name);
    }
    // The next message may have begun to arrive while a close waited its turn.
    if (!this.channel && !this.closing && this.held.isEmpty() && !this.assembler.isAmidMessage)
      this.host.onVacant(this);
    return undefined;
  }

  private askToOpen(name: Command['name']): Pending {
    if (this.channel) throw channelError("second 'channel.open' seen");
    if (name !== 'channel.open') throw channelError("expected 'channel.open'");
    return this.host.admitChannel(this);
  }

  private waitFor(pending: Promise<void>, { name }: Command): void {
    this.isWaiting = true;
    pending.then(
      () => this.resume(),
      (thrown) => {
        if (!this.isDiscarded) this.host.onError(this, thrown, METHOD_IDS[name]);
        this.resume();
      },
    );
  }

  private resume(): void {
    this.isWaiting = false;
    this.host.lastTicket = this.client.vhost.journal.ticket;
    while (!this.isWaiting) {
      const next = this.held.shift();
      if (!next) break;
      this.host.heldBytes -= next.bytes;
      this.run(next.command);
    }
    this.host.onProgress();
  }

  private closeChannel(): void {
    // First, or a get that waits could be served with what the channel gives back.
    this.isOpen = false;
    if (!this.channel) return;
    this.channel.close();
    this.host.onClosed();
    this.channel = undefined;
  }
}
