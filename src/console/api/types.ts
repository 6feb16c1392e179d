// The parts of the HTTP API's responses that the console reads.

export type Table = Record<string, unknown>;

export interface Details {
  rate: number;
  /** Newest first, and only if the request asked for them. */
  samples?: { timestamp: number; sample: number }[];
}

/** Totals, each with its rate beside it: `publish` and `publish_details`. */
type Counts<Name extends string> = Record<Name, number> & Record<`${Name}_details`, Details>;
type Traffic = Counts<'publish' | 'deliver_get' | 'ack'>;
export type Depths = Counts<'messages' | 'messages_ready' | 'messages_unacknowledged'>;

export interface Paged<Item> {
  items: Item[];
  page: number;
  page_count: number;
  page_size: number;
  filtered_count: number;
  total_count: number;
}

export interface Overview {
  leveret_version: string;
  node: string;
  exchange_types: { name: string }[];
  message_stats: Traffic & Counts<'return_unroutable' | 'drop_unroutable'>;
  queue_totals: Depths;
  object_totals: Record<'connections' | 'channels' | 'consumers' | 'exchanges' | 'queues', number>;
  listeners: { protocol: string; ip_address: string; port: number }[];
}

export interface Alarm {
  node: string;
  kind: 'memory' | 'disk' | 'writes' | 'slow_write' | 'store' | 'other';
  cause?: string;
}

/** A node that is not running has only its name, and no vhosts. */
export interface BrokerNode {
  name: string;
  running: boolean;
  vhosts: string[];
  uptime: number;
  db_dir: string;
  /** What the watermark is compared with: the heap and the buffers. */
  mem_counted: number;
  mem_heap_used: number;
  mem_heap_limit: number;
  mem_used: number;
  mem_limit: number;
  disk_free: number;
  disk_free_limit: number;
}

export interface Queue extends Depths {
  name: string;
  type: string;
  durable: boolean;
  auto_delete: boolean;
  exclusive: boolean;
  arguments: Table;
  policy: string | null;
  operator_policy?: string;
  effective_policy_definition: Table;
  consumers: number;
  message_bytes: number;
  /** Messages that wait for a delayed retry. Like the dead letters below, they are neither ready nor unacked. */
  messages_delayed?: number;
  /** Dead letters that their target has not taken yet. */
  messages_dlx?: number;
  /** Missing for a stream, and while the oldest message is being read from disk. */
  oldest_ready_age_ms?: number;
  message_stats: Traffic;
  consumer_details?: Consumer[];
}

export interface Partition {
  partition: number;
  first_offset: number;
  next_offset: number;
  bytes: number;
}

export interface GroupPosition {
  partition: number;
  offset: number;
  lag: number;
  consumer_tag: string | null;
}

export interface Group {
  name: string;
  members: number;
  lag: number;
  /** How many messages retention dropped before the group read them. */
  missed: number;
  partitions: GroupPosition[];
}

export interface Exchange {
  name: string;
  type: string;
  durable: boolean;
  auto_delete: boolean;
  internal: boolean;
  arguments: Table;
  policy?: string;
  message_stats: Counts<'publish_in' | 'publish_out'>;
}

export type Kind = 'queue' | 'exchange';

export interface Binding {
  source: string;
  destination: string;
  destination_type: Kind;
  routing_key: string;
  arguments: Table;
}

export interface ListedBinding extends Binding {
  properties_key: string;
}

export interface Connection extends Counts<'recv_oct' | 'send_oct'> {
  name: string;
  user_provided_name?: string;
  vhost: string;
  user: string;
  state: string;
  protocol: string;
  ssl_protocol: string | null;
  channels: number;
  connected_at: number;
  timeout: number;
  frame_max: number;
  /** Only for AMQP 1.0. */
  container_id?: string;
  client_properties: Table;
}

export interface Channel {
  number: number;
  confirm: boolean;
  transactional: boolean;
  prefetch_count: number;
  consumer_count: number;
  messages_unacknowledged: number;
  message_stats: Traffic;
}

export interface Consumer {
  consumer_tag: string;
  queue: { name: string; vhost: string };
  channel_details: { name: string; connection_name: string; user: string };
  ack_required: boolean;
  prefetch_count: number;
  active: boolean;
}

/** A consumer, or a channel's gets, with its unacked messages of one queue. */
export interface Holder {
  queue: string;
  /** The connection's address. */
  connection: string;
  connection_name: string | null;
  channel_number: number;
  /** Null for a get. */
  consumer_tag: string | null;
  cancelled: boolean;
  awaits_commit: boolean;
  messages: number;
  since: number;
  age_ms: number;
}

export interface PublishCheck {
  refusal: 'permission' | 'topic_permission' | 'internal' | 'too_large' | 'alarm' | null;
  delayed: boolean;
  queues: { name: string; overflow: 'refuses' | 'drops_head' | null }[];
}

export interface Identity {
  name: string;
  tags: string[];
}

export interface User extends Identity {
  password_hash: string;
  hashing_algorithm: string;
}

export type Permission = Record<'user' | 'vhost' | 'configure' | 'write' | 'read', string>;

export interface Policy {
  name: string;
  pattern: string;
  'apply-to': string;
  priority: number;
  definition: Table;
}

export interface Explanation {
  queues: string[];
  steps: {
    exchange: string;
    type: string;
    /** The type as which a delayed exchange routes. */
    delayed_type?: string;
    outcome: 'matched' | 'alternate' | 'delayed' | 'unmatched';
    alternate?: string;
    bindings: Binding[];
  }[];
  misses: (Binding & { why: string })[];
}

/** The payload is requested in Base64, so that the console has the exact bytes. */
export interface Message {
  /** In a stream it is the offset, which is unique only within its partition. */
  id: number;
  partition?: number;
  state: 'ready' | 'unacked' | 'delayed';
  redelivered: boolean;
  delivery_count: number;
  held_by: Pick<
    Holder,
    'connection' | 'connection_name' | 'consumer_tag' | 'cancelled' | 'awaits_commit' | 'since'
  > | null;
  expires_at: number | null;
  due_at?: number;
  /** Null unless it has died in another queue. */
  replay_to: string | null;
  typed_headers: Table;
  exchange: string;
  routing_key: string;
  arrived_at: number;
  properties: Table & { headers?: Table };
  payload: string;
  payload_bytes: number;
}

export interface TraceEvent {
  seq: number;
  at: number;
  message: number;
  kind: string;
  exchange: string;
  routing_key: string;
  queue: string | null;
  message_id: string | null;
  correlation_id: string | null;
  preview: string;
  text: string;
  /** Above 1 for the folded repeats of a loop, the first of which was at `first_at`. */
  count: number;
  first_at: number;
  /** Only on an event at an exchange. */
  headers?: Table;
  headers_complete?: boolean;
}

export interface Trace {
  enabled: boolean;
  last: number;
  evicted_up_to: number;
  matched: number;
  limits: Record<'events' | 'preview_bytes' | 'header_bytes', number>;
  events: TraceEvent[];
}
