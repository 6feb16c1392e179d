import { type Clock, DeadlineTimer } from '../../runtime/clock.ts';
import { type Beating, Heartbeat, type Reading } from './heartbeat.ts';
import { CLOSING_MS } from './outbox.ts';

interface Timeouts {
  onSilence(): void;
  /** The time for the handshake or for closing is over. */
  onDeadline(): void;
}

/** Limits how long a connection may take to open, stay silent, and take to close. */
export class ConnectionTimers {
  readonly heartbeat: Heartbeat;
  private readonly deadline: DeadlineTimer;

  constructor(clock: Clock, outbox: Beating, reading: Reading, { onSilence, onDeadline }: Timeouts) {
    this.heartbeat = new Heartbeat(clock, outbox, reading, onSilence);
    this.deadline = new DeadlineTimer(clock, onDeadline);
  }

  get hasDeadline(): boolean {
    return this.deadline.isSet;
  }

  startHandshake(timeoutMs: number): void {
    this.deadline.fireIn(timeoutMs);
  }

  endHandshake(): void {
    this.deadline.cancel();
  }

  startClosing(socket: { readonly destroyed: boolean }): void {
    this.stop();
    if (!socket.destroyed) this.deadline.fireIn(CLOSING_MS);
  }

  stop(): void {
    this.heartbeat.stop();
    this.deadline.cancel();
  }
}
