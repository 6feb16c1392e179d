// A bug in background work must not end the process, which may belong to an embedding application.
import { type Clock, steadyMsOf } from './clock.ts';
import type { Logger } from './logger.ts';

/** An error that ends work on something that was closed. It is not a bug, and is not logged. */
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
    steadyMs: () => steadyMsOf(clock),
    at: (deadlineMs, run) => clock.at(deadlineMs, () => contain(logger, run)),
  };
}
