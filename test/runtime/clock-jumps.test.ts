import { once } from 'node:events';
import { expect, test } from 'vitest';
import { ENTRY_POINTS, runProgram } from '../support/process.ts';

/** Runs the scenario in its own process, where `Date.now` is replaced before the broker is loaded. */
async function arrivalsOf(story: string): Promise<string[]> {
  const script = `
    const HOUR_MS = 3_600_000;
    const realNow = Date.now;
    let aheadMs = 0;
    Date.now = () => realNow() + aheadMs;
    const { startBroker } = await import(${ENTRY_POINTS.server});
    const broker = await startBroker({ port: 0, definitions: {
      exchanges: [{ name: 'later', type: 'x-delayed-message', arguments: { 'x-delayed-type': 'fanout' } }],
      queues: [{ name: 'due' }, { name: 'waiting', arguments: { 'x-dead-letter-exchange': 'later' } }],
      bindings: [{ source: 'later', destination: 'due', destination_type: 'queue' }],
    } });
    const delay = (text, ms) => broker.publish('later', '', text, { headers: { 'x-delay': ms } });
    const expire = (text, ms) => broker.publish('', 'waiting', text, { expiration: String(ms) });
    ${story}
    const arrived = [];
    for await (const { text } of broker.consume('due')) if (arrived.push(text) === 2) console.log(arrived.join());`;
  const { output, ended } = runProgram(script);
  const failure = ended.then(({ stderr }) => Promise.reject(new Error(stderr)));
  const [line] = await Promise.race([once(output, 'line'), failure]);
  return line.split(',');
}

test.each(['delay', 'expire'])(
  'when the wall clock jumps past a deadline (%s), it and later ones fire',
  async (wait) => {
    const story = `await ${wait}('old', HOUR_MS); aheadMs = 8 * HOUR_MS; await ${wait}('new', 100);`;
    expect(await arrivalsOf(story)).toEqual(['old', 'new']);
  },
);

test('when it is set back, an older message does not keep a later one from expiring', async () => {
  const story = `await expire('old', 300); aheadMs = -8 * HOUR_MS; await expire('new', 300);`;
  expect(await arrivalsOf(story)).toEqual(['old', 'new']);
});
