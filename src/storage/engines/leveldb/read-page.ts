// A closed iterator keeps native memory until a full garbage collection, which V8 may put off: a copy of the last
// records that it read, and 64 bytes for each record that it was asked for. Either can add up to hundreds of MiB.
import type { Level } from 'level';
import type { KeyRange, KeyValue, PageLimit } from '../../engine.ts';

const MAX_LINGERING_BYTES = 16 * 1024;
const FIRST_STEP_RECORDS = 32;
const STEP_GROWTH = 8;

export type NativeSnapshot = ReturnType<Level['snapshot']>;
/** Without a snapshot, the newest records are read. */
export type RangeInSnapshot = KeyRange & { readonly snapshot?: NativeSnapshot };

/** Asks for few records at first, and leaves no large page behind in the iterator. */
export async function readPage(
  db: Level<Buffer, Buffer>,
  range: RangeInSnapshot,
  limit: PageLimit,
): Promise<KeyValue[]> {
  const iterator = db.iterator({ ...range, highWaterMarkBytes: limit.bytes });
  const page: KeyValue[] = [];
  let bytes = 0;
  try {
    for (let step = FIRST_STEP_RECORDS; page.length < limit.records && bytes <= limit.bytes; step *= STEP_GROWTH) {
      const wanted = Math.min(step, limit.records - page.length);
      const records = await iterator.nextv(wanted);
      for (const record of records) {
        if (bytes > limit.bytes) break;
        page.push(record);
        bytes += record[0].length + record[1].length;
      }
      if (records.length < wanted) break;
    }
    if (bytes > MAX_LINGERING_BYTES) {
      iterator.seek(range.lt);
      await iterator.nextv(1);
    }
    return page;
  } finally {
    await iterator.close();
  }
}
