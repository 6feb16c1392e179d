// A broker inside a test must keep running when the test fakes its timers, so it uses only these.
import { performance } from 'node:perf_hooks';
import { runInThisContext } from 'node:vm';

/** Jest fakes the globals of its sandbox, and not those of the realm around it. */
const realm: typeof globalThis = runInThisContext('globalThis');

/** Should they be faked already, the fakes of vitest and Sinon keep the originals. */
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
