// Metrics, under the names of RabbitMQ's Prometheus plugin, so that existing dashboards work.

import { CLUSTER_ID } from '../core/broker/parameters.ts';
import { DEATH_COUNTS } from '../core/queue/death-counts.ts';
import { QUEUE_TYPE_LABELS } from '../core/queue/queue-types.ts';
import type { Channel } from '../core/session/channel.ts';
import type { ProtocolCounts } from '../core/session/protocol-counts.ts';
import type { LinkStatus } from '../links/kind.ts';
import { federationStatusOf, shovelStateOf } from '../links/status-fields.ts';
import type { CountName, Counter as Counts } from '../runtime/counter.ts';
import { groupBy } from '../runtime/multimap.ts';
import { nextTurn } from '../runtime/real-time.ts';
import type { ManagementContext } from './context.ts';
import { FAMILY_WITH_HEADS, METRICS, type Metric, type Scope, TOPOLOGY_METRICS } from './metric-families.ts';
import { type Labels, labelText, MetricsText } from './metrics-text.ts';
import { nodeOf, versionsOf } from './views/node.ts';
import { sum } from './views/statistics.ts';

export type Endpoint = 'aggregated' | 'per-object' | 'detailed';

/** What `/metrics/detailed` is asked for. Names that are unknown select nothing, as in RabbitMQ. */
export interface Selection {
  readonly families: readonly string[];
  /** Undefined for all. */
  readonly vhosts: readonly string[] | undefined;
}

type Sample = readonly [labels: Labels, value: number | undefined];
type Table<Measure> = Record<string, [help: string, measure: Measure]>;

/** A metric of the whole node. `/metrics/detailed` has only those with a family. */
type NodeMetric = readonly [name: string, help: string, samples: Sample[], family?: string | undefined];

/** With more queues than this, clients get a turn after each metric. */
const MANY_QUEUES = 1000;
const AMQP_091 = 'amqp091';

const CHURN: Table<CountName[]> = {
  connections_opened_total: ['Connections opened', ['connection_created']],
  connections_closed_total: ['Connections closed', ['connection_closed']],
  channels_opened_total: ['Channels opened', ['channel_created']],
  channels_closed_total: ['Channels closed', ['channel_closed']],
  queues_declared_total: ['Declarations of queues', ['queue_declared']],
  queues_created_total: ['Queues created', ['queue_created']],
  queues_deleted_total: ['Queues deleted', ['queue_deleted']],
};

const PUBLISHED: Table<CountName[]> = {
  received: ['Messages published', ['publish']],
  received_confirm: ['Messages published in confirm mode', ['publish_to_confirm']],
  confirmed: ['Publishes confirmed', ['confirm']],
  unroutable_dropped: ['Messages that reached no queue and were dropped', ['drop_unroutable']],
  unroutable_returned: ['Messages that reached no queue and were returned', ['return_unroutable']],
};

const DELIVERED: Table<CountName[]> = {
  delivered: ['Deliveries of any kind', ['deliver', 'deliver_no_ack', 'get', 'get_no_ack']],
  delivered_consume_manual_ack: ['Deliveries to consumers that acknowledge', ['deliver']],
  delivered_consume_auto_ack: ['Deliveries to no-ack consumers', ['deliver_no_ack']],
  delivered_get_manual_ack: ['Gets that are to be acknowledged', ['get']],
  delivered_get_auto_ack: ['No-ack gets', ['get_no_ack']],
  get_empty: ['Gets that found nothing', ['get_empty']],
  redelivered: ['Redeliveries', ['redeliver']],
  acknowledged: ['Acknowledgements', ['ack']],
};

const DEATHS = ['expired', 'maxlen', 'rejected', 'delivery_limit'] as const;

