import { availableParallelism } from 'node:os';
import type { Broker } from '../../core/broker/broker.ts';
import { bytesOf, heapAlarmBytes, LOW_ON_DISK, LOW_ON_MEMORY, memoryInUse } from '../../core/broker/gauges.ts';
import { exchangeTypesOf } from '../../core/exchange/exchange-types.ts';
import type { Version } from '../../core/version/versions.ts';
import type { VirtualHost } from '../../core/vhost/vhost.ts';
import { BUILT_IN_PLUGINS } from '../../runtime/plugins.ts';
import { isOptional, isOverWebSocket, pluginOf } from '../../runtime/protocols.ts';
import { VERSION } from '../../runtime/version.ts';
import type { Listener, ManagementContext } from '../context.ts';
import { DAY_MS, FULL_DETAIL_MS, HOUR_MS } from '../history.ts';
import { channelStatsOf, countsOf, depthsOf, resourcesOf, sum } from './statistics.ts';

const CHURN = [
  'connection_created',
  'connection_closed',
  'channel_created',
  'channel_closed',
  'queue_declared',
  'queue_created',
  'queue_deleted',
] as const;

/** The spans of history that a chart may offer: of the totals, of single objects, and of pairs of objects. */
const RETENTION_SECONDS = {
  global: [FULL_DETAIL_MS, HOUR_MS, 8 * HOUR_MS, DAY_MS].map((ms) => ms / 1000),
  basic: [FULL_DETAIL_MS, HOUR_MS].map((ms) => ms / 1000),
  detailed: [],
};

/** Tools insist on an Erlang version, so we give one that no one will take for real. */
export const versionsOf = ({ release }: Version) => ({
  rabbitmq_version: release,
  erlang_version: '0.0.0',
  erlang_full_version: `Leveret ${VERSION} on Node.js ${process.versions.node}`,
  leveret_version: VERSION,
  crypto_lib_version: `OpenSSL ${process.versions.openssl}`,
});

const exchangeTypeViews = (version: Version): object[] =>
  exchangeTypesOf(version).map((name) => ({ name, description: `The ${name} exchange`, enabled: true }));

export function protocolOf({ protocol, tls }: Listener): string {
  const scheme = tls ? 'https' : 'http';
  if (protocol === 'http') return scheme;
  if (protocol === 'metrics') return `${scheme}/prometheus`;
  if (isOverWebSocket(protocol)) return `${scheme}/${protocol}`;
  return tls ? `${protocol}/ssl` : protocol;
}

function pluginsOf(listeners: readonly Listener[]): string[] {
  const protocols = listeners.map(({ protocol }) => protocol).filter(isOptional);
  return [...BUILT_IN_PLUGINS, ...new Set(protocols.map(pluginOf))];
}

/** The totals of the given vhosts. Without any, those of the whole broker, including vhosts that were deleted. */
export function overviewOf(context: ManagementContext, only?: VirtualHost[]): object {
  const { broker, rates } = context;
  const { nodeName: node, version } = broker.settings;
  const vhosts = only ?? broker.vhosts.all;
  const counters = only?.map(({ counter }) => counter) ?? [broker.counter];
  const queues = vhosts.flatMap((vhost) => [...vhost.queues.values()]);
  const chosen = only && new Set(only);
  const sessions = broker.clients.remoteSessions.filter(({ vhost }) => chosen?.has(vhost) ?? true);
  const listeners = context.listeners.flatMap((listener) =>
    listener.addresses.map((ip_address) => {
      return { node, protocol: protocolOf(listener), ip_address, port: listener.port, tls: listener.tls !== undefined };
    }),
  );
  return {
    ...versionsOf(version),
    management_version: version.release,
    product_name: 'RabbitMQ',
    product_version: version.release,
    cluster_name: broker.clusterName,
    cluster_tags: {},
    node_tags: {},
    node,
    rates_mode: 'basic',
    sample_retention_policies: RETENTION_SECONDS,
    disable_stats: false,
    enable_queue_totals: false,
    is_op_policy_updating_enabled: context.settings.mayChangeOperatorPolicies,
    default_queue_type: broker.settings.defaultQueueType,
    exchange_types: exchangeTypeViews(version),
    message_stats: channelStatsOf(rates, counters),
    churn_rates: countsOf(rates, counters, CHURN),
    queue_totals: depthsOf(rates, only ?? [broker]),
    object_totals: {
      connections: sessions.length,
      channels: sum(sessions, ({ channels }) => channels.size),
      consumers: sum(queues, ({ consumerCount }) => consumerCount),
      exchanges: sum(vhosts, ({ exchanges }) => exchanges.size),
      queues: queues.length,
    },
    statistics_db_event_queue: 0,
    listeners: only ? [] : listeners,
    contexts: [],
  };
}

/** The figures that the memory alarm compares. */
async function alarmFiguresOf({ settings, alarms }: Broker) {
  const read = () => {
    const { heapBytes, bufferBytes } = memoryInUse();
    return {
      mem_counted: heapBytes + bufferBytes,
      mem_limit: bytesOf(settings.memoryWatermark),
      mem_heap_used: heapBytes,
      mem_heap_limit: heapAlarmBytes(),
    };
  };
  const figures = read();
  const isOver = figures.mem_counted > figures.mem_limit || figures.mem_heap_used > figures.mem_heap_limit;
  if (!isOver || alarms.reason) return figures;
  // Measuring collects garbage. Afterwards the figures are within the limit, or the alarm is raised.
  await alarms.measure();
  return read();
}

export async function nodeOf({ broker, rates, cluster, dataDir, startedAtMs, listeners }: ManagementContext) {
  const { settings } = broker;
  const resources = await rates.node.read();
  const memory = await alarmFiguresOf(broker);
  const blockedFor = broker.checkPublishing() ?? '';
  return {
    ...versionsOf(settings.version),
    name: settings.nodeName,
    type: 'disc',
    running: true,
    being_drained: false,
    partitions: [],
    os_pid: String(process.pid),
    uptime: Math.round(broker.clocks.monotonic.nowMs() - startedAtMs),
    processors: availableParallelism(),
    db_dir: cluster?.node.data.location.shown ?? dataDir ?? '',
    vhosts: broker.vhosts.all.flatMap(({ name, isOpen }) => (isOpen ? name : [])),
    enabled_plugins: pluginsOf(listeners),
    exchange_types: exchangeTypeViews(settings.version),
    rates_mode: 'basic',
    ...resources,
    ...resourcesOf(rates, resources),
    mem_calculation_strategy: 'rss',
    ...memory,
    mem_alarm: blockedFor.includes(LOW_ON_MEMORY),
    disk_free_limit: settings.minFreeDiskBytes,
    disk_free_alarm: blockedFor.includes(LOW_ON_DISK),
    sockets_total: settings.maxConnections,
    ...countsOf(rates, [broker.counter], CHURN, 'node_stats'),
  };
}
