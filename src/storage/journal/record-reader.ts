import { BrokerError } from '../../message/errors.ts';
import type { Reader } from '../../message/reader.ts';
import type { Clock, Timer } from '../../runtime/clock.ts';
import type { Cancellation } from '../../runtime/error-boundary.ts';
import type { Logger } from '../../runtime/logger.ts';
import { errorText } from '../../runtime/startup-error.ts';
import { REPAIR_ADVICE, StoreDamaged, type StoreHealth } from '../damage.ts';
import type { Engine, KeyRange, KeyValue, PageLimit } from '../engine.ts';
import { describeKey, keyAfter } from '../format/keys.ts';
import { openRecord } from '../format/record.ts';
import { RETRY_DELAY_MS } from './journal.ts';

export const FULL_PAGE: PageLimit = { records: 1024, bytes: 1024 * 1024 };

class ReadCancelled extends BrokerError implements Cancellation {
  readonly isCancellation = true;

  constructor() {
    super('CONNECTION_FORCED', 'the vhost was closed or deleted while it was read');
  }
}

/**
 * Reads the store, verifies checksums and reports damage. After `enableRetries`, a failed read is retried until it
 * succeeds. `close` rejects the reads in progress with a `Cancellation`.
 */
export class RecordReader {
  private retriesReads = false;
  isClosed = false;
  /** One function for each read in progress. */
  private readonly cancellers = new Set<() => void>();

  constructor(
    private readonly engine: Engine,
    private readonly clock: Clock,
    private readonly logger: Logger,
    private readonly health: StoreHealth,
  ) {}

  enableRetries(): void {
    this.retriesReads = true;
  }

  /** Returns undefined for a record that is missing or damaged. */
  async get(keys: Buffer[]): Promise<(Reader | undefined)[]> {
    const records = await this.getUnchecked(keys);
    return records.map((record, index) => record && this.check(keys[index] as Buffer, record));
  }

  getUnchecked(keys: Buffer[]): Promise<(Buffer | undefined)[]> {
    return this.attempt(() => this.engine.get(keys));
  }

  /** The records are unverified: pass each to `check`. */
  page(range: KeyRange, limit = FULL_PAGE): Promise<KeyValue[]> {
    return this.attempt(() => this.engine.read(range, limit));
  }

  /** Yields every page of a range, reading each only after the previous one is consumed. */
  async *pages({ gte, lt }: KeyRange): AsyncGenerator<KeyValue[]> {
    for (let from = gte; ; ) {
      const page = await this.page({ gte: from, lt });
      const last = page.at(-1);
      if (!last) return;
      yield page;
      from = keyAfter(last[0]);
    }
  }

  /**
   * Decodes every record of a range. Throws if one is damaged, so use it for records that the broker cannot do without.
   */
  async all<Item>(range: KeyRange, decode: (reader: Reader, key: Buffer) => Item): Promise<Item[]> {
    const items: Item[] = [];
    for await (const page of this.pages(range)) {
      for (const [key, record] of page) items.push(decode(this.require(key, record), key));
    }
    return items;
  }

  require(key: Buffer, record: Buffer): Reader {
    const reader = openRecord(key, record);
    if (!reader) throw new StoreDamaged(`${describeKey(key)} fails its checksum`);
    return reader;
  }

  /** Reports a damaged record once, and returns undefined for it. */
  check(key: Buffer, record: Buffer): Reader | undefined {
    const reader = openRecord(key, record);
    if (reader) return reader;
    const hex = key.toString('hex');
    if (this.health.noteDamagedRecord(hex))
      this.reportDamage('a record fails its checksum and is not used', { key: hex });
    return undefined;
  }

  /** Logs damage that does not stop the broker, and fails the health check. Put names in `fields`, not in `finding`. */
  reportDamage(finding: string, fields: object): void {
    this.logger.error(fields, `The store is damaged: ${finding}. ${REPAIR_ADVICE}`);
    this.health.noteDamage(finding);
  }

  close(): void {
    this.isClosed = true;
    for (const cancel of this.cancellers) cancel();
  }

  private attempt<Result>(read: () => Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      let retry: Timer | undefined;
      const end = (settle: () => void): void => {
        retry?.cancel();
        this.cancellers.delete(cancel);
        this.health.failingReads.delete(cancel);
        settle();
      };
      const cancel = (): void => end(() => reject(new ReadCancelled()));
      const run = async (): Promise<void> => {
        try {
          const result = await read();
          end(() => resolve(result));
        } catch (error) {
          if (this.isClosed) return;
          if (!this.retriesReads) return end(() => reject(error));
          // The engine has reported this damage itself and will never read again, so retrying is pointless.
          if (error instanceof StoreDamaged) return cancel();
          if (!retry) this.logger.error({ cause: errorText(error) }, 'The store cannot be read; trying again');
          this.health.failingReads.set(cancel, errorText(error));
          retry = this.clock.at(this.clock.nowMs() + RETRY_DELAY_MS, () => void run());
        }
      };
      this.cancellers.add(cancel);
      if (this.isClosed) cancel();
      else void run();
    });
  }
}
