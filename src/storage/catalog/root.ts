// What is stored outside the vhosts.
import { StartupError } from '../../runtime/startup-error.ts';
import { ALL_KEYS, DELETED_VHOSTS, FORMAT_KEY, VHOST_NAMES } from '../format/keys.ts';
import type { RecordReader } from '../journal/record-reader.ts';
import { type CatalogContents, readCatalog } from './catalog.ts';

export const FORMAT_VERSION = 1;

export interface Root {
  readonly vhostIds: Map<string, number>;
  /** Of deleted vhosts. Until its records are gone, an id cannot be used again. */
  readonly deletedIds: Set<number>;
  readonly catalog: CatalogContents;
}

export async function readRoot(shelf: RecordReader): Promise<Root> {
  await checkFormat(shelf);
  const vhostIds = new Map(await shelf.all(VHOST_NAMES, (reader) => [reader.shortstr(), reader.long()] as const));
  const catalog = await readCatalog(shelf);
  return { vhostIds, catalog, deletedIds: new Set(await shelf.all(DELETED_VHOSTS, (reader) => reader.long())) };
}

async function checkFormat(shelf: RecordReader): Promise<void> {
  const [first] = await shelf.page(ALL_KEYS, { records: 1, bytes: 1 });
  if (!first) return;
  if (!first[0].equals(FORMAT_KEY)) {
    const message = "The store holds another program's data, or a copy that did not finish. Choose another place.";
    throw new StartupError('LEVERET_DATA_FOREIGN', message);
  }
  const version = shelf.require(...first).long();
  if (version > FORMAT_VERSION) {
    const message = `The data is in storage format ${version}, and this Leveret reads up to ${FORMAT_VERSION}. Upgrade Leveret.`;
    throw new StartupError('LEVERET_DATA_TOO_NEW', message);
  }
}
