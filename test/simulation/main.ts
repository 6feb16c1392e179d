// npm run simulate -- [--seed N] [--crashes N] [--streams]
import { parseArgs } from 'node:util';
import { CRASHES_PER_SEED } from './run.ts';
import { simulate } from './simulate.ts';
import { simulateStreams } from './streams.ts';

const { values } = parseArgs({
  options: {
    seed: { type: 'string', default: '1' },
    crashes: { type: 'string', default: '10000' },
    streams: { type: 'boolean' },
  },
});
const [live, flag] = values.streams ? [simulateStreams, ' --streams'] : [simulate, ''];
const totals: Record<string, number> = { crashes: 0 };
let seed = Number(values.seed);

// Some failures surface in the broker's own callbacks, and a hang as an event loop that runs dry.
process.on('exit', (code) => {
  if (code !== 0) console.error(`Replay with: npm run simulate -- --seed ${seed} --crashes ${CRASHES_PER_SEED}${flag}`);
});

for (; totals.crashes < Number(values.crashes); seed++) {
  for (const [name, count] of Object.entries(await live(seed))) totals[name] = (totals[name] ?? 0) + count;
  if (totals.crashes % 500 === 0) console.log(`${totals.crashes} crashes`);
}
console.log(totals);
