// What each protocol brings to `npm run compat -- clients` and `-- kill`.
import type { Outcome } from '../report.ts';

/** Where a broker with every protocol listens. The user is guest. */
export interface Endpoints {
  readonly host: string;
  /** By the names in the log: `amqp`, `http`, `mqtt`, `stomp`, `web-mqtt` and `web-stomp`. */
  readonly ports: Readonly<Record<string, number>>;
}

export interface ProtocolChecks {
  /** The flags that switch it on. */
  readonly flags: string[];
  /** Real clients at their usual work. */
  clients(endpoints: Endpoints): AsyncIterable<Outcome>;
  /**
   * Publishes persistent messages to `amq.topic` with the key `orders`, until the broker is killed, and then settles.
   * Each body starts with `label` and is unique.
   */
  publishUntilKilled(endpoints: Endpoints, label: string, onAcknowledged: (body: string) => void): Promise<unknown>;
}

export const PROTOCOL_CHECKS: Record<string, () => Promise<ProtocolChecks>> = {
  amqp10: async () => (await import('./amqp10/checks.ts')).amqp10Checks,
  mqtt: async () => (await import('./mqtt/checks.ts')).mqttChecks,
  stomp: async () => (await import('./stomp/checks.ts')).stompChecks,
};
