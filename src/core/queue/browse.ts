import type { Entry } from '../../storage/queues/entry.ts';
import { runsOf } from '../../storage/queues/log-scan.ts';
import type { QueueParts } from './delivery-loop.ts';
import type { BrowsedMessage, Scanner } from './scan.ts';

/** The entries that are in memory and not ready, oldest first. */
export function unackedEntries({ log, ready }: Pick<QueueParts, 'log' | 'ready'>): Entry[] {
  const detached = new Set(ready.detached);
  const unacked: Entry[] = [];
  for (const segment of log.segments) {
    const { startSeq } = log.ensurePriorityLog(segment.level);
    for (const entry of segment.firstSeq < startSeq ? segment.entries : [])
      if (entry.seq < startSeq && !detached.has(entry) && !entry.deathReason) unacked.push(entry);
  }
  return unacked.sort((a, b) => a.seq - b.seq);
}

/**
 * Yields a queue's messages without changing it: unacknowledged first, then those that wait for a retry, then ready by
 * descending priority, with the returned ones first in each. Messages that are settled meanwhile are left out.
 */
export async function* browse(
  parts: Pick<QueueParts, 'log' | 'ready'>,
  scanner: Scanner,
  skipCount: number,
): AsyncGenerator<BrowsedMessage> {
  const { priorityLogs, endSeq: end } = scanner;
  const [notReady, { detached }] = [unackedEntries(parts), parts.ready];
  const starts = priorityLogs.map(({ startSeq }) => startSeq);
  const skip = { left: skipCount };
  async function* messagesOf(entries: Entry[]): AsyncGenerator<BrowsedMessage> {
    for (const run of runsOf(entries, undefined)) yield* await scanner.read(run, skip);
  }
  yield* messagesOf(notReady.filter(({ retryAtMs }) => retryAtMs === undefined));
  yield* messagesOf(notReady.filter(({ retryAtMs }) => retryAtMs !== undefined));
  for (const [index, priorityLog] of priorityLogs.entries()) {
    yield* messagesOf(detached.filter(({ level }) => level === priorityLog.level));
    for await (const found of scanner.scan(priorityLog, { from: starts[index] as number, end }, skip)) yield* found;
  }
}
