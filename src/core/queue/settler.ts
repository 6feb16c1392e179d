import Denque from 'denque';
import type { Death, DeathReason } from '../../message/deaths.ts';
import type { Message } from '../../message/message.ts';
import type { Clock } from '../../runtime/clock.ts';
import { Count, type Counter } from '../../runtime/counter.ts';
import { inBackground } from '../../runtime/error-boundary.ts';
import type { Entry } from '../../storage/queues/entry.ts';
import type { QueueLog } from '../../storage/queues/queue-log.ts';
import type { Tap } from '../trace/tap.ts';
import { DEATH_COUNTS } from './death-counts.ts';
import { DelayedRetries } from './delayed-retries.ts';
import type { ReadyMessages } from './ready-messages.ts';
import { annotated, countedReturns } from './returns.ts';
import type { QueueSettings } from './settings.ts';
import { isFailure, isLeaving, requeues, type Verdict } from './verdict.ts';

export interface SettlerHost {
  readonly clock: Clock;
  readonly counter: Counter;
  onDeath(death: Death): void;
  /** Called when delayed retries have become ready. */
  onRetriesDue(): void;
  /** Whether pending steps must wait for other work. If so, the host calls `processPending` again later. */
  waitIfBusy(): boolean;
}

/** What is read ahead for pending steps, as a share of the memory budget. */
const READ_AHEAD_SHARE = 1 / 4;
const QUIET_TURNS = 3;

interface PendingStep {
  /** The entry whose message the step needs, if any. */
  readonly entry: Entry | undefined;
  readonly run: () => void;
  /** Called with whether the step was taken. */
  waiters?: ((wasTaken: boolean) => void)[];
}

/**
 * Applies acks, requeues and discards to entries that are no longer ready. Dead-lettering an entry or requeuing it at
 * the back needs its message. If that is only on disk, or the broker is busy, the step stays pending and the entry
 * stays stored.
 */
export class Settler {
  /** Made when a message is first delayed. */
  delayed: DelayedRetries | undefined = undefined;
  private readonly pending = new Denque<PendingStep>();
  private isReading = false;
  private isStopping = false;

  constructor(
    private readonly queue: string,
    private readonly settings: QueueSettings,
    private readonly log: QueueLog,
    private readonly ready: ReadyMessages,
    private readonly tap: Tap,
    private readonly host: SettlerHost,
  ) {}

  apply(entry: Entry, verdict: Verdict): void {
    if (verdict === 'ack') {
      this.tap.trace?.acked(this.queue, entry);
      this.log.settle(entry);
      return;
    }
    if (isFailure(verdict)) entry.failures++;
    if (requeues(verdict)) {
      this.requeue(entry, verdict);
      return;
    }
    this.discard(entry, 'rejected');
    // An entry that is still stored is pending. If a stop comes first, it is a redelivery.
    if (entry.segment) this.log.noteReturn(entry);
  }

  discard(entry: Entry, reason: DeathReason): void {
    // Read now, because a policy may remove the route while the message is being loaded.
    const route = this.settings.deadLetterRoute;
    if (!route) {
      this.host.counter.add(Count[DEATH_COUNTS.disabled[reason]]);
      this.tap.dropped(this.queue, entry, reason);
      this.log.settle(entry);
      return;
    }
    this.tap.trace?.died(this.queue, entry, reason, true);
    this.replace(entry, (message) => {
      this.tap.trace?.carried(this.queue, entry, message);
      const failures = this.settings.deadLettersKeepFailures ? entry.failures : 0;
      this.host.onDeath({ message, queue: this.queue, reason, route, failures });
    });
  }

  /**
   * `mayWait` is false for a message that no publisher would send again, because a crash during the wait would lose it.
   */
  deadLetterRefused(message: Message, mayWait: boolean): void {
    const route = this.settings.deadLetterRoute;
    if (!route) return;
    const failures = message.failures ?? 0;
    const death: Death = { message, queue: this.queue, reason: 'maxlen', route, failures, wasRefused: true };
    const run = (): void => this.host.onDeath(death);
    if (mayWait) this.inItsTurn(run);
    else run();
  }

  /** Takes a step after those that are pending, and when the broker is not busy. */
  inItsTurn(run: () => void, entry?: Entry): void {
    this.pending.push({ entry, run });
    this.processPending();
  }

  /** Returns true if nothing remains pending. */
  processPending(): boolean {
    for (let step = this.pending.peekFront(); step; step = this.pending.peekFront()) {
      const { entry } = step;
      if (entry && !entry.message && !entry.lost) {
        if (this.isStopping) this.dismissWaiters();
        if (!this.isReading && !this.log.isDestroyed) inBackground(this.log.storage.logger, this.readAhead());
        return false;
      }
      if (this.host.waitIfBusy()) return false;
      this.pending.shift();
      step.run();
      if (step.waiters) for (const waiter of step.waiters) waiter(true);
    }
    return true;
  }

  /**
   * Resolves with true when the steps that are pending now have been taken, and with false if a stop gives up on them.
   */
  whenCaughtUp(): Promise<boolean> | undefined {
    const last = this.pending.peekBack();
    if (!last) return undefined;
    if (this.isStopping && this.isReading) return Promise.resolve(false);
    return new Promise((resolve) => {
      last.waiters ??= [];
      last.waiters.push(resolve);
    });
  }

