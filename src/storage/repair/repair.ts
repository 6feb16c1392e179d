// A repair builds a new database beside the damaged one, which it only reads, and then exchanges the two by renaming.
// Until the first rename nothing has changed. After it a broker refuses to start, and the next repair finishes the job.

import { lstat, mkdir, open, readFile, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { errorText, StartupError } from '../../runtime/startup-error.ts';
import { unfinishedRestore, writeFormat } from '../catalog/root.ts';
import type { Change, Engine } from '../engine.ts';
import { LevelEngine } from '../engines/level-engine.ts';
import { noStore } from '../engines/leveldb/file-guard.ts';
import {
  DATABASE_FOLDER,
  giveToOwnerOf,
  ignoreMissing,
  namesIn,
  REPAIR_FOLDER,
  REPORT_FILE,
  syncFolder,
} from '../engines/leveldb/files.ts';
import { checkNotLocked, claimInProcess, holdLock } from '../engines/leveldb/folder-lock.ts';
import { holdsDatabase } from '../engines/leveldb/inspect.ts';
import { FORMAT_KEY, RESTORING_KEY } from '../format/keys.ts';
import { sealRecord } from '../format/record.ts';
import { Findings } from './findings.ts';
import { mendStore } from './mend-store.ts';
import { salvage } from './salvage.ts';

const BATCH_BYTES = 4 * 1024 * 1024;

type OnProgress = (line: string) => void;

/** Returns the report. */
export async function repairStore(dataDir: string, onProgress: OnProgress): Promise<string> {
  const work = join(dataDir, REPAIR_FOLDER);
  const hasDatabase = holdsDatabase(await namesIn(join(dataDir, DATABASE_FOLDER)));
  const finishedReport = await readFile(join(work, REPORT_FILE), 'utf8').catch(ignoreMissing);
  if (!hasDatabase && finishedReport === undefined) throw noStore(dataDir);
  const release = await claimInProcess(dataDir);
  try {
    const report = hasDatabase ? await buildAndSetAside(dataDir, onProgress) : finishedReport;
    if (report !== undefined) {
      await rename(join(work, DATABASE_FOLDER), join(dataDir, DATABASE_FOLDER));
      await syncFolder(dataDir);
    }
    await rm(work, { recursive: true, force: true });
    return report ?? 'The store is not damaged, and is left as it is.';
  } catch (error) {
    if (error instanceof StartupError) throw error;
    const advice = 'It needs as much free space as the store takes. Nothing is lost: mend that, and run it again.';
    throw new StartupError('LEVERET_DATA_UNUSABLE', `The repair failed (${errorText(error)}). ${advice}`, error);
  } finally {
    await release();
  }
}

/** Returns the report, or undefined if there is nothing to repair. */
async function buildAndSetAside(dataDir: string, onProgress: OnProgress): Promise<string | undefined> {
  const [damaged, work] = [join(dataDir, DATABASE_FOLDER), join(dataDir, REPAIR_FOLDER)];
  const aside = join(dataDir, `damaged-${new Date().toISOString().replace(/[:.]/g, '-')}`);
  // The exchange would replace the link, and so move the store to a volume that may not outlast a container.
  if ((await lstat(damaged)).isSymbolicLink()) {
    const message = `${damaged} is a link. Give the folder that holds the database itself, under the name ${DATABASE_FOLDER}.`;
    throw new StartupError('LEVERET_DATA_UNUSABLE', message);
  }
  await checkNotLocked(dataDir);
  await rm(work, { recursive: true, force: true });
  await mkdir(join(work, 'lock'), { recursive: true });
  const unlock = await holdLock(dataDir, join(work, 'lock'));
  try {
    const findings = await build(damaged, work, onProgress);
    if (findings.isEmpty) return undefined;
    const report = `${findings.report()}\nThe damaged files are kept in ${aside}, with this report. Delete them when you are content.`;
    await giveToOwnerOf(damaged, join(work, DATABASE_FOLDER));
    await writeDurably(work, REPORT_FILE, report);
    await writeDurably(damaged, REPORT_FILE, report);
    await syncFolder(dataDir);
    // Windows renames no folder in which a file is open.
    if (process.platform === 'win32') await unlock();
    await rename(damaged, aside);
    return report;
  } catch (error) {
    // On a full disk, the half-built database would keep it full.
    await unlock();
    await rm(work, { recursive: true, force: true });
    throw error;
  } finally {
    await unlock();
  }
}

async function build(damaged: string, work: string, onProgress: OnProgress): Promise<Findings> {
  const findings = new Findings();
  const engine = await LevelEngine.open(work);
  try {
    await copySalvaged(damaged, engine, findings, onProgress);
    await mendStore(engine, findings, onProgress);
  } finally {
    await engine.close();
  }
  await syncFolder(join(work, DATABASE_FOLDER));
  return findings;
}

async function copySalvaged(folder: string, engine: Engine, findings: Findings, onProgress: OnProgress): Promise<void> {
  let batch: Change[] = [];
  let [records, bytes, writtenBytes] = [0, 0, 0];
  for await (const [key, value] of salvage(folder, findings, onProgress)) {
    batch.push({ type: 'put', key, value });
    records++;
    bytes += key.length + value.length;
    if (bytes - writtenBytes < BATCH_BYTES) continue;
    await engine.write(batch);
    [batch, writtenBytes] = [[], bytes];
    onProgress(`Saving: ${records} records, ${Math.round(bytes / 2 ** 20)} MiB`);
  }
  if (batch.length > 0) await engine.write(batch);
  const [format, restoring] = await engine.get([FORMAT_KEY, RESTORING_KEY]);
  if (format) return;
  if (restoring) throw unfinishedRestore();
  // Without damage to explain it, a missing format record means another program's data or a copy that did not finish.
  if (records === 0 || !findings.hasUnknownLoss) {
    throw new StartupError(
      'LEVERET_DATA_UNUSABLE',
      `${folder} holds no store that can be saved, and is left as it is.`,
    );
  }
  await engine.write([{ type: 'put', key: FORMAT_KEY, value: sealRecord(FORMAT_KEY, writeFormat) }]);
}

async function writeDurably(folder: string, name: string, text: string): Promise<void> {
  const draft = join(folder, `${name}.draft`);
  const file = await open(draft, 'w');
  try {
    await file.writeFile(text);
    await file.sync();
  } finally {
    await file.close();
  }
  await rename(draft, join(folder, name));
  await syncFolder(folder);
}
