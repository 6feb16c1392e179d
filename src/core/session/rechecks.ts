import { untilDecided } from '../../auth/undecided.ts';
import { type Clock, DeadlineTimer } from '../../runtime/clock.ts';
import type { SessionAdapter } from './adapter.ts';
import type { Channel } from './channel.ts';

const INTERVAL_MS = 30_000;

/**
 * Asks a login service again and again whether a link may still read its source. The service tells no one of a change,
 * and a link never connects again by itself.
 */
export class Rechecks {
  private readonly timer: DeadlineTimer;
  private isClosed = false;

  constructor(
    private readonly session: { readonly channels: Iterable<Channel> },
    private readonly adapter: Pick<SessionAdapter, 'dismiss'>,
    clock: Clock,
  ) {
    this.timer = new DeadlineTimer(clock, () =>
      untilDecided(() => this.check()).then(
        () => this.isClosed || this.timer.fireIn(INTERVAL_MS),
        (refusal) => this.isClosed || this.adapter.dismiss(refusal),
      ),
    );
    this.timer.fireIn(INTERVAL_MS);
  }

  close(): void {
    this.isClosed = true;
    this.timer.cancel();
  }

  private check(): void {
    for (const { consuming } of this.session.channels) consuming.checkPermissions();
  }
}
