// The metrics of queues, exchanges, connections and channels, in the families that `/metrics/detailed` selects from.

import type { Broker } from '../core/broker/broker.ts';
import type { Queue } from '../core/queue/queue.ts';
import { QUEUE_TYPE_LABELS } from '../core/queue/queue-types.ts';
import { WorkQueue } from '../core/queue/work-queue.ts';
import type { Channel } from '../core/session/channel.ts';
import type { Session } from '../core/session/session.ts';
import type { Exchange } from '../core/vhost/exchange.ts';
import type { VirtualHost } from '../core/vhost/vhost.ts';
import type { Counter, CountName } from '../runtime/counter.ts';
import { inTurns } from '../runtime/turns.ts';
import { type Labels, labelText } from './metrics-text.ts';
import type { Survey } from './queue-heads.ts';
import type { Rates } from './rates.ts';
import { channelName } from './views/clients.ts';
import { sum } from './views/statistics.ts';

/** What one scrape covers. */
export interface Scope {
  readonly broker: Broker;
  readonly rates: Rates;
  readonly survey: Survey;
  readonly vhosts: readonly VirtualHost[];
  readonly sessions: ReadonlyMap<VirtualHost, Session[]>;
  /** The objects of each kind. They are listed once, and serve all of that kind's metrics. */
  readonly subjects: Map<object, Subject<unknown>[]>;
}

interface Subject<Item> {
  readonly item: Item;
  readonly vhost: string;
  labels: string | undefined;
}

/** A value is undefined if the metric does not apply to an object, or is not known now. */
type OnSample = (labels: string, value: number | undefined) => void;

export interface Metric {
  /** Without `rabbitmq_`. A name that starts with `leveret_` is complete. */
  readonly name: string;
  readonly help: string;
  /** The families that have it. */
  readonly families: readonly string[];
  /** Gives a sample for each object, and takes turns. */
  readonly series: (scope: Scope, onSample: OnSample) => Promise<void>;
  /** Its one value for the whole broker, if that has a meaning. */
  readonly total: ((scope: Scope) => number | undefined) | undefined;
}

interface Kind<Item> {
  itemsIn(vhost: VirtualHost, scope: Scope): Item[];
  labels(item: Item, vhost: string): Labels;
  /** Totals come from these, because the sum over the present objects would fall when one of them goes. */
  lastingCounters?(broker: Broker): Counter[];
}

type Gauge<Item> = [help: string, measure: (item: Item, scope: Scope) => number | undefined, total?: 'max' | 'none'];
type Count = [help: string, count: CountName, inTotals?: CountName];

function subjectsOf<Item>(kind: Kind<Item>, scope: Scope): Subject<Item>[] {
  const subjects =
    scope.subjects.get(kind) ??
    scope.vhosts.flatMap((vhost) =>
      kind.itemsIn(vhost, scope).map((item) => ({ item, vhost: vhost.name, labels: undefined })),
    );
  scope.subjects.set(kind, subjects);
  return subjects as Subject<Item>[];
}

function seriesOf<Item>(kind: Kind<Item>, measure: Gauge<Item>[1]): Metric['series'] {
  return (scope, onSample) =>
    inTurns(scope.broker.clocks.turn, subjectsOf(kind, scope), (subject) => {
      subject.labels ??= labelText(kind.labels(subject.item, subject.vhost));
      onSample(subject.labels, measure(subject.item, scope));
    });
}

/** The greatest of the known values. It is 0, which says that nothing waits, only if all values are known. */
function greatestOf(values: (number | undefined)[]): number | undefined {
  const greatest = values.reduce((most: number, value) => Math.max(most, value ?? 0), 0);
  return greatest === 0 && values.includes(undefined) ? undefined : greatest;
}

function gauges<Item>(families: string[], kind: Kind<Item>, table: Record<string, Gauge<Item>>): Metric[] {
  return Object.entries(table).map(([name, [help, measure, how]]) => {
    const series = seriesOf(kind, measure);
    const total = (scope: Scope): number | undefined => {
      const values = subjectsOf(kind, scope).map(({ item }) => measure(item, scope));
      return how === 'max' ? greatestOf(values) : sum(values, (value) => value ?? 0);
    };
    return { name, help, families, series, total: how === 'none' ? undefined : total };
  });
}

function counts<Item extends { counter: Counter }>(
  family: string,
  kind: Kind<Item>,
  table: Record<string, Count>,
): Metric[] {
  return Object.entries(table).map(([name, [help, count, inTotals = count]]) => ({
    name: `${name}_total`,
    help,
    families: [family],
    series: seriesOf(kind, ({ counter }) => counter.total(count)),
    total: ({ broker }) =>
      sum(kind.lastingCounters?.(broker) ?? [broker.counter], (counter) => counter.total(inTotals)),
  }));
}

