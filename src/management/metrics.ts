// Metrics, under the names of RabbitMQ's Prometheus plugin, so that existing dashboards work.
import { Counter, Gauge, Registry } from 'prom-client';
import { CLUSTER_ID } from '../core/broker/parameters.ts';
import type { Queue } from '../core/queue/queue.ts';
import { QUEUE_TYPE_LABELS } from '../core/queue/queue-types.ts';
import type { CountName, Counter as Counts } from '../runtime/counter.ts';
import { nextTurn } from '../runtime/real-time.ts';
import type { ManagementContext } from './context.ts';
import { nodeOf, versionsOf } from './views/node.ts';
import { sum } from './views/statistics.ts';

type Labels = Record<string, string>;
type Sample = [labels: Labels, value: number];
type Table<Measure> = Record<string, [help: string, measure: Measure]>;

const PROTOCOL = { protocol: 'amqp091' };

const OF_QUEUES: Table<(queue: Queue) => number> = {
  queue_messages: ['All messages', (queue) => queue.messageCount],
  queue_messages_ready: ['Messages that wait for a consumer', (queue) => queue.readyCount],
  queue_messages_unacked: ['Messages that are delivered and not acknowledged', (queue) => queue.unacked.count],
  queue_messages_persistent: ['Messages that would outlast a restart', (queue) => queue.durable.count],
  queue_messages_bytes: ['The bodies of all messages', (queue) => queue.readyBytes + queue.unacked.bytes],
  queue_messages_ready_bytes: ['The bodies of ready messages', (queue) => queue.readyBytes],
  queue_messages_unacked_bytes: ['The bodies of unacknowledged messages', (queue) => queue.unacked.bytes],
  queue_consumers: ['Consumers', (queue) => queue.consumerCount],
};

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

export const CONTENT_TYPE = Registry.PROMETHEUS_CONTENT_TYPE;

/** The current figures as text. With `perObject`, each queue has its own series. */
export function metricsText(context: ManagementContext, perObject: boolean): Promise<string> {
  const rows = perObject ? sum(context.broker.vhosts.all, ({ queues }) => queues.size) : 0;
  return context.listings.run(rows, async () => {
    const registry = await metricsOf(context, perObject);
    let text = '';
    for (const { name } of registry.getMetricsAsArray()) {
      text += `${await registry.getSingleMetricAsString(name)}\n\n`;
      if (perObject) await nextTurn();
    }
    return text;
  });
}

async function metricsOf(context: ManagementContext, perObject: boolean): Promise<Registry> {
  const { broker } = context;
  const node = await nodeOf(context);
  const registry = new Registry();
  const add = (name: string, help: string, samples: Sample[]): void => {
    const options = {
      name: `rabbitmq_${name}`,
      help,
      labelNames: Object.keys(samples[0]?.[0] ?? {}),
      registers: [registry],
    };
    const metric = name.endsWith('_total') ? new Counter(options) : new Gauge(options);
    for (const [labels, value] of samples) metric.inc(labels, value);
  };
  const one = (name: string, help: string, value: number | boolean, labels: Labels = {}): void =>
    add(name, help, [[labels, Number(value)]]);
  const total = (counts: Counts, names: readonly CountName[]): number => sum(names, (name) => counts.total(name));
  const byType = (names: readonly CountName[], labels: Labels): Sample[] =>
    [...broker.countersByQueueType].map(([type, counts]) => [
      { ...labels, queue_type: QUEUE_TYPE_LABELS[type] },
      total(counts, names),
    ]);

  const queues = broker.vhosts.all.flatMap((vhost) => [...vhost.queues.values()].map((queue) => ({ vhost, queue })));
  const consumers = sum(queues, ({ queue }) => queue.consumerCount);
  const sessions = broker.clients.remoteSessions;
  const channels = sessions.flatMap((session) => [...session.channels]);
  const publishers = channels.filter(({ counter }) => counter.total('publish') > 0);
  one('identity_info', 'The node and its cluster', 1, {
    rabbitmq_node: node.name,
    rabbitmq_cluster: broker.clusterName,
    rabbitmq_cluster_permanent_id: String(broker.parameters.find(CLUSTER_ID)?.value),
    rabbitmq_endpoint: perObject ? 'per-object' : 'aggregated',
  });
  const { rabbitmq_version, erlang_version, leveret_version } = versionsOf(broker.settings.version);
  one('build_info', 'Versions', 1, { rabbitmq_version, erlang_version, leveret_version });
  one('connections', 'Open connections', sessions.length);
  one('channels', 'Open channels', channels.length);
  one('queues', 'Queues', queues.length);
  one('consumers', 'Consumers', consumers);
  one('global_consumers', 'Consumers', consumers, PROTOCOL);
  one('global_publishers', 'Open channels that have published', publishers.length, PROTOCOL);
  one('erlang_uptime_seconds', 'Time since the start', node.uptime / 1000);
  one('process_resident_memory_bytes', 'Resident memory', node.mem_used);
  one('resident_memory_limit_bytes', 'The memory at which publishers are blocked', node.mem_limit);
  one('disk_space_available_bytes', 'Free disk', node.disk_free);
  one('disk_space_available_limit_bytes', 'The free disk at which publishers are blocked', node.disk_free_limit);
  one('alarms_memory_used_watermark', 'Whether the memory alarm is raised', node.mem_alarm);
  one('alarms_free_disk_space_watermark', 'Whether the disk alarm is raised', node.disk_free_alarm);

  for (const [name, [help, measure]] of Object.entries(OF_QUEUES)) {
    const each = queues.map(({ vhost, queue }): Sample => [{ vhost: vhost.name, queue: queue.name }, measure(queue)]);
    add(name, help, perObject ? each : [[{}, sum(each, ([, value]) => value)]]);
    if (perObject) await nextTurn();
  }
  for (const [name, [help, names]] of Object.entries(CHURN)) one(name, help, total(broker.counter, names));
  for (const [name, [help, names]] of Object.entries(PUBLISHED)) {
    one(`global_messages_${name}_total`, help, total(broker.counter, names), PROTOCOL);
  }
  one('global_messages_routed_total', 'Copies put in queues', total(broker.counter, ['publish_out']), PROTOCOL);
  for (const [name, [help, names]] of Object.entries(DELIVERED)) {
    add(`global_messages_${name}_total`, help, byType(names, PROTOCOL));
  }
  for (const reason of DEATHS) {
    const samples = byType([reason], { dead_letter_strategy: 'at_most_once' });
    add(`global_messages_dead_lettered_${reason}_total`, `Dead-letterings for the reason '${reason}'`, samples);
  }
  return registry;
}
