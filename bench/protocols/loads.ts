/** A broker under test, with the protocol on. */
export interface Subject {
  readonly host: string;
  /** By protocol: `amqp`, `mqtt` or `stomp`. */
  readonly ports: Readonly<Record<string, number>>;
  readonly pid: number;
}

export interface Workload {
  readonly name: string;
  /** Such as `messages/s`. */
  readonly unit: string;
  run(subject: Subject, seconds: number): Promise<number>;
}

export interface ProtocolLoad {
  /** What switches the protocol on, for RabbitMQ and for Leveret. */
  readonly plugins: string[];
  readonly flags: string[];
  readonly workloads: Workload[];
}

export const LOADS: Record<string, () => Promise<ProtocolLoad>> = {
  amqp10: async () => (await import('./amqp10.ts')).amqp10Load,
  mqtt: async () => (await import('./mqtt.ts')).mqttLoad,
  stomp: async () => (await import('./stomp.ts')).stompLoad,
};
