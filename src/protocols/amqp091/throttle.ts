import type { Duplex } from 'node:stream';
import type { AmqpSession } from './amqp-session.ts';

/** With this much held back behind methods that wait for the store, the client is no longer read. */
const MAX_HELD_BYTES = 4 * 1024 * 1024;

/** Reads a client only while what it sends can be dealt with. The rest waits in TCP, and so in the client. */
export class Throttle {
  isPaused = false;

  constructor(private readonly socket: Duplex) {}

  /** Call it whenever some input has been dealt with. Without a session no input is kept, so none has to wait. */
  update(amqp: AmqpSession | undefined): void {
    amqp?.session.flow.update();
    const mustWait =
      amqp !== undefined && (!amqp.session.acceptsInput || amqp.heldBytes > MAX_HELD_BYTES || amqp.outbox.isFlooded);
    if (mustWait === this.isPaused) return;
    this.isPaused = mustWait;
    if (mustWait) this.socket.pause();
    else this.socket.resume();
  }
}
