// Turns the start of a disk range into segments in memory. The read and the taking are two steps, because the range may
// be purged between them.
import type { DiskRange } from './disk-range.ts';
import { Segment, type SegmentOwner } from './segment.ts';
import type { Slots } from './segment-format.ts';
import { Room, type UnreadEntries } from './unread-entries.ts';

/** Takes as much of what was read as the budget allows, passes it to `admit`, and moves the range past it. */
type TakePage = (admit: (segment: Segment, slots: Slots) => void) => void;

export async function readSegments(owner: SegmentOwner, range: DiskRange, bytes: number): Promise<TakePage> {
  const { segments, end } = await range.read(bytes);
  return (admit) => {
    const room = new Room(owner.storage.budget.readShare);
    range.cursor = end;
    for (const stored of segments) {
      range.cursor = stored.end;
      // A damaged segment stays in the store, for `store check` to find and a repair to set aside.
      if (stored.slots.length === 0) continue;
      const count = room.take(stored.slots);
      const segment = Segment.stored(owner, range.level, stored, count);
      if (segment.unread) range.partlyRead = segment;
      admit(segment, stored.slots.slice(0, count));
      if (room.isFull) return;
    }
  };
}

export async function readRestOfSegment(
  owner: SegmentOwner,
  range: DiskRange,
  unread: UnreadEntries,
): Promise<TakePage> {
  const take = await unread.load();
  return (admit) => {
    const segment = range.partlyRead as Segment;
    const slots = take(owner.storage.budget.readShare);
    if (slots.length > 0) segment.extend(slots);
    else segment.dropUnread();
    if (!segment.unread) range.partlyRead = undefined;
    admit(segment, slots);
  };
}
