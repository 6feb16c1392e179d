import { connectionForced } from '../../message/errors.ts';
import { withRights } from './rights.ts';
import { examine, type Selection } from './selection.ts';
import type { Cursor, Found } from './source.ts';

export const MAX_PAGE_MESSAGES = 2000;
const MAX_PAGE_BYTES = 8 * 1024 * 1024;
const MIN_PAGE_BYTES = 256 * 1024;
/** While the pages of all searches together are this large, each ends early. None waits, since another may hang. */
const SHARE_OF_MEMORY_BUDGET = 1 / 2;
/** A page ends after about this much work, so that its client can show progress, or give up. */
const MAX_PAGE_UNITS = 500_000;
/** In the scheduler's units. */
const RENDER_UNITS = 20;
const BYTES_PER_UNIT = 256;

export interface Page<Item> {
  readonly items: Item[];
  readonly examined: number;
  /** The messages that the filter could not judge. */
  readonly tooLarge: number;
  /** Undefined at the end. Until then a page may be short, or empty. */
  readonly next: Cursor | undefined;
}

/** Finds the next messages that match, and changes nothing. `render` also says how many bytes its item takes. */
export async function searchPage<Item>(
  selection: Selection,
  count: number,
  render: (found: Found) => [item: Item, bytes: number],
): Promise<Page<Item>> {
  const { vhost, source, authorize } = selection;
  const { budget } = vhost;
  const sharedBytes = SHARE_OF_MEMORY_BUDGET * budget.limits.totalBytes;
  const items: Item[] = [];
  let [examined, tooLarge, bytes, units] = [0, 0, 0, 0];
  let last: Cursor | undefined;
  let next: Cursor | undefined;
  try {
    for await (const { subject, matches, cursor } of examine(selection)) {
      // The page ends only once another message is known to follow, so that the last page has no `next`.
      const isLarge = bytes >= MAX_PAGE_BYTES || (bytes >= MIN_PAGE_BYTES && budget.searchBytes >= sharedBytes);
      const isFull = (matches && items.length >= count) || isLarge || units >= MAX_PAGE_UNITS;
      if (isFull) {
        next = last;
        break;
      }
      examined++;
      if (matches === undefined) tooLarge++;
      if (matches) {
        const [item, size] = render(subject.found);
        items.push(item);
        bytes += size;
        budget.searchBytes += size;
        subject.units += RENDER_UNITS + Math.floor(size / BYTES_PER_UNIT);
      }
      units += subject.units + Math.floor(subject.found.message.bytes.length / BYTES_PER_UNIT);
      last = cursor;
    }
  } finally {
    budget.searchBytes -= bytes;
  }
  if (!vhost.isOpen) throw connectionForced(`vhost '${vhost.name}' is down`);
  await withRights(authorize, (access) => source.check(access));
  return { items, examined, tooLarge, next };
}
