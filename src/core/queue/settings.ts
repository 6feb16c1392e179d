import { MAX_TTL_MS } from '../../message/admission.ts';
import type { DeadLetterRoute } from '../../message/deaths.ts';
import { type FieldTable, integerOf, stringOf } from '../../message/field.ts';
import { LOWEST_DEFAULT_DELIVERY_LIMIT } from '../version/versions.ts';
import { ageMsOf, partitionCountOf } from './arguments.ts';
import type { Size } from './length-limit.ts';
import type { QueueType } from './queue-types.ts';

/** How long a returned message waits before it is delivered again: `minMs` for each failure, up to `maxMs`. */
interface RetryDelay {
  readonly afterFailure: boolean;
  readonly afterRelease: boolean;
  readonly minMs: number;
  readonly maxMs: number;
}

/** A queue's effective settings, from its arguments, policy and type. */
export interface QueueSettings {
  readonly messageTtlMs: number | undefined;
  readonly expiresMs: number | undefined;
  readonly deadLetterRoute: DeadLetterRoute | undefined;
  /** A size beyond which the head is dropped. */
  readonly dropHeadAbove: Size | undefined;
  /** A size beyond which publishes are refused. */
  readonly refuseAbove: Size | undefined;
  readonly deadLettersRefused: boolean;
  /** Whether a dead letter that cannot be delivered is kept and tried again. */
  readonly retriesDeadLetters: boolean;
  /** Whether a dead letter takes its count of failed deliveries along. */
  readonly deadLettersKeepFailures: boolean;
  readonly maxPriority: number;
  readonly singleActiveConsumer: boolean;
  readonly deliveryLimit: number;
  /**
   * The failures that a start allows a message which a consumer held. A store does not say which version wrote it, so
   * this ignores a negative limit, which only 3.13 reads as 0.
   */
  readonly deliveryLimitAtStart: number;
  /**
   * A crash counts as a failure only while a message has fewer than this. A version without a default limit stops there,
   * or the start of one that has a default would take the message to be over it.
   */
  readonly crashCountsBelow: number;
  readonly countsDeliveries: boolean;
  /** Whether a return that is no failure counts towards the delivery limit too. */
  readonly countsEveryReturn: boolean;
  /** Whether a requeued message goes to the back of the queue. */
  readonly requeuesToBack: boolean;
  readonly retryDelay: RetryDelay | undefined;
  readonly ackTimeoutMs: number | undefined;
  /** `maxAgeMs` and `partitions` apply only to streams. */
  readonly maxAgeMs: number;
  readonly partitions: number;
}

/** The arguments must have been checked. */
export function settingsOf(given: FieldTable, type: QueueType): QueueSettings {
  const integer = (key: string): number | undefined => integerOf(given.get(key));
  const string = (key: string): string | undefined => stringOf(given.get(key));

  const exchange = string('x-dead-letter-exchange');
  const [count = Infinity, bytes = Infinity] = [integer('x-max-length'), integer('x-max-length-bytes')];
  const limit = count === Infinity && bytes === Infinity ? undefined : { count, bytes };
  const overflow = string('x-overflow') ?? 'drop-head';
  const refuses = type.refusingOverflows.includes(overflow);
  const askedLimit = integer('x-delivery-limit') ?? type.deliveryLimit ?? Infinity;
  const deliveryLimit = askedLimit < 0 ? type.negativeDeliveryLimit : askedLimit;
  return {
    messageTtlMs: integer('x-message-ttl'),
    expiresMs: integer('x-expires'),
    deadLetterRoute: exchange === undefined ? undefined : { exchange, routingKey: string('x-dead-letter-routing-key') },
    dropHeadAbove: refuses ? undefined : limit,
    refuseAbove: refuses ? limit : undefined,
    deadLettersRefused: overflow === 'reject-publish-dlx',
    // As in RabbitMQ, a queue that drops its head falls back to at-most-once, since waiting dead letters would have no bound.
    retriesDeadLetters: type.tracksDeliveries && refuses && string('x-dead-letter-strategy') === 'at-least-once',
    deadLettersKeepFailures: type.deadLettersKeepFailures,
    // RabbitMQ treats a maximum priority of 0 as 1.
    maxPriority: given.has('x-max-priority') ? integer('x-max-priority') || 1 : 0,
    singleActiveConsumer: given.get('x-single-active-consumer')?.value === true,
    deliveryLimit,
    deliveryLimitAtStart: askedLimit < 0 ? Infinity : askedLimit,
    crashCountsBelow: askedLimit === Infinity ? LOWEST_DEFAULT_DELIVERY_LIMIT : Infinity,
    countsDeliveries: type.deliveryLimit !== undefined,
    countsEveryReturn: !type.countsAcquisitions,
    requeuesToBack: deliveryLimit === Infinity && type.unlimitedRequeuesToBack,
    retryDelay: type.arguments.includes('x-delayed-retry-type') ? retryDelayOf(given) : undefined,
    ackTimeoutMs: integer('x-consumer-timeout'),
    maxAgeMs: ageMsOf(string('x-max-age') ?? '') ?? Infinity,
    partitions: partitionCountOf(given),
  };
}

/** These arguments may be unchecked, if the queue was declared under a version that does not know them. */
function retryDelayOf(given: FieldTable): RetryDelay | undefined {
  const kind = stringOf(given.get('x-delayed-retry-type'));
  const [afterFailure, afterRelease] = [kind === 'all' || kind === 'failed', kind === 'all' || kind === 'returned'];
  const msOf = (key: string): number => Math.min(integerOf(given.get(key)) ?? 0, MAX_TTL_MS);
  const minMs = msOf('x-delayed-retry-min');
  if (minMs <= 0 || !(afterFailure || afterRelease)) return undefined;
  return { afterFailure, afterRelease, minMs, maxMs: Math.max(minMs, msOf('x-delayed-retry-max')) };
}
