import type { Death, DeathReason } from '../../message/deaths.ts';
import type { Addressed, Message } from '../../message/message.ts';
import type { Entry } from '../../storage/queues/entry.ts';
import { REASON_OF_DEATH } from '../losses/loss.ts';
import type { LossRecord } from '../losses/loss-record.ts';
import type { Trace } from './trace.ts';

/**
 * Where the parts of a vhost report what happens to messages. Each loss is one call, which tells both the record of
 * losses and the trace. A step that is no loss goes straight to `trace`.
 */
export class Tap {
  /** Set while the trace is on. With tracing off, a message costs only a check of this field. */
  trace: Trace | undefined = undefined;
  /** The trace, also once it is switched off. Its events are read from here. */
  lastTrace: Trace | undefined = undefined;

  constructor(readonly losses: LossRecord) {}

  /** It is no loss if the sender keeps the message for another try. */
  unroutable(message: Message, cause: 'no-route' | 'returned' | 'no-route-after-delay', isKept = false): void {
    this.trace?.unroutable(message, cause === 'returned');
    if (!isKept) this.losses.atExchange('unroutable', cause, message);
  }

  requesterGone(reply: Message): void {
    this.trace?.lost(undefined, reply, 'the requester of this direct reply has gone');
    this.losses.atExchange('unroutable', 'requester-gone', reply);
  }

  requesterNotReading(reply: Message): void {
    this.trace?.lost(undefined, reply, 'the requester of this direct reply is not reading its replies');
    this.losses.atExchange('unroutable', 'requester-not-reading', reply);
  }

  /** For a publish that was answered with an error. */
  failed(publish: Addressed, user: string, error: string): void {
    this.trace?.failed(publish, user, error);
    this.losses.atExchange('refused', 'publish-error', publish, error);
  }

  nackedOnPurpose(message: Message): void {
    this.trace?.refused(undefined, message);
    this.losses.atExchange('refused', 'injected-nack', message);
  }

  /** It is no loss if the sender keeps the message for another try. */
  refused(queue: string, message: Message, isKept: boolean): void {
    this.trace?.refused(queue, message);
    if (!isKept) this.losses.inQueue('refused', 'queue-full', queue, message);
  }

  /** For a death in a queue that has no dead-letter exchange. */
  dropped(queue: string, entry: Entry, reason: DeathReason): void {
    this.trace?.died(queue, entry, reason, false);
    this.losses.inQueue(REASON_OF_DEATH[reason], 'no-dead-letter-exchange', queue, entry.message);
  }

  deadLetterExchangeMissing({ queue, message, reason, route }: Death): void {
    this.trace?.lost(queue, message, `the dead-letter exchange '${route.exchange}' of queue '${queue}' does not exist`);
    this.losses.inQueue(REASON_OF_DEATH[reason], 'dead-letter-exchange-missing', queue, message, route);
  }

  deadLetterUnroutable({ queue, message, reason, route }: Death, letter: Message): void {
    this.trace?.unroutable(letter, false);
    this.losses.inQueue(REASON_OF_DEATH[reason], 'dead-letter-unroutable', queue, message, route);
  }

  droppedInCycle(queue: string, message: Message, cause: 'died-there-before' | 'too-many-copies'): void {
    this.trace?.droppedInCycle(queue, message);
    this.losses.inQueue('cycle', cause, queue, message);
  }

  deletedByJob(queue: string, entry: Entry, message: Message): void {
    this.trace?.deleted(queue, entry, message);
    this.losses.inQueue('deleted', 'deleted-by-job', queue, message);
  }

  /** `survivors` lists the unacknowledged entries, which only the trace needs. */
  purged(queue: string, count: number, survivors: () => Entry[]): void {
    this.trace?.purged(queue, survivors(), false);
    this.losses.unread('purged', 'purged', 'queue', queue, count);
  }

  queueDeleted(queue: string, count: number): void {
    this.trace?.purged(queue, [], true);
    this.losses.unread('deleted', 'queue-deleted', 'queue', queue, count);
    this.losses.owners.delete(queue);
  }

  /** `message` is undefined if it is only on disk, or if no one may see it. */
  arrivedAfterDeletion(queue: string, message: Message | undefined): void {
    if (message) this.trace?.lost(queue, message, `queue '${queue}' has been deleted`);
    this.losses.inQueue('deleted', 'queue-deleted', queue, message);
  }

  retriesEnded(queue: string, count: number): void {
    this.losses.unread('deleted', 'retries-ended', 'queue', queue, count);
  }

  trimmed(stream: string, count: number): void {
    this.losses.unread('trimmed', 'retention', 'queue', stream, count);
  }

  delayedDeleted(exchange: string, count: number): void {
    this.losses.unread('deleted', 'exchange-deleted', 'exchange', exchange, count);
  }
}
