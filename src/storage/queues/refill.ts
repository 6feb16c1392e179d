// Reads the messages of entries that are in memory, after those messages were evicted or stored apart.
import type { MemoryBudget } from '../journal/memory-budget.ts';
import { reportLoss, type StorageContext } from '../journal/storage-context.ts';
import type { BodyStore } from './body-store.ts';
import type { Entry, EntrySegment } from './entry.ts';
import type { Slots } from './segment-format.ts';

interface Owner {
  readonly name: string;
  readonly storage: StorageContext;
  readonly bodies: BodyStore;
}

const hasOwnRecord = ({ bodyId }: Entry): boolean => bodyId > 0;

/** Picks up to a page of the entries that lack their message, and whose message is stored as that of `first` is. */
export function withReadAhead(slots: Slots, first: Entry, budget: MemoryBudget): Entry[] {
  const wanted: Entry[] = [];
  let room = Math.min(budget.limits.pageBytes, budget.readShare.bytes);
  for (const entry of slots) {
    if (!entry || entry.message || hasOwnRecord(entry) !== hasOwnRecord(first)) continue;
    wanted.push(entry);
    room -= entry.weight;
    if (room <= 0) break;
  }
  return wanted;
}

/**
 * Gives a synced segment's entries their messages, or marks them as lost. `onInline` gets the entries whose messages
 * came from the segment's own record, in the same tick, so that they are counted before any can be settled.
 */
export async function refill(
  { name, storage, bodies }: Owner,
  segment: EntrySegment,
  entries: Entry[],
  onInline: (entries: Entry[]) => void,
): Promise<void> {
  const isStillWanted = (entry: Entry): boolean => entry.segment === segment && !entry.message;
  const [apart, inline] = [entries.filter(hasOwnRecord), entries.filter((entry) => !hasOwnRecord(entry))];
  const [messages, stored] = await Promise.all([
    bodies.cache.read(apart),
    inline.length > 0 ? segment.readStored() : [],
  ]);
  // Each of many queues may be about to send the same large message.
  await storage.scheduler.reserve(messages.reduce((bytes, message) => bytes + (message?.bytes.length ?? 0), 0) >> 10);
  const wanted = entries.filter(isStillWanted);
  for (const [index, entry] of apart.entries()) {
    const message = messages[index];
    if (message && isStillWanted(entry)) bodies.cache.attach(entry, message);
  }
  const refilled = inline.filter((entry) => isStillWanted(entry) && stored[entry.slot]);
  for (const entry of refilled) entry.message = stored[entry.slot]?.message;
  onInline(refilled);
  const lost = wanted.filter((entry) => !entry.message && !entry.lost).length;
  for (const entry of wanted) entry.lost = !entry.message;
  if (lost > 0) reportLoss(storage, name, lost);
}
