// The load generator runs in its own process, so that it shares no event loop with the benchmark.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { CLI } from '../compat/built-command.ts';
import { onExit } from '../compat/rabbitmq.ts';
import type { Result } from '../src/cli/perf/run.ts';
import type { WorkloadName } from '../src/cli/perf/workloads.ts';

export interface BrokerProcess {
  readonly url: string;
  readonly pid: number;
}

/** The flags of `leveret perf`. */
export type PerfFlags = Partial<Record<'seconds' | 'warm-up' | 'messages' | 'window' | 'rate', number | undefined>> & {
  queue?: string;
  progress?: boolean;
};

export function generateLoad({ url, pid }: BrokerProcess, workload: WorkloadName, flags: PerfFlags): Promise<Result> {
  const args = Object.entries({ ...flags, json: true, 'broker-pid': pid }).flatMap(([flag, value]) => {
    if (value === undefined || value === false) return [];
    return value === true ? `--${flag}` : `--${flag}=${value}`;
  });
  return runForJson([CLI, 'perf', url, workload, ...args]);
}

/** Runs a Node program that prints one result as JSON. */
export async function runForJson<Printed = Result>(nodeArgs: string[]): Promise<Printed> {
  const child = spawn(process.execPath, nodeArgs, { stdio: ['ignore', 'pipe', 'inherit'] });
  const forgetExit = onExit(() => child.kill('SIGKILL'));
  const [output, [code]] = await Promise.all([text(child.stdout), once(child, 'close')]).finally(forgetExit);
  if (code !== 0) throw new Error('the load generator failed');
  return JSON.parse(output);
}
