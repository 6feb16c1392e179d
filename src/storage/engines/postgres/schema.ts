import { errorText, StartupError } from '../../../runtime/startup-error.ts';
import type { Database } from './database.ts';

const SCHEMA_VERSION = 1;

// Queue records are short-lived, so vacuum is triggered by the count of dead rows, whatever the table's size.
const VACUUM = ['', 'toast.'].map(
  (prefix) =>
    `${prefix}autovacuum_vacuum_scale_factor = 0, ${prefix}autovacuum_vacuum_threshold = 5000, ${prefix}autovacuum_vacuum_cost_delay = 0`,
);

const FIND_TABLES = `SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'leveret_cluster'`;

const CREATE = `DO $$ BEGIN
  PERFORM pg_advisory_xact_lock(hashtext('leveret tables'));
  IF EXISTS (${FIND_TABLES}) THEN RETURN; END IF;

  CREATE TABLE leveret_records (key bytea PRIMARY KEY, value bytea NOT NULL) WITH (${VACUUM});
  ALTER TABLE leveret_records ALTER value SET STORAGE EXTERNAL;  -- Compressing costs more than it saves.
  CREATE TABLE leveret_leases (
    scope integer PRIMARY KEY, node text NOT NULL, holder uuid NOT NULL,
    epoch bigint NOT NULL, batches bigint NOT NULL, expires_at timestamptz NOT NULL
  ) WITH (fillfactor = 50);
  CREATE TABLE leveret_nodes (
    name text PRIMARY KEY, address text UNIQUE NOT NULL, run uuid NOT NULL,
    is_willing boolean NOT NULL, expires_at timestamptz NOT NULL
  );
  CREATE TABLE leveret_cluster AS
    SELECT ${SCHEMA_VERSION} AS schema_version, sha256((gen_random_uuid()::text || gen_random_uuid())::bytea) AS secret;
END $$`;

const INSPECT = `SELECT schema_version, secret, current_setting('synchronous_standby_names') AS standbys
  FROM leveret_cluster`;

interface ClusterRow {
  readonly schema_version: number;
  readonly secret: Buffer;
  readonly standbys: string;
}

export interface Prepared {
  /** The shared secret with which nodes authenticate each other. */
  readonly secret: Buffer;
  readonly hasSynchronousStandby: boolean;
}

/** Creates the tables if they are not there. Any number of nodes may do this at once. */
export async function prepare(database: Database): Promise<Prepared> {
  const row = await inspect(database).catch((error) => refuse(database, error));
  if (row.schema_version > SCHEMA_VERSION) {
    const message = `The tables are of version ${row.schema_version}, and this Leveret knows up to ${SCHEMA_VERSION}. Upgrade Leveret.`;
    throw new StartupError('LEVERET_DATA_TOO_NEW', message);
  }
  return { secret: row.secret, hasSynchronousStandby: row.standbys !== '' };
}

/** Unlike `prepare`, this creates nothing. */
export async function hasTables(database: Database): Promise<boolean> {
  return (await database.run({ text: FIND_TABLES }).catch((error) => refuse(database, error))).length > 0;
}

function refuse(database: Database, error: unknown): never {
  const message = `${database.location.shown} cannot be used (${errorText(error)}). Check the URL, and that PostgreSQL 13 or later runs there.`;
  throw new StartupError('LEVERET_DATA_UNUSABLE', message);
}

async function inspect(database: Database): Promise<ClusterRow> {
  await database.run({ text: CREATE });
  return (await database.run<ClusterRow>({ text: INSPECT }))[0] as ClusterRow;
}
