import { type Clock, DeadlineTimer } from '../../runtime/clock.ts';
import { contain, inBackground } from '../../runtime/error-boundary.ts';
import type { Logger } from '../../runtime/logger.ts';
import { errorText } from '../../runtime/startup-error.ts';
import type { Gauge } from './gauges.ts';

const WHILE_PUBLISHING_MS = 100;
const WHILE_RAISED_MS = 1000;

/** Knows whether publishers must be blocked. An idle broker measures nothing. */
export class ResourceAlarms {
  /** Which resource is short, if any. */
  reason: string | undefined = undefined;
  /** Each is called once, when nothing is short any more. */
  readonly onCleared = new Set<() => void>();
  /** Called when an alarm is raised or cleared. */
  onChange = (_reason: string, _isRaised: boolean): void => {};
  private readonly raised = new Set<Gauge>();
  private readonly timer: DeadlineTimer;
  private nextPollMs = -Infinity;
  private forced: string | undefined = undefined;
  private closed = false;

  constructor(
    private readonly gauges: Gauge[],
    private readonly clock: Clock,
    private readonly logger: Logger,
    /** Called with a gauge's reason each time that it is found short. */
    private readonly onShortage: (reason: string) => void,
  ) {
    this.timer = new DeadlineTimer(clock, () => inBackground(logger, this.measure()));
  }

  /** Cheap enough to call whenever a client has published. */
  poll(): void {
    if (this.reason === undefined && this.clock.nowMs() >= this.nextPollMs) inBackground(this.logger, this.measure());
  }

  async measure(): Promise<void> {
    this.nextPollMs = Infinity;
    await Promise.all(this.gauges.map((gauge) => this.read(gauge)));
    if (this.closed) return;
    this.nextPollMs = this.clock.nowMs() + WHILE_PUBLISHING_MS;
    this.reason = this.forced ?? ([...this.raised].map((gauge) => gauge.reason).join(' & ') || undefined);
    if (this.reason !== undefined) {
      this.timer.fireIn(WHILE_RAISED_MS);
      return;
    }
    const listeners = [...this.onCleared];
    this.onCleared.clear();
    for (const listener of listeners) contain(this.logger, listener);
  }

  /** Resolves when the alarm with this reason has been raised or cleared by the new limit. */
  setLimit(reason: string, bytes: number): Promise<void> {
    for (const gauge of this.gauges) if (gauge.reason === reason) gauge.setLimit?.(bytes);
    return this.measure();
  }

  /** For tests: raises an alarm with this reason, or clears it if there is none. */
  force(reason: string | undefined): Promise<void> {
    this.forced = reason;
    return this.measure();
  }

  close(): void {
    this.closed = true;
    this.timer.cancel();
  }

  private async read(gauge: Gauge): Promise<void> {
    const { reason } = gauge;
    // A resource that cannot be measured raises no alarm. If it does run out, the failing writes raise one.
    const shortage = await gauge.shortage().catch((error) => {
      this.logger.debug({ reason, cause: errorText(error) }, 'A resource cannot be measured');
    });
    if (shortage && !this.closed) this.onShortage(reason);
    if (!shortage) {
      if (!this.raised.delete(gauge)) return;
      this.logger.info({ reason }, 'Alarm cleared');
      this.onChange(reason, false);
    } else if (!this.raised.has(gauge)) {
      this.raised.add(gauge);
      this.logger.warn({ reason, ...shortage }, 'Alarm raised: publishers are blocked until it clears');
      this.onChange(reason, true);
    }
  }
}
