import { type Clock, DeadlineTimer } from '../../runtime/clock.ts';
import { CoalescedJob } from '../../runtime/one-at-a-time.ts';
import type { PartitionLog } from '../../storage/streams/partition-log.ts';
import type { QueueSettings } from '../queue/settings.ts';

/** Keeps a steady trickle from being trimmed message by message. */
const MIN_PAUSE_MS = 1000;

/** Keeps one partition within its stream's limits of age and size. */
export class Retention {
  private readonly timer: DeadlineTimer;
  private readonly trimming: CoalescedJob;
  private isStopped = false;
  /** The messages before this offset go whatever the limits are. */
  private keptFrom = 0;

  /** `onDropped` is told how many messages the limits have removed. */
  constructor(
    private readonly log: PartitionLog,
    private readonly settings: QueueSettings,
    private readonly clock: Clock,
    private readonly onDropped: (count: number) => void,
  ) {
    this.trimming = new CoalescedJob(log.logger, () => this.trim());
    this.timer = new DeadlineTimer(clock, () => this.trimming.request());
  }

  private get maxBytes(): number {
    return (this.settings.dropHeadAbove?.bytes ?? Infinity) / this.settings.partitions;
  }

  /** Cheap enough to call after every write. */
  check(): void {
    const needsWatching =
      this.settings.maxAgeMs !== Infinity && !this.timer.isSet && this.log.first < this.log.syncedEnd;
    if (needsWatching || this.log.bytes > this.maxBytes) this.trimming.request();
  }

  onNewLimits(): void {
    this.timer.cancel();
    this.check();
  }

  dropAll(): void {
    this.keptFrom = this.log.next;
    this.trimming.request();
  }

  stop(): void {
    this.isStopped = true;
    this.timer.cancel();
  }

  private async trim(): Promise<void> {
    if (this.isStopped) return;
    const { maxAgeMs } = this.settings;
    const nowMs = this.clock.nowMs();
    const { first } = this.log;
    const { maxBytes, keptFrom } = this;
    const oldestMs = await this.log.trim({ maxBytes, oldestMs: nowMs - maxAgeMs, keptFrom });
    if (this.isStopped) return;
    if (this.log.first > first) this.onDropped(Math.max(0, this.log.first - Math.max(first, this.keptFrom)));
    if (oldestMs !== undefined) this.timer.fireBy(Math.max(oldestMs + maxAgeMs + 1, nowMs + MIN_PAUSE_MS));
  }
}
