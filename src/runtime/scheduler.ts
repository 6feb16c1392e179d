import { contain } from './error-boundary.ts';
import type { Logger } from './logger.ts';
import { setImmediate } from './real-time.ts';

/** Work that has stopped to let others run. It has kept its place, and goes on from there. */
export interface Task {
  resume(): void;
}

/** The fewest units that a task may spend in one go, however many others wait. */
const MIN_SLICE_UNITS = 256;
const RESUME_UNITS = 8;

/**
 * Shares the event loop among all that can cause much work: sockets, deliveries, expiry and reads. Work is counted in
 * units of about a microsecond, and not timed, so that a simulation replays exactly. A source calls `spend` as it works,
 * and once `isSpent` it calls `defer`. Deferred tasks take turns.
 */
export class Scheduler {
  /** True while work runs that must be stored in one batch, and so may not stop. */
  isAtomic = false;
  /** The most units that one turn has taken. */
  peakUnits = 0;
  private spent = 0;
  /** The part of `spent` that the last turn's tasks took. */
  private spentByTasks = 0;
  private skipsTasks = false;
  /** The value of `spent` at which the running source must stop. */
  private limit: number;
  private readonly minSlice: number;
  private readonly waiting = new Set<Task>();
  private readonly urgent = new Set<Task>();
  private isTurnScheduled = false;

  constructor(
    private readonly unitsPerTurn: number,
    private readonly logger: Logger,
  ) {
    this.limit = unitsPerTurn;
    this.minSlice = Math.min(MIN_SLICE_UNITS, unitsPerTurn);
  }

  get isSpent(): boolean {
    return this.spent >= this.limit && !this.isAtomic;
  }

  get isIdle(): boolean {
    return this.waiting.size === 0 && this.urgent.size === 0;
  }

  spend(units: number): void {
    this.spent += units;
    // The count is reset only once it reaches a quarter of a turn, which spares a quiet broker a callback for each
    // message.
    if (!this.isTurnScheduled && 4 * this.spent > this.unitsPerTurn) this.scheduleTurn();
  }

  /** Call it when input arrives. A quiet client is then served at once, even if others have used up the turn. */
  beginInput(): void {
    this.limit = Math.max(this.unitsPerTurn, this.spent + this.minSlice);
  }

  /** A task that already waits keeps its place. */
  defer(task: Task): void {
    this.waiting.add(task);
    if (!this.isTurnScheduled) this.scheduleTurn();
  }

  /** Runs a task at the start of the next turn, before all that wait. */
  runFirst(task: Task): void {
    this.urgent.add(task);
    if (!this.isTurnScheduled) this.scheduleTurn();
  }

  /** Defers the task if the turn is spent, and returns whether it did. */
  deferIfSpent(task: Task): boolean {
    if (!this.isSpent) return false;
    this.defer(task);
    return true;
  }

  /** For asynchronous work. It spends the units, and resolves once it is that work's turn. */
  async reserve(units: number): Promise<void> {
    if (!this.isSpent) return this.spend(units);
    await this.giveWay(units);
  }

  /** As `reserve`, but it always ends the turn, for long work that no client's message waits for. */
  giveWay(units: number): Promise<void> {
    return new Promise((resolve) => this.defer({ resume: () => resolve(this.spend(units)) }));
  }

  atomically<Result>(work: () => Result): Result {
    this.isAtomic = true;
    try {
      return work();
    } finally {
      this.isAtomic = false;
    }
  }

  private scheduleTurn(): void {
    this.isTurnScheduled = true;
    setImmediate(this.runTurn);
  }

  private readonly runTurn = (): void => {
    const { waiting, urgent, unitsPerTurn } = this;
    const slice = Math.max(this.minSlice, Math.floor(unitsPerTurn / (waiting.size || 1)));
    const spentOnInput = this.spent - this.spentByTasks;
    // If input has taken long, the other sockets are read before any task runs, but never twice in a row.
    this.skipsTasks = !this.skipsTasks && spentOnInput >= 2 * unitsPerTurn;
    let left = this.skipsTasks ? 0 : waiting.size;
    this.peakUnits = Math.max(this.peakUnits, this.spent);
    this.spent = 0;
    this.limit = unitsPerTurn;
    for (const task of [...urgent]) {
      urgent.delete(task);
      contain(this.logger, () => task.resume());
    }
    for (const task of waiting) {
      if (left-- === 0 || this.spent >= unitsPerTurn) break;
      waiting.delete(task);
      this.spent += RESUME_UNITS;
      this.limit = this.spent + slice;
      contain(this.logger, () => task.resume());
    }
    this.spentByTasks = this.spent;
    this.limit = unitsPerTurn;
    this.isTurnScheduled = false;
    if (!this.isIdle || 4 * this.spent > unitsPerTurn) this.scheduleTurn();
  };
}
