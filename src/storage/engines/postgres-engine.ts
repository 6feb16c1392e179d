import { Writer } from '../../message/writer.ts';
import type { Change, Engine, KeyRange, KeyValue, PageLimit, Snapshot } from '../engine.ts';
import type { Database, Statement } from './postgres/database.ts';
import { FENCE, IS_HELD, type Lease } from './postgres/lease.ts';

const BYTEA_OID = 17;

const WRITE = {
  name: 'write',
  text: `WITH fence AS (${FENCE}),
    deleted AS (DELETE FROM leveret_records WHERE key = ANY ($5::bytea[]) AND EXISTS (SELECT FROM fence)),
    put AS (
      INSERT INTO leveret_records SELECT unnest($6::bytea[]), unnest($7::bytea[]) WHERE EXISTS (SELECT FROM fence)
      ON CONFLICT (key) DO UPDATE SET value = excluded.value
    ) SELECT FROM fence`,
};

/** Each query takes the number of its first parameter. `octet_length` measures a value without fetching it. */
const QUERIES = {
  get: (first: number) => `SELECT key, value FROM leveret_records WHERE key = ANY ($${first}::bytea[])`,
  page: (first: number) => `SELECT key, value FROM (
      SELECT *, sum(size) OVER (ORDER BY key) - size AS before FROM (
        SELECT *, octet_length(key) + octet_length(value) AS size FROM leveret_records
        WHERE key >= $${first} AND key < $${first + 1} ORDER BY key LIMIT $${first + 2}
      ) records
    ) measured WHERE before <= $${first + 3}`,
};

type Query = keyof typeof QUERIES;
type Row = { key: Buffer; value: string };

/** A `bytea` would arrive as hex, at twice its size. */
const COLUMNS = `key, encode(value, 'base64') AS value`;

const plain = (query: Query): Statement => ({
  name: query,
  text: `SELECT ${COLUMNS} FROM (${QUERIES[query](1)}) found ORDER BY key`,
});
const fenced = (query: Query): Statement => ({
  name: `fenced ${query}`,
  text: `SELECT ${COLUMNS} FROM leveret_leases LEFT JOIN (${QUERIES[query](4)}) found ON true WHERE ${IS_HELD} ORDER BY key`,
});

/** Keeps all records in one table. Writes need a lease. An engine with a lease also stops reading once it is lost. */
export class PostgresEngine implements Engine {
  constructor(
    private readonly database: Database,
    public lease: Lease | undefined = undefined,
  ) {}

  async get(keys: Buffer[]): Promise<(Buffer | undefined)[]> {
    const rows = await this.select('get', [byteaArray(keys)]);
    const values = new Map(rows.map(([key, value]) => [nameOf(key), value]));
    return keys.map((key) => values.get(nameOf(key)));
  }

  read({ gte, lt }: KeyRange, { records, bytes }: PageLimit): Promise<KeyValue[]> {
    return this.select('page', [gte, lt, records, bytes]);
  }

  async write(changes: Change[]): Promise<void> {
    if (!this.lease) throw new Error('this node holds no lease for the change');
    // One statement can change a row only once.
    const latest = [...new Map(changes.map((change) => [nameOf(change.key), change])).values()];
    const puts = latest.filter((change) => change.type === 'put');
    const deleted = latest.filter(({ type }) => type === 'del');
    const columns = [deleted.map(({ key }) => key), puts.map(({ key }) => key), puts.map(({ value }) => value)];
    await this.lease.write(WRITE, columns.map(byteaArray));
  }

  /** Autovacuum reclaims the space. */
  async compact(): Promise<boolean> {
    return true;
  }

  /** Covers every vhost, whichever node owns it, and needs no lease. */
  async snapshot(): Promise<Snapshot> {
    const transaction = await this.database.beginSnapshot();
    return {
      delaysCompaction: false,
      read: async ({ gte, lt }, { records, bytes }) =>
        recordsOf(await transaction.run<Row>(plain('page'), [gte, lt, records, bytes])),
      close: () => transaction.close(),
    };
  }

  /** Releases the lease. Whoever created the `Database` closes it. */
  async close(): Promise<void> {
    await this.lease?.release();
  }

  private async select(query: Query, values: unknown[]): Promise<KeyValue[]> {
    const rows = await (this.lease?.read<Row>(fenced(query), values) ?? this.database.run<Row>(plain(query), values));
    return recordsOf(rows);
  }
}

const recordsOf = (rows: Row[]): KeyValue[] =>
  rows.filter(({ key }) => key !== null).map(({ key, value }) => [key, Buffer.from(value, 'base64')]);

const nameOf = (key: Buffer): string => key.toString('latin1');

/** Encodes a `bytea[]` in PostgreSQL's binary form, because `pg` would send an array of buffers as hex. */
function byteaArray(items: Buffer[]): Buffer {
  const [dimensions, hasNulls, firstIndex] = [1, 0, 1];
  const header = [dimensions, hasNulls, BYTEA_OID, items.length, firstIndex];
  const writer = new Writer(items.reduce((bytes, item) => bytes + 4 + item.length, 4 * header.length));
  for (const number of header) writer.long(number);
  for (const item of items) writer.bytes(item);
  return writer.take();
}