export async function metricsText(
  context: ManagementContext,
  endpoint: Endpoint,
  selection: Selection,
): Promise<Buffer<ArrayBuffer>> {
  const { broker, rates, heads } = context;
  const isDetailed = endpoint === 'detailed';
  const isWanted = (family = ''): boolean => !isDetailed || (family !== '' && selection.families.includes(family));
  const fullName = (name: string): string =>
    name.startsWith('leveret_') ? name : `rabbitmq_${isDetailed ? 'detailed_' : ''}${name}`;
  const vhosts = broker.vhosts.all.filter(({ name }) => !isDetailed || (selection.vhosts?.includes(name) ?? true));
  const queues = vhosts.flatMap((vhost) => [...vhost.queues.values()]);
  const survey = await heads.survey(isWanted(FAMILY_WITH_HEADS) ? queues : []);
  const rows = endpoint === 'aggregated' ? 0 : queues.length + broker.clients.sessions.size;

  return context.listings.run(rows, async () => {
    const scope: Scope = { broker, rates, survey, vhosts, sessions: sessionsByVhost(context), subjects: new Map() };
    const text = new MetricsText();
    const add = (name: string, help: string, samples: Sample[]): void => {
      text.startMetric(name, help);
      for (const [labels, value] of samples) text.addSample(labelText(labels), value);
    };
    const addSeries = (name: string, { help, series }: Metric): Promise<void> => {
      text.startMetric(name, help);
      return series(scope, (labels, value) => text.addSample(labels, value));
    };
    for (const [name, help, samples] of identityOf(context, endpoint)) add(`rabbitmq_${name}`, help, samples);
    for (const [name, help, samples, family] of await nodeMetricsOf(context)) {
      if (isWanted(family)) add(fullName(name), help, samples);
    }
    for (const metric of METRICS.filter(({ families }) => families.some(isWanted))) {
      if (endpoint !== 'aggregated') await addSeries(fullName(metric.name), metric);
      else add(fullName(metric.name), metric.help, [[{}, metric.total?.(scope)]]);
      if (queues.length > MANY_QUEUES) await nextTurn();
    }
    for (const metric of isDetailed ? TOPOLOGY_METRICS : []) {
      if (metric.families.some(isWanted)) await addSeries(`rabbitmq_${metric.name}`, metric);
    }
    return text.toBytes();
  });
}

function sessionsByVhost({ broker }: ManagementContext): Scope['sessions'] {
  return groupBy(broker.clients.remoteSessions, ({ vhost }) => vhost);
}

function one(name: string, help: string, value: number | boolean | undefined, labels: Labels = {}): NodeMetric {
  return [name, help, [[labels, value === undefined ? undefined : Number(value)]]];
}

const inFamily = (family: string, metrics: NodeMetric[]): NodeMetric[] =>
  metrics.map(([name, help, samples]) => [name, help, samples, family]);

function identityOf({ broker }: ManagementContext, endpoint: Endpoint): NodeMetric[] {
  const { rabbitmq_version, erlang_version, leveret_version } = versionsOf(broker.settings.version);
  return [
    one('identity_info', 'The node and its cluster', 1, {
      rabbitmq_node: broker.settings.nodeName,
      rabbitmq_cluster: broker.clusterName,
      rabbitmq_cluster_permanent_id: String(broker.parameters.find(CLUSTER_ID)?.value),
      rabbitmq_endpoint: endpoint,
    }),
    one('build_info', 'Versions', 1, { rabbitmq_version, erlang_version, leveret_version }),
  ];
}

function linksByState({ links }: ManagementContext, kind: string, stateOf: (link: LinkStatus) => string): Sample[] {
  const states = links.statuses.filter((link) => link.kind === kind).map(stateOf);
  return [...new Set(states)].map((status) => [{ status }, states.filter((state) => state === status).length]);
}

