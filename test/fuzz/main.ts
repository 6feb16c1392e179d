// npm run fuzz -- [--seed N] [--inputs N]
// Feeds generated and mutated traffic to real connections, in memory. Each broker takes the next seed.
import { parseArgs } from 'node:util';
import { fuzz } from './fuzz.ts';
import { INPUTS_PER_ROUND } from './round.ts';
import { startWatchdog } from './watchdog.ts';

const ROUND_LIMIT_MS = 30_000;
const PROGRESS_INPUTS = 50_000;

const { values } = parseArgs({
  options: { seed: { type: 'string', default: '1' }, inputs: { type: 'string', default: '50000' } },
});
const [seed, inputs] = [Number(values.seed), Number(values.inputs)];
if (![seed, inputs].every((value) => Number.isInteger(value) && value > 0 && value < 2 ** 30)) {
  console.error('--seed and --inputs take whole numbers from 1 to a billion');
  process.exit(2);
}

// A tenth of the time would go on the stacks of the clients' errors. The replay of one round has them.
if (inputs > INPUTS_PER_ROUND) Error.stackTraceLimit = 0;

const watch = startWatchdog(ROUND_LIMIT_MS);
const startMs = performance.now();
const elapsed = () => `${((performance.now() - startMs) / 1000).toFixed(1)} s`;
// A round that waits for ever with nothing left to run ends the process here, and must not pass.
let currentSeed = seed;
const onStuck = () => console.error(`FAIL  --seed ${currentSeed} waits for ever`);
process.once('beforeExit', onStuck);

const { tally, failures } = await fuzz(seed, inputs, (roundSeed, played) => {
  currentSeed = roundSeed;
  watch(roundSeed);
  if (played > 0 && played % PROGRESS_INPUTS === 0) console.log(`${played} of ${inputs} inputs, ${elapsed()}`);
});
process.off('beforeExit', onStuck);

console.log(`${tally}\n`);
for (const { replay, fault } of failures) console.log(`FAIL  npm run fuzz -- ${replay}\n${fault}\n`);
const played = Object.values(tally.counts.Inputs).reduce((sum, count) => sum + count, 0);
console.log(`${played} inputs in ${elapsed()}, ${failures.length} failures`);
if (failures.length > 0) process.exitCode = 1;
