// Everything that differs between the versions of RabbitMQ that Leveret can imitate.

export const VERSION_NAMES = ['3.13', '4.2', '4.3'] as const;
export type VersionName = (typeof VERSION_NAMES)[number];

export const DEFAULT_VERSION_NAME: VersionName = '4.2';

/** The features that `deprecated_features.permit.NAME` switches, under RabbitMQ's names. */
export const DEPRECATED_FEATURES = [
  'transient_nonexcl_queues',
  'global_qos',
  'queue_master_locator',
  'classic_queue_mirroring',
  'amqp_address_v1',
] as const;
export type DeprecatedFeature = (typeof DEPRECATED_FEATURES)[number];

/** What the configuration says of deprecated features. */
export type Permits = Readonly<Partial<Record<DeprecatedFeature, boolean>>>;

/** Configuration can change `permitted` and `denied`, but not the other two. */
type DeprecationPhase = 'current' | 'permitted' | 'denied' | 'removed';

const MIB = 1024 * 1024;

const rule = <Value>(in3_13: Value, in4_2: Value, in4_3: Value): Record<VersionName, Value> => ({
  '3.13': in3_13,
  '4.2': in4_2,
  '4.3': in4_3,
});
const phase = rule<DeprecationPhase>;
const names = rule<readonly string[]>;

/** The columns are 3.13, 4.2 and 4.3. */
const RULES = {
  /** The release that is imitated, and reported to clients and tools. */
  release: rule('3.13.7', '4.2.5', '4.3.5'),
  /** The feature flags that are named after releases. */
  releaseFlags: names([], ['4.0.0', '4.1.0', '4.2.0'], ['4.0.0', '4.1.0', '4.2.0', '4.3.0']),

  // Deprecated features
  transient_nonexcl_queues: phase('permitted', 'permitted', 'denied'),
  global_qos: phase('permitted', 'permitted', 'denied'),
  queue_master_locator: phase('current', 'permitted', 'denied'),
  classic_queue_mirroring: phase('permitted', 'removed', 'removed'),
  amqp_address_v1: phase('current', 'permitted', 'denied'),

  // Connections
  hasAnonymousLogin: rule(false, true, true),
  /** Whether AMQP 1.0 is served, and named to a client of an unknown protocol. RabbitMQ 3.13 needs a plugin for it. */
  hasAmqp10: rule(false, true, true),
  /** The largest frame before tuning. */
  initialFrameMax: rule(4096, 8192, 8192),
  /** RabbitMQ 4.2 needs 8192 too. Leveret's default version accepts less, because older amqplib asks for 4096. */
  minFrameMax: rule(4096, 4096, 8192),

  // Publishing
  /** The default for `max_message_size`. */
  maxBodyBytes: rule(128 * MIB, 16 * MIB, 16 * MIB),
  /** Which error a message gets if its user id is wrong, and something else too. */
  checksUserIdFirst: rule(true, false, false),
  /** If not, a direct reply is sent at once even in a transaction, counts as unroutable, and uses up no delivery tag. */
  routesDirectReplies: rule(false, true, true),

  // Declaring
  passiveDeclareNeedsPermission: rule(false, false, true),
  missingExchangeTypes: names(['x-local-random', 'x-modulus-hash'], ['x-modulus-hash'], []),
  /** How many `#` a topic binding may have. */
  maxTopicHashes: rule(Infinity, Infinity, 2),
  classicHasLeaderLocator: rule(false, true, true),
  /** Whether an error calls a queue without `x-queue-type` classic, or says that it has none. */
  namesDefaultQueueType: rule(false, true, true),
  minQueueVersion: rule(1, 1, 2),
  checksQueueMode: rule(true, true, false),
  acceptsEmptyQueueType: rule(false, false, true),
  /** Whether only a stream may have `x-stream-filter-size-bytes`. */
  restrictsFilterSize: rule(false, false, true),

  // Consuming
  /** Whether only a stream's consumer may have `x-stream-filter` and `x-stream-match-unfiltered`. */
  restrictsStreamFilter: rule(false, true, true),
  /** How two errors name a stream. Its usual name replaces the `%`. */
  streamWithoutPrefetch: rule("'%'", 'stream %', 'stream %'),
  streamWithNoAck: rule('stream queues %', 'stream %', 'stream %'),
  /** If not, a nack, a recover and a timeout do not count towards a delivery limit, while a reject and a close do. */
  everyReturnIsFailure: rule(true, true, false),
  /** If not, all types of queue have a consumer timeout, and it closes the channel. */
  onlyQuorumConsumersTimeOut: rule(false, false, true),

  // Dead letters
  /** Whether a message that a client publishes with an `x-death` header goes on counting from there. */
  trustsDeathHeaders: rule(true, false, false),
  /** Whether a dead letter keeps its count of failed deliveries in the next queue. */
  deadLettersKeepFailures: rule(false, false, true),

  // Quorum queues
  quorumPriorities: rule<'none' | 'weighted' | 'strict'>('none', 'weighted', 'strict'),
  defaultDeliveryLimit: rule(Infinity, 20, 20),
  /** What a negative delivery limit means. */
  negativeDeliveryLimit: rule(0, Infinity, Infinity),
  /** Whether a queue without a delivery limit puts a requeued message at the back. */
  unlimitedRequeuesToBack: rule(true, true, false),
  /** Whether a closing channel's consumers return their messages in the order of their tags, and not oldest first. */
  abandonsInOrderOfTags: rule(true, false, false),
  singleActiveFollowsPriority: rule(false, true, true),
  hasDelayedRetry: rule(false, false, true),
  /** Whether a message's properties count towards `x-max-length-bytes`, as well as its body. */
  quorumCountsProperties: rule(false, false, true),
};

export const LOWEST_DEFAULT_DELIVERY_LIMIT = Math.min(...Object.values(RULES.defaultDeliveryLimit));

type Rules = { readonly [Name in keyof typeof RULES]: (typeof RULES)[Name][VersionName] };

/** One column of the table, and the configuration that changes it. */
export interface Version extends Rules {
  readonly name: VersionName;
  readonly permits: Permits;
}

export function versionOf(name: VersionName, permits: Permits = {}): Version {
  const rules = Object.fromEntries(Object.entries(RULES).map(([key, values]) => [key, values[name]])) as Rules;
  return { ...rules, name, permits };
}

export const DEFAULT_VERSION: Version = versionOf(DEFAULT_VERSION_NAME);
