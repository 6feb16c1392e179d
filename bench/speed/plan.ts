// The parts of the speed benchmark.
import { WORKLOAD_NAMES, type WorkloadName } from '../../src/cli/perf/workloads.ts';

export const BROKER_NAMES = ['Leveret', 'RabbitMQ'] as const;
export type BrokerName = (typeof BROKER_NAMES)[number];
export type ByBroker<T> = Partial<Record<BrokerName, T>>;

export const PARTS = [
  ...WORKLOAD_NAMES,
  'amqplib',
  'amqplib-defaults',
  'unwritten',
  'footprint',
  'test-broker',
] as const;
export type Part = (typeof PARTS)[number];

export const DEFAULTS_WORKLOADS = ['rpc', 'confirmed 4 KiB', 'get and ack'] as const;

/** These run for `--rounds`. The others run for `--extra-rounds`, to keep a full run short. */
export const MAIN_WORKLOADS: readonly string[] = [
  ...WORKLOAD_NAMES.filter((name) => name !== 'quorum' && name !== 'crowd'),
  ...DEFAULTS_WORKLOADS,
];

/** Each broker runs with its fastest of these windows. Other workloads have a fixed window. */
export const WINDOWS: Partial<Record<WorkloadName, number[]>> = {
  small: [200, 1000, 5000, 20_000],
  acked: [50, 200, 1000, 5000],
  durable: [50, 200, 1000, 5000],
  'durable-small': [50, 200, 1000, 5000],
  fanout: [20, 100, 500, 2500],
  topic: [50, 200, 1000, 5000],
  large: [4, 16, 64],
  quorum: [200, 1000, 5000],
  crowd: [5, 20, 100],
  fill: [1000, 5000, 20_000],
};

export const LATENCY_WORKLOADS = ['acked', 'durable'] as const;
export const AMQPLIB_WORKLOADS = ['small', 'acked', 'durable'] as const;
