// Measures the share of durable messages that are acked so soon that Leveret never writes them.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { APP_ID } from '../../src/cli/perf/publish-ring.ts';
import type { WorkloadName } from '../../src/cli/perf/workloads.ts';
import { launch } from '../../src/server/launch.ts';
import type { Change } from '../../src/storage/engine.ts';
import { LevelEngine } from '../../src/storage/engines/level-engine.ts';
import { WatchedEngine } from '../../test/support/watched-engine.ts';
import { generateLoad } from '../generator.ts';

/** The run is short because every batch is kept in memory, to be counted afterwards without slowing the broker. */
const SECONDS = 1.5;

/** Runs the broker in this process, on LevelDB. A written message is recognised by its app id. */
export async function unwrittenShare(workload: WorkloadName, window?: number): Promise<number> {
  const dataDir = await mkdtemp(join(tmpdir(), 'leveret-bench-'));
  const engine = new WatchedEngine(await LevelEngine.open(dataDir));
  const { url, close } = await launch({ host: '127.0.0.1', port: 0, engine });
  try {
    const { published = 0 } = await generateLoad({ url, pid: process.pid }, workload, {
      seconds: SECONDS,
      'warm-up': 0,
      window,
    });
    const written = engine.batches.flat().reduce((sum, change) => sum + messagesIn(change), 0);
    return 1 - written / published;
  } finally {
    await close();
    await rm(dataDir, { recursive: true, force: true });
  }
}

function messagesIn(change: Change): number {
  if (change.type !== 'put') return 0;
  let count = 0;
  for (let at = change.value.indexOf(APP_ID); at >= 0; at = change.value.indexOf(APP_ID, at + 1)) count++;
  return count;
}