const QUEUES: Kind<Queue> = {
  itemsIn: ({ queues }) => [...queues.values()],
  labels: ({ name }, vhost) => ({ vhost, queue: name }),
  lastingCounters: ({ countersByQueueType }) => [...countersByQueueType.values()],
};

const WORK_QUEUES: Kind<WorkQueue> = {
  itemsIn: ({ queues }) => [...queues.values()].filter((queue) => queue instanceof WorkQueue),
  labels: QUEUES.labels,
};

const TYPED_QUEUES: Kind<Queue> = {
  ...QUEUES,
  labels: ({ name, type }, vhost) => ({
    vhost,
    queue: name,
    queue_type: QUEUE_TYPE_LABELS[type.name],
    membership: 'leader',
  }),
};

const TARGET_QUEUES: Kind<Queue> = { ...QUEUES, labels: ({ name }, vhost) => ({ queue_vhost: vhost, queue: name }) };

const USED_EXCHANGES: Kind<Exchange> = {
  itemsIn: ({ exchanges }) => [...exchanges.values()].filter(({ counter }) => counter.total('publish_in') > 0),
  labels: ({ name }, vhost) => ({ vhost, exchange: name }),
};

const EXCHANGES: Kind<{ exchange: Exchange; bindings: VirtualHost['bindings'] }> = {
  itemsIn: ({ exchanges, bindings }) =>
    [...exchanges.values()].flatMap((exchange) => (exchange.name === '' ? [] : { exchange, bindings })),
  labels: ({ exchange }, vhost) => ({ vhost, exchange: exchange.name, type: exchange.definition.type }),
};

const VHOSTS: Kind<VirtualHost> = { itemsIn: (vhost) => [vhost], labels: (_, vhost) => ({ vhost }) };

/** RabbitMQ too calls a connection's label `channel`. */
const CONNECTIONS: Kind<Session> = {
  itemsIn: (vhost, { sessions }) => sessions.get(vhost) ?? [],
  labels: ({ info }, vhost) => ({ channel: info.peer.name, vhost }),
};

const CHANNELS: Kind<Channel> = {
  itemsIn: (vhost, scope) => CONNECTIONS.itemsIn(vhost, scope).flatMap(({ channels }) => [...channels]),
  labels: (channel, vhost) => ({ channel: channelName(channel), vhost }),
};

const deliveryCounts = (of: string): Record<string, Count> => ({
  [`${of}_messages_delivered_ack`]: ['Deliveries to consumers that acknowledge', 'deliver'],
  [`${of}_messages_delivered`]: ['Deliveries to no-ack consumers', 'deliver_no_ack'],
  [`${of}_get_ack`]: ['Gets that are to be acknowledged', 'get'],
  [`${of}_get`]: ['No-ack gets', 'get_no_ack'],
  [`${of}_get_empty`]: ['Gets that found nothing', 'get_empty'],
  [`${of}_messages_redelivered`]: ['Redeliveries', 'redeliver'],
  [`${of}_messages_acked`]: ['Acknowledgements', 'ack'],
});

const unroutableCounts = (of: string): Record<string, Count> => ({
  [`${of}_messages_unroutable_dropped`]: ['Messages that reached no queue and were dropped', 'drop_unroutable'],
  [`${of}_messages_unroutable_returned`]: ['Messages that reached no queue and were returned', 'return_unroutable'],
});

const seconds = (ms: number | undefined): number | undefined => (ms === undefined ? undefined : ms / 1000);
const CAPACITY = 'The share of the time in which no message waited for a consumer';

/** The family whose metrics need the heads of the queues. */
export const FAMILY_WITH_HEADS = 'queue_metrics';

