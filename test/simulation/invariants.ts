// Asserts the invariants that the storage and queue classes list in their comments, by reading their private fields.
import assert from 'node:assert/strict';
import type { Broker } from '../../src/core/broker/broker.ts';
import { WorkQueue } from '../../src/core/queue/work-queue.ts';

const sum = (numbers: number[]) => numbers.reduce((total, number) => total + number, 0);

export function checkInvariants(broker: Broker): void {
  checkJournal(broker.store.journal);
  for (const queue of broker.vhosts.all.flatMap(({ queues }) => [...queues.values()])) {
    if (!(queue instanceof WorkQueue)) continue;
    const { log, ready } = queue;
    for (const priorityLog of log.allLogs) checkPriorityLog(priorityLog, log, queue.name);
    for (const segment of log.segments) checkSegment(segment, queue.name);
    assert.equal(ready.detachedCount, ready.detached.length, `${queue.name} miscounts returned entries`);
    for (const entry of ready.detached) assert(entry.segment, `${queue.name} has a settled entry that is ready`);
  }
}

function checkJournal({ open, inFlight, sources, pending }): void {
  assert(!inFlight || inFlight.number === open.number - 1, 'the batch in flight is not the one before the open one');
  assert(
    pending || open.changes.length + open.deferred.length + sources.size === 0,
    'a change waits, and no batch is due',
  );
}

function checkPriorityLog(priorityLog, log, queue: string): void {
  const { diskRanges } = priorityLog;
  const following = sum(diskRanges.map((range) => range.following.length));
  assert.equal(
    priorityLog.ready.count,
    priorityLog.window.length + priorityLog.onDisk.count + following,
    `a priority log of ${queue} miscounts`,
  );

  const purges = log.sweeper.due
    .toArray()
    .filter((sweep) => sweep.owner === log.storedId && sweep.section === priorityLog.level);
  for (const [index, { cursor, end }] of diskRanges.entries()) {
    assert(index === 0 || diskRanges[index - 1].end <= cursor, `disk ranges of ${queue} overlap`);
    const isPurged = purges.some(({ from, to }) => Math.max(from, cursor) < Math.min(to, end));
    assert(!isPurged, `a disk range of ${queue} covers purged messages`);
  }

  const ready = new Set(priorityLog.inMemory);
  const entries = [...log.segments]
    .filter(({ level }) => level === priorityLog.level)
    .flatMap((segment) => segment.entries);
  const hasDeadline = entries.some((entry) => entry.expiresAtMs !== undefined && (entry.durable || ready.has(entry)));
  assert(priorityLog.mayExpire || !hasDeadline, `${queue} has a deadline that a restart would not watch`);
}

function checkSegment(segment, queue: string): void {
  const { entries, slots, firstSlot, live, unread } = segment;
  assert((live > 0 || unread) && live === entries.length, `a segment of ${queue} miscounts`);
  for (const entry of entries)
    assert(entry.segment === segment && slots[entry.slot - firstSlot] === entry, 'an entry is misplaced');
}
