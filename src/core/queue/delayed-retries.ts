import TinyQueue from 'tinyqueue';
import { type Clock, DeadlineTimer } from '../../runtime/clock.ts';
import type { Scheduler, Task } from '../../runtime/scheduler.ts';
import type { Entry } from '../../storage/queues/entry.ts';
import { EntryList } from './entry-list.ts';
import type { ReadyMessages } from './ready-messages.ts';

const dueMsOf = ({ retryAtMs }: Entry): number => retryAtMs as number;
const firstDue = (a: Entry, b: Entry): number => dueMsOf(a) - dueMsOf(b) || a.returnOrder - b.returnOrder;
const newList = (): EntryList => new EntryList(() => new TinyQueue<Entry>([], firstDue));

/** The returned messages that wait for their `retryAtMs`. They are neither ready nor unacknowledged. */
export class DelayedRetries implements Task {
  private waiting = newList();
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
    return this.waiting.count;
  }

  add(entry: Entry): void {
    this.waiting.push(entry);
    if (!this.stopped) this.timer.fireBy(dueMsOf(entry));
  }

  /** Returns whether the entry was waiting. It stays stored until it is settled. */
  remove(entry: Entry): boolean {
    if (!this.waiting.has(entry)) return false;
    this.waiting.remove(entry);
    return true;
  }

  /** Removes all entries, which stay stored until they are settled. */
  takeAll(): readonly Entry[] {
    const { entries } = this.waiting;
    this.waiting = newList();
    this.timer.cancel();
    return entries;
  }

  resume(): void {
    if (this.stopped) return;
    while (!this.waiting.isEmpty && !this.scheduler.deferIfSpent(this)) {
      const dueMs = dueMsOf(this.waiting.headOrLoad() as Entry);
      if (dueMs > this.clock.nowMs()) {
        this.timer.fireBy(dueMs);
        break;
      }
      this.ready.putBack(this.waiting.shift());
      this.scheduler.spend(1);
    }
    this.onDue();
  }

  stop(): void {
    this.stopped = true;
    this.timer.cancel();
  }
}
