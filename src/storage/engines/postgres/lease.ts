import { randomUUID } from 'node:crypto';
import type { Clock } from '../../../runtime/clock.ts';
import type { Database, Statement } from './database.ts';

/** The scope of users, permissions, policies and the list of vhosts. Any other scope is a vhost's id. */
export const CATALOG_SCOPE = 0;

export const LEASE_MS = 6000;
/**
 * A holder's lease ends this much earlier than the database's, and counts from before the request was sent. The holder
 * has therefore stopped before the next one starts.
 */
const MARGIN_MS = 1000;

export const NEW_EXPIRY = `clock_timestamp() + interval '${LEASE_MS} milliseconds'`;
export const IS_LIVE = 'expires_at > clock_timestamp()';

const CLAIM = {
  name: 'claim',
  text: `INSERT INTO leveret_leases AS old SELECT $1, $2, $3, 1, 0, ${NEW_EXPIRY}
    WHERE NOT EXISTS (SELECT FROM leveret_leases WHERE scope = $1 AND ${IS_LIVE})
    ON CONFLICT (scope) DO UPDATE SET node = $2, holder = $3, epoch = old.epoch + 1, expires_at = ${NEW_EXPIRY}
    WHERE NOT old.${IS_LIVE} RETURNING epoch, batches`,
};
const RAISE_EPOCH = {
  name: 'raise',
  text: `UPDATE leveret_leases SET epoch = epoch + 1, expires_at = ${NEW_EXPIRY}
    WHERE scope = $1 AND holder = $2 AND ${IS_LIVE} RETURNING epoch, batches`,
};
// Locked rows are skipped, since a batch is renewing them. The result is one row, so that sending it cannot delay the
// commit.
const RENEW = {
  name: 'renew',
  text: `WITH renewed AS (
      UPDATE leveret_leases SET expires_at = ${NEW_EXPIRY}
      WHERE scope IN (SELECT scope FROM leveret_leases WHERE holder = ANY ($1) AND ${IS_LIVE} FOR UPDATE SKIP LOCKED)
      RETURNING scope
    ) SELECT coalesce(array_agg(scope), '{}') AS scopes FROM renewed`,
};
const RELEASE = {
  name: 'release',
  text: 'UPDATE leveret_leases SET expires_at = clock_timestamp(), holder = gen_random_uuid() WHERE scope = $1 AND holder = $2',
};

/** The fencing check for a statement passed to `write`. It yields a row only while the lease is held at its epoch. */
export const FENCE = `UPDATE leveret_leases SET batches = batches + 1, expires_at = ${NEW_EXPIRY}
  WHERE scope = $1 AND holder = $2 AND batches = $3 AND epoch = $4 AND ${IS_LIVE} RETURNING 1`;
/**
 * The condition for a statement passed to `read`: the lease is ours, and this server has every batch written so far.
 */
export const IS_HELD = 'scope = $1 AND holder = $2 AND batches >= $3';

interface LeaseRow {
  readonly epoch: string;
  readonly batches: string;
}

/** The exclusive right to write in one scope, timed by the database's clock. */
export class Lease {
  private epoch: number;
  private batches: number;
  private deadlineMs: number;
  /** True after a failed write, which may have been applied, may still be applied, or may be undone by a failover. */
  private isInDoubt = false;

  private constructor(
    private readonly database: Database,
    private readonly clock: Clock,
    readonly scope: number,
    private readonly holder: string,
    { epoch, batches, askedMs }: LeaseRow & { askedMs: number },
  ) {
    this.epoch = Number(epoch);
    this.batches = Number(batches);
    this.deadlineMs = askedMs + LEASE_MS - MARGIN_MS;
  }

  /**
   * Returns undefined while another node holds the lease. Once the claim commits cleanly, all that earlier holders
   * wrote is safe to read.
   */
  static async claim(database: Database, clock: Clock, scope: number, node: string): Promise<Lease | undefined> {
    const [holder, askedMs] = [randomUUID(), clock.nowMs()];
    const [row] = await database.run<LeaseRow>(CLAIM, [scope, node, holder]);
    return row && new Lease(database, clock, scope, holder, { ...row, askedMs });
  }

  static async renew(database: Database, leases: Lease[]): Promise<void> {
    const askedMs = leases[0]?.clock.nowMs();
    if (askedMs === undefined) return;
    const [answer] = await database.run<{ scopes: number[] }>(RENEW, [leases.map(({ holder }) => holder)]);
    const renewed = new Set(answer?.scopes);
    for (const lease of leases) if (renewed.has(lease.scope)) lease.extend(askedMs);
  }

  /** When the holder must have stopped, by its own clock. */
  get validUntilMs(): number {
    return this.deadlineMs;
  }

  get isValid(): boolean {
    return this.clock.nowMs() < this.deadlineMs;
  }

  /** The statement must include `FENCE` and return its row. After a failure, the next call must pass the same write. */
  async write(statement: Statement, values: unknown[]): Promise<void> {
    if (this.isInDoubt && (await this.resolveInDoubtWrite()) === 'written') return;
    const askedMs = this.checkedNowMs();
    try {
      const rows = await this.database.run(statement, [this.scope, this.holder, this.batches, this.epoch, ...values]);
      if (rows.length === 0) throw new Error('the lease is no longer at its epoch');
    } catch (error) {
      this.isInDoubt = true;
      throw error;
    }
    this.batches++;
    this.extend(askedMs);
  }

  /** The statement must include `IS_HELD`, and return at least one row while that holds. */
  async read<Row extends object>(statement: Statement, values: unknown[]): Promise<Row[]> {
    this.checkedNowMs();
    if (this.isInDoubt) throw new Error('the outcome of the last write is not known yet');
    const rows = await this.database.run<Row>(statement, [this.scope, this.holder, this.batches, ...values]);
    if (rows.length === 0) throw this.lose();
    return rows;
  }

  /** A failure is ignored, because the lease then expires by itself. */
  async release(): Promise<void> {
    this.deadlineMs = -Infinity;
    await this.database.run(RELEASE, [this.scope, this.holder]).catch(() => {});
  }

  /** Raising the epoch fences off a write that is still in transit, and the commit replicates one that has arrived. */
  private async resolveInDoubtWrite(): Promise<'written' | 'not written'> {
    const askedMs = this.checkedNowMs();
    const [row] = await this.database.run<LeaseRow>(RAISE_EPOCH, [this.scope, this.holder]);
    const written = Number(row?.batches) - this.batches;
    // Fewer batches than before mean that the database has lost writes, so the state in memory no longer matches it.
    if (!row || written < 0) throw this.lose();
    this.epoch = Number(row.epoch);
    this.batches += written;
    this.isInDoubt = false;
    this.extend(askedMs);
    return written > 0 ? 'written' : 'not written';
  }

  private checkedNowMs(): number {
    if (!this.isValid) throw this.lose();
    return this.clock.nowMs();
  }

  /** A late renewal must not revive an expired lease. */
  private extend(askedMs: number): void {
    if (this.isValid) this.deadlineMs = Math.max(this.deadlineMs, askedMs + LEASE_MS - MARGIN_MS);
  }

  private lose(): Error {
    this.deadlineMs = -Infinity;
    return new Error('the lease is lost');
  }
}
