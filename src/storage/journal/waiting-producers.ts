import { contain } from '../../runtime/error-boundary.ts';
import type { Logger } from '../../runtime/logger.ts';
import type { Scheduler, Task } from '../../runtime/scheduler.ts';

/** Those who wait for room in a journal. They are resumed in order of arrival, as long as there is room. */
export class WaitingProducers implements Task {
  private readonly tasks = new Set<Task>();

  constructor(
    private readonly isFull: () => boolean,
    private readonly scheduler: Scheduler,
    private readonly logger: Logger,
  ) {}

  add(task: Task): void {
    this.tasks.add(task);
  }

  /** The waiting tasks run before the scheduler's others, or producers that have not waited could take all the room. */
  wake(): void {
    if (this.tasks.size > 0) this.scheduler.runFirst(this);
  }

  resume(): void {
    for (const task of this.tasks) {
      if (this.isFull()) return;
      this.tasks.delete(task);
      contain(this.logger, () => task.resume());
      if (this.scheduler.isSpent) break;
    }
    if (!this.isFull()) this.wake();
  }
}
