import type { Entry } from '../../storage/queues/entry.ts';
import { runsOf } from '../../storage/queues/log-scan.ts';
import type { QueueParts } from './delivery-loop.ts';
import type { BrowsedMessage, Scanner } from './scan.ts';

/** The entries that are in memory and not ready, oldest first. */
export function unackedEntries({ log, ready }: Pick<QueueParts, 'log' | 'ready'>): Entry[] {
  const readyEntries = new Set([...ready.detached, ...log.priorityLogs.flatMap((priorityLog) => priorityLog.inMemory)]);
  const live = [...log.segments].flatMap((segment) => segment.entries);
  return live.filter((entry) => !readyEntries.has(entry) && !entry.deathReason).sort((a, b) => a.seq - b.seq);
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
  const listedApart = new Set([...notReady, ...detached]);
  const skip = { left: skipCount };
  async function* messagesOf(entries: Entry[]): AsyncGenerator<BrowsedMessage> {
    for (const run of runsOf(entries, undefined)) yield* await scanner.read(run, skip);
  }
  yield* messagesOf(notReady.filter(({ retryAtMs }) => retryAtMs === undefined));
  yield* messagesOf(notReady.filter(({ retryAtMs }) => retryAtMs !== undefined));
  for (const priorityLog of priorityLogs) {
    yield* messagesOf(detached.filter(({ level }) => level === priorityLog.level));
    for await (const found of scanner.scan(priorityLog, { from: 0, end }, skip, (entry) => !listedApart.has(entry)))
      yield* found;
  }
}
