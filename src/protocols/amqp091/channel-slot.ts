import Denque from 'denque';
import { Undecided, untilDecided } from '../../auth/undecided.ts';
import type { Settings } from '../../core/broker/settings.ts';
import type { Pending } from '../../core/queue/delivery-loop.ts';
import type { ConsumerOutput } from '../../core/session/adapter.ts';
import type { Session } from '../../core/session/session.ts';
import type { Content } from '../../message/content.ts';
import type { BrokerError } from '../../message/errors.ts';
import type { Reader } from '../../message/reader.ts';
import { Assembler, type Command, type Publish } from './assembler.ts';
import { ChannelMethods, type ChannelWire } from './channel-methods.ts';
import { DeliverEncoder } from './codec/deliver-encoder.ts';
import { METHOD_IDS, type Method } from './codec/generated/protocol.ts';
import { channelError, type ProtocolError } from './codec/protocol-error.ts';
import type { Outbox } from './outbox.ts';
import type { QuickAck } from './quick-ack.ts';

export interface SlotHost {
  readonly session: Session;
  readonly outbox: Outbox;
  readonly quickAck: QuickAck;
  readonly settings: Settings;
  readonly wantsCancelNotice: boolean;
  /** The size of the commands that all slots hold back. */
  heldBytes: number;
  onError(slot: ChannelSlot, thrown: unknown, methodId: number): void;
  /** The slot's number is free again. */
  onVacant(slot: ChannelSlot): void;
  /** Commands that were held back have been carried out. */
  onProgress(): void;
}

interface HeldCommand {
  readonly command: Command;
  readonly bytes: number;
}

/** About what a decoded method costs in memory, beside its bytes. */
const HELD_OVERHEAD_BYTES = 256;

/** In the scheduler's units, without the routing and the deliveries that a command causes. */
const ACK_UNITS = 1;
const OTHER_UNITS = 60;
const unitsOfPublish = ({ bytes }: Publish): number => 1 + (bytes.length >> 11);

/** One channel number. It opens and closes the channel there, and feeds it commands strictly in order. */
export class ChannelSlot implements ChannelWire {
  /** True while a command waits for the store or for its turn. Later commands are held back meanwhile. */
  isWaiting = false;
  private methods: ChannelMethods | undefined = undefined;
  /** True once we have sent a close. Everything but its answer is then ignored. */
  private isClosing = false;
  private isDiscarded = false;
  private readonly outbox: Outbox;
  private readonly assembler: Assembler;
  private readonly held = new Denque<HeldCommand>();

  constructor(
    readonly number: number,
    private readonly host: SlotHost,
  ) {
    this.outbox = host.outbox;
    this.assembler = new Assembler(host.settings);
  }

  get wantsCancelNotice(): boolean {
    return this.host.wantsCancelNotice;
  }

  get unfinishedBytes(): number {
    return this.assembler.unfinishedBytes;
  }

  get largeMessage(): Publish | undefined {
    return this.assembler.largeMessage;
  }

  /** Whether the channel is open, and a command that arrives now would be carried out at once. */
  get isReady(): boolean {
    return this.methods !== undefined && !this.isWaiting && !this.assembler.isAmidMessage;
  }

