import fc from 'fast-check';
import { Level } from 'level';
import { expect, onTestFinished, test, vi } from 'vitest';
import { readPage } from '../../src/storage/engines/leveldb/read-page.ts';
import { scratchFolder } from '../support/stage.ts';

const RECORD_BYTES = 100;
const keyOf = (number: number) => Buffer.from(String(number).padStart(4, '0'));

async function thousandRecords() {
  const db = new Level<Buffer, Buffer>(scratchFolder(), { keyEncoding: 'buffer', valueEncoding: 'buffer' });
  onTestFinished(() => db.close());
  const value = Buffer.alloc(RECORD_BYTES - 4);
  await db.batch(Array.from({ length: 1000 }, (_, number) => ({ type: 'put', key: keyOf(number), value })));
  return db;
}

test('a page ends at the first of its limits, in whichever step that falls', async () => {
  const db = await thousandRecords();
  const count = fc.oneof(fc.constantFrom(31, 32, 33, 288), fc.integer({ min: 1, max: 1000 }));

  await fc.assert(
    fc.asyncProperty(count, count, count, async (inRange, records, fitting) => {
      const page = await readPage(
        db,
        { gte: keyOf(0), lt: keyOf(inRange) },
        { records, bytes: fitting * RECORD_BYTES },
      );

      const length = Math.min(inRange, records, fitting + 1);
      expect(page.map(([key]) => Number(key))).toEqual([...Array(length).keys()]);
    }),
  );
});

test('a short range makes LevelDB reserve room for few records, whatever the limit', async () => {
  const db = await thousandRecords();
  const range = { gte: keyOf(0), lt: keyOf(3) };
  const iterator = db.iterator(range);
  const nextv = vi.spyOn(iterator, 'nextv');
  vi.spyOn(db, 'iterator').mockReturnValue(iterator);

  await readPage(db, range, { records: 1024, bytes: 2 ** 20 });

  expect(nextv.mock.calls).toEqual([[32]]);
});
