import { hostname } from 'node:os';
import type { LoopbackUsers } from '../../auth/address-limits.ts';
import type { Credentials } from '../../auth/authenticator.ts';
import type { HashingAlgorithm } from '../../auth/passwords.ts';
import { GUEST } from '../../auth/users.ts';
import type { LogLevel } from '../../runtime/logger.ts';
import { DEFAULT_MEMORY_LIMITS, type MemoryLimits } from '../../storage/journal/memory-limits.ts';
import type { Interceptors } from '../session/interceptors.ts';
import { DEFAULT_VERSION, type Version } from '../version/versions.ts';
import type { DeclareSettings } from '../vhost/context.ts';

export const MECHANISMS = ['PLAIN', 'AMQPLAIN', 'ANONYMOUS', 'EXTERNAL'] as const;
export type Mechanism = (typeof MECHANISMS)[number];

export const DEFAULT_MEMORY_SHARE = 0.6;
export const MAX_FRAME_BYTES = 16 * 1024 * 1024;

/** A size, or a share of the machine's memory. */
export type Watermark = { readonly bytes: number } | { readonly share: number };

export interface Settings extends DeclareSettings {
  /** The version of RabbitMQ to imitate. */
  readonly version: Version;
  /** Replaces or adds to what `connection.start` says. */
  readonly serverProperties: Readonly<Record<string, string>>;
  readonly mechanisms: readonly Mechanism[];
  /** The user that the ANONYMOUS mechanism logs in as. */
  readonly anonymousLogin: Credentials | undefined;
  /** What part of a client's certificate is the user's name, for EXTERNAL. */
  readonly certificateLoginFrom: 'subject' | 'commonName';
  readonly loopbackUsers: LoopbackUsers;
  /** A user who may have been given guest's password unasked. With that password, guest's limit applies from now on. */
  readonly userLimitedLikeGuest: string | undefined;
  /** The algorithm for new passwords. */
  readonly passwordHashing: HashingAlgorithm;
  /** The vhost that a new store gets, and that definitions without a vhost go into. */
  readonly defaultVhost: string;
  readonly defaultQueueType: string;
  /** The vhost that has `amq.rabbitmq.event`. Undefined means no events. */
  readonly eventVhost: string | undefined;
  /** The least level that is published to `amq.rabbitmq.log`. Undefined means none. */
  readonly logExchangeLevel: LogLevel | undefined;
  /** The vhosts whose firehose is switched on at each start, and when they are created. */
  readonly tracedVhosts: readonly string[];
  readonly maxVhosts: number;
  readonly maxChannelsPerNode: number;
  readonly maxConsumersPerChannel: number;
  /** Above this much memory, publishers are blocked. */
  readonly memoryWatermark: Watermark;
  /** For this and `frameMax`, 0 leaves the choice to the client. */
  readonly channelMax: number;
  /** These two are for AMQP 1.0. */
  readonly maxSessionsPerConnection: number;
  readonly maxLinksPerSession: number;
  readonly frameMax: number;
  /** The largest frame before tuning, if it is not the version's. */
  readonly initialFrameMax: number | undefined;
  /** The prefetch of a channel that sets none. 0 is no limit. */
  readonly defaultPrefetch: number;
  readonly interceptors: Interceptors | undefined;
  /** Whether shovels wait for their queues and do not declare them, unless a shovel says otherwise. */
  readonly shovelsArePredeclared: boolean;
  readonly heartbeatSeconds: number;
  readonly maxBodyBytes: number;
  /** The total size of the publishes that one transaction may hold before its commit. */
  readonly maxTransactionBytes: number;
  /** The total size of the messages that one connection has begun to send and not finished. */
  readonly maxUnfinishedBytes: number;
  /** The size of one method on a channel. Its arguments take many times their size once they are decoded. */
  readonly maxMethodBytes: number;
  readonly maxConnections: number;
  readonly handshakeTimeoutMs: number;
  /** How long a delivery may stay unacknowledged, unless its queue has `x-consumer-timeout`. */
  readonly ackTimeoutMs: number;
  /** Below this much free disk, publishers are blocked. It leaves room to reopen and to compact the store. */
  readonly minFreeDiskBytes: number;
  readonly memory: MemoryLimits;
}

/** RabbitMQ's defaults, where it has the setting. */
export const defaultSettingsOf = (version: Version): Settings => ({
  version,
  nodeName: `rabbit@${hostname().split('.')[0]}`,
  serverProperties: {},
  mechanisms: version.hasAnonymousLogin ? ['PLAIN', 'AMQPLAIN', 'ANONYMOUS'] : ['PLAIN', 'AMQPLAIN'],
  anonymousLogin: GUEST,
  certificateLoginFrom: 'subject',
  loopbackUsers: { [GUEST.username]: 'loopback' },
  userLimitedLikeGuest: undefined,
  passwordHashing: 'sha256',
  defaultVhost: '/',
  defaultQueueType: 'classic',
  eventVhost: undefined,
  logExchangeLevel: undefined,
  tracedVhosts: [],
  maxVhosts: 10_000,
  maxQueues: Infinity,
  maxExchanges: Infinity,
  disabledQueueTypes: [],
  disabledExchangeTypes: [],
  relaxesQuorumRedeclare: false,
  shovelsArePredeclared: false,
  maxChannelsPerNode: Infinity,
  maxConsumersPerChannel: Infinity,
  memoryWatermark: { share: DEFAULT_MEMORY_SHARE },
  channelMax: 2047,
  maxSessionsPerConnection: 64,
  maxLinksPerSession: 256,
  frameMax: 131_072,
  initialFrameMax: undefined,
  defaultPrefetch: 0,
  interceptors: undefined,
  heartbeatSeconds: 60,
  maxBodyBytes: version.maxBodyBytes,
  maxTransactionBytes: 256 * 1024 * 1024,
  maxUnfinishedBytes: 256 * 1024 * 1024,
  maxMethodBytes: 32 * 1024,
  maxConnections: 65_536,
  handshakeTimeoutMs: 10_000,
  ackTimeoutMs: 30 * 60_000,
  minFreeDiskBytes: 128 * 1024 * 1024,
  memory: DEFAULT_MEMORY_LIMITS,
});

export const DEFAULT_SETTINGS: Settings = defaultSettingsOf(DEFAULT_VERSION);
