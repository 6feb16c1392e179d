import { setTimeout as sleep } from 'node:timers/promises';

/** Polls in real time, for conditions that depend on other processes. */
export async function until(what: string, isSo: () => unknown, patienceMs = 60_000): Promise<void> {
  for (const endMs = performance.now() + patienceMs; !(await isSo()); await sleep(20)) {
    if (performance.now() > endMs) throw new Error(`after ${patienceMs / 1000} s it is still not so that ${what}`);
  }
}
