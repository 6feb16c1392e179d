import { expect, onTestFinished, test, vi } from 'vitest';

// The module relies on where Sinon's fakes keep the originals, so this test fails if they move.
test('timers and the date are real even if they were faked before the module loaded', async () => {
  const originals = { setTimeout, clearTimeout, setImmediate, wallClockMs: Date.now };
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());

  // The query loads a fresh copy, and leaves alone the modules that other test files share.
  const realTime = await import('../../src/runtime/real-time.ts?faked');

  expect(setTimeout).not.toBe(originals.setTimeout);
  for (const [name, original] of Object.entries(originals)) expect(realTime[name], name).toBe(original);
});
