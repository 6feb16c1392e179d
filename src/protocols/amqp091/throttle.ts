import type { ClientSocket } from '../shared/client-socket.ts';
import type { AmqpSession } from './amqp-session.ts';
import type { FrameParser } from './codec/frame-parser.ts';

/** With this much held back behind methods that wait for the store, the client is no longer read. */
const MAX_HELD_BYTES = 4 * 1024 * 1024;

/** Reads a client only while what it sends can be dealt with. The rest waits in TCP, and so in the client. */
export class Throttle {
  /** True while the parser keeps the rest of a read, because the session yielded in the middle of it. */
  hasUnparsed = false;
  private isAwaitingLogin = false;

  constructor(
    private readonly clientSocket: ClientSocket,
    private readonly parser: FrameParser,
  ) {}

  afterFrame(amqp: AmqpSession): void {
    if (!amqp.session.flow.isYielding) return;
    this.hasUnparsed = true;
    this.parser.pause();
  }

  /** Parses the rest of a read, if that may go on now. It throws as the parser does. */
  resumeParsing(amqp: AmqpSession | undefined): void {
    if (!this.hasUnparsed || mustWait(amqp)) return;
    this.hasUnparsed = false;
    this.parser.resume();
  }

  /** For the handler of a frame that starts a login. No further frame is parsed or read until `afterLogin`. */
  beforeLogin(): void {
    this.isAwaitingLogin = true;
    this.parser.pause();
  }

  /** Returns what the client has sent without waiting for the answer. */
  afterLogin(): Buffer {
    this.isAwaitingLogin = false;
    this.clientSocket.setPaused(false);
    return this.parser.takeUnparsed();
  }

  /** Call it whenever some input has been dealt with. */
  update(amqp: AmqpSession | undefined): void {
    amqp?.session.flow.update();
    this.clientSocket.setPaused(this.hasUnparsed || this.isAwaitingLogin || mustWait(amqp));
  }
}

/** Without a session no input is kept, so none has to wait. */
function mustWait(amqp: AmqpSession | undefined): boolean {
  return amqp !== undefined && (!amqp.session.acceptsInput || amqp.heldBytes > MAX_HELD_BYTES || amqp.outbox.isFlooded);
}
