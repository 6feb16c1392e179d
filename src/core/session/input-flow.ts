import type { Scheduler, Task } from '../../runtime/scheduler.ts';
import type { Journal } from '../../storage/journal/journal.ts';
import type { MemoryBudget } from '../../storage/journal/memory-budget.ts';
import type { SessionAdapter } from './adapter.ts';
import type { Intake } from './intake.ts';

export interface Alarms {
  /** What is short, if anything. */
  readonly reason: string | undefined;
  /** Each is called once, when nothing is short any more. */
  readonly onCleared: Set<() => void>;
  poll(): void;
}

interface Resources {
  readonly journal: Journal;
  readonly budget: MemoryBudget;
  readonly scheduler: Scheduler;
}

/**
 * Decides when a client's input must wait. Any client yields once its share of the turn is spent. A publisher also
 * yields if it has added to a congested journal, and is blocked while a resource is short.
 */
export class InputFlow implements Task {
  isBlocked = false;
  /** True until the scheduler or the journal resumes this client. The adapter must not start another command. */
  isYielding = false;
  /** Set by every publish, and cleared by `update`. */
  private hasPublished = false;
  private backlogBefore = 0;
  private heldBefore = 0;
  private readonly afterYielding: (() => void)[] = [];
  /** Describes the large message that is arriving, without keeping its bytes. */
  private largeBody = { bytes: 0, isPersistent: false };
  /** Whether that body may not be read yet. */
  private isBodyWaiting = false;
  private readonly alarms: Alarms;
  private readonly intake: Intake;
  private readonly journal: Journal;
  private readonly budget: MemoryBudget;
  private readonly scheduler: Scheduler;

  constructor(
    { alarms, intake }: { readonly alarms: Alarms; readonly intake: Intake },
    { journal, budget, scheduler }: Resources,
    private readonly adapter: SessionAdapter,
  ) {
    this.alarms = alarms;
    this.intake = intake;
    this.journal = journal;
    this.budget = budget;
    this.scheduler = scheduler;
  }

  get isPaused(): boolean {
    return this.isYielding || (this.isBlocked && !this.adapter.holdsBackPublishes);
  }

  /** An adapter calls this after each command, with that command's own cost in the scheduler's units. */
  spend(units: number): void {
    this.scheduler.spend(units);
    this.yieldIfSpent();
  }

  yieldIfSpent(): void {
    if (!this.isYielding) this.isYielding = this.scheduler.deferIfSpent(this);
  }

  /** An adapter calls this when a large message is announced, and reads no further while the client is yielding. */
  beforeBody({ bodyBytes, summary }: { bodyBytes: number; summary: { persistent: boolean } }): void {
    this.largeBody = { bytes: bodyBytes, isPersistent: summary.persistent };
    this.waitForBodyAdmission();
  }

  amidBody(receivedBytes: number): void {
    if (!this.intake.noteReceived(this, receivedBytes)) this.waitForBodyAdmission();
  }

  afterBody(): void {
    this.isBodyWaiting = false;
    this.intake.release(this);
  }

  beforePublishing(): void {
    this.hasPublished = true;
    this.backlogBefore = this.budget.backlogBytes;
    this.heldBefore = this.budget.heldBytes;
  }

  /** A message that stays in memory is written too if it is evicted, so its publisher waits while eviction is behind. */
  afterPublishing(): void {
    const { journal, budget } = this;
    const addsToBacklog =
      budget.backlogBytes > this.backlogBefore ||
      (budget.heldBytes > this.heldBefore && journal.backpressure.congestedByEviction);
    if (addsToBacklog && journal.congested) this.waitForRoom();
  }

  /** Call it only while the journal is congested. */
  waitForRoom(): void {
    if (!this.isYielding) this.journal.onRoom(this);
    this.isYielding = true;
  }

  /** Call it only while the client is not yielding. */
  waitFor(pending: Promise<void>): void {
    this.isYielding = true;
    void pending.then(() => this.scheduler.defer(this));
  }

  /** Calls back once, when the client may go on. Call it only while it is yielding. */
  whenResumed(callback: () => void): void {
    this.afterYielding.push(callback);
  }

  /** As `whenResumed`. */
  untilResumed(): Promise<void> {
    return new Promise((resolve) => this.whenResumed(resolve));
  }

  resume(): void {
    if (this.isBodyWaiting && !this.tryAdmitBody()) return;
    this.isYielding = false;
    this.update();
    for (const callback of this.afterYielding.splice(0)) callback();
    this.adapter.onFlowChanged();
  }

  /** An adapter calls this after each batch of input, before it looks at the session's `acceptsInput`. */
  update(): void {
    if (!this.hasPublished) return;
    const { alarms } = this;
    this.hasPublished = false;
    alarms.poll();
    if (alarms.reason === undefined || this.isBlocked) return;
    this.isBlocked = true;
    alarms.onCleared.add(this.unblock);
    this.adapter.onBlocked(alarms.reason);
  }

  close(): void {
    this.hasPublished = false;
    this.afterYielding.length = 0;
    this.afterBody();
    this.alarms.onCleared.delete(this.unblock);
  }

  private waitForBodyAdmission(): void {
    this.isBodyWaiting = true;
    this.isYielding ||= !this.tryAdmitBody();
  }

  /** If it returns false, the journal or the intake resumes this client. */
  private tryAdmitBody(): boolean {
    if (this.largeBody.isPersistent && this.journal.congested) {
      this.intake.release(this);
      this.journal.onRoom(this);
      return false;
    }
    if (!this.intake.tryReserve(this, this.largeBody.bytes)) return false;
    this.isBodyWaiting = false;
    return true;
  }

  private readonly unblock = (): void => {
    this.isBlocked = false;
    this.adapter.onUnblocked();
    this.adapter.onFlowChanged();
  };
}
