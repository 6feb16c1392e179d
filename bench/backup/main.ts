// Backs up a deep backlog under confirmed traffic, restores it, and watches the memory of each process.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { connect } from 'amqplib';
import { Command } from 'commander';
import { CLI } from '../../compat/built-command.ts';
import { onExit } from '../../compat/rabbitmq.ts';
import { failed, type Outcome, passed, report } from '../../compat/report.ts';
import { whole } from '../../src/cli/perf/describe.ts';
import { DATABASE_FOLDER } from '../../src/storage/engines/leveldb/files.ts';
import { parseCount, peak, SMALL_HEAP, withinMemoryLimit } from '../figures.ts';
import { generateLoad } from '../generator.ts';
import { Leveret } from '../leveret.ts';
import { MIB, memoryMiB, watchingMemory } from '../process-stats.ts';

const [BACKLOG, TRAFFIC] = ['backlog', 'traffic'];
const TRAFFIC_WINDOW = 100;
const MAX_TRAFFIC = 1_000_000;
const SAMPLE_EVERY_MS = 20;

const { messages, store } = new Command('npm run bench -- backup')
  .option('--messages <n>', 'size of the backlog', parseCount, 1_000_000)
  .option('--store <url>', 'an empty PostgreSQL database for the broker that is backed up')
  .parse()
  .opts<{ messages: number; store?: string }>();

const folder = mkdtempSync(join(tmpdir(), 'leveret-bench-'));
const file = join(folder, 'broker.backup');
onExit(() => rmSync(folder, { recursive: true, force: true }));
await report(outcomes());

async function* outcomes(): AsyncGenerator<Outcome> {
  yield* backingUp();
  yield* restoring();
}

async function* backingUp(): AsyncGenerator<Outcome> {
  const leveret = await Leveret.start([SMALL_HEAP], store ? { store } : {});
  try {
    console.error(`Filling with ${whole(messages)} messages`);
    await generateLoad(leveret, 'fill', { messages, queue: BACKLOG, progress: true });
    const url = leveret.httpUrl.replace('//', '//guest:guest@');
    const [[commandMiB, confirmed], samples] = await watchingMemory(leveret.pid, () =>
      underTraffic(leveret.url, () => peakOfCommand('backup', file, '--url', url)),
    );
    console.log(
      `The file has ${whole(statSync(file).size / MIB)} MiB. ${whole(confirmed)} messages were confirmed meanwhile.`,
    );
    yield withinMemoryLimit(`the broker, from ${whole(samples[0] as number)} MiB before the backup,`, peak(samples));
    yield withinMemoryLimit('leveret backup', commandMiB);
  } finally {
    await leveret.stop();
  }
}

async function* restoring(): AsyncGenerator<Outcome> {
  const leveret = await Leveret.start([SMALL_HEAP]);
  try {
    let commandMiB = 0;
    await leveret.restart(async () => {
      rmSync(join(leveret.dataDir, DATABASE_FOLDER), { recursive: true });
      commandMiB = await peakOfCommand('restore', file, '--data-dir', leveret.dataDir);
      await peakOfCommand('store', 'check', leveret.dataDir);
    });
    yield withinMemoryLimit('leveret restore', commandMiB);
    const connection = await connect(leveret.url);
    const { messageCount } = await (await connection.createChannel()).checkQueue(BACKLOG);
    await connection.close();
    const figure = `the restored queue holds ${whole(messageCount)} messages`;
    yield messageCount === messages ? passed(figure) : failed(figure, `${whole(messages)} were backed up`);
  } finally {
    await leveret.stop();
  }
}

/** Returns the result of `work`, and how many messages were confirmed while it ran. */
async function underTraffic<Result>(url: string, work: () => Promise<Result>): Promise<[Result, confirmed: number]> {
  const connection = await connect(url, { noDelay: true });
  const channel = await connection.createConfirmChannel();
  await channel.assertQueue(TRAFFIC);
  let [isWorking, confirmed] = [true, 0];
  const publish = async (): Promise<number> => {
    for (; isWorking && confirmed < MAX_TRAFFIC; confirmed += TRAFFIC_WINDOW) {
      for (let sent = 0; sent < TRAFFIC_WINDOW; sent++)
        channel.sendToQueue(TRAFFIC, Buffer.alloc(256), { persistent: true });
      await channel.waitForConfirms();
    }
    return confirmed;
  };
  return Promise.all([work().finally(() => (isWorking = false)), publish()]).finally(() => connection.close());
}

/** Runs a command, which must succeed, and returns its peak of anonymous memory in MiB. */
async function peakOfCommand(...args: string[]): Promise<number> {
  const child = spawn(process.execPath, [SMALL_HEAP, CLI, ...args], { stdio: 'inherit' });
  const forgetExit = onExit(() => child.kill('SIGKILL'));
  let peakMiB = 0;
  const sampler = setInterval(() => {
    try {
      peakMiB = Math.max(peakMiB, memoryMiB(child.pid as number, 'RssAnon'));
    } catch {
      // The process has just ended.
    }
  }, SAMPLE_EVERY_MS);
  const [code] = await once(child, 'close');
  clearInterval(sampler);
  forgetExit();
  if (code !== 0) throw new Error(`leveret ${args[0]} ended with ${code}`);
  return peakMiB;
}
