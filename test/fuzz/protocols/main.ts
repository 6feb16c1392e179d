// npm run compat -- fuzz PROTOCOL [--seed N] [--inputs N]. Each broker takes the next seed.
import { parseArgs } from 'node:util';
import { startWatchdog } from '../watchdog.ts';
import { fuzzRound, INPUTS_PER_ROUND } from './fuzz.ts';
import { FUZZ_TARGETS } from './targets.ts';

const ROUND_LIMIT_MS = 60_000;

const { values, positionals } = parseArgs({
  options: { seed: { type: 'string', default: '1' }, inputs: { type: 'string', default: '50000' } },
  allowPositionals: true,
});
const [[name = ''], firstSeed, inputs] = [positionals, Number(values.seed), Number(values.inputs)];
if (!Object.hasOwn(FUZZ_TARGETS, name) || ![firstSeed, inputs].every((value) => Number.isInteger(value) && value > 0)) {
  console.error(
    `Name one of ${Object.keys(FUZZ_TARGETS).join(', ')}. --seed and --inputs take whole numbers from 1 up`,
  );
  process.exit(2);
}

const watch = startWatchdog(ROUND_LIMIT_MS);
const startMs = performance.now();
let failures = 0;
for (let seed = firstSeed, left = inputs; left > 0; seed++, left -= INPUTS_PER_ROUND) {
  const count = Math.min(left, INPUTS_PER_ROUND);
  watch(seed);
  const [fault] = await fuzzRound(FUZZ_TARGETS[name], seed, count);
  if (!fault) continue;
  failures++;
  console.log(`FAIL  npm run compat -- fuzz ${name} --seed ${seed} --inputs ${count}\n${fault}\n`);
}
console.log(`${inputs} inputs in ${((performance.now() - startMs) / 1000).toFixed(1)} s, ${failures} failures`);
if (failures > 0) process.exitCode = 1;
