// Times the start, reset and close of a test broker, in the built package.
import { median } from '../figures.ts';
import { runForJson } from '../generator.ts';

const ROUNDS = 200;
const PROCESSES = 15;
const ENTRY = new URL('../../dist/server/testing/index.js', import.meta.url).href;
const TEST_FILE = `
  const startMs = performance.now();
  const broker = await (await import(${JSON.stringify(ENTRY)})).startTestBroker();
  console.log(performance.now() - startMs);
  await broker.close();`;

export async function timeTestBroker(): Promise<{ name: string; ms: number }[]> {
  const { startTestBroker } = await import('../../dist/server/testing/index.js');
  const first: number[] = [];
  while (first.length < PROCESSES) first.push(await runForJson(['--input-type=module', '--eval', TEST_FILE]));
  const times: Record<string, number[]> = { 'import and first start': first, start: [], reset: [], close: [] };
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
