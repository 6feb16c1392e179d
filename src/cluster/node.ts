import type { Broker } from '../core/broker/broker.ts';
import type { Clock } from '../runtime/clock.ts';
import type { Database } from '../storage/engines/postgres/database.ts';

export interface ClusterOptions {
  /** A `postgres://` URL. */
  readonly store: string;
  /** The address at which other nodes reach this one, with `port`. A port of 0 picks a free one. */
  readonly host: string;
  readonly port: number;
  readonly listenHost: string;
  /** The clock that times the leases. */
  readonly clock?: Clock;
}

/** The settings that follow a vhost's owner, and so should be the same on all nodes, by their names in `rabbitmq.conf`. */
export type CommonSettings = Readonly<Record<string, object | string>>;

/** What the parts of one node share. */
export interface Node {
  readonly name: string;
  readonly broker: Broker;
  /** A monotonic clock. */
  readonly clock: Clock;
  /** The connection pool for reading and writing records. */
  readonly data: Database;
  /** The connection pool for renewing leases, which must never wait behind a batch. */
  readonly control: Database;
}

export const pause = (clock: Clock, ms: number): Promise<void> =>
  new Promise((resolve) => clock.at(clock.nowMs() + ms, resolve));
