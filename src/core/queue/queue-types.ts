import { Counter } from '../../runtime/counter.ts';
import type { LogRules, QueueLog } from '../../storage/queues/queue-log.ts';
import type { Version } from '../version/versions.ts';
import type { SchedulingRules } from './consumers.ts';
import { ExactLimiter, HysteresisLimiter, type LengthLimiter, type Size } from './length-limit.ts';
import { HighestFirstOrder, PublishOrder, WeightedOrder } from './quorum-order.ts';
import { type ReadyOrder, StrictOrder } from './ready-order.ts';

/** Each type's name in RabbitMQ's error texts. */
export const QUEUE_TYPE_LABELS = {
  classic: 'rabbit_classic_queue',
  quorum: 'rabbit_quorum_queue',
  stream: 'rabbit_stream_queue',
} as const;

export type QueueTypeName = keyof typeof QUEUE_TYPE_LABELS;
export const QUEUE_TYPE_NAMES = Object.keys(QUEUE_TYPE_LABELS) as QueueTypeName[];

export function newCountersByQueueType(): ReadonlyMap<QueueTypeName, Counter> {
  return new Map(QUEUE_TYPE_NAMES.map((name) => [name, new Counter()]));
}

/** A type may be given by its name or by its label. */
export function queueTypeNamed(text: string): QueueTypeName | undefined {
  return QUEUE_TYPE_NAMES.find((name) => text === name || text === QUEUE_TYPE_LABELS[name]);
}

/** The rules that differ between queue types. Classic and quorum queues share one implementation. */
export interface QueueType extends SchedulingRules, LogRules {
  readonly name: QueueTypeName;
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
  /** The default for `x-delivery-limit`. A type that has one also adds `x-delivery-count` to redeliveries. */
  readonly deliveryLimit: number | undefined;
  /** What a negative `x-delivery-limit` stands for. */
  readonly negativeDeliveryLimit: number;
  /** Whether redeliveries also get `x-acquired-count`, which counts every return and not only failures. */
  readonly countsAcquisitions: boolean;
  /** Whether a requeued message goes to the back, in a queue without a delivery limit. */
  readonly unlimitedRequeuesToBack: boolean;
  readonly deadLettersKeepFailures: boolean;
  /** What happens to a consumer that does not acknowledge in time. */
  readonly onAckTimeout: 'close-channel' | 'cancel-consumer' | 'nothing';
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
const RETRY_POLICY_KEYS = ['delayed-retry-type', 'delayed-retry-min', 'delayed-retry-max'];
const QUORUM_ORDERS = { none: PublishOrder, weighted: WeightedOrder, strict: HighestFirstOrder };

const only = (isPresent: boolean, ...names: string[]): string[] => (isPresent ? names : []);

const classicOf = (version: Version): QueueType => ({
  name: 'classic',
  label: QUEUE_TYPE_LABELS.classic,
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
    ...only(version.classicHasLeaderLocator, 'x-queue-leader-locator'),
  ],
  consumerArguments: ['x-priority', ...only(version.classic_queue_mirroring !== 'removed', 'x-cancel-on-ha-failover')],
  policyTarget: 'classic_queues',
  foreignPolicyKeys: [
    'dead-letter-strategy',
    'delivery-limit',
    'max-in-memory-bytes',
    'max-in-memory-length',
    'target-group-size',
    ...STREAM_POLICY_KEYS,
    ...RETRY_POLICY_KEYS,
  ],
  policyWins: [],
  mayBeTemporary: true,
  keepsTransientMessages: false,
  tracksDeliveries: false,
  countsProperties: false,
  deliveryLimit: undefined,
  negativeDeliveryLimit: Infinity,
  countsAcquisitions: false,
  unlimitedRequeuesToBack: false,
  deadLettersKeepFailures: version.deadLettersKeepFailures,
  onAckTimeout: version.onlyQuorumConsumersTimeOut ? 'nothing' : 'close-channel',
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
});

