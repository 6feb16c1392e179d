// A bug in work that no request waits for must not end the process, which may be an embedding host's.
import type { Clock } from './clock.ts';
import type { Logger } from './logger.ts';

/** An error that ends work on something which has been closed. It is no bug, and is not logged. */
export interface Cancellation {
  readonly isCancellation: true;
}

export function reportBug(logger: Logger, err: unknown): void {
  if (!(Object(err) as Partial<Cancellation>).isCancellation) logger.error({ err }, 'Internal error');
}

export function contain(logger: Logger, run: () => void): void {
  try {
    run();
  } catch (error) {
    reportBug(logger, error);
  }
}

export function inBackground(logger: Logger, work: Promise<unknown> | undefined): void {
  work?.catch((error) => reportBug(logger, error));
}

/** The same clock, with an error boundary around each of its timers. */
export function containedClock(logger: Logger, clock: Clock): Clock {
  return {
    nowMs: () => clock.nowMs(),
    at: (deadlineMs, run) => clock.at(deadlineMs, () => contain(logger, run)),
  };
}
