import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { systemClock } from '../../src/runtime/clock.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

test("a deadline beyond setTimeout's reach is kept to the millisecond", () => {
  const clock = systemClock(Date.now, { setTimeout, clearTimeout });
  const ring = vi.fn();
  clock.at(clock.nowMs() + 2 ** 33, ring);

  vi.advanceTimersByTime(2 ** 33 - 1);
  expect(ring).not.toHaveBeenCalled();
  vi.advanceTimersByTime(1);
  expect(ring).toHaveBeenCalledOnce();
});

test('and can be cancelled on the way', () => {
  const clock = systemClock(Date.now, { setTimeout, clearTimeout });
  const timer = clock.at(clock.nowMs() + 2 ** 33, () => {});

  vi.advanceTimersByTime(2 ** 32);
  timer.cancel();

  expect(vi.getTimerCount()).toBe(0);
});
