import { Sequence } from '../../runtime/one-at-a-time.ts';
import type { Entry } from '../../storage/queues/entry.ts';
import type { PriorityLog } from '../../storage/queues/priority-log.ts';
import type { QueueParts } from './delivery-loop.ts';

/** Skipped entries stay in memory until they are consumed, so the depth of a scan is limited. */
export const MAX_PASSED_OVER = 100_000;

/** `busy` asks the caller to yield, and `loading` to wait until the queue has read more from disk. */
export type ScanStep = Entry | 'busy' | 'loading' | 'done';

type ScanParts = Pick<QueueParts, 'log' | 'ready' | 'clock'>;

const MAX_ENTRIES_PER_STEP = 1024;

/**
 * Visits the messages that are ready when the scan starts, or only the one numbered `onlySeq`.
 *
 * Invariants:
 * - A scan owns no entry. A visited entry is still ready and in its place, so counts, consumers, purges, expiry and
 *   length limits treat it like any other, and a scan may be dropped at any moment.
 * - A queue has one scan at a time, because a second would miss the entries that the first detaches.
 */
class Scan {
  /** The detached entries still to visit, in reverse order. */
  private readonly pending: Entry[];
  private readonly priorityLogs: PriorityLog[];
  private readonly endSeq: number;

  constructor(
    private readonly parts: ScanParts,
    private readonly onlySeq: number | undefined,
  ) {
    this.pending = parts.ready.detached.reverse();
    this.priorityLogs = [...parts.log.priorityLogs];
    // Without an end, a message that is replayed and dies again at once would go round for ever.
    this.endSeq = Math.min(parts.ready.endSeq, (onlySeq ?? Infinity) + 1);
  }

  /** A returned entry is ready and has its message in memory only until the caller next awaits. */
  next(): ScanStep {
    for (let count = 0; count < MAX_ENTRIES_PER_STEP; count++) {
      const entry = this.pending.pop() ?? this.nextFromLogs();
      if (typeof entry === 'string') return entry;
      if (!this.isWanted(entry)) continue;
      if (entry.message) return entry;
      this.pending.push(entry);
      this.parts.log.restore(entry);
      return 'loading';
    }
    return 'busy';
  }

  private nextFromLogs(): Entry | 'loading' | 'done' {
    const { ready } = this.parts;
    for (
      let [priorityLog] = this.priorityLogs;
      priorityLog && ready.detachedCount < MAX_PASSED_OVER;
      [priorityLog] = this.priorityLogs
    ) {
      if (priorityLog.ready.count > 0) {
        const head = priorityLog.headOrLoad();
        if (!head) return 'loading';
        if (head.seq < this.endSeq) return ready.detachHead(priorityLog);
      }
      this.priorityLogs.shift();
    }
    return 'done';
  }

  /** A message past its deadline is only waiting to reach the head and expire, so a scan must not take it. */
  private isWanted(entry: Entry): boolean {
    const { ready, clock } = this.parts;
    const hasExpired = (entry.expiresAtMs ?? Infinity) <= clock.nowMs();
    return entry.seq === (this.onlySeq ?? entry.seq) && !entry.lost && !hasExpired && ready.isDetached(entry);
  }
}

/** Runs a queue's scans, one at a time. */
export class Scans {
  private readonly sequence = new Sequence();
  private onAdvance: (() => void) | undefined = undefined;

  constructor(
    private readonly parts: ScanParts,
    private readonly deliveryLoop: { readonly upToDate: boolean },
  ) {}

  /** Runs `work` with the steps of a new scan, once earlier scans have ended. */
  run<Result>(onlySeq: number | undefined, work: (next: () => ScanStep) => Promise<Result>): Promise<Result> {
    return this.sequence.run(() => {
      const scan = new Scan(this.parts, onlySeq);
      // Pending drops and expiries come first, or the scan could rescue a message that is due to be dropped.
      return work(() => (this.deliveryLoop.upToDate ? scan.next() : 'loading'));
    });
  }

  /** Resolves when the queue has advanced or stopped. Only the running scan may call this. */
  nextAdvance(): Promise<void> {
    return new Promise((resolve) => {
      this.onAdvance = resolve;
    });
  }

  wake(): void {
    this.onAdvance?.();
    this.onAdvance = undefined;
  }
}
