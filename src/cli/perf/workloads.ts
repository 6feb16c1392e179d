/** What one publisher sends, and how one consumer takes it. */
export interface Traffic {
  readonly bodyBytes: number;
  readonly route: 'queue' | 'fanout' | 'topic';
  /** The most messages that are published and not yet consumed. */
  readonly window: number;
  /** Whether messages have the properties and headers that an application usually sets. */
  readonly withProperties?: boolean;
  /** Whether messages are persistent, with publisher confirms. */
  readonly durable?: boolean;
  /** Whether each message gets a `basic.ack`. Otherwise the consumer uses no-ack. */
  readonly acked?: boolean;
  readonly quorum?: boolean;
  /** How many messages the consumer stays behind. */
  readonly backlog?: number;
  /** Messages a second. By default they are sent as fast as the window allows. */
  readonly rate?: number;
}

export interface Workload {
  readonly summary: string;
  /** A fill or a drain runs for a number of messages, not for a time. */
  readonly kind: 'timed' | 'fill' | 'drain';
  readonly traffic: Traffic;
  /** The number of publishers, each with its own queue and consumer. One by default. */
  readonly pairs?: number;
  /** Other traffic that runs meanwhile, on its own connections. If it is set, its latency is the one reported. */
  readonly latencyProbe?: Traffic;
}

export const PREFETCH = 1000;
export const CONFIRMS_OUTSTANDING = 1000;
export const FANOUT_QUEUES = 10;
export const TOPIC_KEYS = 1000;

const small: Traffic = { bodyBytes: 16, route: 'queue', window: 5000 };
const acked: Traffic = { bodyBytes: 1024, route: 'queue', window: 2000, withProperties: true, acked: true };
const durable: Traffic = { ...acked, durable: true };
const stored: Traffic = { bodyBytes: 256, route: 'queue', window: 5000, durable: true, acked: true };

const timed = (summary: string, traffic: Traffic): Workload => ({ summary, kind: 'timed', traffic });

export const WORKLOADS = {
  small: timed('16 B, transient, no-ack', small),
  acked: timed('1 KiB with properties and headers, each acked, prefetch 1,000', acked),
  durable: timed('as acked, persistent, 1,000 confirms outstanding', durable),
  'durable-small': timed('as durable, with 16 B', { ...durable, bodyBytes: 16 }),
  fanout: timed('256 B to 10 queues, deliveries counted', { bodyBytes: 256, route: 'fanout', window: 1000 }),
  topic: timed('256 B, 1,000 wildcard bindings, 1,000 keys', { bodyBytes: 256, route: 'topic', window: 2000 }),
  large: timed('256 KiB, each acked', { bodyBytes: 256 * 1024, route: 'queue', window: 16, acked: true }),
  'round-trip': timed('one 16 B message in flight', { ...small, window: 1 }),
  fill: { summary: 'persistent 256 B, confirmed, no consumer', kind: 'fill', traffic: stored },
  drain: { summary: 'the backlog of a fill, each acked', kind: 'drain', traffic: stored },
  'durable-backlog': timed('as durable, behind a backlog of 50,000', { ...durable, backlog: 50_000 }),
  quorum: timed('as durable, on a quorum queue', { ...durable, quorum: true }),
  crowd: { ...timed('as acked, 50 publishers and 50 consumers on 50 queues', { ...acked, window: 100 }), pairs: 50 },
  latency: timed('as acked, at a steady rate', { ...acked, rate: 5000 }),
  quiet: {
    ...timed('the latency of 200 messages a second, beside acked at full speed', acked),
    latencyProbe: { ...small, window: 200, rate: 200 },
  },
} as const satisfies Record<string, Workload>;

export type WorkloadName = keyof typeof WORKLOADS;

export const WORKLOAD_NAMES = Object.keys(WORKLOADS) as WorkloadName[];

export function workloadNamed(name: string): WorkloadName {
  if (Object.hasOwn(WORKLOADS, name)) return name as WorkloadName;
  throw new Error(`there is no workload '${name}'. Choose from: ${WORKLOAD_NAMES.join(', ')}`);
}