async function nodeMetricsOf(context: ManagementContext): Promise<NodeMetric[]> {
  const { broker } = context;
  const node = await nodeOf(context);
  const total = (counts: Counts, names: readonly CountName[]): number => sum(names, (name) => counts.total(name));
  const byType = (names: readonly CountName[], labels: Labels): Sample[] =>
    [...broker.countersByQueueType].map(([type, counts]) => [
      { ...labels, queue_type: QUEUE_TYPE_LABELS[type] },
      total(counts, names),
    ]);

  const others = [...broker.clients.countsByProtocol];
  const byProtocol = (measure: (counts: ProtocolCounts) => number, labels: Labels = {}): Sample[] => [
    [{ protocol: AMQP_091, ...labels }, measure(broker) - sum(others, ([, counts]) => measure(counts))],
    ...others.map(([protocol, counts]): Sample => [{ protocol, ...labels }, measure(counts)]),
  ];
  const published = (names: readonly CountName[]): Sample[] => byProtocol(({ counter }) => total(counter, names));
  const delivered = (names: readonly CountName[]): Sample[] =>
    [...broker.countersByQueueType.keys()].flatMap((type) =>
      byProtocol(({ countersByQueueType }) => total(countersByQueueType.get(type) as Counts, names), {
        queue_type: QUEUE_TYPE_LABELS[type],
      }),
    );

  const queues = broker.vhosts.all.flatMap((vhost) => [...vhost.queues.values()]);
  const consumers = sum(queues, (queue) => queue.consumerCount);
  const sessions = broker.clients.remoteSessions;
  const channels = sessions.flatMap((session) => [...session.channels]);
  const publishes = ({ counter }: Channel): number => Math.sign(counter.total('publish'));
  const ofChannels = (all: number, measure: (channel: Channel) => number): Sample[] =>
    byProtocol((counts) =>
      counts === broker ? all : sum(channels, (one) => (one.session.protocolCounts === counts ? measure(one) : 0)),
    );
  const { fd_used: open, fd_total: limit } = node;
  const lacksDescriptors = open === undefined || limit === undefined ? undefined : open >= limit;
  return [
    one('connections', 'Open connections', sessions.length),
    one('channels', 'Open channels', channels.length),
    one('queues', 'Queues', queues.length),
    one('consumers', 'Consumers', consumers),
    ['global_consumers', 'Consumers', ofChannels(consumers, ({ consuming }) => consuming.subscriptions.size)],
    ['global_publishers', 'Open channels that have published', ofChannels(sum(channels, publishes), publishes)],
    ['shovel_dynamic', 'Shovels in each state', linksByState(context, 'shovel', shovelStateOf)],
    ['federation_links', 'Federation links in each state', linksByState(context, 'federation', federationStatusOf)],
    one('erlang_uptime_seconds', 'Time since the start', node.uptime / 1000),
    one('alarms_memory_used_watermark', 'Whether the memory alarm is raised', node.mem_alarm),
    one('alarms_free_disk_space_watermark', 'Whether the disk alarm is raised', node.disk_free_alarm),
    one('alarms_file_descriptor_limit', 'Whether every file descriptor is in use', lacksDescriptors),
    ...inFamily('node_coarse_metrics', [
      one('process_open_fds', 'Open files and sockets', open),
      one('process_resident_memory_bytes', 'Resident memory', node.mem_used),
      one('disk_space_available_bytes', 'Free disk', node.disk_free),
    ]),
    ...inFamily('node_metrics', [
      one('process_max_fds', 'The limit of open files and sockets', limit),
      one('resident_memory_limit_bytes', 'The memory at which publishers are blocked', node.mem_limit),
      one('disk_space_available_limit_bytes', 'The free disk at which publishers are blocked', node.disk_free_limit),
    ]),
    ...inFamily(
      'connection_churn_metrics',
      Object.entries(CHURN).map(([name, [help, names]]) => one(name, help, total(broker.counter, names))),
    ),
    ...Object.entries(PUBLISHED).map(
      ([name, [help, names]]): NodeMetric => [`global_messages_${name}_total`, help, published(names)],
    ),
    ['global_messages_routed_total', 'Copies put in queues', published(['publish_out'])],
    ...Object.entries(DELIVERED).map(
      ([name, [help, names]]): NodeMetric => [`global_messages_${name}_total`, help, delivered(names)],
    ),
    ...DEATHS.map(
      (reason): NodeMetric => [
        `global_messages_dead_lettered_${reason}_total`,
        `Dead-letterings for the reason '${reason}'`,
        Object.entries(DEATH_COUNTS).flatMap(([dead_letter_strategy, counts]) =>
          byType([counts[reason]], { dead_letter_strategy }),
        ),
      ],
    ),
    [
      'global_messages_dead_lettered_confirmed_total',
      'Dead letters that were kept until their targets accepted them',
      byType(['dead_letter_confirmed'], { dead_letter_strategy: 'at_least_once' }),
    ],
  ];
}
