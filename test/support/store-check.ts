import { systemClocks } from '../../src/runtime/clock.ts';
import { silentLogger } from '../../src/runtime/logger.ts';
import { LevelEngine } from '../../src/storage/engines/level-engine.ts';
import { DEFAULT_MEMORY_LIMITS } from '../../src/storage/journal/memory-limits.ts';
import { Store } from '../../src/storage/store.ts';

export async function problemsIn(dataDir: string): Promise<string[]> {
  const engine = await LevelEngine.open(dataDir);
  const store = new Store({
    engine,
    clock: systemClocks.monotonic,
    logger: silentLogger,
    memory: DEFAULT_MEMORY_LIMITS,
  });
  const problems: string[] = [];
  const ignore = () => {};
  const observer = { onProgress: ignore, onMessages: ignore, onQueue: ignore };
  await store.check({ ...observer, onProblem: (problem) => problems.push(problem) }).finally(() => engine.close());
  return problems;
}
