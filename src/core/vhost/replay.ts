import type { Guard } from '../../auth/rights.ts';
import { lastDeathOf } from '../../message/deaths.ts';
import { BrokerError } from '../../message/errors.ts';
import type { Message } from '../../message/message.ts';
import { nextTurn } from '../../runtime/real-time.ts';
import type { Entry } from '../../storage/queues/entry.ts';
import { WorkQueue } from '../queue/work-queue.ts';
import { trustedCaller } from './caller.ts';
import type { VirtualHost } from './vhost.ts';

const MESSAGES_PER_TURN = 256;

export interface Replayed {
  readonly replayed: number;
  /** The messages that are not dead letters, or whose queue is gone or full. They keep their place. */
  readonly skipped: number;
}

/**
 * Sends the dead letters that are ready in a queue, or the one with this id, back to where they last died. Each leaves
 * and arrives in one batch, so a crash finds it in exactly one place.
 *
 * `authorize` is called again after every wait. It throws to end the replay, or returns the caller's present rights.
 */
export function replay(
  vhost: VirtualHost,
  queue: WorkQueue,
  id?: number,
  authorize = (): Guard => trustedCaller().access,
): Promise<Replayed> {
  const scans = queue.ensureScans();
  return scans.run(id, async (next) => {
    let [replayed, skipped] = [0, 0];
    while (!queue.isStopped) {
      const access = authorize();
      let step = next();
      for (let count = 1; typeof step !== 'string'; count++) {
        if (sendBack(vhost, queue, step, access)) replayed++;
        else skipped++;
        step = count < MESSAGES_PER_TURN && !vhost.journal.congested ? next() : 'busy';
      }
      if (step === 'done') break;
      if (step === 'loading') await scans.nextAdvance();
      else await (vhost.journal.congested ? vhost.journal.synced() : nextTurn());
    }
    return { replayed, skipped };
  });
}

function sendBack(vhost: VirtualHost, queue: WorkQueue, entry: Entry, access: Guard): boolean {
  const { dispatcher, clock, tap } = vhost;
  const message = entry.message as Message;
  const death = lastDeathOf(message);
  const target = death && vhost.queues.get(death.queue);
  if (!death || !(target instanceof WorkQueue) || target === queue || !target.hasRoomFor(message)) return false;
  const { exchange, routingKey } = death;
  const revived = { ...message, exchange, routingKey, arrivedAtMs: clock.nowMs(), failures: 0 };
  // A client can forge `x-death`, so it must not let a message pose as one from an exchange that is closed to the
  // caller.
  if (!message.hasDied && !mayPublish(revived, access)) return false;
  tap.trace?.carried(queue.name, entry, message);
  tap.trace?.replayed(queue.name, message, revived, target.name);
  queue.remove(entry);
  dispatcher.enqueue(revived, [target], clock.nowMs(), undefined);
  queue.advance();
  return true;
}

function mayPublish({ exchange, routingKey }: Message, access: Guard): boolean {
  try {
    access.check('write', 'exchange', exchange);
    access.checkTopic('write', exchange, routingKey);
    return true;
  } catch (error) {
    if (error instanceof BrokerError) return false;
    throw error;
  }
}
