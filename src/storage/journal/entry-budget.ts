import type { Scheduler, Task } from '../../runtime/scheduler.ts';
import type { MemoryLimits } from './memory-limits.ts';

/** A segment's objects take about as much memory as this many entries. */
const ENTRIES_PER_SEGMENT = 4;
/** The same for a queue's objects. */
const ENTRIES_PER_QUEUE = 25;
/** Once `totalEntries` is reached, the active windows still divide this share of it, so that no queue is starved. */
const RESERVE_SHARE = 1 / 8;
/** Beyond the limit of taken entries, each consumer gets a share of what is left up to this many times the limit. */
const TAKEN_CEILING = 1.5;
/** Shares are worked out as if there were this many more consumers, which leaves room for consumers that join later. */
const LATER_TAKERS = 32;
/** A consumer may hold this many whatever its share is, until the ceiling is reached. After that it may hold one. */
const MIN_UNACKED = 8;
/** Consumers that wait are woken below this share of the limit, so that each gets more than one message. */
const WAKE_SHARE = 0.9;

/** Counts a whole broker's entries. An entry stays in memory even while its message is only on disk. */
export class EntryBudget {
  /** The ready entries in windows. */
  inWindows = 0;
  /** The windows that hold an entry or are being filled. */
  activeWindows = 0;
  segments = 0;
  queues = 0;
  /** The entries that have left their window and are not settled: unacknowledged and requeued ones. */
  taken = 0;
  /** The consumers that have unacknowledged messages. */
  takers = 0;
  /** Each is resumed once, when few enough entries are taken. */
  readonly waiting = new Set<Task>();

  constructor(
    private readonly limits: MemoryLimits,
    private readonly scheduler: Scheduler,
  ) {}

  /** Whether a window of this many entries may keep a new message in memory. */
  allowsAppend(count: number): boolean {
    return !this.areWindowsFull || count < this.share(RESERVE_SHARE);
  }

  /** How many entries one read may add to a window. */
  get readShare(): number {
    return this.share(this.areWindowsFull ? RESERVE_SHARE : 1 / 2);
  }

  /** Whether a consumer that has this many unacknowledged messages may get another. */
  allowsDelivery(unacked: number): boolean {
    const { takenEntries } = this.limits;
    if (unacked === 0 || this.takenLoad < takenEntries) return true;
    const room = TAKEN_CEILING * takenEntries - this.takenLoad;
    return room > 0 && unacked < Math.max(MIN_UNACKED, room / (this.takers + LATER_TAKERS));
  }

  /** As `allowsDelivery`, for a channel's get. A refused get closes its channel, so the minimum always holds. */
  allowsGet(unacked: number): boolean {
    return unacked < MIN_UNACKED || this.allowsDelivery(unacked);
  }

  releaseTaken(count: number): void {
    this.taken -= count;
    if (this.waiting.size === 0 || this.takenLoad > WAKE_SHARE * this.limits.takenEntries) return;
    for (const task of this.waiting) this.scheduler.defer(task);
    this.waiting.clear();
  }

  private get areWindowsFull(): boolean {
    return this.inWindows + ENTRIES_PER_SEGMENT * this.segments >= this.limits.totalEntries;
  }

  /**
   * The taken entries, plus what segments and queues cost beyond `totalEntries`, up to one segment for each such entry.
   */
  private get takenLoad(): number {
    const excess = ENTRIES_PER_SEGMENT * this.segments + ENTRIES_PER_QUEUE * this.queues - this.limits.totalEntries;
    return this.taken + Math.min(Math.max(0, excess), ENTRIES_PER_SEGMENT * Math.min(this.taken, this.segments));
  }

  private share(part: number): number {
    const { totalEntries, minWindowEntries } = this.limits;
    return Math.max(minWindowEntries, Math.floor((part * totalEntries) / Math.max(1, this.activeWindows)));
  }
}
