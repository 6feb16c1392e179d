import type { Flushable, Output, Waiter } from '../../core/session/adapter.ts';
import { contain } from '../../runtime/error-boundary.ts';
import type { Logger } from '../../runtime/logger.ts';
import { nextTick, setImmediate } from '../../runtime/real-time.ts';

/** One in this many flushes waits for the next turn. A loop of awaited transient publishes would otherwise starve sockets. */
const FLUSHES_PER_TURN = 256;

/** The output of a client without a socket. It always has room, since its prefetch bounds what it holds. */
export class InProcessOutput implements Output {
  readonly isFlooded = false;
  private readonly toFlush = new Set<Flushable>();
  private isScheduled = false;
  private flushes = 0;

  constructor(private readonly logger: Logger) {}

  tryReserve(_waiter: Waiter): boolean {
    return true;
  }

  forget(_waiter: Waiter): void {}

  async nextProgress(): Promise<void> {}

  beforeFlush(source: Flushable): void {
    this.toFlush.add(source);
    if (this.isScheduled) return;
    this.isScheduled = true;
    if (++this.flushes % FLUSHES_PER_TURN === 0) setImmediate(this.flush);
    else nextTick(this.flush);
  }

  private readonly flush = (): void => {
    for (const source of this.toFlush) {
      this.toFlush.delete(source);
      contain(this.logger, () => source.flush());
    }
    this.isScheduled = false;
  };
}
