import { type BrokerError, connectionForced } from '../../message/errors.ts';
import type { Journal } from '../../storage/journal/journal.ts';

export type LifecycleState = 'unopened' | 'open' | 'draining' | 'closed';

/** What a broker or a vhost does at the steps of a stop. */
export interface LifecycleSteps {
  /** Stops input, deliveries and timers. */
  onDrain(): void;
  /** The dead-letterings that clients have asked for, and that are still to be carried out. */
  pendingDeaths(): Promise<unknown>[];
  /** Closes the clients with this error, and then the storage. */
  onClose(reason: BrokerError): void;
}

/**
 * The order in which a broker or a vhost stops, whatever the cause: a signal, a hand-over, a reset or a restart.
 * The state only moves from `open` through `draining` to `closed`, until it is opened again.
 */
export class Lifecycle {
  state: LifecycleState = 'unopened';

  constructor(
    private readonly journal: Journal,
    private readonly steps: LifecycleSteps,
    /** False for a vhost on the broker's shared journal, which its abort must not abandon. */
    private readonly ownsJournal: boolean,
  ) {}

  open(): void {
    this.state = 'open';
  }

  /** Stops without losing anything. If a write fails it rejects, and is closed all the same. */
  async stop(reason: string): Promise<void> {
    this.drain();
    try {
      const deaths = this.steps.pendingDeaths();
      // Publishers get the confirms that they are owed before they are closed.
      await this.journal.flushAfter(deaths.length > 0 ? Promise.all(deaths) : undefined);
    } finally {
      this.close(connectionForced(reason));
    }
    // Closing a client causes writes too, such as the dead letters of its unacknowledged messages.
    await this.journal.flush();
  }

  /** Stops at once, and confirms nothing more. For a lost lease, a damaged store and a deleted vhost. */
  abort(reason: string): void {
    const error = connectionForced(reason);
    if (this.ownsJournal) this.journal.abandon(error);
    this.close(error);
  }

  drain(): void {
    if (this.state === 'draining' || this.state === 'closed') return;
    this.state = 'draining';
    this.steps.onDrain();
  }

  close(reason: BrokerError): void {
    if (this.state === 'closed') return;
    this.drain();
    this.state = 'closed';
    this.steps.onClose(reason);
  }
}
