// Reads a process's memory and CPU time from Linux's /proc.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { cpuMicrosOf } from '../src/cli/perf/meter.ts';

export const MIB = 1024 * 1024;

const SAMPLE_EVERY_MS = 20;
const QUIET_MS = 100;
const QUIET_CPU_MICROS = 10_000;
const MAX_WAITS = 50;

/** `RssAnon` leaves out mapped files, which the kernel can take back at any time. */
export function memoryMiB(pid: number, figure: 'VmRSS' | 'RssAnon'): number {
  const kib = new RegExp(`^${figure}:\\s+(\\d+) kB`, 'm').exec(readFileSync(`/proc/${pid}/status`, 'latin1'))?.[1];
  if (kib === undefined) throw new Error(`process ${pid} has ended`);
  return Number(kib) / 1024;
}

/** Samples anonymous memory while `work` runs. */
export async function watchingMemory<T>(pid: number, work: () => Promise<T>): Promise<[T, samplesMiB: number[]]> {
  const samples = [memoryMiB(pid, 'RssAnon')];
  const sampler = setInterval(() => samples.push(memoryMiB(pid, 'RssAnon')), SAMPLE_EVERY_MS);
  try {
    return [await work(), samples];
  } finally {
    clearInterval(sampler);
  }
}

/** Waits a few seconds at most for background work, such as a compaction, to end. */
export async function untilQuiet(pids: number[]): Promise<void> {
  const usedMicros = (): number => pids.reduce((sum, pid) => sum + cpuMicrosOf(pid), 0);
  for (let waits = 0; waits < MAX_WAITS; waits++) {
    const before = usedMicros();
    await sleep(QUIET_MS);
    if (usedMicros() - before <= QUIET_CPU_MICROS) return;
  }
}

/** What the process has sent to the disk. */
export function writtenMiB(pid: number): number {
  return Number(/^write_bytes: (\d+)/m.exec(readFileSync(`/proc/${pid}/io`, 'latin1'))?.[1]) / MIB;
}

export async function untilWritesEnd(pid: number): Promise<void> {
  for (let before = -1; before < writtenMiB(pid); await sleep(5 * QUIET_MS)) before = writtenMiB(pid);
}
