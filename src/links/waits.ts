import type { Clock } from '../runtime/clock.ts';

/** The reason of every abort. Without one, each would make an error with a stack, and thousands may come at once. */
export const STOPPED = new Error('the link is stopped');

/** Resolves with false if the signal comes first. */
export function sleep(clock: Clock, ms: number, signal: AbortSignal): Promise<boolean> {
  if (signal.aborted) return Promise.resolve(false);
  return new Promise((resolve) => {
    const wake = (): void => {
      timer.cancel();
      signal.removeEventListener('abort', wake);
      resolve(!signal.aborted);
    };
    const timer = clock.at(clock.nowMs() + ms, wake);
    signal.addEventListener('abort', wake);
  });
}
