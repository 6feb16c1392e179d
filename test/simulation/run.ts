import assert from 'node:assert/strict';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Broker } from '../../src/broker/broker.ts';
import { DEFAULT_SETTINGS } from '../../src/broker/settings.ts';
import { provision } from '../../src/definitions/provision.ts';
import { silentLogger } from '../../src/runtime/logger.ts';
import { DEFAULT_MEMORY_LIMITS, type MemoryLimits } from '../../src/store/memory-budget.ts';
import { STARVED_MEMORY } from '../support/manual-broker.ts';
import { ManualClock } from '../support/manual-clock.ts';
import type { Disk } from './disk.ts';

export const CRASHES_PER_SEED = 5;

export const MEMORIES: MemoryLimits[] = [
  DEFAULT_MEMORY_LIMITS,
  STARVED_MEMORY,
  { totalBytes: 30_000, totalEntries: 40, windowBytes: 12_000, minWindowEntries: 2, pageBytes: 4000 },
  { ...DEFAULT_MEMORY_LIMITS, totalBytes: 10_000 },
  { ...DEFAULT_MEMORY_LIMITS, windowBytes: 2000 },
];

/** A broker on a simulated disk. */
export class Run {
  private constructor(
    readonly broker: Broker,
    readonly disk: Disk,
    readonly clock: ManualClock,
  ) {}

  static async start(disk: Disk, nowMs: number, memory: MemoryLimits): Promise<Run> {
    const clock = new ManualClock(nowMs);
    const error = (fields: object, message: string) => assert.match(message, /cannot be/, JSON.stringify(fields));
    const parts = { engine: disk.engine(), clocks: { message: clock, monotonic: clock, turn: () => 0 }, gauges: [] };
    const settings = { ...DEFAULT_SETTINGS, memory };
    const broker = await Broker.open({ ...parts, settings, logger: { ...silentLogger, error } });
    await provision(broker, {});
    return new Run(broker, disk, clock);
  }

  readonly rest = async (): Promise<void> => {
    for (let quietTurns = 0; quietTurns < 3; quietTurns = this.disk.busy > 0 ? 0 : quietTurns + 1) await nextTurn();
  };
}
