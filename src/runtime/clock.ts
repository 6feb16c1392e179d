import { clearTimeout, monotonicMs, nextTick, setTimeout, wallClockMs } from './real-time.ts';
import type { TurnClock } from './turns.ts';

export interface Timer {
  cancel(): void;
}

export interface Clock {
  nowMs(): number;
  /** Calls `run` once the clock reaches the deadline, however distant, and never synchronously. */
  at(deadlineMs: number, run: () => void): Timer;
  /** For a clock that can jump: a count of the milliseconds that have passed on it, without its jumps. */
  steadyMs?(): number;
}

export const steadyMsOf = (clock: Clock): number => clock.steadyMs?.() ?? clock.nowMs();

/** Measures durations on a clock that can jump. A jump forward fires its timers early, so use a `DeadlineTimer`. */
export function steadyClockOf(clock: Clock): Clock {
  return {
    nowMs: () => steadyMsOf(clock),
    at: (deadlineMs, run) => clock.at(clock.nowMs() + deadlineMs - steadyMsOf(clock), run),
  };
}

export interface Clocks {
  /** Wall time for TTLs, delays and queue expiry, which must carry across restarts. */
  readonly message: Clock;
  /** For heartbeats, handshakes and retries, which must not be affected when the system clock is set. */
  readonly monotonic: Clock;
  /** Tells a long job when its turn is over. */
  readonly turn: TurnClock;
}

const MAX_TIMEOUT_MS = 2 ** 31 - 1;

export function systemClock(nowMs: () => number, timers = { setTimeout, clearTimeout }): Clock {
  return {
    nowMs: oncePerTick(nowMs),
    at(deadlineMs, run) {
      const arm = (): NodeJS.Timeout =>
        timers.setTimeout(wake, Math.max(0, Math.min(deadlineMs - nowMs(), MAX_TIMEOUT_MS)));
      const wake = (): void => {
        if (nowMs() >= deadlineMs) run();
        else timeout = arm();
      };
      let timeout = arm();
      return { cancel: () => timers.clearTimeout(timeout) };
    },
  };
}

/** How late a timer can be after the wall clock has jumped past its deadline. */
const JUMP_CHECK_MS = 250;

/**
 * Node's timers count elapsed time, so they miss a wall clock that is set and a machine that sleeps. This clock gives a
 * distant deadline no timer of its own: one shared timer polls all such deadlines.
 */
export function jumpAwareClock(wall: Pick<Clock, 'nowMs'>, monotonic: Clock): Clock {
  const distant = new Set<{ readonly deadlineMs: number; arm(): void }>();
  /** No distant deadline is before this. */
  let earliestMs = Infinity;
  const check = new DeadlineTimer(monotonic, () => {
    if (earliestMs <= wall.nowMs() + JUMP_CHECK_MS) {
      const timers = [...distant];
      earliestMs = Infinity;
      for (const timer of timers) timer.arm();
    }
    if (distant.size > 0) check.fireIn(JUMP_CHECK_MS);
  });
  return {
    nowMs: () => wall.nowMs(),
    steadyMs: () => Math.floor(monotonic.nowMs()),
    at(deadlineMs, run) {
      let near: Timer | undefined;
      const timer = {
        deadlineMs,
        arm(): void {
          const leftMs = deadlineMs - wall.nowMs();
          if (leftMs > JUMP_CHECK_MS) {
            distant.add(timer);
            earliestMs = Math.min(earliestMs, deadlineMs);
            if (!check.isSet) check.fireIn(JUMP_CHECK_MS);
            return;
          }
          distant.delete(timer);
          near = monotonic.at(monotonic.nowMs() + leftMs, () => (wall.nowMs() >= deadlineMs ? run() : timer.arm()));
        },
      };
      timer.arm();
      return {
        cancel() {
          near?.cancel();
          if (distant.delete(timer) && distant.size === 0) check.cancel();
        },
      };
    },
  };
}

/** Reading the system clock costs as much as routing a message, so one reading serves the whole tick. */
function oncePerTick(read: () => number): () => number {
  let known: number | undefined;
  const forget = (): void => {
    known = undefined;
  };
  return () => {
    if (known === undefined) {
      known = read();
      nextTick(forget);
    }
    return known;
  };
}

/**
 * A timer for a deadline that moves often. It is rescheduled only when the deadline moves closer, so it may fire early:
 * the owner must check what is due, and set the timer again for the rest.
 */
export class DeadlineTimer {
  private timer: Timer | undefined;
  private deadlineMs = Infinity;

  constructor(
    private readonly clock: Clock,
    private readonly onFire: () => void,
  ) {}

  get isSet(): boolean {
    return this.deadlineMs !== Infinity;
  }

  fireBy(deadlineMs: number): void {
    if (deadlineMs >= this.deadlineMs) return;
    this.timer?.cancel();
    this.deadlineMs = deadlineMs;
    this.timer = this.clock.at(deadlineMs, () => {
      this.deadlineMs = Infinity;
      this.onFire();
    });
  }

  fireIn(delayMs: number): void {
    this.fireBy(this.clock.nowMs() + delayMs);
  }

  cancel(): void {
    this.timer?.cancel();
    this.deadlineMs = Infinity;
  }
}

export const systemClocks: Clocks = {
  message: jumpAwareClock({ nowMs: oncePerTick(wallClockMs) }, systemClock(monotonicMs)),
  monotonic: systemClock(monotonicMs),
  turn: monotonicMs,
};
