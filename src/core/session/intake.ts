import { type Clock, DeadlineTimer } from '../../runtime/clock.ts';
import type { Scheduler, Task } from '../../runtime/scheduler.ts';

/** The size of the large messages that may be arriving at once. */
const MAX_ARRIVING_BYTES = 16 * 1024 * 1024;
/** Senders that keep others waiting and send less than this no longer count, so a slow one harms only itself. */
const MIN_PROGRESS = { bytes: 2 * 1024 * 1024, perMs: 250 };

/** Limits what all clients have sent that is in no queue yet: large messages that are arriving, and transactions. */
export class Intake {
  /** The publishes in all open transactions. */
  uncommittedCount = 0;
  private arrivingBytes = 0;
  /** It doubles while senders make no progress, so that many idle ones are passed in few steps. */
  private maxBytes = MAX_ARRIVING_BYTES;
  /** Since the timer was set. */
  private receivedBytes = 0;
  private readonly arriving = new Map<Task, number>();
  private readonly waiting = new Set<Task>();
  private readonly timer: DeadlineTimer;

  constructor(
    readonly maxUncommittedCount: number,
    private readonly scheduler: Scheduler,
    clock: Clock,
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

  noteReceived(sender: Task, bytes: number): void {
    if (this.arriving.has(sender)) this.receivedBytes += bytes;
  }

  release(sender: Task): void {
    this.arrivingBytes -= this.arriving.get(sender) ?? 0;
    if (this.arriving.delete(sender)) this.maxBytes = MAX_ARRIVING_BYTES;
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
