import type { Broker } from '../core/broker/broker.ts';
import type { Clock } from '../runtime/clock.ts';
import type { Database } from '../storage/engines/postgres/database.ts';

export interface ClusterOptions {
  /** A `postgres://` URL. */
  readonly store: string;
  /** This and the port are how other nodes get here. 0 picks a free one. */
  readonly host: string;
  readonly port: number;
  readonly listenHost: string;
  /** For leases. */
  readonly clock?: Clock;
}

/** What the parts of one node share. */
export interface Node {
  readonly name: string;
  readonly broker: Broker;
  /** Monotonic. */
  readonly clock: Clock;
  /** Connections for records. */
  readonly data: Database;
  /** Connections for renewing, which must never wait behind batches. */
  readonly control: Database;
}

export const pause = (clock: Clock, ms: number): Promise<void> =>
  new Promise((resolve) => clock.at(clock.nowMs() + ms, resolve));
