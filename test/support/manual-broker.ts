import { type LaunchOptions, launch } from '../../src/server/launch.ts';
import { MemoryEngine } from '../../src/storage/engines/memory-engine.ts';
import { DEFAULT_MEMORY_LIMITS, type MemoryLimits } from '../../src/storage/journal/memory-limits.ts';
import { ManualClock } from './manual-clock.ts';
import { WatchedEngine } from './watched-engine.ts';

/** One message in each window and none in the budget: nearly every step has to wait for the disk. */
export const STARVED_MEMORY: MemoryLimits = {
  ...DEFAULT_MEMORY_LIMITS,
  totalBytes: 1,
  totalEntries: 1,
  windowBytes: 1,
  minWindowEntries: 1,
  pageBytes: 1,
  readingBytes: 1,
};

/** A broker whose time moves only by `advance`. In memory, unless it is given an engine. */
export async function startManualBroker(options: LaunchOptions = {}, clock = new ManualClock()) {
  const engine = new WatchedEngine(options.engine ?? new MemoryEngine());
  const launched = await launch({
    port: 0,
    keepsDefaultUser: true,
    ...options,
    engine,
    clocks: { message: clock, monotonic: clock, ...options.clocks },
  });
  engine.hasOtherWork = () => !launched.broker.store.isIdle;
  return { ...launched, engine, clock, advance: (ms: number) => clock.advance(ms, () => engine.idle()) };
}
