import TinyQueue from 'tinyqueue';
import { type Clock, DeadlineTimer } from '../../runtime/clock.ts';
import type { Scheduler, Task } from '../../runtime/scheduler.ts';
import type { Entry } from '../../storage/queues/entry.ts';
import type { ReadyMessages } from './ready-messages.ts';

const dueMsOf = ({ retryAtMs }: Entry): number => retryAtMs as number;
const firstDue = (a: Entry, b: Entry): number => dueMsOf(a) - dueMsOf(b) || a.returnOrder - b.returnOrder;

/** The returned messages that wait for their `retryAtMs`. They are neither ready nor unacknowledged. */
export class DelayedRetries implements Task {
  private waiting = new TinyQueue<Entry>([], firstDue);
  private readonly timer: DeadlineTimer;
  private stopped = false;

  /** `onDue` is called when some have become ready. */
  constructor(
    private readonly ready: ReadyMessages,
    private readonly clock: Clock,
    private readonly scheduler: Scheduler,
    private readonly onDue: () => void,
  ) {
    this.timer = new DeadlineTimer(clock, () => this.resume());
  }

  get count(): number {
    return this.waiting.length;
  }

  /** In no particular order. */
  get entries(): readonly Entry[] {
    return this.waiting.data;
  }

  add(entry: Entry): void {
    this.waiting.push(entry);
    if (!this.stopped) this.timer.fireBy(dueMsOf(entry));
  }

  /** Removes all entries, which stay stored until they are settled. */
  takeAll(): readonly Entry[] {
    const { entries } = this;
    this.waiting = new TinyQueue<Entry>([], firstDue);
    this.timer.cancel();
    return entries;
  }

  resume(): void {
    if (this.stopped) return;
    for (let next = this.waiting.peek(); next && !this.scheduler.deferIfSpent(this); next = this.waiting.peek()) {
      if (dueMsOf(next) > this.clock.nowMs()) {
        this.timer.fireBy(dueMsOf(next));
        break;
      }
      this.ready.putBack(this.waiting.pop() as Entry);
      this.scheduler.spend(1);
    }
    this.onDue();
  }

  stop(): void {
    this.stopped = true;
    this.timer.cancel();
  }
}
