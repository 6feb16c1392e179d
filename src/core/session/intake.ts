import { type Clock, DeadlineTimer } from '../../runtime/clock.ts';
import type { Scheduler, Task } from '../../runtime/scheduler.ts';

/** The size of the large messages that may be arriving at once. */
const MAX_ARRIVING_BYTES = 16 * 1024 * 1024;
/** While others wait, senders that are slower than this lose their reservation, so a slow sender delays only itself. */
const MIN_PROGRESS = { bytes: 2 * 1024 * 1024, perMs: 250 };

/** Limits what all clients have sent that is in no queue yet: large messages that are arriving, and transactions. */
export class Intake {
  /** The publishes in all open transactions. */
  uncommittedCount = 0;
  /** The senders whose large message may not be read yet, in order. */
  readonly waiting = new Set<Task>();
  private arrivingBytes = 0;
  /** The limit doubles while no sender makes progress, so that many idle senders hold the others up only briefly. */
  private maxBytes = MAX_ARRIVING_BYTES;
  /** What the senders with a reservation have sent since the timer was set. */
  private receivedBytes = 0;
  private readonly arriving = new Map<Task, number>();
  /** The senders that have lost their reservation, with what each has sent lately. */
  private readonly slow = new Map<Task, { sinceMs: number; bytes: number }>();
  private readonly timer: DeadlineTimer;

  constructor(
    readonly maxUncommittedCount: number,
    private readonly scheduler: Scheduler,
    private readonly clock: Clock,
  ) {
    this.timer = new DeadlineTimer(clock, () => this.checkProgress());
  }

  /** If it returns false, the sender is resumed later. It must then call this again, or `release`. */
  tryReserve(sender: Task, bytes: number): boolean {
    const [first = sender] = this.waiting;
    if (first !== sender || (this.arrivingBytes > 0 && this.arrivingBytes + bytes > this.maxBytes)) {
      this.waiting.add(sender);
      if (!this.timer.isSet) this.startTimer();
      return false;
    }
    this.arriving.set(sender, bytes);
    this.arrivingBytes += bytes;
    this.timer.cancel();
    this.waiting.delete(sender);
    this.wakeNext();
    return true;
  }

  /** Returns false if a sender that was slow has become fast. It must then reserve again. */
  noteReceived(sender: Task, bytes: number): boolean {
    if (this.arriving.has(sender)) this.receivedBytes += bytes;
    const lately = this.slow.get(sender);
    if (!lately) return true;
    const nowMs = this.clock.nowMs();
    if (nowMs - lately.sinceMs > MIN_PROGRESS.perMs) Object.assign(lately, { sinceMs: nowMs, bytes: 0 });
    lately.bytes += bytes;
    if (lately.bytes < MIN_PROGRESS.bytes) return true;
    this.slow.delete(sender);
    this.maxBytes = MAX_ARRIVING_BYTES;
    return false;
  }

  release(sender: Task): void {
    this.arrivingBytes -= this.arriving.get(sender) ?? 0;
    if (this.arriving.delete(sender)) this.maxBytes = MAX_ARRIVING_BYTES;
    this.slow.delete(sender);
    this.waiting.delete(sender);
    this.wakeNext();
  }

  private startTimer(): void {
    this.receivedBytes = 0;
    this.timer.fireIn(MIN_PROGRESS.perMs);
  }

  private checkProgress(): void {
    const isStuck = this.receivedBytes < MIN_PROGRESS.bytes;
    this.maxBytes = isStuck ? 2 * this.maxBytes : MAX_ARRIVING_BYTES;
    if (isStuck) {
      for (const sender of this.arriving.keys()) this.slow.set(sender, { sinceMs: this.clock.nowMs(), bytes: 0 });
      this.arriving.clear();
      this.arrivingBytes = 0;
    }
    this.wakeNext();
  }

  private wakeNext(): void {
    const [next] = this.waiting;
    if (next) this.scheduler.defer(next);
    else this.timer.cancel();
  }
}
