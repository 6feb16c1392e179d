import Denque from 'denque';
import type { Death, DeathReason } from '../../message/deaths.ts';
import type { Message } from '../../message/message.ts';
import type { Entry } from '../../storage/queues/entry.ts';
import type { QueueLog } from '../../storage/queues/queue-log.ts';
import type { Tap } from '../trace/trace.ts';
import type { ReadyMessages } from './ready-messages.ts';
import type { QueueSettings } from './settings.ts';

/** How a delivery ends. `abandon` is the requeue that follows when a channel closes. */
export type Verdict = 'ack' | 'reject' | 'requeue' | 'abandon';

interface PendingDeadLetter {
  readonly entry: Entry;
  readonly reuse: (message: Message) => void;
}

/**
 * Applies acks, requeues and discards to entries that are no longer ready. Dead-lettering an entry or requeuing it at
 * the back needs its message. If that is only on disk, the step stays pending and the entry stays stored until the
 * message is read.
 */
export class Settler {
  private readonly pendingDeadLetters = new Denque<PendingDeadLetter>();

  constructor(
    private readonly queue: string,
    private readonly settings: QueueSettings,
    private readonly log: QueueLog,
    private readonly ready: ReadyMessages,
    private readonly tap: Tap,
    private readonly onDeath: (death: Death) => void,
  ) {}

  apply(entry: Entry, verdict: Verdict): void {
    if (verdict === 'ack') {
      this.tap.trace?.acked(this.queue, entry);
      this.log.settle(entry);
    } else if (verdict === 'reject') {
      this.discard(entry, 'rejected');
      // An entry that is still stored waits for its message to be read. If a stop comes first, it is a redelivery.
      entry.segment?.noteReturn(entry);
    } else {
      this.requeue(entry, verdict === 'abandon');
    }
  }

  discard(entry: Entry, reason: DeathReason): void {
    // Read now, because a policy may remove the route while the message is being loaded.
    const route = this.settings.deadLetterRoute;
    this.tap.trace?.died(this.queue, entry, reason, route !== undefined);
    if (!route) {
      this.log.settle(entry);
      return;
    }
    this.replace(entry, (message) => {
      this.tap.trace?.carried(this.queue, entry, message);
      this.onDeath({ message, queue: this.queue, reason, route });
    });
  }

  deadLetter(message: Message, reason: DeathReason): void {
    const route = this.settings.deadLetterRoute;
    if (route) this.onDeath({ message, queue: this.queue, reason, route });
  }

  /** Returns true if nothing remains pending. */
  processPending(): boolean {
    for (let pending = this.pendingDeadLetters.peekFront(); pending; pending = this.pendingDeadLetters.peekFront()) {
      const { entry, reuse } = pending;
      const { message } = entry;
      if (!message && !entry.lost) {
        this.log.restore(entry);
        return false;
      }
      this.pendingDeadLetters.shift();
      this.log.settle(entry);
      if (message) reuse(message);
    }
    return true;
  }

  private requeue(entry: Entry, wasAbandoned: boolean): void {
    entry.segment?.noteReturn(entry);
    if (entry.returns > this.settings.deliveryLimit) {
      this.discard(entry, 'delivery_limit');
      return;
    }
    this.tap.trace?.requeued(this.queue, entry, wasAbandoned);
    if (wasAbandoned || !this.settings.requeuesToBack) {
      this.ready.putBack(entry);
      return;
    }
    this.replace(entry, (message) => {
      const seq = this.ready.appendAgain(entry, message);
      this.tap.trace?.carried(this.queue, entry, message, seq);
    });
  }

  /** Settles the entry and reuses its message in one batch, so that a crash leaves the message in exactly one place. */
  private replace(entry: Entry, reuse: PendingDeadLetter['reuse']): void {
    this.pendingDeadLetters.push({ entry, reuse });
    this.processPending();
  }
}
