import type { Journal } from '../../storage/journal/journal.ts';
import type { SessionAdapter } from './adapter.ts';

export interface Alarms {
  /** What is short, if anything. */
  readonly reason: string | undefined;
  /** Each is called once, when nothing is short any more. */
  readonly onCleared: Set<() => void>;
  poll(): void;
}

/** Pauses a client that publishes while a resource is short or the journal is congested. Others are never paused. */
export class PublishFlow {
  /** Set by every publish, and cleared by `update`. */
  hasPublished = false;
  isBlocked = false;
  private awaitsJournal = false;

  constructor(
    private readonly alarms: Alarms,
    private readonly journal: Journal,
    private readonly adapter: SessionAdapter,
  ) {}

  get isPaused(): boolean {
    return this.isBlocked || this.awaitsJournal;
  }

  /** An adapter calls this after each batch of input, before it looks at the session's `acceptsInput`. */
  update(): void {
    if (!this.hasPublished) return;
    const { alarms, journal, adapter } = this;
    this.hasPublished = false;
    alarms.poll();
    if (alarms.reason !== undefined && !this.isBlocked) {
      this.isBlocked = true;
      alarms.onCleared.add(this.unblock);
      adapter.onBlocked(alarms.reason);
    }
    if (journal.congested && !this.awaitsJournal) {
      this.awaitsJournal = true;
      journal.onRoom(() => {
        this.awaitsJournal = false;
        adapter.onFlowChanged();
      });
    }
  }

  close(): void {
    this.alarms.onCleared.delete(this.unblock);
  }

  private readonly unblock = (): void => {
    this.isBlocked = false;
    this.adapter.onUnblocked();
    this.adapter.onFlowChanged();
  };
}
