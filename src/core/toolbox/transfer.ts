import type { Access } from '../../auth/access.ts';
import { passes } from '../../auth/undecided.ts';
import { preconditionFailed } from '../../message/errors.ts';
import { withFields } from '../../message/message.ts';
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

const TRACE_KINDS = { move: 'moved', copy: 'copied', replay: 'replayed' } as const;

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

  /** Whether a consumer has the message, so that it cannot be taken now. */
  isHeld({ found }: Subject): boolean {
    return this.takesFrom?.ensureScanner().isHeld(found as ScannedMessage) ?? false;
  }

  /** Returns why the message stays, if it does. It throws to stop the job, and has then changed nothing. */
  apply(subject: Subject, access: Access): SkipReason | undefined {
    const { found } = subject;
    this.check(access);
    if (this.isHeld(subject)) return 'held';
    if (this.plan.action === 'delete') return this.delete(found as ScannedMessage);
    // A message past its deadline only waits to reach the head, and must not be revived.
    if ((found.expiresAtMs ?? Infinity) <= this.vhost.clock.nowMs()) return 'expired';
    const destination = this.destinationOf(subject, access);
    return typeof destination === 'string' ? destination : this.carry(found, destination);
  }

  private delete(found: ScannedMessage): SkipReason | undefined {
    const { vhost, source, takesFrom } = this;
    if (this.plan.isDryRun) return undefined;
    const reason = this.takeOut(found);
    if (reason) return reason;
    vhost.tap.deletedByJob(source.name, found.entry, found.message);
    takesFrom?.advance();
    return undefined;
  }

  private carry(found: Found, destination: Destination): SkipReason | undefined {
    const { plan, takesFrom } = this;
    const { queue } = destination;
    const size = queue.sizeOf(found.message);
    const before = this.sent.get(queue.name) ?? { count: 0, bytes: 0 };
    const after = { count: before.count + 1, bytes: before.bytes + size.bytes };
    // In a dry run, the earlier messages have not really arrived.
    if (!queue.hasRoomFor(plan.isDryRun ? after : size)) {
      if (plan.skipsFullQueues) return 'full';
      throw preconditionFailed(`${queue.subject} is at its length limit`);
    }
    if (!plan.isDryRun) {
      const reason = this.takeOut(found as ScannedMessage);
      if (reason) return reason;
      this.send(found, destination);
      takesFrom?.advance();
    }
    this.sent.set(queue.name, after);
    return undefined;
  }

  private takeOut(found: ScannedMessage): SkipReason | undefined {
    const scanner = this.takesFrom?.ensureScanner();
    if (!scanner || scanner.remove(found)) return undefined;
    return scanner.wasRequeuedAtBack(found) ? 'requeued' : 'taken';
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
    if (origin && !message.hasDied && !passes(() => checkAddress(vhost, origin, access))) return 'refused';
    const { exchange, routingKey } = origin ?? message;
    return { queue, exchange, routingKey };
  }

  private send(found: Found, { queue, exchange, routingKey }: Destination): void {
    const { dispatcher, clock, tap, budget } = this.vhost;
    const { message, entry } = found as Partial<ScannedMessage> & Found;
    const sent = withFields(message, {
      exchange,
      routingKey,
      // A message from disk is a view of its whole segment, which it must not keep in memory.
      bytes: message.bytes.length < MAX_SEGMENT_BYTES ? Buffer.from(message.bytes) : message.bytes,
      // A quorum queue or a stream keeps transient messages too, and they stay as safe as they were.
      persistent: message.persistent || (entry?.durable ?? true),
      arrivedAtMs: clock.nowMs(),
      failures: 0,
    });
    budget.noteAllocation(sent.bytes.length);
    if (entry && this.takesFrom) tap.trace?.carried(this.source.name, entry, message);
    tap.trace?.sentOn(
      TRACE_KINDS[this.plan.action as keyof typeof TRACE_KINDS],
      this.source.name,
      message,
      sent,
      queue.name,
    );
    dispatcher.enqueue(sent, [queue], clock.nowMs(), undefined);
  }
}
