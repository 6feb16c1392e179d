// What is stored outside the vhosts.
import { StartupError } from '../runtime/startup-error.ts';
import { type CatalogContents, readCatalog } from './catalog.ts';
import { ALL_KEYS, DELETED_VHOSTS, FORMAT_KEY, VHOST_NAMES } from './keys.ts';
import type { Shelf } from './shelf.ts';

export const FORMAT_VERSION = 1;

export interface Root {
  readonly vhostIds: Map<string, number>;
  /** Of deleted vhosts. Until its records are gone, an id cannot be used again. */
  readonly doomedIds: Set<number>;
  readonly catalog: CatalogContents;
}

export async function readRoot(shelf: Shelf): Promise<Root> {
  await checkFormat(shelf);
  const vhostIds = new Map<string, number>();
  for await (const page of shelf.pages(VHOST_NAMES)) {
    for (const [key, record] of page) {
      const reader = shelf.check(key, record);
      if (!reader) throw damaged('The list of vhosts');
      vhostIds.set(reader.shortstr(), reader.long());
    }
  }
  const catalog = await readCatalog(shelf);
  // Carrying on without a permission or a policy could let in whom it kept out, or drop what it dead-lettered.
  if (!catalog) throw damaged('The record of a user, a permission or a policy');
  return { vhostIds, catalog, doomedIds: new Set(await shelf.all(DELETED_VHOSTS, (reader) => reader.long())) };
}

async function checkFormat(shelf: Shelf): Promise<void> {
  const [first] = await shelf.page(ALL_KEYS, { records: 1, bytes: 1 });
  if (!first) return;
  if (!first[0].equals(FORMAT_KEY)) {
    const message = "The store holds another program's data, or a copy that did not finish. Choose another place.";
    throw new StartupError('LEVERET_DATA_FOREIGN', message);
  }
  const version = shelf.check(...first)?.long();
  if (version === undefined) throw damaged('The format record');
  if (version > FORMAT_VERSION) {
    const message = `The data is in storage format ${version}, and this Leveret reads up to ${FORMAT_VERSION}. Upgrade Leveret.`;
    throw new StartupError('LEVERET_DATA_TOO_NEW', message);
  }
}

function damaged(what: string): StartupError {
  return new StartupError('LEVERET_DATA_DAMAGED', `${what} is damaged. Restore the data from a backup.`);
}
