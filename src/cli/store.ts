import { Command } from 'commander';
import { systemClocks } from '../runtime/clock.ts';
import { InvalidInput } from '../runtime/invalid-input.ts';
import { silentLogger } from '../runtime/logger.ts';
import { errorText, StartupError } from '../runtime/startup-error.ts';
import { REPAIR_ADVICE, StoreDamaged } from '../storage/damage.ts';
import type { Engine } from '../storage/engine.ts';
import { isPostgresUrl } from '../storage/engines/postgres/location.ts';
import { ALL_KEYS } from '../storage/format/keys.ts';
import { DEFAULT_MEMORY_LIMITS } from '../storage/journal/memory-limits.ts';
import { copyStore } from '../storage/maintenance/copy.ts';
import { Store } from '../storage/store.ts';
import { amountOf, progressPrinter } from './progress.ts';

const STORE_HELP = 'a data folder or a postgres:// URL';

export function storeCommand(): Command {
  return new Command('store')
    .description('work on the data of a stopped broker or cluster')
    .addCommand(
      new Command('check')
        .description('verify a store; exits 1 if anything is wrong')
        .argument('<store>', STORE_HELP)
        .action(check),
    )
    .addCommand(
      new Command('repair')
        .description('save what can be saved of a damaged store, and keep its files aside')
        .argument('<dir>', 'a data folder')
        .action(repair),
    )
    .addCommand(
      new Command('copy')
        .description('copy a store, as from LevelDB to PostgreSQL or back')
        .argument('<from>', STORE_HELP)
        .argument('<to>', `${STORE_HELP}, which must be empty`)
        .action(copy),
    );
}

export async function openEngine(location: string, { mustExist }: { mustExist: boolean }): Promise<Engine> {
  if (isPostgresUrl(location))
    return (await import('../storage/maintenance/stopped.ts')).openStopped(location, { mustExist });
  const { LevelEngine } = await import('../storage/engines/level-engine.ts');
  // These commands read everything, so every table is verified before LevelDB can compact any.
  return LevelEngine.open(location, { mustExist, tableBytesBeforeOpening: Infinity });
}

async function repair(dataDir: string): Promise<void> {
  if (isPostgresUrl(dataDir)) {
    throw new InvalidInput(
      'Only a data folder can be repaired. Use `leveret store copy` to move the store there and back.',
    );
  }
  const { repairStore } = await import('../storage/repair/repair.ts');
  const progress = progressPrinter();
  console.log(await repairStore(dataDir, progress));
}

async function copy(from: string, to: string): Promise<void> {
  const progress = progressPrinter();
  let done = '';
  const source = await openEngine(from, { mustExist: true });
  let destination: Engine | undefined;
  try {
    destination = await openEngine(to, { mustExist: false });
    await copyStore(source, destination, (records, bytes) => {
      done = amountOf(records, bytes);
      progress(`Copying: ${done}`);
    });
  } catch (error) {
    if (error instanceof StartupError || error instanceof InvalidInput) throw error;
    throw new StartupError(
      'LEVERET_DATA_UNUSABLE',
      `The copy failed (${errorText(error)}). Empty the destination, and try again.`,
    );
  } finally {
    await Promise.all([source.close(), destination?.close()]);
  }
  console.log(`Copied ${done}. The source is unchanged: from now on, run only one of the two.`);
}

async function check(location: string): Promise<void> {
  const engine = await openEngine(location, { mustExist: true });
  if ((await engine.read(ALL_KEYS, { records: 1, bytes: 1 })).length === 0) {
    await engine.close();
    throw new StartupError('LEVERET_DATA_UNUSABLE', 'There is no store in that database: it holds no record.');
  }
  const store = new Store({
    engine,
    clock: systemClocks.monotonic,
    logger: silentLogger,
    memory: DEFAULT_MEMORY_LIMITS,
  });
  const totals = { records: 0, queues: 0, messages: 0, problems: 0 };
  const onProblem = (problem: string): void => {
    totals.problems++;
    console.log(`Problem: ${problem}`);
  };
  const progress = progressPrinter();
  try {
    await store.check({
      onProblem,
      onProgress(records, bytes) {
        totals.records = records;
        progress(`Checksums: ${amountOf(records, bytes)}`);
      },
      onMessages(count) {
        totals.messages += count;
        progress(`Contents: ${totals.messages} messages`);
      },
      onQueue: () => totals.queues++,
    });
  } catch (error) {
    onProblem(`the check could not go on: ${error instanceof StoreDamaged ? error.finding : errorText(error)}`);
  } finally {
    await engine.close();
  }
  const { records, queues, messages, problems } = totals;
  console.log(`Records: ${records}. Queues: ${queues}. Messages: ${messages}. Problems: ${problems || 'none'}.`);
  if (problems === 0) return;
  console.error(REPAIR_ADVICE);
  process.exitCode = 1;
}
