// An embedded broker must keep running when a test fakes the timers, so the broker uses only these functions.
import { performance } from 'node:perf_hooks';
import { runInThisContext } from 'node:vm';

/** Jest fakes only the globals of its sandbox, so the outer realm's are real. */
const realm: typeof globalThis = runInThisContext('globalThis');

/**
 * Returns the real global even if Vitest or Sinon faked it before this module loaded. No public API offers that: `Date`
 * has no module to import it from. Their fakes keep the original at `clock._<name>`, and real-time.test.ts fails if
 * that changes.
 */
function real<Name extends keyof typeof globalThis>(name: Name): (typeof globalThis)[Name] {
  return realm[name].clock?.[`_${name}`] ?? realm[name];
}

export const setTimeout = real('setTimeout');
export const clearTimeout = real('clearTimeout');
export const setImmediate = real('setImmediate');
export const { nextTick } = realm.process;
export const wallClockMs = real('Date').now;
export const monotonicMs = performance.now.bind(performance);

export function nextTurn(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve));
}
