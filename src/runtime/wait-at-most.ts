import { clearTimeout, setTimeout } from './real-time.ts';

/** Waits for the work, but no longer than this in real time. The work goes on afterwards. */
export async function waitAtMost(ms: number, work: Promise<unknown>): Promise<void> {
  let timeout: NodeJS.Timeout | undefined;
  const timedOut = new Promise((resolve) => {
    timeout = setTimeout(resolve, ms);
  });
  await Promise.race([work, timedOut]).finally(() => clearTimeout(timeout));
}
