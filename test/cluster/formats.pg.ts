import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { expectWhole, FORMAT_1_QUORUM } from '../storage/sample-data.ts';
import { ManualClock } from '../support/manual-clock.ts';
import { emptyStore, sql, startNode } from './support/nodes.ts';

// The fixtures are dumps of the tables that commit 736a427 left, with their leases set in the past.
test.each(['stopped', 'killed'] as const)('tables of format 1 whose node was %s open whole', async (ending) => {
  const [store, clock] = [await emptyStore(), new ManualClock()];
  await sql(
    store,
    gunzipSync(readFileSync(new URL(`../fixtures/released-${ending}.sql.gz`, import.meta.url))).toString(),
  );

  const node = await startNode(store, 'a', { clocks: { message: clock } });

  expect(await expectWhole(node.url, (ms) => clock.advance(ms))).toMatchObject({ quorum: FORMAT_1_QUORUM[ending] });
  const [{ value }] = await sql(store, "SELECT value FROM leveret_records WHERE key = '\\x00'");
  expect(value.readUInt32BE(4)).toBe(5);
});
