// Mends the messages that are stored apart, and the lists of the queues that hold them.
import { idOf, isBodyPart } from '../format/keys.ts';
import type { StorageContext } from '../journal/storage-context.ts';
import { deleteBody, readBodyStart } from '../queues/body-records.ts';
import { writeHolders } from '../queues/holders.ts';

interface SavedBody {
  readonly bytes: number;
  readonly hasHolders: boolean;
  missingParts: number;
}

/**
 * Returns the bodies that are whole, and deletes what is left of the others. It also deletes the groups of all split
 * lists of holders, which are written again.
 */
export async function savedBodies(storage: StorageContext): Promise<Map<number, SavedBody>> {
  const { keys, recordReader, journal } = storage;
  const bodies = new Map<number, SavedBody>();
  const listed = new Set<number>();
  for await (const page of recordReader.pages(keys.area('bodies'))) {
    for (const [key, record] of page) {
      const id = idOf(key);
      const body = bodies.get(id);
      if (key.equals(keys.body(id, 'holders'))) {
        listed.add(id);
      } else if (key.equals(keys.body(id, 'message'))) {
        const { totalBytes, laterParts } = readBodyStart(recordReader.require(key, record));
        bodies.set(id, { bytes: totalBytes, hasHolders: listed.delete(id), missingParts: laterParts });
      } else if (body && isBodyPart(key)) {
        body.missingParts--;
      } else {
        journal.delete(key);
      }
    }
  }
  for (const id of listed) journal.delete(keys.body(id, 'holders'));
  for (const [id, { bytes, missingParts }] of bodies) {
    if (missingParts === 0) continue;
    deleteWithHolders(storage, id, bytes);
    bodies.delete(id);
  }
  return bodies;
}

/** Returns how many bodies had no list of holders. */
export async function rewriteHolders(
  storage: StorageContext,
  bodies: Map<number, SavedBody>,
  holders: Map<number, number[]>,
): Promise<number> {
  const { keys, recordReader, journal } = storage;
  // The new lists are exact. An old release that the salvage brought back could delete a body that an entry still needs.
  for (const key of await recordReader.all(keys.area('releases'), (_, itsKey) => itsKey)) journal.delete(key);
  let unlisted = 0;
  for (const [id, { bytes, hasHolders }] of bodies) {
    const owners = holders.get(id) ?? [];
    if (!hasHolders) unlisted++;
    if (owners.length > 0) writeHolders(storage, id, bytes, owners);
    else deleteWithHolders(storage, id, bytes);
  }
  return unlisted;
}

function deleteWithHolders(storage: StorageContext, id: number, bytes: number): void {
  storage.journal.delete(storage.keys.body(id, 'holders'));
  deleteBody(storage, id, bytes);
}
