import type { Access } from '../../auth/access.ts';
import { Undecided } from '../../auth/undecided.ts';
import { BrokerError, preconditionFailed } from '../../message/errors.ts';
import type { Message } from '../../message/message.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { MAX_SEGMENT_BYTES } from '../../storage/queues/segment-format.ts';
import type { Size } from '../queue/length-limit.ts';
import type { Queue } from '../queue/queue.ts';
import type { ScannedMessage } from '../queue/scan.ts';
import { WorkQueue } from '../queue/work-queue.ts';
import type { VirtualHost } from '../vhost/vhost.ts';
import type { Subject } from './fields.ts';
import { originOf } from './origin.ts';
import type { Action, SkipReason } from './report.ts';
import { type Address, checkAddress, writableQueue } from './rights.ts';
import type { Found } from './source.ts';

export interface TransferPlan {
  readonly action: Exclude<Action, 'count'>;
  /** A replay without it sends each message to where it died. */
  readonly to: string | undefined;
  readonly isDryRun: boolean;
  /** If so, a full queue does not stop a replay. */
  readonly skipsFullQueues: boolean;
}

interface Destination extends Address {
  readonly queue: Queue;
}

/** Moves, copies, replays or deletes one message at a time. Each leaves and arrives in the same batch. */
export class Transfer {
  /** What has gone to each queue. */
  readonly sent = new Map<string, Size>();
  /** The source, if messages are taken out of it. */
  readonly takesFrom: WorkQueue | undefined;

  constructor(
    private readonly vhost: VirtualHost,
    private readonly source: Queue,
    readonly plan: TransferPlan,
  ) {
    const { action, to } = plan;
    if (action !== 'copy' && !(source instanceof WorkQueue))
      throw new InvalidInput('nothing can be taken out of a stream');
    if (to === source.name) throw new InvalidInput('the source and the target are the same queue');
    if (to === undefined && (action === 'move' || action === 'copy'))
      throw new InvalidInput(`a ${action} needs a target`);
    if (to !== undefined && action === 'delete') throw new InvalidInput('a delete takes no target');
    this.takesFrom = action !== 'copy' && source instanceof WorkQueue ? source : undefined;
  }

  /** Throws unless the target is there, and the user may send to it. */
  check(access: Access): void {
    const { action, to } = this.plan;
    if (to !== undefined) writableQueue(this.vhost, to, access);
    else if (action === 'replay') access.check('write', 'exchange', '');
  }

  /** Returns why the message stays, if it does. It throws to stop the job, and has then changed nothing. */
  apply(subject: Subject, access: Access): SkipReason | undefined {
    const { vhost, plan, takesFrom } = this;
    const { found } = subject;
    this.check(access);
    // A message past its deadline only waits to reach the head, and must not be revived.
    if ((found.expiresAtMs ?? Infinity) <= vhost.clock.nowMs() && plan.action !== 'delete') return 'expired';
    const destination = plan.action === 'delete' ? undefined : this.destinationOf(subject, access);
    if (typeof destination === 'string') return destination;
    const sent = destination && this.sentWith(found.message, destination.queue);
    if (
      destination &&
      !destination.queue.hasRoomFor(plan.isDryRun && sent ? sent : destination.queue.sizeOf(found.message))
    ) {
      if (plan.skipsFullQueues) return 'full';
      throw preconditionFailed(`${destination.queue.subject} is at its length limit`);
    }
    if (!plan.isDryRun) {
      if (takesFrom?.ensureScanner().remove(found as ScannedMessage) === false) return 'taken';
      if (destination) this.send(found, destination);
      takesFrom?.advance();
    }
    if (destination && sent) this.sent.set(destination.queue.name, sent);
    return undefined;
  }

  private destinationOf({ found: { message }, headers }: Subject, access: Access): Destination | SkipReason {
    const { vhost, source, plan } = this;
    const origin = plan.action === 'replay' ? originOf(vhost, source.name, message, headers) : undefined;
    const name = plan.to ?? origin?.queue;
    if (name === undefined) return 'no_death';
    const queue = vhost.queues.get(name);
    if (queue === source) return 'same_queue';
    if (!queue || (plan.to === undefined && !(queue instanceof WorkQueue))) return 'queue_gone';
    // A client can forge `x-death`.
    if (origin && !message.hasDied && !isAllowed(() => checkAddress(vhost, origin, access))) return 'refused';
    const { exchange, routingKey } = origin ?? message;
    return { queue, exchange, routingKey };
  }

  private sentWith(message: Message, queue: Queue): Size {
    const [before, { bytes }] = [this.sent.get(queue.name), queue.sizeOf(message)];
    return { count: (before?.count ?? 0) + 1, bytes: (before?.bytes ?? 0) + bytes };
  }

  private send(found: Found, { queue, exchange, routingKey }: Destination): void {
    const { dispatcher, clock, tap, budget } = this.vhost;
    const { message, entry } = found as Partial<ScannedMessage> & Found;
    const sent: Message = {
      ...message,
      exchange,
      routingKey,
      // A message from disk is a view of its whole segment, which it must not keep in memory.
      bytes: message.bytes.length < MAX_SEGMENT_BYTES ? Buffer.from(message.bytes) : message.bytes,
      // A quorum queue or a stream keeps transient messages too, and they stay as safe as they were.
      persistent: message.persistent || (entry?.durable ?? true),
      arrivedAtMs: clock.nowMs(),
      failures: 0,
    };
    budget.noteAllocation(sent.bytes.length);
    if (entry && this.takesFrom) tap.trace?.carried(this.source.name, entry, message);
    tap.trace?.replayed(this.source.name, message, sent, queue.name);
    dispatcher.enqueue(sent, [queue], clock.nowMs(), undefined);
  }
}

function isAllowed(check: () => void): boolean {
  try {
    check();
    return true;
  } catch (error) {
    if (error instanceof BrokerError && !(error instanceof Undecided)) return false;
    throw error;
  }
}
