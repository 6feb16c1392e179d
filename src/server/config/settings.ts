import { hostname } from 'node:os';
import { HASHING_ALGORITHMS, HASHING_PREFIX } from '../../auth/passwords.ts';
import { GUEST } from '../../auth/users.ts';
import { bytesOf } from '../../core/broker/gauges.ts';
import {
  DEFAULT_MEMORY_SHARE,
  DEFAULT_SETTINGS,
  MAX_FRAME_BYTES,
  MECHANISMS,
  type Settings,
  type Watermark,
} from '../../core/broker/settings.ts';
import { DEFAULT_USER, type DefaultUser } from '../../core/definitions/provision.ts';
import { QUEUE_TYPE_NAMES } from '../../core/queue/queue-types.ts';
import {
  DEFAULT_VERSION_NAME,
  DEPRECATED_FEATURES,
  VERSION_NAMES,
  type Version,
  versionOf,
} from '../../core/version/versions.ts';
import type { HttpSettings } from '../../management/settings.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { type Layers, withoutUndefined } from '../../server/config/layers.ts';
import {
  binarySize,
  commaList,
  factor,
  flag,
  integer,
  limit,
  mapped,
  name,
  oneOf,
  pattern,
  positiveLimit,
  secret,
  size,
  text,
  urlPath,
} from '../../server/config/values.ts';
import { systemExchangesOf } from './system-exchanges.ts';

const MIB = 1024 * 1024;
const MIN_FRAME_BYTES = 4096;

/** RabbitMQ takes a queue type's module for its name. */
const QUEUE_TYPES = mapped({
  ...Object.fromEntries(QUEUE_TYPE_NAMES.map((type) => [type, type])),
  ...Object.fromEntries(QUEUE_TYPE_NAMES.map((type) => [`rabbit_${type}_queue`, type])),
});

export function settingsOf(layers: Layers): Partial<Settings> {
  const maxBodyBytes = layers.get('max_message_size', integer(1, 512 * MIB));
  const roomForBodies = maxBodyBytes && Math.max(DEFAULT_SETTINGS.maxUnfinishedBytes, 2 * maxBodyBytes);
  const settings = withoutUndefined<Settings>({
    version: versionIn(layers),
    nodeName: layers.get('leveret.node_name', (given) =>
      given.includes('@') ? given : `${given}@${hostname().split('.')[0]}`,
    ),
    serverProperties: Object.fromEntries(layers.group('server_properties', text)),
    mechanisms: layers.list('auth_mechanisms', oneOf(MECHANISMS)),
    certificateLoginFrom: layers.get(
      'ssl_cert_login_from',
      mapped({ distinguished_name: 'subject', common_name: 'commonName' } as const),
    ),
    loopbackUsers: loopbackUsersOf(layers),
    userLimitedLikeGuest: userLimitedLikeGuestOf(layers),
    passwordHashing: layers.get(
      'password_hashing_module',
      mapped(Object.fromEntries(HASHING_ALGORITHMS.map((algorithm) => [HASHING_PREFIX + algorithm, algorithm]))),
    ),
    defaultVhost: layers.get('default_vhost', name),
    defaultQueueType: layers.get('default_queue_type', QUEUE_TYPES),
    heartbeatSeconds: layers.get('heartbeat', integer(0, 65_535)),
    maxSessionsPerConnection: layers.get('session_max_per_connection', integer(1, 65_535)),
    maxLinksPerSession: layers.get('link_max_per_session', integer(1, 2 ** 32 - 1)),
    channelMax: layers.get('channel_max', integer(0, 65_535)),
    frameMax: layers.get('frame_max', (given) => (given === '0' ? 0 : frameSize(given))),
    initialFrameMax: layers.get('initial_frame_max', frameSize),
    defaultPrefetch: layers.get('default_consumer_prefetch.count', integer(0, 65_535)),
    interceptors: interceptorsOf(layers),
    maxBodyBytes,
    maxUnfinishedBytes: roomForBodies,
    maxTransactionBytes: roomForBodies,
    maxConnections: connectionLimitOf(layers),
    tracedVhosts: layers.list('trace_vhosts', name),
    maxVhosts: layers.get('vhost_max', limit),
    maxQueues: layers.get('cluster_queue_limit', positiveLimit),
    maxExchanges: layers.get('cluster_exchange_limit', limit),
    disabledQueueTypes: QUEUE_TYPE_NAMES.filter((type) => layers.get(`queue_types.${type}.enabled`, flag) === false),
    disabledExchangeTypes: layers.get('exchange_types.local_random.enabled', (given) =>
      flag(given) ? [] : ['x-local-random'],
    ),
    relaxesQuorumRedeclare: layers.get('quorum_queue.property_equivalence.relaxed_checks_on_redeclaration', flag),
    shovelsArePredeclared: layers.get('shovel.topology.predeclared', flag),
    maxChannelsPerNode: layers.get('channel_max_per_node', positiveLimit),
    maxConsumersPerChannel: layers.get('consumer_max_per_channel', limit),
    handshakeTimeoutMs: layers.get('handshake_timeout', integer(1)),
    ackTimeoutMs: layers.get('consumer_timeout', (given) =>
      /^(false|undefined|infinity)$/.test(given) ? Infinity : integer(1)(given),
    ),
    ...resourceLimitsOf(layers),
  });
  const username = layers.get('anonymous_login_user', name) ?? GUEST.username;
  const password = layers.get('anonymous_login_pass', secret) ?? GUEST.password;
  return {
    ...settings,
    ...systemExchangesOf(layers, settings.defaultVhost ?? DEFAULT_SETTINGS.defaultVhost),
    anonymousLogin: username === 'none' ? undefined : { username, password },
  };
}

