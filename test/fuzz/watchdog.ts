import { Worker } from 'node:worker_threads';

// A worker's console goes through the main thread, which is the one that is stuck.
const WATCH = `
  const { current, limitMs } = require('node:worker_threads').workerData;
  for (;;) {
    const seed = Atomics.load(current, 0);
    if (Atomics.wait(current, 0, seed, limitMs) !== 'timed-out') continue;
    require('node:fs').writeSync(2, 'FAIL  --seed ' + seed + ' hangs\\n');
    process.kill(process.pid, 'SIGKILL');
  }`;

/** An endless loop cannot be noticed from its own thread. Gives a function to call with each round's seed. */
export function startWatchdog(limitMs: number): (seed: number) => void {
  const current = new Int32Array(new SharedArrayBuffer(4));
  new Worker(WATCH, { eval: true, execArgv: [], workerData: { current, limitMs } }).unref();
  return (seed) => {
    Atomics.store(current, 0, seed);
    Atomics.notify(current, 0);
  };
}