const quorumOf = (version: Version): QueueType => ({
  name: 'quorum',
  label: QUEUE_TYPE_LABELS.quorum,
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
    ...only(version.onlyQuorumConsumersTimeOut, 'x-consumer-timeout'),
    ...only(version.hasDelayedRetry, ...RETRY_POLICY_KEYS.map((key) => `x-${key}`)),
  ],
  consumerArguments: ['x-priority', ...only(version.onlyQuorumConsumersTimeOut, 'x-consumer-timeout')],
  policyTarget: 'quorum_queues',
  foreignPolicyKeys: ['ha-mode', 'queue-master-locator', 'queue-mode', ...STREAM_POLICY_KEYS],
  policyWins: ['overflow'],
  mayBeTemporary: false,
  keepsTransientMessages: true,
  tracksDeliveries: true,
  countsProperties: version.quorumCountsProperties,
  deliveryLimit: version.defaultDeliveryLimit,
  negativeDeliveryLimit: version.negativeDeliveryLimit,
  countsAcquisitions: !version.everyReturnIsFailure,
  unlimitedRequeuesToBack: version.unlimitedRequeuesToBack,
  deadLettersKeepFailures: version.deadLettersKeepFailures,
  onAckTimeout: version.onlyQuorumConsumersTimeOut ? 'cancel-consumer' : 'close-channel',
  defaultPrefetch: 2000,
  hasGlobalPrefetch: false,
  hasExclusiveConsumers: false,
  hasConditionalDelete: false,
  allowsGetBesideSingleActive: false,
  reportsWaitingConsumers: false,
  expiresBeforeCounting: false,
  deliversBeforeTrimming: true,
  blocksWhenFull: true,
  preemptsActive: version.singleActiveFollowsPriority,
  electsLargestPrefetch: version.singleActiveFollowsPriority,
  refusingOverflows: ['reject-publish'],
  order: (log) => new QUORUM_ORDERS[version.quorumPriorities](log),
  limiter: (ready, limit) => new HysteresisLimiter(ready, limit),
});

/** Streams have their own implementation, so the inherited rules for ordering and dropping are unused. */
const streamOf = (version: Version): QueueType => ({
  ...quorumOf(version),
  name: 'stream',
  label: QUEUE_TYPE_LABELS.stream,
  arguments: [
    'x-max-length-bytes',
    'x-queue-type',
    'x-max-age',
    'x-stream-max-segment-size-bytes',
    'x-initial-cluster-size',
    'x-queue-leader-locator',
    'x-partitions',
    ...only(version.restrictsFilterSize, 'x-stream-filter-size-bytes'),
  ],
  consumerArguments: ['x-stream-offset', 'x-stream-filter', 'x-stream-match-unfiltered', 'x-stream-group'],
  policyTarget: 'streams',
  foreignPolicyKeys: [
    'dead-letter-exchange',
    'dead-letter-routing-key',
    'dead-letter-strategy',
    'delivery-limit',
    'expires',
    'ha-mode',
    'max-in-memory-bytes',
    'max-in-memory-length',
    'max-length',
    'message-ttl',
    'overflow',
    'queue-master-locator',
    'queue-mode',
    'target-group-size',
    ...RETRY_POLICY_KEYS,
  ],
  policyWins: ['max-age', 'max-length-bytes'],
  deliveryLimit: undefined,
  onAckTimeout: classicOf(version).onAckTimeout,
});

export type QueueTypes = Readonly<Record<QueueTypeName, QueueType>>;

const typesByVersion = new WeakMap<Version, QueueTypes>();

export function queueTypesOf(version: Version): QueueTypes {
  let types = typesByVersion.get(version);
  if (!types) {
    types = { classic: classicOf(version), quorum: quorumOf(version), stream: streamOf(version) };
    typesByVersion.set(version, types);
  }
  return types;
}
