import type { Queue } from '../../core/queue/queue.ts';
import type { Verdict } from '../../core/queue/verdict.ts';
import type { Exchange } from '../../core/vhost/exchange.ts';
import type { MessageObserver } from '../../core/vhost/message-observer.ts';
import type { VirtualHost } from '../../core/vhost/vhost.ts';
import type { Message } from '../../message/message.ts';
import type { Advisor } from '../../runtime/advisor.ts';
import type { Entry } from '../../storage/queues/entry.ts';
import { Arrivals } from './arrivals.ts';
import { Captures } from './captures.ts';
import type { DrivenClock } from './driven-clock.ts';
import { Settlements } from './settlements.ts';
import type { VhostFaults } from './vhost-faults.ts';

/** What the test controls keep for one vhost. It outlasts a restart, and ends with a reset or a deletion. */
export class VhostState implements MessageObserver {
  /** Set as soon as the vhost is made, and replaced when it stops or starts. */
  vhost!: VirtualHost;
  /** Made at first use, because it needs the broker, and this state is made while the broker is still opening. */
  faults: VhostFaults | undefined = undefined;
  /** Why the state is of no more use: its vhost was reset or deleted, or the broker was closed. */
  endedFor: string | undefined = undefined;
  /** The number of the vhost's last crash among all of the broker's, or 0. */
  lastCrash = 0;
  readonly arrivals = new Arrivals(this);
  readonly settlements = new Settlements(this);
  readonly captures = new Captures(this);

  constructor(
    /** It follows the broker's clock, and can also be advanced alone. */
    readonly clock: DrivenClock,
    readonly advisor: Advisor,
  ) {}

  onPublished(message: Message): void {
    this.captures.onPublished(message);
  }

  onReleased(exchange: Exchange, message: Message): void {
    this.captures.onReleased(exchange, message);
  }

  onArrived(queue: string, message: Message): void {
    this.arrivals.add(queue, message);
  }

  onDelivered(queue: Queue, message: Message, entry: Entry | undefined, to: 'consumer' | 'get'): void {
    this.settlements.onDelivered(queue, message, entry, to);
  }

  onSettled(queue: Queue, entry: Entry, verdict: Verdict): void {
    this.settlements.onSettled(queue, entry, verdict);
  }

  /** Waits and captures go on, and see only what happens from now on. */
  forgetMessages(): void {
    this.arrivals.unclaimed.clear();
    this.settlements.forget();
    this.captures.forget();
    this.vhost.tap.trace?.discardEvents();
    this.vhost.tap.losses.clear();
  }

  /** For a broker that closes: fails the waits, and lets frozen sockets close. The captures can still be read. */
  release(cause: string): void {
    this.endedFor ??= cause;
    this.arrivals.unclaimed.end(cause);
    this.settlements.unclaimed.end(cause);
    this.captures.endWaits(cause);
    this.faults?.unfreeze();
  }

  /** For a vhost that is reset or deleted. */
  end(cause: string): void {
    this.release(cause);
    this.captures.end(cause);
  }
}
