import type { Broker } from '../../core/broker/broker.ts';
import type { Queue } from '../../core/queue/queue.ts';
import { Transaction } from '../../core/session/transaction.ts';
import type { VirtualHost } from '../../core/vhost/vhost.ts';
import { inBackground } from '../../runtime/error-boundary.ts';
import type { VhostState } from './vhost-state.ts';

/** One pass can miss a message that is being dead-lettered. The passes are limited, because a publisher may never stop. */
const MAX_PASSES = 5;

/** Removes every message of these vhosts, wherever it is. Connections, consumers and topology stay. */
export async function clearMessages(
  broker: Broker,
  states: VhostState[],
  settle: () => Promise<unknown>,
): Promise<void> {
  // This throws for a vhost that is stopped, whose messages are out of reach.
  const vhosts = states.map(({ vhost }) => broker.vhost(vhost.name));
  const holdsMessages = (queue: Queue): boolean => queue.readyCount + queue.unacked.count + queue.deadLetters.count > 0;
  await cancelJobs(vhosts);
  await settle();
  for (let pass = 0; pass < MAX_PASSES; pass++) {
    for (const vhost of vhosts) await clearOutsideQueues(vhost);
    for (const state of states) if (state.vhost.isOpen) clearQueues(broker, state);
    await settle();
    if (!vhosts.some(({ isOpen, queues }) => isOpen && [...queues.values()].some(holdsMessages))) break;
  }
  await broker.store.journal.flush();
}

/** A job holds a page of messages in memory, and would go on to copy them. */
async function cancelJobs(vhosts: VirtualHost[]): Promise<void> {
  const { Job } = await import('../../core/toolbox/job.ts');
  for (const { clients } of vhosts) for (const client of clients) if (client instanceof Job) client.cancel();
}

async function clearOutsideQueues(vhost: VirtualHost): Promise<void> {
  try {
    for (const { delays } of [...vhost.exchanges.values()]) await delays?.clear();
    await vhost.retained.clear();
  } catch (error) {
    // The reads of a vhost that is deleted meanwhile are cancelled, which must not leave the others uncleared.
    if (vhost.isOpen) throw error;
  }
}

/** This is one synchronous step, so that no client can requeue a message into a queue that is already cleared. */
function clearQueues({ clients, logger }: Broker, state: VhostState): void {
  const { vhost } = state;
  // The ready messages go first, or they would be delivered into the room that the discarded deliveries leave.
  for (const queue of vhost.queues.values())
    inBackground(
      logger,
      queue.whenUpToDate(() => void queue.clear()),
    );
  for (const session of clients.sessions) {
    if (session.vhost !== vhost) continue;
    for (const { uncommitted, deliveries } of session.channels) {
      Transaction.rollbackAll([...uncommitted]);
      deliveries.discardAll();
    }
  }
  state.forgetMessages();
}
