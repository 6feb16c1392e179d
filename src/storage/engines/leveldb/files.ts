// The names in a data folder.
import { chown, open, readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { errorCode } from '../../../runtime/startup-error.ts';

export const DATABASE_FOLDER = 'leveldb';
/** Beside the database, while a repair builds its replacement. */
export const REPAIR_FOLDER = 'repair-in-progress';
/** A repair writes it last, so it also shows that the replacement is complete. */
export const REPORT_FILE = 'report.txt';
/** Within the database: hard links to the tables that are not verified yet. */
export const UNVERIFIED_FOLDER = 'unverified';

export const fileName = (number: number, ending: 'log' | 'ldb'): string =>
  `${String(number).padStart(6, '0')}.${ending}`;

/** The numbers of the logs or the tables among these names, in rising order. */
export function fileNumbers(names: string[], ending: 'log' | 'ldb'): number[] {
  const numbers = names.map((name) => Number.parseInt(name, 10));
  return numbers.filter((number, index) => names[index] === fileName(number, ending)).sort((a, b) => a - b);
}

/** For `catch`: a file that is not there gives undefined. */
export function ignoreMissing(error: unknown): undefined {
  if (errorCode(error) !== 'ENOENT') throw error;
  return undefined;
}

export async function namesIn(folder: string): Promise<string[]> {
  return (await readdir(folder).catch(ignoreMissing)) ?? [];
}

/** Makes the folder's list of names outlast a power cut. Windows cannot sync a folder. */
export async function syncFolder(folder: string): Promise<void> {
  if (process.platform === 'win32') return;
  const handle = await open(folder, 'r');
  await handle.sync().finally(() => handle.close());
}

/** A command that root runs must leave files which the broker's own user can write. */
export async function giveToOwnerOf(model: string, folder: string): Promise<void> {
  const { uid, gid } = await stat(model);
  if (process.getuid?.() !== 0 || uid === 0) return;
  for (const name of ['.', ...(await namesIn(folder))]) await chown(join(folder, name), uid, gid);
}
