import { afterEach, test, vi } from 'vitest';
import { play } from './scenario.cjs';

const load = async () => ({ ...(await import('leveret')), ...(await import('leveret/testing')) });

vi.setConfig({ testTimeout: 30_000 });
afterEach(() => vi.useRealTimers());

test('with timers that were faked before it was loaded', async () => {
  vi.useFakeTimers();
  await play(await load(), false);
});

test('with a client', async () => play(await load(), true));
