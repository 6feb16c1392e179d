import { setTimeout as sleep } from 'node:timers/promises';

/** Polls in real time, for conditions that depend on other processes. */
export async function until(what: string, condition: () => unknown, timeoutMs = 60_000): Promise<void> {
  for (const endMs = performance.now() + timeoutMs; !(await condition()); await sleep(20)) {
    if (performance.now() > endMs) throw new Error(`after ${timeoutMs / 1000} s it is still not so that ${what}`);
  }
}
