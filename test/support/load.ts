// Small versions of the shapes in `bench/overload/`, for tests that judge them by counts.
import { onTestFinished } from 'vitest';
import { LoadClient } from '../../bench/load-client.ts';
import { DEFAULT_MEMORY_LIMITS, type MemoryLimits } from '../../src/storage/journal/memory-limits.ts';
import { durableStage } from './stage.ts';

export async function loadStage(limits: Partial<MemoryLimits> = {}) {
  const memory = { ...DEFAULT_MEMORY_LIMITS, ...limits };
  const broker = await durableStage({ settings: { memory } });
  return Object.assign(broker, {
    memory,
    async load() {
      const client = await LoadClient.open(broker.url);
      onTestFinished(() => client.destroy());
      return client;
    },
    /** The highest value of a measure, taken at each turn of the event loop, while `work` runs. */
    async peakOf(measure: () => number, work: () => Promise<unknown>) {
      let peak = 0;
      let next: NodeJS.Immediate | undefined;
      const sample = () => {
        peak = Math.max(peak, measure());
        next = setImmediate(sample);
      };
      sample();
      await work().finally(() => clearImmediate(next));
      return peak;
    },
  });
}
