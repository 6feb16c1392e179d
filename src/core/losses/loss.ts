import type { DeadLetterRoute, DeathReason } from '../../message/deaths.ts';
import type { LossReason } from './loss-reason.ts';

/** How it then came to be in no queue. */
export type LossCause =
  | 'no-route'
  | 'returned'
  | 'no-route-after-delay'
  | 'requester-gone'
  | 'requester-not-reading'
  | 'queue-full'
  | 'publish-error'
  | 'injected-nack'
  | 'no-dead-letter-exchange'
  | 'dead-letter-exchange-missing'
  | 'dead-letter-unroutable'
  | 'died-there-before'
  | 'too-many-copies'
  | 'purged'
  | 'deleted-by-job'
  | 'queue-deleted'
  | 'exchange-deleted'
  | 'retries-ended'
  | 'retention';

export const REASON_OF_DEATH = {
  rejected: 'rejected',
  expired: 'expired',
  maxlen: 'overflowed',
  delivery_limit: 'delivery-limit',
} as const satisfies Record<DeathReason, LossReason>;

/** One lost message, or a run of them that nothing tells apart. It has no body and no headers. */
export interface Loss {
  readonly cause: LossCause;
  /** The message's address. Undefined if the message was not read, and its ids are then unknown too. */
  readonly exchange: string | undefined;
  readonly routingKey: string | undefined;
  readonly messageId: string | undefined;
  readonly correlationId: string | undefined;
  /** Where a dead letter should have gone. */
  readonly deadLetterRoute: DeadLetterRoute | undefined;
  /** What the publisher was told. */
  readonly error: string | undefined;
  /** Identifies the connection that the queue was exclusive to. */
  readonly owner: object | undefined;
  readonly firstAtMs: number;
  atMs: number;
  count: number;
  /** Orders a vhost's losses, many of which share a millisecond. */
  seq: number;
}

/** The losses for one reason in one queue, or at one exchange. */
export interface LossGroup {
  readonly reason: LossReason;
  readonly place: 'queue' | 'exchange';
  readonly name: string;
  /** Oldest first. */
  readonly losses: Loss[];
  /** What `losses` counts for against the record's limit. */
  bytes: number;
  /** All messages that the group has seen, also those that `losses` no longer has. */
  count: number;
  lastSeq: number;
  /** The time of the latest loss that had to make room. */
  evictedUpToMs: number | undefined;
}
