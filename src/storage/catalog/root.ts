// Reads the records that are stored outside the vhosts.

import { StartupError } from '../../runtime/startup-error.ts';
import { ALL_KEYS, DELETED_VHOSTS, FORMAT_KEY, RESTORING_KEY, VHOST_NAMES } from '../format/keys.ts';
import type { Encode } from '../format/record.ts';
import type { RecordReader } from '../journal/record-reader.ts';
import { type CatalogContents, readCatalog } from './catalog.ts';

/** Each format only adds to the one before, so an older store is migrated by writing the new number. */
export const FORMAT_VERSION = 5;

export const writeFormat: Encode = (writer) => writer.long(FORMAT_VERSION);

export interface Root {
  readonly vhostIds: Map<string, number>;
  /** The ids of deleted vhosts, which cannot be reused until their records are gone. */
  readonly deletedIds: Set<number>;
  readonly catalog: CatalogContents;
}

export async function readRoot(recordReader: RecordReader): Promise<Root> {
  await checkFormat(recordReader);
  const vhostIds = new Map(
    await recordReader.all(VHOST_NAMES, (reader) => [reader.shortstr(), reader.long()] as const),
  );
  const catalog = await readCatalog(recordReader);
  return { vhostIds, catalog, deletedIds: new Set(await recordReader.all(DELETED_VHOSTS, (reader) => reader.long())) };
}

async function checkFormat(recordReader: RecordReader): Promise<void> {
  const [first] = await recordReader.page(ALL_KEYS, { records: 1, bytes: 1 });
  if (!first) return;
  if (!first[0].equals(FORMAT_KEY)) {
    if ((await recordReader.getUnchecked([RESTORING_KEY]))[0]) throw unfinishedRestore();
    const message = "The store holds another program's data, or a copy that did not finish. Choose another place.";
    throw new StartupError('LEVERET_DATA_FOREIGN', message);
  }
  checkFormatVersion(recordReader.require(...first).long());
}

export function checkFormatVersion(version: number): void {
  if (version <= FORMAT_VERSION) return;
  const message = `The data is in storage format ${version}, and this Leveret reads up to ${FORMAT_VERSION}. Upgrade Leveret.`;
  throw new StartupError('LEVERET_DATA_TOO_NEW', message);
}

export const RESTORE_AGAIN = "Delete that data folder, or drop that database's leveret_* tables, and restore again.";

export function unfinishedRestore(): StartupError {
  return new StartupError('LEVERET_DATA_FOREIGN', `The store holds a restore that did not finish. ${RESTORE_AGAIN}`);
}