  /** A stop does not wait for reads, which may never end. The entries that need one are redelivered after it. */
  stop(): void {
    this.isStopping = true;
    this.delayed?.stop();
    if (this.isReading) this.dismissWaiters();
  }

  /** For an entry that was returned before a restart. If it is over the limit, it is kept until its next failure. */
  restoreReturned(entry: Entry): void {
    this.putBack(entry);
  }

  /**
   * For an entry that a consumer held at a crash, or that still waited to be dead-lettered for the delivery limit. Only
   * failures are compared with the limit, because the version that stored it may not have counted other returns.
   */
  restoreHeld(entry: Entry): void {
    const limit = this.settings.deliveryLimitAtStart;
    if (entry.failures <= limit) {
      entry.failures++;
      this.noteReturn(entry, 'abandon');
    }
    if (entry.failures > limit) this.discardOverLimit(entry);
    else this.keep(entry, true);
  }

  /** Rejects in random order would each read a whole segment, so the messages of many pending steps are read together. */
  private async readAhead(): Promise<void> {
    const { budget } = this.log.storage;
    const wanted: Entry[] = [];
    let room = Math.min(READ_AHEAD_SHARE * budget.limits.totalBytes, budget.readShare.bytes);
    this.isReading = true;
    const { weight } = (this.pending.peekFront() as PendingStep).entry as Entry;
    if (this.pending.length > 1) await this.whileStepsArrive(room / weight);
    for (let index = 0; room > 0 && index < this.pending.length; index++) {
      const { entry } = this.pending.peekAt(index) as PendingStep;
      if (entry && !entry.message) wanted.push(entry);
      room -= entry?.weight ?? 0;
    }
    await this.log.restoreAll(wanted);
    this.isReading = false;
    this.log.onLoaded();
  }

  /** Waits for more steps. A long run of rejects arrives a few in each turn, and each few would read whole segments. */
  private async whileStepsArrive(enough: number): Promise<void> {
    for (let quietTurns = 0; quietTurns < QUIET_TURNS && this.pending.length < enough; quietTurns++) {
      const before = this.pending.length;
      await new Promise<void>((resume) => this.log.storage.scheduler.defer({ resume }));
      if (this.pending.length > before) quietTurns = -1;
    }
  }

  private dismissWaiters(): void {
    for (const { waiters } of this.pending.toArray()) for (const waiter of waiters?.splice(0) ?? []) waiter(false);
  }

  private requeue(entry: Entry, verdict: Verdict): void {
    this.noteReturn(entry, verdict);
    // A dead letter can arrive with more failures than the limit. Looking at it and releasing it must not drop it.
    const counts = isFailure(verdict) || (this.settings.countsEveryReturn && verdict !== 'undo');
    if (counts && countedReturns(entry, this.settings) > this.settings.deliveryLimit) this.discardOverLimit(entry);
    else this.keep(entry, isLeaving(verdict));
  }

  private noteReturn(entry: Entry, verdict: Verdict): void {
    entry.retryAtMs = this.retryTimeOf(entry, verdict);
    this.log.noteReturn(entry, verdict !== 'undo');
  }

  /** While the step is pending, the entry is stored as held, so that a start takes the step again. */
  private discardOverLimit(entry: Entry): void {
    this.log.noteDelivery(entry, true);
    this.discard(entry, 'delivery_limit');
  }

  private keep(entry: Entry, wasAbandoned: boolean): void {
    this.tap.trace?.requeued(this.queue, entry, wasAbandoned);
    // A claimed message keeps its entry, because the job that claimed it could not find a new one at the back.
    if (wasAbandoned || !this.settings.requeuesToBack || this.ready.claims?.isClaimed(entry)) {
      this.putBack(entry);
      return;
    }
    const { level } = entry;
    this.replace(entry, (message) => {
      const seq = this.ready.appendAgain(entry, message);
      this.ready.claims?.onRequeuedAtBack(entry.seq, level, seq);
      this.tap.trace?.carried(this.queue, entry, message, seq);
    });
  }

  private retryTimeOf({ failures }: Entry, verdict: Verdict): number | undefined {
    const delay = this.settings.retryDelay;
    if (!delay || !(isFailure(verdict) ? delay.afterFailure : delay.afterRelease)) return undefined;
    return this.host.clock.nowMs() + Math.min(delay.minMs * Math.max(1, failures), delay.maxMs);
  }

  private putBack(entry: Entry): void {
    if (entry.retryAtMs !== undefined && entry.retryAtMs > this.host.clock.nowMs()) this.ensureDelayed().add(entry);
    else this.ready.putBack(entry);
  }

  private ensureDelayed(): DelayedRetries {
    const { ready, host, log } = this;
    this.delayed ??= new DelayedRetries(ready, host.clock, log.storage.scheduler, () => host.onRetriesDue());
    if (this.isStopping) this.delayed.stop();
    return this.delayed;
  }

  /** Settles the entry and reuses its message in one batch, so that a crash leaves the message in exactly one place. */
  private replace(entry: Entry, reuse: (message: Message) => void): void {
    this.inItsTurn(() => {
      const { message } = entry;
      this.log.settle(entry);
      if (message) reuse(annotated(message, entry));
    }, entry);
  }
}
