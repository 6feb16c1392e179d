// The parts of the speed benchmark, and their targets.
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

/** Leveret's rate as a multiple of RabbitMQ's. */
export const TARGETS: Partial<Record<string, number>> = {
  small: 16,
  acked: 12,
  durable: 10,
  'durable-small': 15,
  'durable-backlog': 7,
  fanout: 22,
  topic: 18,
  large: 1.2,
  'round-trip': 1.8,
  fill: 10,
  drain: 12,
  rpc: 20,
  'confirmed 4 KiB': 20,
  'get and ack': 20,
} satisfies Partial<Record<WorkloadName | (typeof DEFAULTS_WORKLOADS)[number], number>>;

export const START_UP_TARGET = 15;
export const IDLE_MEMORY_TARGET = 0.6;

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
export const DEFAULTS_WORKLOADS = ['rpc', 'confirmed 4 KiB', 'get and ack'] as const;
