// npm run compat -- damage [--seed N] [--injuries N]
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { Random } from '../../simulation/random.ts';
import { randomInjury, removals } from './injuries.ts';
import { fillStore } from './sample-store.ts';
import { trial } from './trial.ts';

const HANG_MS = 20_000;

const { values } = parseArgs({
  options: { seed: { type: 'string', default: '1' }, injuries: { type: 'string', default: '1000' } },
});
const scratch = mkdtempSync(join(tmpdir(), 'leveret-sweep-'));
const sample = { dataDir: join(scratch, 'sample'), ids: await fillStore(join(scratch, 'sample')) };
const folder = join(sample.dataDir, 'leveldb');
const random = new Random(Number(values.seed));
const injuries = [
  ...removals(folder),
  ...Array.from({ length: Number(values.injuries) }, () => randomInjury(folder, random)),
];
console.log(`${sample.ids.size} messages in ${readdirSync(folder).join(' ')}`);

const totals: Record<string, Record<string, number>> = {};
// A signal runs no handler, so the trial is noted in a file.
const currentTrial = join(scratch, 'trial.json');
console.log(`Should it fail, ${currentTrial} says at which injury.`);
process.on('exit', (code) => {
  if (code === 0) rmSync(scratch, { recursive: true });
  else console.error(`It failed at ${readFileSync(currentTrial, 'utf8')}.`);
});
for (const [index, injury] of injuries.entries()) {
  const isLazy = index % 2 === 1;
  writeFileSync(currentTrial, JSON.stringify({ index, ...injury, isLazy }));
  const watchdog = setTimeout(() => process.exit(2), HANG_MS);
  const { start, lost, revived } = await trial(sample, injury, join(scratch, 'trial'), isLazy);
  clearTimeout(watchdog);
  const row = totals[injury.kind] ?? { trials: 0, refused: 0, 'failed its health check': 0, 'served whole': 0 };
  totals[injury.kind] = row;
  row.trials++;
  row[start]++;
  row['repairs with a loss'] = (row['repairs with a loss'] ?? 0) + Number(lost > 0);
  row['most lost'] = Math.max(row['most lost'] ?? 0, lost);
  row['most revived'] = Math.max(row['most revived'] ?? 0, revived);
  if (index % 100 === 99) console.log(`${index + 1} trials`);
}
console.table(totals);
console.log(`${injuries.length} trials: no signal, hang or silent loss`);
