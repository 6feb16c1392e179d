import assert from 'node:assert/strict';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Broker } from '../../src/core/broker/broker.ts';
import { DEFAULT_SETTINGS, type Settings } from '../../src/core/broker/settings.ts';
import { provision } from '../../src/core/definitions/provision.ts';
import { jumpAwareClock } from '../../src/runtime/clock.ts';
import { silentLogger } from '../../src/runtime/logger.ts';
import { DEFAULT_MEMORY_LIMITS, type MemoryLimits } from '../../src/storage/journal/memory-limits.ts';
import { STARVED_MEMORY } from '../support/manual-broker.ts';
import { ManualClock } from '../support/manual-clock.ts';
import type { Disk } from './disk.ts';

export const CRASHES_PER_SEED = 5;

export const MEMORIES: MemoryLimits[] = [
  DEFAULT_MEMORY_LIMITS,
  STARVED_MEMORY,
  { ...DEFAULT_MEMORY_LIMITS, totalBytes: 30_000, totalEntries: 40, windowBytes: 12_000, pageBytes: 4000 },
  { ...STARVED_MEMORY, totalBytes: 30_000, unitsPerTurn: 1, batchUpdates: 0 },
  { ...DEFAULT_MEMORY_LIMITS, unitsPerTurn: 20, batchUpdates: 2 },
  { ...DEFAULT_MEMORY_LIMITS, totalBytes: 10_000 },
  { ...DEFAULT_MEMORY_LIMITS, windowBytes: 2000 },
];

/** Follows elapsed time, and can be set, as a machine's clock can. */
class WallClock {
  constructor(
    private readonly elapsed: ManualClock,
    private offsetMs: number,
  ) {}

  nowMs(): number {
    return this.elapsed.nowMs() + this.offsetMs;
  }

  jump(ms: number): void {
    this.offsetMs += ms;
  }
}

const expectOnlyWriteErrors = (fields: object, message: string) =>
  assert.match(message, /cannot be/, `${message} ${JSON.stringify(fields)}`);

/** A broker on a simulated disk. */
export class Run {
  private constructor(
    readonly broker: Broker,
    readonly disk: Disk,
    readonly clock: ManualClock,
    readonly wall: WallClock,
  ) {}

  static async start(disk: Disk, nowMs: number, given: Partial<Settings>, error = expectOnlyWriteErrors): Promise<Run> {
    const clock = new ManualClock(0);
    const wall = new WallClock(clock, nowMs);
    const clocks = { message: jumpAwareClock(wall, clock), monotonic: clock, turn: () => 0 };
    // The model's clients hold messages through jumps of many hours.
    const settings = { ...DEFAULT_SETTINGS, ...given, ackTimeoutMs: Number.MAX_SAFE_INTEGER };
    const logger = { ...silentLogger, error };
    const broker = await Broker.open({ engine: disk.engine(), clocks, gauges: [], settings, logger });
    await provision(broker, {});
    return new Run(broker, disk, clock, wall);
  }

  readonly rest = async (): Promise<void> => {
    for (
      let quietTurns = 0;
      quietTurns < 3;
      quietTurns = this.disk.busy > 0 || !this.broker.store.isIdle ? 0 : quietTurns + 1
    )
      await nextTurn();
  };
}
