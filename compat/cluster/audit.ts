// Has PostgreSQL record who wrote each vhost's records, and who held the lease at that moment.
import assert from 'node:assert/strict';
import type { Postgres } from './postgres.ts';

const INSTALL = `
  CREATE TABLE audit (place bigserial, scope integer, writer text, owner text, epoch bigint);
  CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO audit (scope, writer, owner, epoch)
      SELECT scope, current_setting('application_name'), node, epoch FROM leveret_leases
      WHERE '\\x02' || int4send(scope) = substring(coalesce(NEW.key, OLD.key) FOR 5);
    RETURN NULL;
  END $$;
  CREATE TRIGGER audit AFTER INSERT OR UPDATE OR DELETE ON leveret_records FOR EACH ROW EXECUTE FUNCTION audit()`;

const SUMMARY = `SELECT count(*)::int AS writes, count(DISTINCT (scope, epoch))::int AS epochs,
    count(*) FILTER (WHERE writer <> owner OR epoch < last_epoch OR (epoch = last_epoch AND writer <> last_writer))::int AS rogue
  FROM (
    SELECT *, lag(epoch) OVER turns AS last_epoch, lag(writer) OVER turns AS last_writer
    FROM audit WINDOW turns AS (PARTITION BY scope ORDER BY place)
  ) ordered`;

export async function startAudit(primary: Postgres): Promise<void> {
  await primary.query(INSTALL);
}

/** Throws if a record was written by a node that did not own its vhost. */
export async function checkAudit(primary: Postgres): Promise<string> {
  const [summary] = await primary.query<{ writes: number; epochs: number; rogue: number }>(SUMMARY);
  assert(summary && summary.writes > 0, 'the audit saw nothing');
  assert.equal(summary.rogue, 0, 'two owners wrote');
  return `${summary.writes} records written in ${summary.epochs} epochs, each by its epoch's owner`;
}
