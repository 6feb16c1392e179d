import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Command } from 'commander';
import { systemClocks } from '../runtime/clock.ts';
import { silentLogger } from '../runtime/logger.ts';
import { errorText, StartupError } from '../runtime/startup-error.ts';
import { DEFAULT_MEMORY_LIMITS } from '../store/memory-budget.ts';
import { Store } from '../store/store.ts';

const PROGRESS_EVERY_MS = 1000;

export function storeCommand(): Command {
  const check = new Command('check')
    .description('verify the data folder of a stopped broker; exits 1 if anything is wrong')
    .argument('<dir>', 'the data folder')
    .action(checkFolder);
  return new Command('store').description('work on a data folder').addCommand(check);
}

async function checkFolder(dataDir: string): Promise<void> {
  const { DATABASE_FOLDER, LevelEngine } = await import('../store/engines/level-engine.ts');
  if (!existsSync(join(dataDir, DATABASE_FOLDER, 'CURRENT'))) {
    throw new StartupError('LEVERET_DATA_UNUSABLE', `There is no store in ${dataDir}. Give the broker's --data-dir.`);
  }
  const engine = await LevelEngine.open(dataDir);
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
  const progress = throttled((line: string) => console.error(line));
  try {
    await store.check({
      onProblem,
      onProgress(records, bytes) {
        totals.records = records;
        progress(`Checksums: ${records} records, ${Math.round(bytes / 2 ** 20)} MiB`);
      },
      onMessages(count) {
        totals.messages += count;
        progress(`Contents: ${totals.messages} messages`);
      },
      onQueue: () => totals.queues++,
    });
  } catch (error) {
    onProblem(`the check could not go on: ${errorText(error)}`);
  } finally {
    await engine.close();
  }
  const { records, queues, messages, problems } = totals;
  console.log(`Records: ${records}. Queues: ${queues}. Messages: ${messages}. Problems: ${problems || 'none'}.`);
  if (problems > 0) process.exitCode = 1;
}

function throttled(print: (line: string) => void): (line: string) => void {
  let nextMs = 0;
  return (line) => {
    if (performance.now() < nextMs) return;
    nextMs = performance.now() + PROGRESS_EVERY_MS;
    print(line);
  };
}
