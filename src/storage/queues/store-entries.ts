import { contentSize } from '../../message/content.ts';
import type { Message } from '../../message/message.ts';
import type { Position } from '../format/keys.ts';
import type { StorageContext } from '../journal/storage-context.ts';
import type { BodyStore } from './body-store.ts';
import { type Entry, memoryCost } from './entry.ts';
import { isStoredApart, sizeInSegment, writeEntry } from './segment-format.ts';

/** What one more copy of a message takes until it is written: its entry, and the fields of its record. */
export const COPY_BYTES = 200;

/** What an entry adds to the journal's backlog, if its message went to this many queues. */
export function backlogOf({ isShared }: Entry, message: Message, copies: number): number {
  if (copies === 1) return memoryCost(message);
  return COPY_BYTES + (isShared ? Math.ceil(contentSize(message) / copies) : contentSize(message));
}

/** Writes entries as one record. Call only while a batch is cut. */
export function storeEntries(
  { storage, bodies }: { readonly storage: StorageContext; readonly bodies: BodyStore },
  position: Position,
  entries: Entry[],
): void {
  let bytes = 0;
  // An entry may be settled, and lose its message, before the record is encoded.
  const messages: Message[] = [];
  for (const entry of entries) {
    const message = entry.message as Message;
    messages.push(message);
    if (isStoredApart(entry)) entry.bodyId = bodies.add(message, position.owner);
    bytes += entry.bodyId > 0 ? 40 : sizeInSegment(entry);
  }
  storage.journal.putLater(
    storage.keys.segment(position),
    (writer) => {
      for (let index = 0; index < messages.length; index++)
        writeEntry(writer, entries[index] as Entry, messages[index]);
    },
    bytes,
  );
}
