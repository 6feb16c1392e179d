import { Socket } from 'node:net';
import pg from 'pg';
import { clearTimeout, setTimeout } from '../../../runtime/real-time.ts';
import { Semaphore } from '../../../runtime/semaphore.ts';
import { errorText } from '../../../runtime/startup-error.ts';
import type { Location } from './location.ts';

const CONNECT_TIMEOUT_MS = 2000;
/** The client enforces this, because `statement_timeout` does not cover a commit's wait for the standby. */
const STATEMENT_TIMEOUT_MS = 4000;
/** A statement gets a second more for each MiB that it sends or receives. */
const MIN_BYTES_PER_MS = 1024;
/** The server's own timeout, which ends the statements that a client has given up on. */
const ABANDONED_TIMEOUT_MS = 600_000;

const SESSION = `
  SET client_min_messages = warning;  -- The only sign of a cancelled commit is a warning.
  SET default_transaction_isolation = 'read committed';
  SET statement_timeout = ${ABANDONED_TIMEOUT_MS};
  SET lock_timeout = 2000;  -- So that few sessions pile up behind a commit that waits for an absent standby.
  SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 1; SET tcp_keepalives_count = 5;
  SET jit = off;
  DO $$ BEGIN
    IF current_setting('transaction_read_only')::boolean THEN RAISE 'the server is read-only, as a standby is'; END IF;
    IF NOT current_setting('fsync')::boolean THEN
      RAISE 'fsync is off, so a power cut would lose confirmed messages: set fsync = on in postgresql.conf';
    END IF;
    -- A confirm waits for the disk and for any synchronous standby, whatever the server's or the role's default is.
    PERFORM set_config('synchronous_commit',
      CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, false);
  END $$`;

/** The first query takes the snapshot. The timeout ends the snapshot of a hung node, which would block vacuum. */
const BEGIN_SNAPSHOT = `
  SET idle_in_transaction_session_timeout = '2min';
  BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
  SELECT 1`;

/** A transaction in which every statement sees the same data. */
export type SnapshotTransaction = Pick<Database, 'run' | 'close'>;

/** A statement with a name is prepared once per connection. */
export interface Statement {
  readonly name?: string;
  readonly text: string;
}

/** Runs statements on whichever listed server is the primary. Each autocommits, so no lock spans a round trip. */
export class Database {
  private readonly pools: pg.Pool[];
  /** Statements wait here and not in a pool, where a long wait would look like a server that does not answer. */
  private readonly connections: Semaphore;
  private readonly sockets = new Set<Socket>();
  private isAbandoned = false;

  constructor(
    readonly location: Location,
    maxConnections: number,
    private readonly choice = { server: 0 },
  ) {
    this.connections = new Semaphore(maxConnections);
    this.pools = location.urls.map((connectionString) => {
      const pool = new pg.Pool({
        connectionString,
        max: maxConnections,
        stream: () => this.newSocket(),
        fallback_application_name: 'leveret',
        connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
        // Without a listener, a broken connection's error would end the process. The running statement still fails.
        onConnect: (client) => inTime(client, () => client.on('error', () => {}).query(SESSION)),
      });
      return pool.on('error', () => {});
    });
  }

  /** Opens separate pools that fail over together with these, since reads alone never notice a deposed primary. */
  sibling(maxConnections: number): Database {
    return new Database(this.location, maxConnections, this.choice);
  }

  /** Resolves only after a clean commit. After a rejection the statement may have taken effect, or may still do so. */
  run<Row extends object>(statement: Statement, values: unknown[] = []): Promise<Row[]> {
    return this.connections.run(1, () => this.runNow<Row>(statement, values));
  }

  /** Takes a connection of its own, so that no batch waits for it. */
  async beginSnapshot(): Promise<SnapshotTransaction> {
    const own = this.sibling(1);
    let client: pg.PoolClient | undefined;
    const close = async (): Promise<void> => {
      // Discarding the connection ends the transaction, even if the server does not answer.
      client?.release(true);
      client = undefined;
      await own.close();
    };
    const run = async <Row extends object>(statement: Statement, values: unknown[] = []): Promise<Row[]> => {
      const open = client;
      if (!open) throw new Error('the snapshot is closed');
      return (await inTime(open, () => open.query<Row>({ ...statement, values }))).rows;
    };
    try {
      ({ client } = await own.connect());
      await run({ text: BEGIN_SNAPSHOT });
      return { run, close };
    } catch (error) {
      await close();
      throw error;
    }
  }

  async close(): Promise<void> {
    await Promise.all(this.pools.filter((pool) => !pool.ending).map((pool) => pool.end()));
  }

  /** Fails every statement at once, both those under way and later ones. */
  abandon(): void {
    this.isAbandoned = true;
    for (const socket of this.sockets) socket.destroy();
  }

  private newSocket(): Socket {
    const socket = new Socket();
    this.sockets.add(socket);
    return socket.once('close', () => this.sockets.delete(socket));
  }

  private async runNow<Row extends object>(statement: Statement, values: unknown[]): Promise<Row[]> {
    const { client, server } = await this.connect();
    const warnings: unknown[] = [];
    const onNotice = ({ message }: { message: string | undefined }): void => void warnings.push(message);
    client.on('notice', onNotice);
    try {
      const { rows } = await inTime(client, () => client.query<Row>({ ...statement, values }));
      if (warnings.length > 0) throw new Error(`PostgreSQL warned: ${warnings.join('; ')}`);
      client.off('notice', onNotice).release();
      return rows;
    } catch (error) {
      // A statement that timed out is still running, so its connection is discarded.
      client.release(true);
      // A deposed primary may still answer but never commit, so try the next server.
      const isSuspect = server === this.choice.server && !(error instanceof pg.DatabaseError);
      if (isSuspect) this.choice.server = (server + 1) % this.pools.length;
      throw error;
    }
  }

  private async connect(): Promise<{ client: pg.PoolClient; server: number }> {
    const { pools } = this;
    const preferred = this.choice.server;
    const causes: string[] = [];
    for (const step of pools.keys()) {
      if (this.isAbandoned) throw new Error('the node has given up on the database');
      const server = (preferred + step) % pools.length;
      try {
        const client = await (pools[server] as pg.Pool).connect();
        if (step > 0) this.choice.server = server;
        return { client, server };
      } catch (error) {
        causes.push(errorText(error instanceof AggregateError ? error.errors[0] : error));
      }
    }
    throw new Error(causes.join('; '));
  }
}

/** Rejects if the query outlasts its timeout, which grows with the bytes that it moves. */
function inTime<Result>(client: pg.ClientBase, query: () => Promise<Result>): Promise<Result> {
  const socket = (client as pg.Client).connection.stream as Socket;
  const movedBytes = (): number => socket.bytesRead + socket.bytesWritten;
  let creditedBytes = movedBytes();
  let timer: NodeJS.Timeout;
  return new Promise<Result>((resolve, reject) => {
    const check = (): void => {
      const extraMs = Math.floor((movedBytes() - creditedBytes) / MIN_BYTES_PER_MS);
      creditedBytes = movedBytes();
      if (extraMs > 0) timer = setTimeout(check, extraMs);
      else reject(new Error('PostgreSQL does not answer in time'));
    };
    timer = setTimeout(check, STATEMENT_TIMEOUT_MS);
    query().then(resolve, reject);
  }).finally(() => clearTimeout(timer));
}
