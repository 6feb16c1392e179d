import { lastDeathOf } from '../message/deaths.ts';
import type { Message } from '../message/message.ts';
import { WorkQueue } from '../queue/work-queue.ts';
import { nextTurn } from '../runtime/real-time.ts';
import type { Entry } from '../store/entry.ts';
import type { VirtualHost } from './vhost.ts';

/** Those that are passed over are held in memory until the end, so there is a limit to how deep a replay reaches. */
export const MAX_PASSED_OVER = 100_000;
const MESSAGES_PER_TURN = 256;

export interface Replayed {
  readonly replayed: number;
  /** Those that are no dead letters, or whose queue is gone or full. They keep their place. */
  readonly skipped: number;
}

/**
 * Sends the dead letters that are ready in a queue, or the one with this id, back to where they last died. Each leaves
 * and arrives in one batch, so a crash finds it in exactly one place.
 */
export async function replay(vhost: VirtualHost, queue: WorkQueue, id?: number): Promise<Replayed> {
  const passedOver: Entry[] = [];
  let [replayed, skipped] = [0, 0];
  const isDone = (): boolean => (id !== undefined && replayed + skipped > 0) || passedOver.length >= MAX_PASSED_OVER;
  // Counted now, or one that dies again at once would go round for ever.
  for (let left = queue.readyCount; left > 0 && !isDone(); left--) {
    const borrowed = await queue.borrowHead();
    if (!borrowed) break;
    const { entry, message } = borrowed;
    const isWanted = id === undefined || entry.seq === id;
    if (isWanted && sendBack(vhost, queue, entry, message)) replayed++;
    else if (passedOver.push(entry) && isWanted) skipped++;
    if (left % MESSAGES_PER_TURN === 0) await (vhost.journal.congested ? vhost.journal.synced() : nextTurn());
  }
  queue.giveBack(passedOver);
  return { replayed, skipped };
}

function sendBack(vhost: VirtualHost, queue: WorkQueue, entry: Entry, message: Message): boolean {
  const { dispatcher, clock, tap } = vhost;
  const death = lastDeathOf(message);
  const target = death && vhost.queues.get(death.queue);
  if (
    !death ||
    !(target instanceof WorkQueue) ||
    target === queue ||
    queue.isStopped ||
    target.wouldRefuse(message, queue)
  )
    return false;
  const revived = { ...message, exchange: death.exchange, routingKey: death.routingKey, arrivedAtMs: clock.nowMs() };
  tap.trace?.carried(queue.name, entry, message);
  tap.trace?.replayed(queue.name, message, revived, target.name);
  queue.keep(entry);
  dispatcher.enqueue(revived, [target], clock.nowMs(), queue);
  return true;
}
