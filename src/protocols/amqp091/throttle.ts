import type { Duplex } from 'node:stream';
import type { AmqpSession } from './amqp-session.ts';
import type { FrameParser } from './codec/frame-parser.ts';

/** With this much held back behind methods that wait for the store, the client is no longer read. */
const MAX_HELD_BYTES = 4 * 1024 * 1024;

/** Reads a client only while what it sends can be dealt with. The rest waits in TCP, and so in the client. */
export class Throttle {
  isPaused = false;
  /** True while the parser keeps the rest of a read, because the session yielded in the middle of it. */
  hasUnparsed = false;

  constructor(
    private readonly socket: Duplex,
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

  /** Call it whenever some input has been dealt with. */
  update(amqp: AmqpSession | undefined): void {
    amqp?.session.flow.update();
    const mustPause = this.hasUnparsed || mustWait(amqp);
    if (mustPause === this.isPaused) return;
    this.isPaused = mustPause;
    if (mustPause) this.socket.pause();
    else this.socket.resume();
  }
}

/** Without a session no input is kept, so none has to wait. */
function mustWait(amqp: AmqpSession | undefined): boolean {
  return amqp !== undefined && (!amqp.session.acceptsInput || amqp.heldBytes > MAX_HELD_BYTES || amqp.outbox.isFlooded);
}
