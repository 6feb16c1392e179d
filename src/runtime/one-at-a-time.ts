// Two ways to keep asynchronous work from overlapping.
import { reportBug } from './error-boundary.ts';
import type { Logger } from './logger.ts';

/** Runs each job when all before it have ended, well or not. */
export class Sequence {
  private last: Promise<unknown> = Promise.resolve();

  run<Result>(job: () => Promise<Result>): Promise<Result> {
    const done = this.last.then(job);
    this.last = done.catch(() => {});
    return done;
  }

  /** Resolves when those given so far have ended. */
  async settled(): Promise<void> {
    await this.last;
  }
}

/** One job, begun at once when asked for. However often it is asked for while it runs, it then runs once more. */
export class CoalescedJob {
  private isRunning = false;
  private isWanted = false;

  constructor(
    private readonly logger: Logger,
    private readonly job: () => Promise<void>,
  ) {}

  request(): void {
    this.isWanted = true;
    if (!this.isRunning) void this.runWhileWanted();
  }

  private async runWhileWanted(): Promise<void> {
    this.isRunning = true;
    while (this.isWanted) {
      this.isWanted = false;
      await this.job().catch((error) => reportBug(this.logger, error));
    }
    this.isRunning = false;
  }
}
