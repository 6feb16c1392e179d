import { type Entry, NOT_DELIVERED, WITH_CONSUMER } from '../../storage/queues/entry.ts';
import type { QueueLog } from '../../storage/queues/queue-log.ts';
import type { ReadyMessages } from './ready-messages.ts';
import type { Settler } from './settler.ts';

const ENTRIES_PER_STEP = 1024;

/**
 * After a restart, puts a quorum queue's returned messages back in the order of their return. Those that consumers held
 * at a crash follow, and count as returned once more. Returns false while it waits for a read.
 */
export function restoreEarlierDeliveries(log: QueueLog, ready: ReadyMessages, settler: Settler): boolean {
  // Messages are delivered oldest first, so the delivered ones are at the start of each priority's log.
  for (const priorityLog of log.priorityLogs) {
    while (priorityLog.ready.count > 0) {
      const head = priorityLog.headOrLoad();
      if (!head) return false;
      if (head.returnOrder === NOT_DELIVERED) break;
      ready.detachHead(priorityLog);
    }
  }
  log.hasEarlierDeliveries = false;
  const found = ready.takeDetached();
  const held = found.filter(({ returnOrder }) => returnOrder === WITH_CONSUMER).sort((a, b) => a.seq - b.seq);
  const returned = found.filter(({ returnOrder }) => returnOrder > 0).sort((a, b) => a.returnOrder - b.returnOrder);
  const inSteps = (entries: Entry[], restore: (entry: Entry) => void): void => {
    for (let start = 0; start < entries.length; start += ENTRIES_PER_STEP) {
      settler.inItsTurn(() => {
        const part = entries.slice(start, start + ENTRIES_PER_STEP);
        for (const entry of part) restore(entry);
        log.storage.scheduler.spend(part.length);
      });
    }
  };
  inSteps(returned, (entry) => settler.restoreReturned(entry));
  inSteps(held, (entry) => settler.restoreHeld(entry));
  return true;
}
