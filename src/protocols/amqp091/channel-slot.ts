import Denque from 'denque';
import type { Settings } from '../../core/broker/settings.ts';
import type { Pending } from '../../core/queue/delivery-loop.ts';
import type { Session } from '../../core/session/session.ts';
import type { Content } from '../../message/content.ts';
import type { BrokerError } from '../../message/errors.ts';
import type { Reader } from '../../message/reader.ts';
import { Assembler, type Command, type Publish } from './assembler.ts';
import { ChannelMethods, type ChannelWire } from './channel-methods.ts';
import { METHOD_IDS, type Method } from './codec/generated/protocol.ts';
import { channelError, type ProtocolError } from './codec/protocol-error.ts';
import type { Outbox } from './outbox.ts';

export interface SlotHost {
  readonly session: Session;
  readonly outbox: Outbox;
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
function unitsOf(command: Command): number {
  if (command.name === 'basic.publish') return 1 + (command.bytes.length >> 11);
  return command.name === 'basic.ack' ? 1 : 60;
}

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

  send(method: Method, content?: Content): void {
    if (this.methods) this.outbox.send(this.number, method, content);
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
    try {
      const pending = this.execute(command);
      if (pending) this.waitFor(pending, command);
    } catch (thrown) {
      this.host.onError(this, thrown, METHOD_IDS[command.name]);
    }
    this.host.session.flow.spend(unitsOf(command));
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
    const { flow } = this.host.session;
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
  }
}