  /** Whether the client has asked for something that it must read its socket to get. */
  get expectsOutput(): boolean {
    return this.methods?.channel.expectsOutput ?? false;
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

  /** Call it only while the channel is open and no command waits. */
  publish(command: Publish): void {
    try {
      const pending = (this.methods as ChannelMethods).publish(command);
      if (pending) this.waitFor(pending, command);
    } catch (thrown) {
      this.onThrown(thrown, command);
    }
    this.host.session.flow.spend(unitsOfPublish(command));
  }

  /** Call it only while the channel is open and no command waits. */
  ack(deliveryTag: number, multiple: boolean): void {
    try {
      (this.methods as ChannelMethods).ack(deliveryTag, multiple);
    } catch (thrown) {
      this.host.onError(this, thrown, METHOD_IDS['basic.ack']);
    }
    this.host.session.flow.spend(ACK_UNITS);
  }

  send(method: Method, content?: Content): void {
    if (this.methods) this.outbox.send(this.number, method, content);
  }

  outputFor(consumerTag: string): ConsumerOutput {
    const encoder = new DeliverEncoder(this.number, consumerTag);
    return { deliver: (tag, message, redelivered) => this.outbox.deliver(encoder, tag, message, redelivered) };
  }

  fail(error: BrokerError): void {
    this.host.onError(this, error, 0);
  }

  closeWith(error: ProtocolError): void {
    if (!this.methods) return;
    this.closeChannel();
    this.isClosing = true;
    this.outbox.send(this.number, { name: 'channel.close', ...error.closeFields });
  }

  /** For when the session has ended. */
  discard(): void {
    this.isDiscarded = true;
    this.held.clear();
    this.closeChannel();
  }

  private run(command: Command): void {
    if (this.methods && command.name === 'basic.publish') this.publish(command);
    else if (this.methods && command.name === 'basic.ack') this.ack(command.deliveryTag, command.multiple);
    else this.runOther(command);
  }

  private runOther(command: Command): void {
    try {
      const pending = this.execute(command);
      if (pending) this.waitFor(pending, command);
    } catch (thrown) {
      this.onThrown(thrown, command);
    }
    this.host.session.flow.spend(OTHER_UNITS);
    if (this.methods) this.host.quickAck.watch(this);
  }

  private execute(command: Command): Pending {
    const { name } = command;
    if (this.methods && name !== 'channel.open' && name !== 'channel.close') return this.methods.execute(command);
    if (name === 'channel.close' && (this.methods || this.isClosing)) {
      this.closeChannel();
      this.outbox.send(this.number, { name: 'channel.close-ok' });
    } else if (this.isClosing) {
      this.isClosing = name !== 'channel.close-ok';
    } else {
      return this.open(name);
    }
    // The next message may have begun to arrive while the close waited its turn.
    const hasInput = !this.held.isEmpty() || this.assembler.isAmidMessage;
    if (!this.methods && !this.isClosing && !hasInput) this.host.onVacant(this);
    return undefined;
  }

  private open(name: Command['name']): Pending {
    const { session } = this.host;
    if (this.methods) throw channelError("second 'channel.open' seen");
    if (name !== 'channel.open') throw channelError("expected 'channel.open'");
    return session.withChannelsElsewhere((count) => {
      this.methods = new ChannelMethods(session, this, count);
      this.send({ name: 'channel.open-ok' });
    });
  }

  /** A command whose permission a login back end has yet to decide is carried out again once it has. */
  private onThrown(thrown: unknown, command: Command): void {
    const retry = (): Pending => this.methods?.execute(command, true);
    if (thrown instanceof Undecided) this.waitFor(untilDecided(retry, thrown), command);
    else this.host.onError(this, thrown, METHOD_IDS[command.name]);
  }

  private waitFor(pending: Promise<void>, command: Command): void {
    this.isWaiting = true;
    pending.then(
      () => this.resume(),
      (thrown) => {
        if (!this.isDiscarded) this.onThrown(thrown, command);
        if (this.isDiscarded || !(thrown instanceof Undecided)) this.resume();
      },
    );
  }

  private resume(): void {
    this.isWaiting = false;
    const { flow } = this.host.session;
    // The command that waited may have used up the turn.
    if (!this.isDiscarded) flow.yieldIfSpent();
    while (!this.isWaiting && !this.held.isEmpty()) {
      if (flow.isYielding) {
        this.isWaiting = true;
        flow.whenResumed(() => this.resume());
        break;
      }
      const next = this.held.shift() as HeldCommand;
      this.host.heldBytes -= next.bytes;
      this.run(next.command);
    }
    this.host.onProgress();
  }

  private closeChannel(): void {
    this.methods?.channel.close();
    this.methods = undefined;
    this.host.quickAck.forget(this);
  }
}