export const METRICS: readonly Metric[] = [
  ...gauges(['queue_coarse_metrics'], QUEUES, {
    queue_messages: ['All messages', (queue) => queue.messageCount],
    queue_messages_ready: ['Messages that wait for a consumer', (queue) => queue.readyCount],
    queue_messages_unacked: ['Messages that are delivered and not acknowledged', (queue) => queue.unacked.count],
  }),
  ...gauges(['queue_coarse_metrics', 'queue_consumer_count', 'queue_metrics'], TYPED_QUEUES, {
    queue_info: ["A queue's type", () => 1, 'none'],
  }),
  ...gauges(['queue_consumer_count', 'queue_metrics'], QUEUES, {
    queue_consumers: ['Consumers', (queue) => queue.consumerCount],
  }),
  ...gauges(['queue_metrics'], QUEUES, {
    queue_messages_persistent: ['Messages that would outlast a restart', (queue) => queue.durable.count],
    queue_messages_persistent_bytes: ['The bodies of persistent messages', (queue) => queue.durable.bytes],
    queue_messages_bytes: ['The bodies of all messages', (queue) => queue.messageBytes],
    queue_messages_ready_bytes: ['The bodies of ready messages', (queue) => queue.readyBytes],
    queue_messages_unacked_bytes: ['The bodies of unacknowledged messages', (queue) => queue.unacked.bytes],
    leveret_queue_oldest_unacked_age_seconds: [
      'The longest that a delivery has waited for its answer',
      (queue, { survey }) => seconds(survey.unackedAgeMs(queue)),
      'max',
    ],
  }),
  ...gauges(['queue_metrics'], WORK_QUEUES, {
    leveret_queue_oldest_ready_age_seconds: [
      'The age of the oldest ready message',
      (queue, { survey }) => seconds(survey.readyAgeMs(queue)),
      'max',
    ],
    queue_consumer_capacity: [CAPACITY, (queue, { rates }) => rates.consumerCapacityOf(queue), 'none'],
    queue_consumer_utilisation: [CAPACITY, (queue, { rates }) => rates.consumerCapacityOf(queue), 'none'],
    queue_head_message_timestamp: [
      "The oldest message's timestamp property",
      (queue, { survey }) => survey.headTimestamp(queue),
      'none',
    ],
    queue_process_memory_bytes: ['What messages take of the memory budget', ({ inspector }) => inspector.heldBytes],
    queue_messages_ram: ['Messages in memory', ({ inspector }) => inspector.resident.count],
    queue_messages_ready_ram: ['Ready messages in memory', (queue, { survey }) => survey.readyInMemory(queue)],
    queue_messages_unacked_ram: [
      'Unacknowledged messages in memory',
      (queue, { survey }) => survey.unackedInMemory(queue),
    ],
    queue_messages_ram_bytes: ['The bodies of messages in memory', ({ inspector }) => inspector.resident.bytes],
  }),
  ...counts('queue_delivery_metrics', QUEUES, deliveryCounts('queue')),
  ...counts('queue_exchange_metrics', QUEUES, {
    queue_exchange_messages_published: ['Messages put in queues', 'publish'],
  }),
  ...counts('channel_queue_exchange_metrics', TARGET_QUEUES, {
    queue_messages_published: ['Messages put in queues', 'publish'],
  }),
  ...counts('exchange_metrics', USED_EXCHANGES, {
    exchange_messages_published: ['Messages published', 'publish_in', 'publish'],
    ...unroutableCounts('exchange'),
  }),
  ...counts('connection_coarse_metrics', CONNECTIONS, {
    connection_incoming_bytes: ['Bytes received', 'recv_oct'],
    connection_outgoing_bytes: ['Bytes sent', 'send_oct'],
  }),
  ...gauges(['connection_metrics'], CONNECTIONS, {
    connection_channels: ['Open channels', ({ channels }) => channels.size],
  }),
  ...gauges(['channel_metrics'], CHANNELS, {
    channel_consumers: ['Consumers', ({ consuming }) => consuming.subscriptions.size],
    channel_messages_unacked: ['Deliveries that are not acknowledged', ({ deliveries }) => deliveries.unackedCount],
    channel_messages_unconfirmed: ['Publishes that are not confirmed', ({ publishing }) => publishing.unconfirmedCount],
    channel_messages_uncommitted: [
      'Publishes in open transactions',
      ({ uncommitted }) => sum([...uncommitted], ({ publishCount }) => publishCount),
    ],
    channel_acks_uncommitted: [
      'Acknowledgements in open transactions',
      ({ uncommitted }) => sum([...uncommitted], ({ settlementCount }) => settlementCount),
    ],
    consumer_prefetch: ['The prefetch of each new consumer, or 0', ({ consuming }) => consuming.prefetch],
    channel_prefetch: [
      "The prefetch that a channel's consumers share, or 0",
      ({ consuming: { sharedPrefetch } }) => (sharedPrefetch.limit === Infinity ? 0 : sharedPrefetch.limit),
    ],
  }),
  ...counts('channel_exchange_metrics', CHANNELS, {
    channel_messages_published: ['Messages published', 'publish'],
    channel_messages_confirmed: ['Publishes confirmed', 'confirm'],
    ...unroutableCounts('channel'),
  }),
  ...counts('channel_queue_metrics', CHANNELS, deliveryCounts('channel')),
];

/** Only `/metrics/detailed` has these, and their names have no `detailed_`. */
export const TOPOLOGY_METRICS: readonly Metric[] = [
  ...gauges(['vhost_status'], VHOSTS, {
    cluster_vhost_status: ['Whether the vhost runs on this node', ({ isOpen }) => Number(isOpen)],
  }),
  ...gauges(['exchange_names'], EXCHANGES, { cluster_exchange_name: ['An exchange and its type', () => 1] }),
  ...gauges(['exchange_bindings'], EXCHANGES, {
    cluster_exchange_bindings: [
      'Bindings whose source is the exchange',
      ({ exchange, bindings }) => bindings.list({ from: exchange }).length,
    ],
  }),
];
