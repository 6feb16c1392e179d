import assert from 'node:assert/strict';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Broker } from '../../src/core/broker/broker.ts';
import { LOW_ON_DISK } from '../../src/core/broker/gauges.ts';
import { defaultSettingsOf } from '../../src/core/broker/settings.ts';
import { provision } from '../../src/core/definitions/provision.ts';
import { jumpAwareClock } from '../../src/runtime/clock.ts';
import { silentLogger } from '../../src/runtime/logger.ts';
import { DEFAULT_MEMORY_LIMITS, type MemoryLimits } from '../../src/storage/journal/memory-limits.ts';
import { STARVED_MEMORY } from '../support/manual-broker.ts';
import { ManualClock } from '../support/manual-clock.ts';
import type { Disk } from './disk.ts';
import type { World } from './scenario.ts';

const MEMORIES: MemoryLimits[] = [
  DEFAULT_MEMORY_LIMITS,
  STARVED_MEMORY,
  { ...DEFAULT_MEMORY_LIMITS, totalBytes: 30_000, totalEntries: 40, windowBytes: 12_000, pageBytes: 4000 },
  { ...STARVED_MEMORY, totalBytes: 30_000, unitsPerTurn: 1, batchUpdates: 0 },
  { ...DEFAULT_MEMORY_LIMITS, unitsPerTurn: 20, batchUpdates: 2 },
  { ...DEFAULT_MEMORY_LIMITS, totalBytes: 10_000 },
  { ...DEFAULT_MEMORY_LIMITS, windowBytes: 2000 },
];

export interface WallTime {
  readonly nowMs: number;
  /** The latest time that the clock has ever shown. */
  readonly latestMs: number;
}

/** Follows elapsed time, and can be set, as a machine's clock can. */
class WallClock {
  private offsetMs: number;
  private latestBeforeJumpMs: number;

  constructor(
    private readonly elapsed: ManualClock,
    { nowMs, latestMs }: WallTime,
  ) {
    this.offsetMs = nowMs;
    this.latestBeforeJumpMs = latestMs;
  }

  get time(): WallTime {
    return { nowMs: this.nowMs(), latestMs: Math.max(this.latestBeforeJumpMs, this.nowMs()) };
  }

  nowMs(): number {
    return this.elapsed.nowMs() + this.offsetMs;
  }

  jump(ms: number): void {
    this.latestBeforeJumpMs = this.time.latestMs;
    this.offsetMs += ms;
  }
}

/** As in Node, timers that are set for the past fire in the order in which they were set. */
class ElapsedClock extends ManualClock {
  override at(deadlineMs: number, run: () => void) {
    return super.at(Math.max(deadlineMs, this.nowMs()), run);
  }
}

/** A broker on a simulated disk, from its start to its crash or stop. */
export class Run {
  broker!: Broker;
  readonly clock = new ElapsedClock(0);
  readonly wall: WallClock;
  /** The code of a crashed broker may still run for a few turns, but no client hears of it. */
  isAlive = true;
  private failure: unknown;

  private constructor(
    readonly disk: Disk,
    time: WallTime,
  ) {
    this.wall = new WallClock(this.clock, time);
  }

  /** Unless `onError` is given, the broker may log no error but a failed read or write. */
  static async start({ random, version }: World, disk: Disk, time: WallTime, onError?: (text: string) => void) {
    const run = new Run(disk, time);
    const { clock, wall } = run;
    const clocks = { message: jumpAwareClock(wall, clock), monotonic: clock, turn: () => 0 };
    // The model's clients hold messages through jumps of many hours.
    const ackTimeoutMs = Number.MAX_SAFE_INTEGER;
    const settings = { ...defaultSettingsOf(version), memory: random.pick(MEMORIES), ackTimeoutMs };
    const error = ({ err, ...fields }: { err?: Error }, text: string) => {
      if (onError) onError(text);
      else run.observe(() => assert.match(text, /cannot be/, err ?? `${text} ${JSON.stringify(fields)}`));
    };
    const gauges = [{ reason: LOW_ON_DISK, shortage: async () => (disk.space === 'ample' ? undefined : {}) }];
    const logger = { ...silentLogger, error };
    run.broker = await Broker.open({ engine: disk.engine(), clocks, gauges, settings, logger });
    await provision(run.broker, {});
    return run;
  }

  /** For what the broker calls, and would catch the errors of. A failure is saved for `throwIfFailed`. */
  observe(check: () => void): void {
    try {
      if (this.isAlive) check();
    } catch (error) {
      this.failure ??= error;
    }
  }

  /** For work that goes on beside the steps. */
  inBackground(work: Promise<unknown>): void {
    work.catch((error) => this.observe(() => assert.fail(error)));
  }

  /** Calls back once all changes so far are synced, unless a crash comes first. */
  whenSynced(note: () => void): void {
    this.inBackground(this.broker.store.journal.synced().then(() => this.observe(note)));
  }

  throwIfFailed(): void {
    if (this.failure) throw this.failure;
  }

  /** Resolves when neither the broker nor its disk has anything to do. */
  readonly rest = async (): Promise<void> => {
    for (let quietTurns = 0; quietTurns < 3; quietTurns++) {
      await nextTurn();
      if (this.disk.busy > 0 || !this.broker.store.isIdle) quietTurns = -1;
    }
    this.throwIfFailed();
  };

  /** Lets time pass, with a rest after each timer. */
  wait(ms: number): Promise<void> {
    return this.clock.advance(ms, this.rest);
  }

  /** Sets the wall clock `ms` past all that it has shown, and lets the broker notice. */
  jumpPastLatest(ms: number): Promise<void> {
    const { nowMs, latestMs } = this.wall.time;
    this.wall.jump(latestMs - nowMs + ms);
    return this.wait(1000);
  }

  /** Ends a shortage of space, without the second that the broker would take to notice. */
  async makeRoom(): Promise<void> {
    const { store, alarms } = this.broker;
    const hasFailed = this.disk.space === 'none' || store.journal.isFailing;
    this.disk.space = 'ample';
    // A write that is under way may fail once more.
    if (hasFailed || this.disk.isTorn) await store.journal.flush().catch(() => store.journal.flush());
    await alarms.measure();
  }
}
