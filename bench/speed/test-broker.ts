// Times the start, reset and close of a test broker, in the built package.
import { median } from '../figures.ts';

const ROUNDS = 200;

export async function timeTestBroker(): Promise<{ name: string; ms: number }[]> {
  const { startTestBroker } = await import('../../dist/server/testing/index.js');
  const times: Record<string, number[]> = { start: [], reset: [], close: [] };
  const timed = async <Result>(name: string, step: () => Promise<Result>): Promise<Result> => {
    const startMs = performance.now();
    const result = await step();
    times[name].push(performance.now() - startMs);
    return result;
  };
  for (let round = 0; round < ROUNDS; round++) {
    const broker = await timed('start', startTestBroker);
    await timed('reset', broker.reset);
    await timed('close', broker.close);
  }
  return Object.entries(times).map(([name, ms]) => ({ name, ms: median(ms) }));
}
