import type { DeadLetterRoute } from '../../message/deaths.ts';
import { idsOf, NO_IDS } from '../../message/ids.ts';
import type { Addressed } from '../../message/message.ts';
import type { Clock } from '../../runtime/clock.ts';
import type { Loss, LossCause, LossGroup } from './loss.ts';
import type { LossBudget } from './loss-budget.ts';
import { LossGroups } from './loss-groups.ts';
import type { LossReason } from './loss-reason.ts';

/**
 * The messages that a vhost has lost lately. It is always on: a message that is not lost never comes here. It keeps
 * no message alive, and reads none from disk.
 */
export class LossRecord {
  /** When the record began: the vhost's start on this node, or the last clearing. */
  sinceMs: number;
  /** Identifies the connection of each exclusive queue. Losses and events outlive the queue, so they note its owner. */
  readonly owners = new Map<string, object>();
  private kept: LossGroups | undefined = undefined;
  private lastSeq = 0;

  constructor(
    private readonly clock: Clock,
    private readonly budget: LossBudget,
  ) {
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
    if (this.kept) this.budget.release(this.kept);
    this.kept = undefined;
    this.sinceMs = this.clock.nowMs();
  }

  /** `error` is what the publisher was told. */
  atExchange(reason: LossReason, cause: LossCause, message: Addressed, error?: string): void {
    this.add(this.groupOf(reason, 'exchange', message.exchange), cause, message, 1, undefined, error);
  }

  /** `message` is undefined if it was not read. `route` is where a dead letter should have gone. */
  inQueue(reason: LossReason, cause: LossCause, queue: string, message?: Addressed, route?: DeadLetterRoute): void {
    this.add(this.groupOf(reason, 'queue', queue), cause, message, 1, route);
  }

  /** For messages that are removed together, without being read. */
  unread(reason: LossReason, cause: LossCause, place: LossGroup['place'], name: string, count: number): void {
    if (count > 0) this.add(this.groupOf(reason, place, name), cause, undefined, count);
  }

  private groupOf(reason: LossReason, place: LossGroup['place'], name: string): LossGroup {
    this.kept ??= new LossGroups(this.budget);
    return this.kept.ensure(reason, place, name);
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
      owner: group.place === 'queue' ? this.owners.get(group.name) : undefined,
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
