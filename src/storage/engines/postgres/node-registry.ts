import { randomUUID } from 'node:crypto';
import type { Database } from './database.ts';
import { CATALOG_SCOPE, IS_LIVE, NEW_EXPIRY } from './lease.ts';

const DELETE_EXPIRED = {
  text: `DELETE FROM leveret_nodes WHERE NOT ${IS_LIVE}
    AND (name = $1 OR address = $2 OR expires_at < clock_timestamp() - interval '1 hour')`,
};
const REGISTER = {
  text: `INSERT INTO leveret_nodes VALUES ($1, $2, $3, $4, ${NEW_EXPIRY}) ON CONFLICT DO NOTHING RETURNING 1`,
};
const HEARTBEAT = {
  name: 'beat',
  text: `UPDATE leveret_nodes SET is_willing = $2, expires_at = ${NEW_EXPIRY} WHERE run = $1 RETURNING 1`,
};
const UNREGISTER = { text: 'DELETE FROM leveret_nodes WHERE run = $1' };
const READ_STATE = {
  name: 'survey',
  text: `SELECT
    (SELECT coalesce(json_agg(node ORDER BY name COLLATE "C"), '[]') FROM (
      SELECT name, address, ${IS_LIVE} AS "isLive", is_willing AS "isWilling" FROM leveret_nodes) node) AS nodes,
    (SELECT coalesce(json_agg(lease), '[]') FROM (
      SELECT scope, node, holder FROM leveret_leases WHERE ${IS_LIVE} AND scope <> ${CATALOG_SCOPE}) lease) AS ownerships,
    (SELECT concat(holder, batches) FROM leveret_leases WHERE scope = ${CATALOG_SCOPE}) AS "catalogVersion"`,
};

export interface Member {
  readonly name: string;
  /** The `host:port` at which other nodes reach this one. */
  readonly address: string;
  readonly isLive: boolean;
  /** Whether the node accepts vhosts. */
  readonly isWilling: boolean;
}

/** A live lease on a vhost. `holder` differs with each claim. */
export interface Ownership {
  readonly scope: number;
  readonly node: string;
  readonly holder: string;
}

export interface ClusterState {
  readonly nodes: Member[];
  readonly ownerships: Ownership[];
  /** Changes whenever the catalog may have changed. */
  readonly catalogVersion: string | null;
}

export async function readClusterState(database: Database): Promise<ClusterState> {
  return (await database.run<ClusterState>(READ_STATE))[0] as ClusterState;
}

/** Maintains this node's row in the table of nodes. */
export class NodeRegistry {
  private readonly run = randomUUID();

  constructor(
    private readonly database: Database,
    private readonly self: Pick<Member, 'name' | 'address'>,
  ) {}

  /** Records a heartbeat. Returns false while another live node has this name or address. */
  async beat(isWilling: boolean): Promise<boolean> {
    const { database, run } = this;
    const { name, address } = this.self;
    if ((await database.run(HEARTBEAT, [run, isWilling])).length > 0) return true;
    await database.run(DELETE_EXPIRED, [name, address]);
    return (await database.run(REGISTER, [name, address, run, isWilling])).length > 0;
  }

  async leave(): Promise<void> {
    await this.database.run(UNREGISTER, [this.run]);
  }
}
