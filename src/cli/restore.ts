import { type FileHandle, open, stat } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { InvalidInput } from '../runtime/invalid-input.ts';
import { errorText, StartupError } from '../runtime/startup-error.ts';
import { checkFormatVersion, RESTORE_AGAIN } from '../storage/catalog/root.ts';
import { isNew } from '../storage/engines/leveldb/file-guard.ts';
import { DATABASE_FOLDER, giveToOwnerOf, syncFolder } from '../storage/engines/leveldb/files.ts';
import { isPostgresUrl, locationOf } from '../storage/engines/postgres/location.ts';
import { type Amount, readBackup } from '../storage/maintenance/backup/reader.ts';
import { restoreBackup } from '../storage/maintenance/backup/restore.ts';
import { printable } from './ctl/output.ts';
import { amountOf, progressPrinter } from './progress.ts';
import { openEngine } from './store.ts';

export interface RestoreFlags {
  readonly dataDir?: string;
  readonly store?: string;
  readonly verifyOnly?: true;
  readonly quiet?: true;
}

interface Destination {
  readonly location: string;
  /** Without a password. */
  readonly shown: string;
}

const CHUNK_BYTES = 1024 * 1024;

/** Reads the file twice, so that the destination is not touched unless all of it is sound. */
export async function restore(file: string, flags: RestoreFlags): Promise<void> {
  const destination = flags.verifyOnly ? undefined : await destinationOf(flags);
  const refuse = (error: unknown): never => {
    throw new InvalidInput(`${file} cannot be restored: ${printable(errorText(error)).replace(/\.$/, '')}.`);
  };
  const handle = await openRegularFile(file).catch(refuse);
  try {
    const { size } = await handle.stat();
    const progressOf = (step: string): ((soFar: Amount) => void) => {
      const print = flags.quiet ? () => {} : progressPrinter();
      return ({ records, bytes }) =>
        print(`${step}: ${Math.floor((100 * bytes) / size)}%, ${amountOf(records, bytes)}`);
    };
    const verifying = progressOf('Verifying');
    const summary = await readBackup(chunksOf(handle), (_page, soFar) => verifying(soFar)).catch(refuse);
    checkFormatVersion(summary.storageFormat);
    if (destination) await fill(destination, handle, progressOf('Restoring'));

    const { node, takenAt, records, bytes } = summary;
    const backup = printable(`backup of ${node} from ${takenAt} (${amountOf(records, bytes)})`);
    if (!flags.quiet)
      console.log(destination ? `Restored the ${backup} to ${destination.shown}.` : `The ${backup} is whole.`);
  } finally {
    await handle.close();
  }
}

async function destinationOf({ dataDir, store }: RestoreFlags): Promise<Destination> {
  if (store !== undefined) return { location: store, shown: locationOf(store).shown };
  if (!dataDir) throw new InvalidInput('Say where to restore to, with --data-dir DIR or --store URL.');
  if (isPostgresUrl(dataDir)) throw new InvalidInput('--data-dir takes a folder. Give a database with --store.');
  // The folder is only listed, because opening a store changes its files.
  const isFree = await isNew(dataDir).catch((error) => {
    if (error instanceof StartupError) return false;
    throw new InvalidInput(`The data folder ${dataDir} cannot be used (${errorText(error)}).`);
  });
  if (isFree) return { location: dataDir, shown: dataDir };
  const advice = 'Give a new folder, or move that one away.';
  throw new InvalidInput(
    `${dataDir} holds a store or a part of one already, and a restore never overwrites. ${advice}`,
  );
}

async function openRegularFile(file: string): Promise<FileHandle> {
  const found = file === '-' ? undefined : await stat(file);
  if (found?.isDirectory()) throw new Error('it is a folder. `leveret store copy` copies a data folder');
  if (!found?.isFile()) throw new Error('a backup is read twice, so it must be a regular file. Save it to one first');
  return open(file, 'r');
}

async function* chunksOf(handle: FileHandle): AsyncGenerator<Buffer> {
  for (let position = 0; ; ) {
    const { buffer, bytesRead } = await handle.read({ buffer: Buffer.allocUnsafe(CHUNK_BYTES), position });
    if (bytesRead === 0) return;
    position += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}

async function fill(
  { location, shown }: Destination,
  file: FileHandle,
  onProgress: (soFar: Amount) => void,
): Promise<void> {
  const engine = await openEngine(location, { mustExist: false });
  try {
    await restoreBackup(chunksOf(file), engine, onProgress).finally(() => engine.close());
    if (isPostgresUrl(location)) return;
    const database = join(location, DATABASE_FOLDER);
    await giveToOwnerOf(location, database);
    for (const folder of [database, location]) await syncFolder(folder);
    // The folder above may be one that this user can enter but not read.
    await syncFolder(dirname(resolve(location))).catch(() => {});
  } catch (error) {
    if (error instanceof StartupError) throw error;
    const message = `The restore to ${shown} failed (${printable(errorText(error))}). ${RESTORE_AGAIN}`;
    throw new StartupError('LEVERET_DATA_UNUSABLE', message, error);
  }
}
