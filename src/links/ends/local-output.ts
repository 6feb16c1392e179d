import type { Waiter } from '../../core/session/adapter.ts';
import { InProcessOutput } from '../../protocols/in-process/output.ts';

/** The output of a local end, which its link can pause. */
export class LocalOutput extends InProcessOutput {
  private isPaused = false;
  private readonly waiting = new Set<Waiter>();

  setPaused(isPaused: boolean): void {
    this.isPaused = isPaused;
    if (!isPaused && this.waiting.size > 0) this.beforeFlush(this.waking);
  }

  override tryReserve(waiter: Waiter): boolean {
    if (this.isPaused) this.waiting.add(waiter);
    return !this.isPaused;
  }

  override forget(waiter: Waiter): void {
    this.waiting.delete(waiter);
  }

  private readonly waking = {
    flush: (): void => {
      const waiters = [...this.waiting];
      this.waiting.clear();
      for (const waiter of waiters) waiter.wake();
    },
  };
}
