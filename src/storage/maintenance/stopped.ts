import { DeadlineTimer, systemClocks } from '../../runtime/clock.ts';
import { StartupError } from '../../runtime/startup-error.ts';
import type { Engine } from '../engine.ts';
import { Database } from '../engines/postgres/database.ts';
import { CATALOG_SCOPE, LEASE_MS, Lease } from '../engines/postgres/lease.ts';
import { locationOf } from '../engines/postgres/location.ts';
import { readClusterState } from '../engines/postgres/node-registry.ts';
import { hasTables, prepare } from '../engines/postgres/schema.ts';
import { PostgresEngine } from '../engines/postgres-engine.ts';

/** Opens the store of a stopped cluster. The engine holds the catalog's lease, which keeps nodes from starting. */
export async function openStopped(url: string, { mustExist }: { mustExist: boolean }): Promise<Engine> {
  const database = new Database(locationOf(url), 2);
  try {
    if (mustExist && !(await hasTables(database))) {
      throw new StartupError(
        'LEVERET_DATA_UNUSABLE',
        `There is no store in ${database.location.shown}. Check the URL.`,
      );
    }
    await prepare(database);
    const lease = await Lease.claim(database, systemClocks.monotonic, CATALOG_SCOPE, 'leveret store');
    const { nodes, ownerships } = await readClusterState(database);
    if (lease && ownerships.length === 0 && !nodes.some(({ isLive }) => isLive))
      return new ExclusiveEngine(database, lease);
    await lease?.release();
    const message = `${database.location.shown} is in use. Stop every node; one that was killed counts for ${LEASE_MS / 1000} s.`;
    throw new StartupError('LEVERET_DATA_LOCKED', message);
  } catch (error) {
    await database.close();
    throw error;
  }
}

class ExclusiveEngine extends PostgresEngine {
  private readonly renewal: DeadlineTimer;

  constructor(
    private readonly connections: Database,
    lease: Lease,
  ) {
    super(connections, lease);
    this.renewal = new DeadlineTimer(systemClocks.monotonic, () => {
      this.renewal.fireIn(1000);
      // If renewal keeps failing, the next read or write reports the lost lease.
      Lease.renew(connections, [lease]).catch(() => {});
    });
    this.renewal.fireIn(1000);
  }

  override async close(): Promise<void> {
    this.renewal.cancel();
    await super.close();
    await this.connections.close();
  }
}
