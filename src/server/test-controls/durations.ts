// The test controls' waits run on real time, whatever the broker's clock and the test's own timers do.
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { setTimeout } from '../../runtime/real-time.ts';

const DEFAULT_TIMEOUT_MS = 2000;
/** A day. */
const MAX_WAIT_MS = 86_400_000;
const POLL_MS = 2;

export function checkWaitMs(ms: number, name: string): number {
  if (typeof ms === 'number' && ms >= 0 && ms <= MAX_WAIT_MS) return ms;
  throw new InvalidInput(`${name} must be a number of milliseconds from 0 to ${MAX_WAIT_MS}`);
}

export function timeoutOf({ timeoutMs = DEFAULT_TIMEOUT_MS }: { readonly timeoutMs?: number | undefined }): number {
  return checkWaitMs(timeoutMs, 'the timeout');
}

/** The waits poll, because events for them would also slow a broker that has no test controls. */
export function pollPause(): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, POLL_MS));
}