function frameSize(given: string): number {
  return Math.min(integer(MIN_FRAME_BYTES)(String(binarySize(given))), MAX_FRAME_BYTES);
}

/** RabbitMQ counts sockets for one key and connections for the other. Here both count sockets. */
function connectionLimitOf(layers: Layers): number | undefined {
  const limits = ['connection_max', 'ranch_connection_max'].flatMap((key) => layers.get(key, limit) ?? []);
  return limits.length > 0 ? Math.min(...limits) : undefined;
}

function interceptorsOf(layers: Layers): Settings['interceptors'] {
  const [timestamp, routingNode] = ['timestamp', 'routing_node'].map((header) =>
    layers.get(`message_interceptors.incoming.set_header_${header}.overwrite`, (given) =>
      flag(given) ? 'overwrite' : 'fill',
    ),
  );
  return timestamp || routingNode ? { timestamp, routingNode } : undefined;
}

export function versionIn(layers: Layers): Version {
  const permits = DEPRECATED_FEATURES.map((name) => [name, layers.get(`deprecated_features.permit.${name}`, flag)]);
  const name = layers.get('leveret.rabbitmq_version', oneOf(VERSION_NAMES)) ?? DEFAULT_VERSION_NAME;
  return versionOf(name, Object.fromEntries(permits));
}

/** `loopback_users = none` lifts the restrictions that come before it, and not those that come after. */
function loopbackUsersOf(layers: Layers): Settings['loopbackUsers'] {
  const isCleared = layers.get('loopback_users', oneOf(['none'])) !== undefined;
  const given = layers
    .group('loopback_users', (value) => (value === 'private' ? value : flag(value) ? 'loopback' : 'anywhere'))
    .filter(([user]) => layers.latestOf(['loopback_users', `loopback_users.${user}`])?.key !== 'loopback_users');
  const networks: Settings['loopbackUsers'] = {
    ...(choosesGuestPassword(layers) && { [defaultUserOf(layers).username]: 'anywhere' }),
    ...(!isCleared && DEFAULT_SETTINGS.loopbackUsers),
    ...Object.fromEntries(given),
  };
  // `anywhere` exempts a user from guest's limit, so for guest it is the same as no entry.
  const { [GUEST.username]: ofGuest, ...others } = networks;
  return ofGuest === 'anywhere' ? others : networks;
}

