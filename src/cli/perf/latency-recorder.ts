export interface Latency {
  readonly p50Ms: number;
  readonly p99Ms: number;
  readonly maxMs: number;
}

/** Paced messages leave on a timer of 1 ms, which may itself fire up to 1 ms late. */
const TIMER_SLACK_MS = 2;
/** Each bucket is 1% wider than the one before: from a microsecond to some hours. */
const BUCKETS_PER_E = 100;
const BUCKETS = 2400;

/**
 * Times messages from publish to delivery, and knows when paced ones are due. A paced message that leaves late is
 * timed from when it should have left, so a broker that holds up its publisher cannot hide the wait.
 */
export class LatencyRecorder {
  private readonly sentAtMs: Float64Array;
  private readonly counts = new Uint32Array(BUCKETS);
  private startMs = 0;
  private sent = 0;
  private arrived = 0;

  constructor(
    window: number,
    private readonly rate: number | undefined,
  ) {
    this.sentAtMs = new Float64Array(window);
  }

  start(nowMs: number): void {
    this.startMs = nowMs;
  }

  /** How many messages should have left by now. */
  due(nowMs: number): number {
    return this.rate ? Math.floor(((nowMs - this.startMs) * this.rate) / 1000) + 1 : Infinity;
  }

  sentUpTo(total: number, nowMs: number): void {
    const { rate, sentAtMs } = this;
    for (; this.sent < total; this.sent++) {
      const latestMs = rate ? this.startMs + (this.sent * 1000) / rate + TIMER_SLACK_MS : nowMs;
      sentAtMs[this.sent % sentAtMs.length] = Math.min(nowMs, latestMs);
    }
  }

  arrivedUpTo(total: number, nowMs: number): void {
    const { counts, sentAtMs } = this;
    for (; this.arrived < total; this.arrived++) {
      const micros = (nowMs - (sentAtMs[this.arrived % sentAtMs.length] as number)) * 1000;
      const bucket = Math.min(BUCKETS - 1, Math.round(Math.log(Math.max(1, micros)) * BUCKETS_PER_E));
      counts[bucket] = (counts[bucket] as number) + 1;
    }
  }

  reset(): void {
    this.counts.fill(0);
  }

  latency(): Latency {
    return { p50Ms: this.percentileMs(0.5), p99Ms: this.percentileMs(0.99), maxMs: this.percentileMs(1) };
  }

  private percentileMs(share: number): number {
    let wanted = Math.ceil(share * this.counts.reduce((sum, count) => sum + count));
    const bucket = this.counts.findIndex((count) => {
      wanted -= count;
      return wanted <= 0;
    });
    return Math.exp(bucket / BUCKETS_PER_E) / 1000;
  }
}
