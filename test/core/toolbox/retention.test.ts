import { Session } from 'node:inspector/promises';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import type { WorkQueue } from '../../../src/core/queue/work-queue.ts';
import { durableStage, numbered } from '../../support/stage.ts';

async function isCollected(reference: WeakRef<object>) {
  const session = new Session();
  session.connect();
  await nextTurn();
  await session.post('HeapProfiler.collectGarbage');
  await nextTurn();
  session.disconnect();
  return reference.deref() === undefined;
}

// An optimized generator can keep a value that it yielded long ago, as this test keeps the first message.
test('a message that a scan has left behind does not keep the later removals in memory', async () => {
  const broker = await durableStage();
  const client = await broker.client();
  await client.assertQueue('jobs');
  for (const body of numbered(3)) await client.send('jobs', body);
  await broker.restart();
  const scanner = (broker.core.vhost('/').anyQueue('jobs') as WorkQueue).ensureScanner();
  const [kept, edits] = [[], []];

  for await (const [found] of scanner.scan(scanner.priorityLogs[0], { from: 0, end: scanner.endSeq }, { left: 0 })) {
    kept.push(found);
    expect(scanner.remove(found)).toBe(true);
    edits.push(new WeakRef(found.stored.editsSinceRead.latestOf(found.stored.seq)));
    await broker.store.journal.flush();
  }

  expect(await isCollected(edits[0])).toBe(true);
  expect(kept).toHaveLength(3);
});
