// Applies one injury, then checks how a broker reacts and what a repair saves. Throws if a guarantee is broken.

import assert from 'node:assert/strict';
import { cpSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { launch } from '../../../src/server/launch.ts';
import { LevelEngine } from '../../../src/storage/engines/level-engine.ts';
import { repairStore } from '../../../src/storage/repair/repair.ts';
import { problemsIn } from '../../support/store-check.ts';
import { fingerprint, type Injury, inflict } from './injuries.ts';
import { groupOf, readEverything } from './sample-store.ts';

/** How far from the hit a record of the same block can start: a block, and the largest record of the sample. */
const REACH_BYTES = { table: 4096 + 9500, log: 32_768 + 9500 };

export interface Sample {
  readonly dataDir: string;
  readonly ids: Set<string>;
}

export interface Outcome {
  readonly start: 'refused' | 'failed its health check' | 'served whole';
  readonly lost: number;
  readonly revived: number;
}

/** With `isLazy` the deeper tables are verified only after LevelDB has opened, as most of a large store's are. */
export async function trial(sample: Sample, injury: Injury, dataDir: string, isLazy: boolean): Promise<Outcome> {
  rmSync(dataDir, { recursive: true, force: true });
  cpSync(sample.dataDir, dataDir, { recursive: true });
  inflict(join(dataDir, 'leveldb'), injury);

  const start = await tryToServe(sample, dataDir, isLazy);
  if (start === 'served whole') return { start, lost: 0, revived: 0 };

  const report = await repairStore(dataDir, () => {});
  assert.deepEqual(await problemsIn(dataDir), []);
  const running = await launch({ port: 0, dataDir });
  const found = await readEverything(running).finally(() => running.close());
  assert.equal(running.broker.store.health.problem, undefined);
  const saved = new Set(found);
  assert.equal(saved.size, found.length, 'a message was doubled');

  const lost = [...sample.ids].filter((id) => !saved.has(id));
  const reach = injury.file.endsWith('.log') ? REACH_BYTES.log : REACH_BYTES.table;
  const original = readFileSync(join(sample.dataDir, 'leveldb', injury.file));
  const near = original.subarray(Math.max(0, injury.from - reach), injury.to + reach);
  assert.deepEqual(
    lost.filter((id) => !near.includes(groupOf(id))),
    [],
    'these were lost, and lay elsewhere',
  );
  assert.match(report, /^Damage: /);
  return { start, lost: lost.length, revived: found.filter((id) => !sample.ids.has(id)).length };
}

async function tryToServe({ ids }: Sample, dataDir: string, isLazy: boolean): Promise<Outcome['start']> {
  const before = fingerprint(dataDir);
  const running = await LevelEngine.open(dataDir, isLazy ? { tableBytesBeforeOpening: 0 } : {})
    .then((engine) => launch({ port: 0, engine }))
    .catch((error) => assert.match(error.message, /^The store is damaged: .*leveret store repair/));
  if (!running) {
    if (!isLazy) assert.deepEqual(fingerprint(dataDir), before);
    return 'refused';
  }
  const found = await readEverything(running).catch(() => []);
  const problem = running.broker.checkHealth();
  await running.close().catch((error) => assert.ok(problem, error));
  if (problem) {
    assert.match(problem, /^The store is damaged: .*leveret store repair/);
    return 'failed its health check';
  }
  assert.deepEqual(found.sort(), [...ids].sort());
  return 'served whole';
}
