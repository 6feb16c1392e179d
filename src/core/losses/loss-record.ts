import type { DeadLetterRoute, Death, DeathReason } from '../../message/deaths.ts';
import { idsOf, NO_IDS } from '../../message/ids.ts';
import type { Addressed, Message } from '../../message/message.ts';
import type { Clock } from '../../runtime/clock.ts';
import { type Loss, type LossCause, type LossGroup, REASON_OF_DEATH } from './loss.ts';
import { LossGroups } from './loss-groups.ts';
import type { LossReason } from './loss-reason.ts';

/**
 * The messages that a vhost has lost lately. It is always on: a message that is not lost never comes here, and nothing
 * is allocated before the first loss. It keeps no message alive, and reads none from disk.
 */
export class LossRecord {
  /** When the record began: the vhost's start on this node, or the last clearing. */
  sinceMs: number;
  private kept: LossGroups | undefined = undefined;
  private owners: Map<string, object> | undefined = undefined;
  private lastSeq = 0;

  constructor(private readonly clock: Clock) {
    this.sinceMs = clock.nowMs();
  }

  get groups(): readonly LossGroup[] {
    return this.kept?.all ?? [];
  }

  /** The time of the latest loss whose whole group had to make room. */
  get evictedUpToMs(): number | undefined {
    return this.kept?.evictedUpToMs;
  }

  clear(): void {
    this.kept = undefined;
    this.sinceMs = this.clock.nowMs();
  }

  /** Losses outlive an exclusive queue, so each records the queue's owner. */
  noteExclusive(queue: string, owner: object): void {
    this.owners ??= new Map();
    this.owners.set(queue, owner);
  }

  /** Call it once the deleted queue's messages are recorded. */
  noteQueueDeleted(queue: string): void {
    this.owners?.delete(queue);
  }

  unroutable(message: Message, cause: 'no-route' | 'returned' | 'no-route-after-delay' | 'requester-gone'): void {
    this.add(this.atExchange('unroutable', message), cause, message, 1);
  }

  failed(publish: Addressed, error: string): void {
    this.add(this.atExchange('refused', publish), 'publish-error', publish, 1, undefined, error);
  }

  nackedOnPurpose(message: Message): void {
    this.add(this.atExchange('refused', message), 'injected-nack', message, 1);
  }

  refused(queue: string, message: Message): void {
    this.add(this.inQueue('refused', queue), 'queue-full', message, 1);
  }

  /** For a queue without a dead-letter exchange. `message` is undefined if it is only on disk. */
  dropped(queue: string, reason: DeathReason, message: Message | undefined): void {
    this.add(this.inQueue(REASON_OF_DEATH[reason], queue), 'no-dead-letter-exchange', message, 1);
  }

  deadLetterLost(death: Death, cause: 'dead-letter-exchange-missing' | 'dead-letter-unroutable'): void {
    this.add(this.inQueue(REASON_OF_DEATH[death.reason], death.queue), cause, death.message, 1, death.route);
  }

  droppedInCycle(queue: string, message: Message, cause: 'died-there-before' | 'too-many-copies'): void {
    this.add(this.inQueue('cycle', queue), cause, message, 1);
  }

  deleted(queue: string, message: Message): void {
    this.add(this.inQueue('deleted', queue), 'deleted-by-job', message, 1);
  }

  arrivedAfterDeletion(queue: string, message: Message | undefined): void {
    this.add(this.inQueue('deleted', queue), 'queue-deleted', message, 1);
  }

  /** For messages that are removed together, without being read. */
  removed(queue: string, count: number, cause: 'purged' | 'queue-deleted' | 'retries-ended'): void {
    if (count > 0) this.add(this.inQueue(cause === 'purged' ? 'purged' : 'deleted', queue), cause, undefined, count);
  }

  private inQueue(reason: LossReason, queue: string): LossGroup {
    this.kept ??= new LossGroups();
    return this.kept.ensure(reason, 'queue', queue);
  }

  private atExchange(reason: LossReason, { exchange }: Addressed): LossGroup {
    this.kept ??= new LossGroups();
    return this.kept.ensure(reason, 'exchange', exchange);
  }

  private add(
    group: LossGroup,
    cause: LossCause,
    message: Addressed | undefined,
    count: number,
    deadLetterRoute?: DeadLetterRoute,
    error?: string,
  ): void {
    const { messageId, correlationId } = message ? idsOf(message) : NO_IDS;
    const atMs = this.clock.nowMs();
    const loss: Loss = {
      cause,
      exchange: message?.exchange,
      routingKey: message?.routingKey,
      messageId,
      correlationId,
      deadLetterRoute,
      error,
      owner: group.place === 'queue' ? this.owners?.get(group.name) : undefined,
      firstAtMs: atMs,
      atMs,
      count,
      seq: ++this.lastSeq,
    };
    const last = group.losses.at(-1);
    group.count += count;
    group.lastSeq = loss.seq;
    if (last && areAlike(last, loss)) {
      last.count += count;
      last.atMs = atMs;
      last.seq = loss.seq;
    } else {
      this.kept?.add(group, loss);
    }
  }
}

function areAlike(a: Loss, b: Loss): boolean {
  return (
    a.messageId === b.messageId &&
    a.correlationId === b.correlationId &&
    a.routingKey === b.routingKey &&
    a.exchange === b.exchange &&
    a.cause === b.cause &&
    a.deadLetterRoute === b.deadLetterRoute &&
    a.error === b.error &&
    a.owner === b.owner
  );
}
