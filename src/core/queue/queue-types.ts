import type { QueueLog } from '../../storage/queues/queue-log.ts';
import type { SchedulingRules } from './consumers.ts';
import { ExactLimiter, HysteresisLimiter, type LengthLimiter, type Size } from './length-limit.ts';
import { type ReadyOrder, StrictOrder, WeightedOrder } from './ready-order.ts';

/** The rules that differ between queue types. Classic and quorum queues share one implementation. */
export interface QueueType extends SchedulingRules {
  readonly name: string;
  /** The type's name in RabbitMQ's error texts. */
  readonly label: string;
  /** The accepted queue arguments, in the order that a redeclare compares them. */
  readonly arguments: readonly string[];
  /** The accepted consumer arguments. */
  readonly consumerArguments: readonly string[];
  /** The `apply-to` of policies for this type alone. */
  readonly policyTarget: string;
  /** A policy with one of these keys does not apply to this type at all. */
  readonly foreignPolicyKeys: readonly string[];
  /** The policy keys that override the matching argument. */
  readonly policyWins: readonly string[];
  /** Whether a queue may be transient, exclusive, auto-delete or named by the server. */
  readonly mayBeTemporary: boolean;
  readonly keepsTransientMessages: boolean;
  /** Whether it stores which messages consumers hold, the order of their return, and dead letters that must be retried. */
  readonly tracksDeliveries: boolean;
  /** The default for `x-delivery-limit`. A type that has one also adds `x-delivery-count` to redeliveries. */
  readonly deliveryLimit: number | undefined;
  /** The prefetch that applies when a consumer asks for 0. */
  readonly defaultPrefetch: number;
  readonly hasGlobalPrefetch: boolean;
  readonly hasExclusiveConsumers: boolean;
  readonly hasConditionalDelete: boolean;
  readonly allowsGetBesideSingleActive: boolean;
  /** Whether consumers that wait to become the single active one are included in the consumer count. */
  readonly reportsWaitingConsumers: boolean;
  /** Whether the count in `get-ok` excludes messages that expire once the head is taken. A no-ack get's always does. */
  readonly expiresBeforeCounting: boolean;
  /** Whether messages requeued into a full queue are offered to consumers before the head is dropped. */
  readonly deliversBeforeTrimming: boolean;
  /** The values of `x-overflow` that refuse publishes. Any other drops the head. */
  readonly refusingOverflows: readonly string[];
  order(log: QueueLog, maxPriority: number): ReadyOrder;
  limiter(ready: Size, limit: Size): LengthLimiter;
}

const STREAM_POLICY_KEYS = ['max-age', 'stream-max-segment-size-bytes', 'initial-cluster-size'];

export const CLASSIC: QueueType = {
  name: 'classic',
  label: 'rabbit_classic_queue',
  arguments: [
    'x-expires',
    'x-message-ttl',
    'x-dead-letter-exchange',
    'x-dead-letter-routing-key',
    'x-max-length',
    'x-max-length-bytes',
    'x-max-priority',
    'x-overflow',
    'x-queue-mode',
    'x-queue-version',
    'x-single-active-consumer',
    'x-queue-type',
    'x-queue-master-locator',
    'x-queue-leader-locator',
  ],
  consumerArguments: ['x-priority'],
  policyTarget: 'classic_queues',
  foreignPolicyKeys: [
    'dead-letter-strategy',
    'delivery-limit',
    'max-in-memory-bytes',
    'max-in-memory-length',
    'target-group-size',
    ...STREAM_POLICY_KEYS,
  ],
  policyWins: [],
  mayBeTemporary: true,
  keepsTransientMessages: false,
  tracksDeliveries: false,
  deliveryLimit: undefined,
  defaultPrefetch: Infinity,
  hasGlobalPrefetch: true,
  hasExclusiveConsumers: true,
  hasConditionalDelete: true,
  allowsGetBesideSingleActive: true,
  reportsWaitingConsumers: true,
  expiresBeforeCounting: true,
  deliversBeforeTrimming: false,
  blocksWhenFull: false,
  preemptsActive: false,
  electsLargestPrefetch: false,
  refusingOverflows: ['reject-publish', 'reject-publish-dlx'],
  order: (log, maxPriority) => new StrictOrder(log, maxPriority),
  limiter: (ready, limit) => new ExactLimiter(ready, limit),
};

const QUORUM: QueueType = {
  name: 'quorum',
  label: 'rabbit_quorum_queue',
  arguments: [
    'x-dead-letter-exchange',
    'x-dead-letter-routing-key',
    'x-dead-letter-strategy',
    'x-expires',
    'x-max-length',
    'x-max-length-bytes',
    'x-max-in-memory-length',
    'x-max-in-memory-bytes',
    'x-overflow',
    'x-single-active-consumer',
    'x-queue-type',
    'x-quorum-initial-group-size',
    'x-delivery-limit',
    'x-message-ttl',
    'x-queue-leader-locator',
  ],
  consumerArguments: ['x-priority'],
  policyTarget: 'quorum_queues',
  foreignPolicyKeys: ['queue-master-locator', 'queue-mode', ...STREAM_POLICY_KEYS],
  policyWins: ['overflow'],
  mayBeTemporary: false,
  keepsTransientMessages: true,
  tracksDeliveries: true,
  deliveryLimit: 20,
  defaultPrefetch: 2000,
  hasGlobalPrefetch: false,
  hasExclusiveConsumers: false,
  hasConditionalDelete: false,
  allowsGetBesideSingleActive: false,
  reportsWaitingConsumers: false,
  expiresBeforeCounting: false,
  deliversBeforeTrimming: true,
  blocksWhenFull: true,
  preemptsActive: true,
  electsLargestPrefetch: true,
  refusingOverflows: ['reject-publish'],
  order: (log) => new WeightedOrder(log),
  limiter: (ready, limit) => new HysteresisLimiter(ready, limit),
};

/** Streams have their own implementation, so the inherited rules for ordering and dropping are unused. */
export const STREAM: QueueType = {
  ...QUORUM,
  name: 'stream',
  label: 'rabbit_stream_queue',
  arguments: [
    'x-max-length-bytes',
    'x-queue-type',
    'x-max-age',
    'x-stream-max-segment-size-bytes',
    'x-initial-cluster-size',
    'x-queue-leader-locator',
    'x-partitions',
  ],
  consumerArguments: ['x-stream-offset', 'x-stream-filter', 'x-stream-match-unfiltered', 'x-stream-group'],
  policyTarget: 'streams',
  foreignPolicyKeys: [
    'dead-letter-exchange',
    'dead-letter-routing-key',
    'dead-letter-strategy',
    'delivery-limit',
    'expires',
    'max-in-memory-bytes',
    'max-in-memory-length',
    'max-length',
    'message-ttl',
    'overflow',
    'queue-master-locator',
    'queue-mode',
    'target-group-size',
  ],
  policyWins: ['max-age', 'max-length-bytes'],
  deliveryLimit: undefined,
};

export const QUEUE_TYPES: readonly QueueType[] = [CLASSIC, QUORUM, STREAM];
