import { type Clock, DeadlineTimer } from '../../runtime/clock.ts';

/** A client cannot make the broker wake up more often than this. */
const MIN_TICK_MS = 25;

export interface Beating {
  /** How many writes there have been. */
  readonly writes: number;
  heartbeat(): void;
}

export interface Reading {
  /** While the peer is not read, its silence means nothing. */
  readonly isPaused: boolean;
}

/** Sends heartbeats on a quiet connection, and notices a silent peer. Any traffic counts as a heartbeat. */
export class Heartbeat {
  /** Set by every read. */
  heard = false;
  private tickMs = 0;
  private silentTicks = 0;
  private maxSilentTicks = 0;
  private quietTicks = 0;
  private maxQuietTicks = 0;
  private writesAtLastTick = 0;
  private readonly timer: DeadlineTimer;

  constructor(
    clock: Clock,
    private readonly outbox: Beating,
    private readonly reading: Reading,
    private readonly onSilence: () => void,
  ) {
    this.timer = new DeadlineTimer(clock, () => this.tick());
  }

  /**
   * Something is sent at least every `sendEveryMs`. A peer is dropped after `maxSilenceMs`, or up to a quarter more.
   * For either, 0 means never.
   */
  start(sendEveryMs: number, maxSilenceMs: number): void {
    const [quietMs, silenceMs] = [sendEveryMs / 2 || Infinity, maxSilenceMs || Infinity];
    this.tickMs = Math.max(MIN_TICK_MS, Math.min(quietMs, silenceMs / 4));
    if (this.tickMs === Infinity) return;
    this.maxQuietTicks = Math.max(1, Math.floor(quietMs / this.tickMs));
    this.maxSilentTicks = Math.ceil(silenceMs / this.tickMs);
    this.timer.fireIn(this.tickMs);
  }

  stop(): void {
    this.timer.cancel();
  }

  private tick(): void {
    this.silentTicks = this.heard || this.reading.isPaused ? 0 : this.silentTicks + 1;
    this.heard = false;
    if (this.silentTicks >= this.maxSilentTicks) {
      this.onSilence();
      return;
    }
    this.quietTicks = this.outbox.writes === this.writesAtLastTick ? this.quietTicks + 1 : 0;
    if (this.quietTicks >= this.maxQuietTicks) {
      this.quietTicks = 0;
      this.outbox.heartbeat();
    }
    this.writesAtLastTick = this.outbox.writes;
    this.timer.fireIn(this.tickMs);
  }
}