function choosesGuestPassword(layers: Layers): boolean {
  return layers.get('default_pass', secret) === GUEST.password;
}

/** Another `default_pass` does not lift the limit, because a store that was made without one keeps its password. */
function userLimitedLikeGuestOf(layers: Layers): string | undefined {
  const { username } = defaultUserOf(layers);
  return username === GUEST.username || choosesGuestPassword(layers) ? undefined : username;
}

function resourceLimitsOf(layers: Layers): {
  memoryWatermark: Watermark | undefined;
  minFreeDiskBytes: number | undefined;
} {
  const totalBytes = layers.get('total_memory_available_override_value', size);
  const shareOf = (share: number): Watermark => (totalBytes === undefined ? { share } : { bytes: share * totalBytes });
  const either = (prefix: string): Watermark | undefined => {
    const [bytes, share] = [layers.get(`${prefix}.absolute`, size), layers.get(`${prefix}.relative`, factor)];
    return bytes === undefined ? (share === undefined ? undefined : shareOf(share)) : { bytes };
  };
  const disk = either('disk_free_limit');
  return {
    memoryWatermark: either('vm_memory_high_watermark') ?? shareOf(DEFAULT_MEMORY_SHARE),
    minFreeDiskBytes: disk && bytesOf(disk),
  };
}

export function defaultUserOf(layers: Layers): DefaultUser {
  const tags = layers.group('default_user_tags', flag);
  return {
    username: layers.get('default_user', name) ?? DEFAULT_USER.username,
    password: layers.get('default_pass', secret) ?? DEFAULT_USER.password,
    tags: tags.length > 0 ? tags.filter(([, isGiven]) => isGiven).map(([tag]) => tag) : DEFAULT_USER.tags,
    rights: defaultRightsOf(layers),
  };
}

/** As in RabbitMQ, all three permissions or none must be set: a missing one could mean everything or nothing. */
function defaultRightsOf(layers: Layers): DefaultUser['rights'] {
  const keys = ['configure', 'write', 'read'].map((right) => `default_permissions.${right}`);
  const [configure, write, read] = keys.map((key) => layers.get(key, pattern));
  if (configure !== undefined && write !== undefined && read !== undefined) return { configure, write, read };
  const given = layers.latestOf(keys);
  if (!given) return DEFAULT_USER.rights;
  const missing = keys.filter((key) => !layers.latestOf([key])).join(' and ');
  throw new InvalidInput(`${given.place}: ${given.key} needs ${missing} too. Use .* for everything, or ^$ for nothing`);
}

export function httpSettingsOf(layers: Layers): Partial<HttpSettings> {
  const allowedOrigins = layers.list('management.cors.allow_origins', text);
  const isFrozen = layers.get('management.restrictions.operator_policy_changes.disabled', flag);
  return withoutUndefined<HttpSettings>({
    pathPrefix: layers.get('management.path_prefix', (given) => `/${given}`.replace(/^\/+/, '/').replace(/\/+$/, '')),
    maxBodyBytes: layers.get('management.http.max_body_size', integer(1)),
    allowedHosts: layers.get('leveret.allowed_hosts', (given) => commaList(given.toLowerCase())),
    allowedOrigins: layers.get('management.cors.allow_origins', oneOf(['none'])) ? [] : allowedOrigins,
    strictTransportSecurity: layers.get('management.hsts.policy', text),
    mayChangeOperatorPolicies: isFrozen === undefined ? undefined : !isFrozen,
    metricsNeedLogin: layers.get('prometheus.authentication.enabled', flag),
    metricsPath: layers.get('prometheus.path', urlPath),
    metricsPerObject: layers.get('prometheus.return_per_object_metrics', flag),
    sampleIntervalMs: layers.get('collect_statistics_interval', (given) => Math.max(500, integer(0)(given))),
  });
}
