import { type Clock, DeadlineTimer } from '../../runtime/clock.ts';
import type { Outbox } from './outbox.ts';

/** A tick is half an interval, so a peer is dropped after two silent intervals. */
const MAX_SILENT_TICKS = 4;

/** Sends heartbeats on a quiet connection, and notices a silent peer. Any traffic counts as a heartbeat. */
export class Heartbeat {
  /** Set by every read. */
  heard = false;
  private silentTicks = 0;
  private tickMs = 0;
  private writesAtLastTick = 0;
  private readonly timer: DeadlineTimer;

  constructor(
    clock: Clock,
    private readonly outbox: Pick<Outbox, 'writes' | 'heartbeat'>,
    /** While the peer is not read, its silence means nothing. */
    private readonly reading: { readonly isPaused: boolean },
    private readonly onSilence: () => void,
  ) {
    this.timer = new DeadlineTimer(clock, () => this.tick());
  }

  start(intervalSeconds: number): void {
    this.tickMs = intervalSeconds * 500;
    if (this.tickMs > 0) this.timer.fireIn(this.tickMs);
  }

  stop(): void {
    this.timer.cancel();
  }

  private tick(): void {
    this.silentTicks = this.heard || this.reading.isPaused ? 0 : this.silentTicks + 1;
    this.heard = false;
    if (this.silentTicks >= MAX_SILENT_TICKS) {
      this.onSilence();
      return;
    }
    if (this.outbox.writes === this.writesAtLastTick) this.outbox.heartbeat();
    this.writesAtLastTick = this.outbox.writes;
    this.timer.fireIn(this.tickMs);
  }
}
