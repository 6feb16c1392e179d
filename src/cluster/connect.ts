import type { Broker } from '../core/broker/broker.ts';
import type { HandoffReceiver } from '../core/session/handoff.ts';
import { systemClocks } from '../runtime/clock.ts';
import { containedClock } from '../runtime/error-boundary.ts';
import type { Logger } from '../runtime/logger.ts';
import type { Engine } from '../storage/engine.ts';
import { Database } from '../storage/engines/postgres/database.ts';
import { locationOf } from '../storage/engines/postgres/location.ts';
import { prepare } from '../storage/engines/postgres/schema.ts';
import { PostgresEngine } from '../storage/engines/postgres-engine.ts';
import { Cluster } from './cluster.ts';
import type { ClusterOptions } from './node.ts';

const CONNECTIONS = { data: 8, control: 2 };

export interface SharedStore {
  /** The engine for the broker's store. */
  readonly engine: Engine;
  /** The cluster takes over the database connections, and closes them. */
  clusterOf(broker: Broker, protocols: HandoffReceiver[]): Cluster;
}

/** Connects to PostgreSQL and prepares its tables. This is the first step of a node's start. */
export async function connect(options: ClusterOptions, logger: Logger): Promise<SharedStore> {
  const data = new Database(locationOf(options.store), CONNECTIONS.data);
  const control = data.sibling(CONNECTIONS.control);
  const clock = containedClock(logger, options.clock ?? systemClocks.monotonic);
  const { secret, hasSynchronousStandby } = await prepare(data).catch(async (error) => {
    await data.close();
    throw error;
  });
  if (!hasSynchronousStandby) {
    logger.warn({}, 'PostgreSQL has no synchronous standby, so confirmed messages are only as safe as its own disk');
  }
  const engine = new PostgresEngine(data);
  return {
    engine,
    clusterOf: (broker, protocols) =>
      new Cluster({ name: broker.settings.nodeName, broker, clock, data, control }, options, {
        engine,
        secret,
        protocols,
      }),
  };
}
