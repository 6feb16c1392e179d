// Watches a broker from a process of its own, so that the load generator's pauses do not count as the broker's.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { cpuMicrosOf } from '../../src/cli/perf/meter.ts';
import { LoadClient } from '../load-client.ts';
import { memoryMiB, writtenMiB } from '../process-stats.ts';
import type { Readings, Target } from './probe.ts';

const SAMPLE_EVERY_MS = 10;

let target: Target | undefined;
let readings: Readings;
let last: { pid: number; cpuMs: number; writtenMiB: number } | undefined;

function reset(): void {
  readings = { peakMiB: 0, stallMs: 0, cpuMs: 0, writtenMiB: 0 };
}

function sample(): void {
  if (!target) return;
  const { pid } = target;
  try {
    const now = { pid, cpuMs: cpuMicrosOf(pid) / 1000, writtenMiB: writtenMiB(pid) };
    readings.peakMiB = Math.max(readings.peakMiB, memoryMiB(pid, 'RssAnon'));
    for (const figure of ['cpuMs', 'writtenMiB'] as const)
      readings[figure] += now[figure] - (last?.pid === pid ? last[figure] : 0);
    last = now;
  } catch {
    // The broker is being restarted.
  }
}

/** The CPU time of the thread that runs Node's event loop. */
const loopMsOf = (pid: number): number => Number.parseInt(readFileSync(`/proc/${pid}/schedstat`, 'latin1'), 10) / 1e6;

async function measureStalls({ pid, url, hasEventLoop }: Target): Promise<void> {
  const client = await LoadClient.open(url);
  const nowMs = (): number => (hasEventLoop ? loopMsOf(pid) : performance.now());
  try {
    while (target?.pid === pid) {
      const beforeMs = nowMs();
      await client.call('basic.qos');
      readings.stallMs = Math.max(readings.stallMs, nowMs() - beforeMs);
      await sleep(2);
    }
  } finally {
    client.destroy();
  }
}

reset();
setInterval(sample, SAMPLE_EVERY_MS);
process.on('disconnect', () => process.exit());
process.on('message', (message: Target | 'read') => {
  if (message !== 'read') {
    target = message;
    if (target.url) measureStalls(target).catch(() => {});
    return;
  }
  sample();
  process.send?.(readings);
  reset();
});
