import Denque from 'denque';
import type { Death, DeathReason } from '../../message/deaths.ts';
import type { Message } from '../../message/message.ts';
import type { Entry } from '../../storage/queues/entry.ts';
import type { QueueLog } from '../../storage/queues/queue-log.ts';
import type { Tap } from '../trace/trace.ts';
import type { ReadyMessages } from './ready-messages.ts';
import type { QueueSettings } from './settings.ts';

/** How a delivery ends. `abandon` is a requeue that no one asked for: the channel closed. */
export type Verdict = 'ack' | 'reject' | 'requeue' | 'abandon';

interface PendingDeadLetter {
  readonly entry: Entry;
  readonly reuse: (message: Message) => void;
}

/**
 * What becomes of entries that have left the ready line. Dead-lettering one, or sending it to the back, needs its
 * message; if that is only on disk the step is owed until it is read, and the entry stays stored meanwhile.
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
    } else {
      this.requeue(entry, verdict === 'abandon');
    }
  }

  discard(entry: Entry, reason: DeathReason): void {
    // Taken now, because a policy may remove the route while the message is being read.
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

  /** Returns whether nothing is owed any more. */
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

  /** Settles the entry and reuses its message in one step, so that a crash finds it in exactly one place. */
  private replace(entry: Entry, reuse: PendingDeadLetter['reuse']): void {
    this.pendingDeadLetters.push({ entry, reuse });
    this.processPending();
  }
}
