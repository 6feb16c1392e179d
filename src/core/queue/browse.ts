import type { Message } from '../../message/message.ts';
import type { Entry } from '../../storage/queues/entry.ts';
import type { QueueParts } from './delivery-loop.ts';

export interface BrowsedMessage {
  /** Stable while the message keeps its place in the queue. */
  readonly id: number;
  readonly state: 'unacked' | 'delayed' | 'ready';
  readonly redelivered: boolean;
  /** How many of its deliveries have ended without an acknowledgement. */
  readonly deliveryCount: number;
  readonly expiresAtMs: number | undefined;
  readonly message: Message;
}

/** The entries that are in memory and not ready, oldest first. */
export function unackedEntries({ log, ready }: Pick<QueueParts, 'log' | 'ready'>): Entry[] {
  const readyEntries = new Set([...ready.detached, ...log.priorityLogs.flatMap((priorityLog) => priorityLog.inMemory)]);
  const live = [...log.segments].flatMap((segment) => segment.entries);
  return live.filter((entry) => !readyEntries.has(entry) && !entry.deathReason).sort((a, b) => a.seq - b.seq);
}

/**
 * Yields a queue's messages without changing it: unacknowledged first, then those that wait for a retry, then ready by
 * descending priority. Messages that are settled during a disk read are left out.
 */
export async function* browse(parts: Pick<QueueParts, 'log' | 'ready'>, skip: number): AsyncGenerator<BrowsedMessage> {
  const { log } = parts;
  const notReady = unackedEntries(parts);
  const isDelayed = ({ retryAtMs }: Entry): boolean => retryAtMs !== undefined;
  const runs = [
    { state: 'unacked', entries: notReady.filter((entry) => !isDelayed(entry)) } as const,
    { state: 'delayed', entries: notReady.filter(isDelayed) } as const,
    ...readyRuns(parts).map((entries) => ({ state: 'ready', entries }) as const),
  ];
  const read = log.reader();
  let toSkip = skip;
  for (const { state, entries } of runs) {
    for await (const entry of entries) {
      const message = toSkip-- > 0 ? undefined : await read(entry);
      if (message)
        yield {
          id: entry.seq,
          state,
          redelivered: log.mayHaveBeenDelivered(entry),
          deliveryCount: Math.max(entry.returns, entry.failures),
          expiresAtMs: entry.expiresAtMs,
          message,
        };
    }
  }
}

/** Within a priority, detached entries come first. */
function readyRuns({ log, ready }: Pick<QueueParts, 'log' | 'ready'>): (Entry[] | AsyncIterable<Entry>)[] {
  const { detached } = ready;
  return log.priorityLogs.flatMap((priorityLog) => [
    detached.filter(({ level }) => level === priorityLog.level),
    ...priorityLog.runs(),
  ]);
}
