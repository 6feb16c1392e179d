// Two ways to keep asynchronous work from overlapping.
import { reportBug } from './error-boundary.ts';
import type { Logger } from './logger.ts';

/** Runs each job once all earlier jobs have succeeded or failed. */
export class Sequence {
  private last: Promise<unknown> = Promise.resolve();

  run<Result>(job: () => Promise<Result>): Promise<Result> {
    const done = this.last.then(job);
    this.last = done.catch(() => {});
    return done;
  }

  /** Resolves when the jobs submitted so far have ended. */
  async settled(): Promise<void> {
    await this.last;
  }
}

/** Runs a job on request. Any number of requests during a run cause exactly one more run. */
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
