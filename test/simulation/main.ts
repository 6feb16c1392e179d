// npm run simulate -- [queues|streams|protocols]... [--seed N] [--crashes N]
import { parseArgs } from 'node:util';
import { replayCommand, SCENARIOS, type ScenarioName, simulate } from './simulate.ts';

const { values, positionals } = parseArgs({
  options: { seed: { type: 'string', default: '1' }, crashes: { type: 'string', default: '10000' } },
  allowPositionals: true,
});
const known = Object.keys(SCENARIOS);
const unknown = positionals.find((name) => !known.includes(name));
if (unknown) throw new Error(`There is no scenario '${unknown}'. Choose from ${known.join(', ')}`);
let replay = '';

// A hang shows as an event loop that runs dry, with no error to catch.
process.on('exit', (code) => {
  if (code !== 0) console.error(`Replay with: ${replay}`);
});

for (const name of (positionals.length > 0 ? positionals : known) as ScenarioName[]) {
  const totals: Record<string, number> = { crashes: 0 };
  for (let seed = Number(values.seed); totals.crashes < Number(values.crashes); seed++) {
    replay = replayCommand(name, seed);
    for (const [kind, count] of Object.entries(await simulate(name, seed))) totals[kind] = (totals[kind] ?? 0) + count;
    if (totals.crashes % 500 === 0) console.log(`${name}: ${totals.crashes} crashes`);
  }
  console.log(name, totals);
}
