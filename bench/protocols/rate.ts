import { setTimeout as sleep } from 'node:timers/promises';

const WARM_UP_SHARE = 0.3;

/** Lets traffic that is already flowing warm up, and returns how fast `count` then grows, per second. */
export async function rateOf(count: () => number, seconds: number): Promise<number> {
  await sleep(1000 * WARM_UP_SHARE * seconds);
  const [before, startMs] = [count(), performance.now()];
  await sleep(1000 * seconds);
  return (1000 * (count() - before)) / (performance.now() - startMs);
}
