import type { Guard } from '../../auth/rights.ts';
import { Undecided, untilDecided } from '../../auth/undecided.ts';
import { lastDeathOf } from '../../message/deaths.ts';
import { BrokerError } from '../../message/errors.ts';
import type { Message } from '../../message/message.ts';
import { nextTurn } from '../../runtime/real-time.ts';
import type { Entry } from '../../storage/queues/entry.ts';
import { MAX_PASSED_OVER } from '../queue/scan.ts';
import { WorkQueue } from '../queue/work-queue.ts';
import type { VirtualHost } from './vhost.ts';

const MESSAGES_PER_TURN = 256;

export interface Replayed {
  readonly replayed: number;
  /** The messages that are not dead letters, or whose queue is gone or full. They keep their place. */
  readonly skipped: number;
}

export interface Replayer {
  /** Whether a permission check may throw `Undecided`. */
  readonly asksAnotherServer: boolean;
  /** Called again after every wait. It throws to end the replay, or returns the caller's present rights. */
  authorize(soFar: Replayed): Guard;
}

type Origin = Pick<Message, 'exchange' | 'routingKey'>;

const keyOf = ({ exchange, routingKey }: Origin): string => `${exchange.length} ${exchange}${routingKey}`;

/**
 * Sends the dead letters that are ready in a queue, or the one with this id, back to where they last died. Each leaves
 * and arrives in one batch, so a crash finds it in exactly one place.
 */
export async function replay(
  vhost: VirtualHost,
  queue: WorkQueue,
  id: number | undefined,
  replayer: Replayer,
): Promise<Replayed> {
  const answers = replayer.asksAnotherServer ? await askAhead(vhost, queue, id, replayer) : undefined;
  const scans = queue.ensureScans();
  return scans.run(id, async (next) => {
    let [replayed, skipped] = [0, 0];
    while (!queue.isStopped) {
      let access: Guard;
      try {
        access = replayer.authorize({ replayed, skipped });
      } catch (thrown) {
        // If this were thrown on, the whole replay would begin again.
        if (!(thrown instanceof Undecided)) throw thrown;
        await thrown.answered;
        continue;
      }
      const isOpen = (origin: Origin): boolean =>
        answers ? answers.get(keyOf(origin)) === true : mayPublish(vhost, origin, access);
      let step = next();
      for (let count = 1; typeof step !== 'string'; count++) {
        if (sendBack(vhost, queue, step, isOpen)) replayed++;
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

/** A scan cannot wait with a message in hand, so the login back end is first asked about each origin that needs it. */
async function askAhead(
  vhost: VirtualHost,
  queue: WorkQueue,
  id: number | undefined,
  replayer: Replayer,
): Promise<Map<string, boolean>> {
  const answers = new Map<string, boolean>();
  const authorize = (): Guard => replayer.authorize({ replayed: 0, skipped: 0 });
  let count = 0;
  for await (const { message, id: found } of queue.browse(0)) {
    const origin = message.hasDied || found !== (id ?? found) ? undefined : lastDeathOf(message);
    if (origin && !answers.has(keyOf(origin))) {
      answers.set(keyOf(origin), await untilDecided(() => mayPublish(vhost, origin, authorize())));
    }
    if (++count % MESSAGES_PER_TURN === 0) await nextTurn();
    if (queue.isStopped || found === id || answers.size >= MAX_PASSED_OVER) break;
  }
  return answers;
}

function sendBack(vhost: VirtualHost, queue: WorkQueue, entry: Entry, isOpen: (origin: Origin) => boolean): boolean {
  const { dispatcher, clock, tap } = vhost;
  const message = entry.message as Message;
  const death = lastDeathOf(message);
  const target = death && vhost.queues.get(death.queue);
  if (!death || !(target instanceof WorkQueue) || target === queue || !target.hasRoomFor(message)) return false;
  const { exchange, routingKey } = death;
  const revived = { ...message, exchange, routingKey, arrivedAtMs: clock.nowMs(), failures: 0 };
  // A client can forge `x-death`, so it must not let a message pose as one from an exchange that is closed to the
  // caller.
  if (!message.hasDied && !isOpen(revived)) return false;
  tap.trace?.carried(queue.name, entry, message);
  tap.trace?.replayed(queue.name, message, revived, target.name);
  queue.remove(entry);
  dispatcher.enqueue(revived, [target], clock.nowMs(), undefined);
  queue.advance();
  return true;
}

function mayPublish(vhost: VirtualHost, { exchange, routingKey }: Origin, access: Guard): boolean {
  // As for a publish, keys count only at a topic exchange. One that is gone may have been one.
  const hasTopics = (vhost.exchanges.get(exchange)?.definition.type ?? 'topic') === 'topic';
  try {
    access.check('write', 'exchange', exchange);
    if (hasTopics) access.checkTopic('write', exchange, routingKey);
    return true;
  } catch (error) {
    if (error instanceof BrokerError && !(error instanceof Undecided)) return false;
    throw error;
  }
}
